"""Bounds for a `LinearLoop` that starts on its reference and learns by the clock or on events.

Theorems 4.4 and 4.5 of A. Lederer, *Gaussian Processes in Control*, TUM 2023. The model is an exact
GP that learns at once. `speed` bounds ‖ẋ_ref‖, and `reach` is the reference's distance from the
edge of the confidence's domain. Every sample makes a new model, which the confidence must cover.
"""

from math import exp, inf
from typing import NamedTuple

import numpy as np
from scipy.special import lambertw

from gp_control.bounds.checks import not_negative, positive
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.requirements import Confidence, loop_gain
from gp_control.bounds.tracking import Condition

ROUNDS, MOST_AVERAGED = 100, 100


class Guarantee(NamedTuple):
    """‖e‖ ≤ radius throughout. It is infinite unless all conditions hold."""

    radius: float
    conditions: tuple[Condition, ...]

    @classmethod
    def of(cls, radius: float, reach: float, *conditions: Condition) -> "Guarantee":
        conditions += (Condition("the tube stays where the model error is bounded", radius, reach),)
        return cls(radius if all(c.holds for c in conditions) else inf, conditions)

    @property
    def reason(self) -> str:
        return "; ".join(str(condition) for condition in self.conditions if not condition.holds)


def time_triggered_bound(
    confidence: Confidence,
    loop: LinearLoop,
    period: float,
    *,
    duration: float,
    speed: float,
    reach: float,
) -> tuple[Guarantee, int]:
    """The bound for a sample every T = `period`, and the N samples that it needs at the start.

    The state moves at F ≤ speed + (‖b‖ + ∫‖ḣ‖)·D under a disturbance D. The mean of the last N
    samples then leaves σ² ≤ σₙ²/N + (B F T (N + 1)/2)², which bounds D again. Starting from the
    prior's D, every round of this gives a bound, and ‖e‖ ≤ G·D.
    """
    samples = positive("duration", duration) / positive("period", period)
    covered = Condition("the confidence covers the run's models", samples, confidence.models)
    counts, disturbance = np.arange(1, MOST_AVERAGED + 1), confidence.radius(inf)
    agility = np.linalg.norm(loop.input_vector) + loop_gain(loop, loop.matrix @ loop.input_vector)
    for _ in range(ROUNDS):
        travel = (not_negative("speed", speed) + agility * disturbance) * period * (counts + 1) / 2
        deviations = np.hypot(confidence.noise_std / np.sqrt(counts), confidence.slope * travel)
        disturbance = confidence.radius(deviations.min())
    guarantee = Guarantee.of(loop_gain(loop) * disturbance, reach, loop.stable(), covered)
    return guarantee, int(counts[deviations.argmin()])


def least_error(confidence: Confidence, loop: LinearLoop) -> float:
    """κη₁/λ: above this error, one sample turns the error back. η₁ is the bound at that sample."""
    one_sample = (confidence.prior_std**-2 + confidence.noise_std**-2) ** -0.5
    gain = loop.modal_size(loop.input_vector) / loop.decay if loop.stable().holds else inf
    return gain * confidence.radius(one_sample)


def inter_event_time(
    confidence: Confidence, loop: LinearLoop, desired: float, speed: float
) -> float:
    """The least time between events at ‖U‖‖U⁻¹e‖ = `desired`; zero at or below `least_error`.

    After an event the bound grows as η₁ + βBF·t. The error is back after (K + W₀(−K·exp(−K)))/λ,
    for K = 1 + λ²(desired − least_error)/(κβBF), and F = speed + |fastest pole|·desired + ‖b‖η₀.
    """
    if (room := positive("desired", desired) - least_error(confidence, loop)) <= 0:
        return 0.0
    fastest = not_negative("speed", speed) + abs(np.linalg.eigvals(loop.matrix)).max() * desired
    fastest += np.linalg.norm(loop.input_vector) * confidence.radius(inf)
    growth = loop.modal_size(loop.input_vector) * confidence.beta * confidence.slope * fastest
    excess = loop.decay**2 * room / growth
    if excess < 1e-4:  # W₀ has its branch point at K = 1, and the series is a lower bound.
        return float(2 * excess * (1 - excess) / loop.decay)
    return float(1 + excess + lambertw(-(1 + excess) * exp(-1 - excess)).real) / loop.decay


def event_triggered_bound(
    confidence: Confidence,
    loop: LinearLoop,
    desired: float,
    *,
    duration: float,
    speed: float,
    reach: float,
) -> Guarantee:
    """`desired` itself, if events that are noticed at once are sure to keep it."""
    gap = inter_event_time(confidence, loop, desired, speed)
    events = positive("duration", duration) / gap + 1 if gap else inf
    return Guarantee.of(
        desired,
        reach,
        loop.diagonalisable(),
        Condition("one sample turns the error back", least_error(confidence, loop), desired),
        Condition("the confidence covers the run's models", events, confidence.models),
    )
