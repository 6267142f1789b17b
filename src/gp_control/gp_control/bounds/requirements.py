"""What a tolerance asks of a `LinearLoop`'s gain and of its data, before there is any data.

Theorems are those of A. Lederer, *Gaussian Processes in Control*, TUM 2023. Where they have
κ/λ, this has the loop's exact gain G = ∫‖exp(A t) b‖ dt, which is smaller and allows equal poles.
"""

from collections.abc import Callable
from math import ceil, exp, inf, log

import numpy as np
from gpytorch.kernels import Kernel
from scipy.optimize import brentq

from gp_control.bounds.checks import positive, probability
from gp_control.bounds.density import required_density
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.smoothness import sample_slope, smoothness
from gp_control.errors import InputError

Loops = Callable[[float], LinearLoop]
"""The loop for a gain k. Its G must fall as k rises."""

TIME_CONSTANTS = 50
GAINS = (0.1, 1e6)


class Confidence:
    """|f − μ| ≤ β σ + offset on `domain`, for `models` exact GPs at once, whatever their samples.

    It fails with probability `delta`, if f is a sample of a stationary prior and the inputs do not
    depend on f. Half of that pays for a grid. Half pays for the slope of f − μ, whose increments
    vary less than the prior's.

    Attributes:
        prior_std: √k(z, z).
        slope: B, the Lipschitz constant of every posterior's σ.
    """

    def __init__(
        self, kernel: Kernel, noise_std: float, domain: Box, delta: float, models: int = 1
    ) -> None:
        bounds, self.models = smoothness(kernel, domain), positive("models", models)
        share = probability("delta", delta) / (2 * models)
        error_slope = sample_slope(kernel, domain, share)
        if bounds.least < bounds.size:
            raise InputError("This bound needs a stationary kernel: RBF or Matérn 5/2.")
        self.domain, self.noise_std = domain, positive("noise_std", noise_std)
        self.prior_std, self.slope = bounds.size, bounds.slope
        spacing = 1e-3 * noise_std / error_slope
        self.beta = float(np.sqrt(2 * (domain.log_cover(np.array([spacing]))[0] - log(share))))
        self.offset = (error_slope + self.beta * self.slope) * spacing

    def radius(self, deviation: float) -> float:
        """The bound where σ is at most `deviation`."""
        return self.beta * min(deviation, self.prior_std) + self.offset


def loop_gain(loop: LinearLoop, vector: np.ndarray | None = None) -> float:
    """G = ∫‖exp(A t) v‖ dt, where v is b by default: the largest ‖e‖ for a unit disturbance."""
    if not loop.stable().holds:
        return inf
    vector = loop.input_vector if vector is None else vector
    step = 1.01 / loop.decay  # At exactly 1, rounding would decide how finely it is integrated.
    return float(loop.response(vector, step, TIME_CONSTANTS)[1][:, 0].sum())


def ultimate_bound(confidence: Confidence, loop: LinearLoop, deviation: float) -> float:
    """G (βσ + offset) / (1 − GβB), from a start on a reference where σ ≤ `deviation`."""
    margin = 1 / loop_gain(loop) - confidence.beta * confidence.slope
    return confidence.radius(deviation) / margin if margin > 0 else inf


def needed_density(confidence: Confidence, loop: LinearLoop, tolerance: float) -> float:
    """Theorem 4.3: the density that suffices on the reference; infinite for too low a gain."""
    margin = 1 / loop_gain(loop) - confidence.beta * confidence.slope
    allowed = max(positive("tolerance", tolerance) * margin - confidence.offset, 0.0)
    return float(required_density(allowed, confidence.beta, confidence.prior_std**2))


def needed_gain(confidence: Confidence, loops: Loops, tolerance: float, deviation: float) -> float:
    """Theorem 4.3: the least gain at which `ultimate_bound` meets the tolerance."""
    off_reference = confidence.beta * confidence.slope * positive("tolerance", tolerance)
    return gain_against(loops, confidence.radius(deviation) + off_reference, tolerance)


def gain_against(loops: Loops, disturbance: float, tolerance: float) -> float:
    """The least gain with G·disturbance ≤ tolerance. For the largest |f|, this is Lemma 4.3."""
    wanted = positive("tolerance", tolerance) / positive("disturbance", disturbance)

    def excess(log_gain: float) -> float:
        return min(loop_gain(loops(exp(log_gain))) / wanted, 1e9) - 1 + 1e-6

    low, high = np.log(GAINS)
    if excess(high) > 0:
        raise InputError(f"No gain up to {GAINS[1]:g} meets a tolerance of {tolerance:g}.")
    return exp(low if excess(low) <= 0 else brentq(excess, low, high, xtol=1e-8))


def most_episodes(prior_std: float, slope: float, tolerance: float, contraction: float) -> int:
    """Theorem 4.6: the episodes in which a bound falls from √k/(4B) to the tolerance."""
    ratio = 4 * slope * positive("tolerance", tolerance) / prior_std
    return max(ceil(log(ratio) / log(probability("contraction", contraction))), 0)


def sufficient_period(confidence: Confidence, bound: float, speed: float) -> float:
    """Proposition 4.4: a period at which a run within `bound` of the reference leaves σ ≤ 4B·bound.

    It is min(16B²v³/σₙ², 0.8v)/F, for v = `bound` and ‖ẋ‖ ≤ F = `speed`. The thesis has the first
    term alone, which for a wide bound leaves no sample near most of the reference.
    """
    averaging = (4 * confidence.slope * positive("bound", bound) / confidence.noise_std) ** 2
    return bound * min(averaging, 0.8) / positive("speed", speed)
