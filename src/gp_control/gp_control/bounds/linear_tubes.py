"""Tracking bounds for a `LinearLoop`. `start` is the error at t = 0, and zero by default.

λ is the loop's decay rate, κ = ‖U‖‖U⁻¹b‖ for its eigenvectors U, and η and L are the profile's
size and slope. Theorems are those of A. Lederer, *Gaussian Processes in Control*, TUM 2023.
"""

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array
from gp_control.bounds.checks import positive
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.tracking import Condition, ErrorProfile, Tube, checked_tube, comparison

REFINEMENTS = 50


def exact_tube(loop: LinearLoop, profile: ErrorProfile, start: ArrayLike | None = None) -> Tube:
    """|e_j(t)| ≤ |free response| + ∫|h_j(t − s)| (η(s) + L‖e(s)‖) ds, with h(t) = exp(A t) b.

    With L = 0 some disturbance attains it. It is per state, and allows repeated poles.
    """
    error, count = loop.start(start), len(profile.size)
    if not loop.stable().holds:
        return checked_tube(profile, loop.states, [loop.stable()], lambda: np.inf)
    areas = loop.response(loop.input_vector, profile.step, count)[1]
    feedback = profile.slope * areas[:, 0].sum()

    def solve() -> Array:
        knots = loop.response(error, profile.step, count)[0]
        travel = loop.response(loop.matrix @ error, profile.step, count)[1]
        free = (knots[:-1] + knots[1:] + travel) / 2

        def radius(disturbance: Array, column: int) -> Array:
            # From any time in an interval, one interval of lags meets two of the disturbance's.
            met = np.maximum(disturbance, np.append(0.0, disturbance[:-1]))
            return free[:, column] + np.convolve(met, areas[:, column])[:count]

        # The first disturbance is a bound, and a bound gives a bound: we may stop at any round.
        largest = (profile.size.max() + profile.slope * free[:, 0].max()) / (1 - feedback)
        disturbance = np.full(count, largest)
        for _ in range(REFINEMENTS if profile.slope else 1):
            disturbance = profile.size + profile.slope * radius(disturbance, 0)
        return np.column_stack([radius(disturbance, j) for j in range(1 + loop.states)])

    small_gain = Condition("the error's slope times the loop's gain, L·∫‖h‖", feedback, 1.0)
    return checked_tube(profile, loop.states, [loop.stable(), small_gain], solve)


def _modal_terms(loop: LinearLoop, profile: ErrorProfile) -> tuple[float, float, list[Condition]]:
    """κ, the rate λ − κL that is left, and the conditions for it to be positive."""
    gain = loop.modal_size(loop.input_vector)
    outrun = Condition(
        "the loop outruns the error's slope, κL < λ", gain * profile.slope, loop.decay
    )
    return gain, outrun.right - outrun.left, [loop.diagonalisable(), outrun]


def modal_tube(loop: LinearLoop, profile: ErrorProfile, start: ArrayLike | None = None) -> Tube:
    """Theorem 3.1: ‖e‖ ≤ ξ, where ξ′ = −(λ − κL) ξ + κη and ξ(0) = ‖U‖‖U⁻¹e(0)‖."""
    gain, rate, conditions = _modal_terms(loop, profile)
    first, drive = np.array([loop.modal_size(loop.start(start))]), gain * profile.size[:, None]
    return checked_tube(
        profile,
        loop.states,
        conditions,
        lambda: comparison(np.array([[-rate]]), drive, first, profile.step)[:, 0],
    )


def constant_tube(loop: LinearLoop, profile: ErrorProfile, start: ArrayLike | None = None) -> Tube:
    """Proposition 3.1: ‖e‖ ≤ κ·max η / (λ − κL), or Theorem 3.1's ξ(0) if that is larger."""
    gain, rate, conditions = _modal_terms(loop, profile)
    first = loop.modal_size(loop.start(start))
    return checked_tube(
        profile, loop.states, conditions, lambda: max(first, gain * profile.size.max() / rate)
    )


def cascade_tube(
    gain: float, coefficients: ArrayLike, profile: ErrorProfile, start: ArrayLike | None = None
) -> Tube:
    """Theorem 3.2, for integrators with the gains k·[θ̃, 1] + [0, θ̃]: k is `gain`, θ̃ the rest.

    s = [θ̃, 1]·e decays at the rate k, and drives the inner loop of all states but the last, whose
    gains are θ̃. With |s| ≤ ξ₁, the inner error ≤ ξ₂, and the inner loop's κ and λ,

        ξ₁′ = −k ξ₁ + η + L r,    ξ₂′ = −λ ξ₂ + κ ξ₁,    ‖e‖ ≤ r = ξ₁ + (1 + ‖θ̃‖) ξ₂.
    """
    inner, gain = LinearLoop.integrators(coefficients), positive("gain", gain)
    surface = np.append(inner.gains, 1.0)
    loop = LinearLoop.integrators(gain * surface + np.append(0.0, inner.gains))
    error, to_radius = loop.start(start), np.array([1.0, 1.0 + np.linalg.norm(inner.gains)])
    matrix = np.array([[-gain, 0.0], [inner.modal_size(inner.input_vector), -inner.decay]])
    matrix[0] += profile.slope * to_radius
    first = np.array([abs(surface @ error), inner.modal_size(error[:-1])])
    drive = np.outer(profile.size, [1.0, 0.0])
    growth = np.linalg.eigvals(matrix).real.max()
    conditions = [inner.diagonalisable(), Condition("the bound's own growth rate", growth, 0.0)]
    return checked_tube(
        profile,
        loop.states,
        conditions,
        lambda: comparison(matrix, drive, first, profile.step) @ to_radius,
    )
