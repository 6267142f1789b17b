"""Tracking bounds for a fleet under the `FollowerLaw` in continuous time.

e stacks all agents' errors from the leader, and `start`, (agents, states), is e at t = 0. The
`profile` bounds the norm of all agents' f − μ̂ by η + L‖e‖. The law has no feedforward, so the
leader's drive r disturbs every agent too; `leader_drive` bounds |r|, always or in each interval.
A `Tube`'s `state_radius` bounds the norm of one state's errors over all agents.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_continuous_lyapunov

from gp_control.arrays import Array, finite
from gp_control.bounds.checks import positive, shaped
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.linear_tubes import exact_tube
from gp_control.bounds.tracking import Condition, ErrorProfile, Tube, checked_tube, comparison
from gp_control.cooperative.law import FollowerLaw
from gp_control.cooperative.network import Network
from gp_control.errors import InputError


def _given(
    shape: tuple[int, int], profile: ErrorProfile, leader_drive: ArrayLike, start: ArrayLike | None
) -> tuple[Array, Array]:
    drive = abs(finite("leader_drive", leader_drive))
    if drive.shape not in ((), profile.size.shape):
        raise InputError(f"leader_drive must be one number, or {len(profile.size)}.")
    return drive, np.zeros(shape) if start is None else shaped("start", start, shape)


def lyapunov_tube(
    network: Network,
    law: FollowerLaw,
    profile: ErrorProfile,
    leader_drive: ArrayLike,
    weight: float,
    start: ArrayLike | None = None,
) -> Tube:
    """Theorem 5.5 of Lederer's thesis, with Q = `weight`·I.

    Let λ and Λ be the grounded Laplacian L̃'s extreme eigenvalues, Θ the filter's matrix, and
    ΘᵀP + PΘ = −Q. For the filtered errors ν and the disagreements ε₁ in all states but the last,
    y = (‖ν‖, ‖ε₁‖) and V = (‖ν‖² + tr ε₁Pε₁ᵀ)/2 obey

        V′ ≤ −yᵀΥy + Λ(η + √agents·|r|)‖y‖,    ‖e‖ ≤ (1 + ‖Θ‖)‖y‖/λ,
        Υ = [[kλ − ι, −c], [−c, weight/2]],    2c = ι(1 + ‖Θ‖) + ‖P‖,    ι = ‖I − L̃‖‖θ̃‖ + LΛ/λ.

    With υ = λmin(Υ), m = max(1, ‖P‖) and R = Λ(η + √agents·|r|)/υ, Young's inequality gives
    V′ ≤ −(υ/m)(V − mR²/2). That never passes the theorem's level, and falls again after a peak.
    """
    drive, error = _given((network.size, law.states), profile, leader_drive, start)
    strengths, inner = np.linalg.eigvalsh(network.grounded), law.filter
    least, most, stretch = strengths[0], strengths[-1], 1 + np.linalg.norm(inner.matrix)
    cost = positive("weight", weight) * np.eye(inner.states)
    metric = solve_continuous_lyapunov(inner.matrix.T, -cost)
    levels = np.linalg.eigvalsh(metric)
    leak = abs(1 - strengths).max() * np.linalg.norm(inner.gains) + profile.slope * most / least
    coupling = (leak * stretch + levels[-1]) / 2
    decay = np.linalg.eigvalsh([[law.gain * least - leak, -coupling], [-coupling, weight / 2]])[0]

    def solve() -> Array:
        disagreement = network.grounded @ error
        filtered, rest = disagreement @ np.append(inner.gains, 1.0), disagreement[:, :-1]
        first = filtered @ filtered + np.trace(rest @ metric @ rest.T)
        ball = most * (profile.size + np.sqrt(network.size) * drive) / decay
        fade = np.array([[-decay / max(levels[-1], 1.0)]])
        level = comparison(fade, decay * ball[:, None] ** 2, first[None], profile.step)[:, 0]
        return stretch * np.sqrt(level / min(levels[0], 1.0)) / least

    definite = Condition("the gain outweighs the coupling, −λmin(Υ)", float(-decay), 0.0)
    return checked_tube(profile, law.states, [definite], solve)


def mode_tube(
    network: Network,
    law: FollowerLaw,
    profile: ErrorProfile,
    leader_drive: ArrayLike,
    start: ArrayLike | None = None,
) -> Tube:
    """A tighter tube on the same assumptions: the `exact_tube` of each of the graph's modes.

    The mode with the unit eigenvector u is disturbed by η + L‖e‖ + |r|·|uᵀ1| at most, and the
    modes' radii add as squares. If G is the radius for unit disturbances and R₀ the largest for
    L = 0, then ‖e‖ ≤ R₀/(1 − LG).
    """
    drive, error = _given((network.size, law.states), profile, leader_drive, start)
    strengths, modes = np.linalg.eigh(network.grounded)
    loops = [LinearLoop.integrators(strength * law.gains) for strength in strengths]
    stable = [loop.stable() for loop in loops]
    if not all(condition.holds for condition in stable):
        return checked_tube(profile, law.states, stable, lambda: np.inf)
    unlimited = ErrorProfile(profile.step, np.ones_like(profile.size), 0.0, np.finfo(float).max)

    def radii(loop: LinearLoop, size: Array, first: Array | None = None) -> Array:
        tube = exact_tube(loop, replace(unlimited, size=size), first)
        return np.column_stack([tube.radius, tube.state_radius])

    pairs = zip(loops, modes.T, strict=True)
    each = [radii(loop, profile.size + drive * abs(u.sum()), u @ error) for loop, u in pairs]
    base = np.linalg.norm(each, axis=0)
    feedback = np.zeros_like(base)
    if profile.slope:
        units = [radii(loop, unlimited.size) for loop in loops]
        feedback = profile.slope * np.linalg.norm(units, axis=0)
    gain = float(feedback[:, 0].max())
    return checked_tube(
        profile,
        law.states,
        [*stable, Condition("the error's slope times the fleet's gain, LG", gain, 1.0)],
        lambda: base + feedback * base[:, 0].max() / (1 - gain),
    )
