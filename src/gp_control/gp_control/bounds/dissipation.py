"""How fast an arm's tracking error sheds energy. docs/certificate.md derives it, steps 1 to 5.

Time is in units of 1/λ and torque in units of λ², for a bandwidth λ. Motions are measured in
the norm of the nominal inertia N, and torques in that of N⁻¹. The error obeys

    M ë + K_p e + k_d ė + f + z + y = w + g + n

with true inertia M, friction f within its slopes and z beyond them, the grip y of joints at rest,
feedforward error w, state-dependent errors g and noise n. For V = ėᵀMė + 2ε eᵀMė + eᵀ(K_p + κN)e,
a quadratic form bounds V′ + aV + 2ėᵀz. Its free constants are searched for, but nothing rests on
the search: `input_gains` verifies whatever it finds.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from gp_control.arrays import Array

# Each rate a gives a bound, and all hold together. Those below zero let the tube grow with time,
# for loops that are too soft or sticky to be shown to contract.
DECAY_RATES = np.array([-0.2, -0.07, 0.0, 0.05, 0.1, 0.18])
RATE_SHARES = np.array([0.03, 0.03, 0.09, 0.2, 0.45, 0.2])  # of δ, by how often each is the best

# The free constants: ε, k = k_p + κ, ρ, and the multipliers of the constraints.
MIX, SPRING, NOISE_SHARE, ON_FRICTION, ON_SLIP, ON_POSITION, ON_SPEED, ON_LAG = range(8)
_FIRST_GUESS = np.array([0.02, 1.1, 0.1, 0.4, 5.0, 5.0, 5.0, 1.0])
# The form is in f, the slip, g, the grip's loss ξ, ė and e, which are maximised over, and the
# inputs w, n, z and y.
_SIGNALS, _INNER, _INPUTS = 10, 6, 4
SEARCH_STEPS = 200


class Loop(NamedTuple):
    """What is known or assumed of the closed loop inside the tube. Matrices are relative to N."""

    inertia_low: float  # m₁ ≤ M
    inertia_high: float  # M ≤ m₂
    inertia_rate: float  # |Ṁ| ≤ ν
    metric_rate: float  # |Ṅ| ≤ ν_N
    damping_low: float  # k_d ≤ K_d
    damping_high: float
    stiffness_low: float  # k_p ≤ K_p
    stiffness_high: float
    friction_fall: float  # Friction's slope is at least minus this...
    friction_rise: float  # ...and at most this.
    residual_stiffness: float  # c_q: slope of the rest of the residual with position...
    residual_damping: float  # c_v: ...and with velocity.
    nominal_stiffness: float  # s_q, s_v: the same for the nominal torque.
    nominal_damping: float
    age: float  # H: of the state behind the torque in force.
    grip_rate: float = 0.0  # β: how fast a step may pass from z into y. Without a y, zero will do.


@njit(cache=True)
def drift(loop: Loop, rate: float) -> float:
    """η: how much the weight exp(at) and the metric can change while one torque is held."""
    return np.exp((abs(rate) + 2 * loop.metric_rate) * loop.age)


@njit(cache=True)
def energy_floor(loop: Loop, tuning: Array) -> float:
    """The least V for an error of unit norm."""
    return tuning[SPRING] - tuning[MIX] ** 2 * loop.inertia_high


@njit(cache=True)
def dissipation(loop: Loop, rate: float, tuning: Array, inertia: float) -> Array:
    """The form (10, 10) that bounds V′ + aV + 2ėᵀz in a direction where M is `inertia` times N."""
    mix, spring = tuning[MIX], tuning[SPRING]
    f, slip, g, loss, speed, e, w, n, z, y = np.eye(_SIGNALS)
    form = np.zeros((_SIGNALS, _SIGNALS))

    def add(factor: float, left: Array, right: Array) -> None:
        for i in range(_SIGNALS):
            for j in range(_SIGNALS if left[i] else 0):
                half = factor * left[i] * right[j] / 2
                form[i, j] += half
                form[j, i] += half

    sliding = speed + mix * e
    force = w + g + n - f - z - loop.damping_low * speed - loop.stiffness_low * e
    extra_stiffness = loop.stiffness_high - loop.stiffness_low
    add(2.0, sliding, force - n)
    add(2.0, speed, z)
    add(-2 * mix, e, y)
    add(-2.0, loss, loss)
    add(2 * spring + 2 * rate * mix * inertia, e, speed)
    add((2 * mix + rate) * inertia, speed, speed)
    add(rate * spring + max(rate, 0.0) * extra_stiffness, e, e)
    add(loop.metric_rate * (loop.stiffness_high + abs(spring - loop.stiffness_low)), e, e)
    add(loop.inertia_rate, sliding, sliding)
    add(loop.inertia_rate * mix**2, e, e)

    # Noise meets s = ė + εe as it was when the torque began to act, and its slip since.
    add(2.0, slip, n)
    add(tuning[NOISE_SHARE] * drift(loop, rate), sliding - slip, sliding - slip)

    # Each of the remaining groups is not negative, by an assumption.
    rise = loop.friction_rise + loop.damping_high - loop.damping_low
    add(tuning[ON_FRICTION], f + loop.friction_fall * speed, rise * speed - f)

    # The grip cannot speed the error up by more than it takes out of it.
    force += np.sqrt((loop.grip_rate + max(rate, 0.0)) * loop.inertia_low) * loss
    hold = drift(loop, rate) * loop.age
    weight = tuning[ON_SLIP] * hold**2 * (1 + mix + extra_stiffness)
    add(weight / loop.inertia_low**2, force, force)
    add(weight * extra_stiffness / loop.inertia_low**2, e, e)
    add(weight * mix, speed, speed)
    add(-tuning[ON_SLIP], slip, slip)

    lag = hold * (loop.damping_high + loop.nominal_damping) / loop.inertia_low
    by_position = loop.residual_stiffness + lag * extra_stiffness
    by_position += hold * (loop.metric_rate * loop.stiffness_high + loop.nominal_stiffness)
    by_speed = loop.residual_damping + hold * (loop.stiffness_high + loop.nominal_stiffness)
    by_speed += hold * (loop.metric_rate * loop.damping_high + loop.nominal_damping)
    add(tuning[ON_POSITION] * by_position**2, e, e)
    add(tuning[ON_SPEED] * by_speed**2, speed, speed)
    add(tuning[ON_LAG] * lag**2, force, force)
    add(-1 / (1 / tuning[ON_POSITION] + 1 / tuning[ON_SPEED] + 1 / tuning[ON_LAG]), g, g)
    return form


@njit(cache=True)
def input_gains(loop: Loop, rate: float, tuning: Array) -> tuple[Array, float]:
    """Γ (4, 4), the form's maximum for given inputs, and zero; or, if it has none, how far off."""
    gains = np.zeros((_INPUTS, _INPUTS))
    for inertia in (loop.inertia_low, loop.inertia_high):
        form = dissipation(loop, rate, tuning, inertia)
        for pivot in range(_INNER):
            if not form[pivot, pivot] < 0:
                return gains, _INNER - pivot + np.tanh(form[pivot, pivot])
            for i in range(pivot + 1, _SIGNALS):
                for j in range(pivot + 1, _SIGNALS):
                    form[i, j] -= form[i, pivot] * form[pivot, j] / form[pivot, pivot]
        gains = np.maximum(gains, np.abs(form[_INNER:, _INNER:]))
    return gains, 0.0 if energy_floor(loop, tuning) > 0 else 0.5


@njit(cache=True)
def _cost(loop: Loop, rate: float, sizes: Array, logarithms: Array) -> float:
    """Below zero, a measure of the tube for inputs of these `sizes`; above, no tube."""
    tuning = np.exp(logarithms)
    gains, violation = input_gains(loop, rate, tuning)
    if violation != 0:
        return violation
    energy = ((gains * sizes).sum(axis=1) * sizes).sum()
    return -energy_floor(loop, tuning) / (energy + loop.age / tuning[NOISE_SHARE])


@njit(cache=True)
def _search(loop: Loop, rate: float, sizes: Array, start: Array) -> Array:
    """Nelder and Mead's simplex search. SciPy's would take several periods of the monitor."""
    size = len(start)
    points = start + 0.4 * np.eye(size + 1, size, -1)
    costs = np.empty(size + 1)
    for vertex in range(size + 1):
        costs[vertex] = _cost(loop, rate, sizes, points[vertex])
    for _ in range(SEARCH_STEPS):
        ranks = np.argsort(costs)
        best, worst = ranks[0], ranks[-1]
        centre = (points.sum(axis=0) - points[worst]) / size
        away = centre - points[worst]
        trial = centre + away
        cost = _cost(loop, rate, sizes, trial)
        if cost < costs[best] or cost >= costs[ranks[-2]]:
            stride = 1.6 if cost < costs[best] else -0.6
            other = centre + stride * away
            other_cost = _cost(loop, rate, sizes, other)
            if other_cost < cost:
                trial, cost = other, other_cost
        if cost >= costs[worst]:
            trial = (points[worst] + points[best]) / 2
            cost = _cost(loop, rate, sizes, trial)
        points[worst], costs[worst] = trial, cost
    return points[costs.argmin()].copy()


@njit(cache=True)
def tune(loop: Loop, sticking: float, grip: float) -> tuple[Array, Array]:
    """For each decay rate, the free constants (8,) and their Γ (4, 4), which is inf if it fails.

    They are chosen for z and y that are `sticking` and `grip` times w and n, and hold for any.
    """
    sizes = np.array([1.0, 1.0, sticking, grip])
    tunings = np.ones((len(DECAY_RATES), len(_FIRST_GUESS)))
    gains = np.full((len(DECAY_RATES), _INPUTS, _INPUTS), np.inf)
    guess = np.log(_FIRST_GUESS)
    guess[SPRING] += np.log(loop.stiffness_low)
    guess[ON_FRICTION] = np.log(2 / (1 + loop.friction_rise))
    logarithms = guess
    for r, rate in enumerate(DECAY_RATES):
        # Start from the last rate's result, pulled back from any plateau that it drifted onto.
        logarithms = np.minimum(np.maximum(logarithms, guess - 2), guess + 2)
        logarithms[MIX] = max(logarithms[MIX], np.log(max(rate, 0.0) + 0.03))
        logarithms = _search(loop, rate, sizes, logarithms)
        if rate < 0 and grip > 0:  # The grip costs in proportion to ε, so look far lower too.
            lower = logarithms.copy()
            lower[MIX] = np.log(0.03 / grip)
            lower = _search(loop, rate, sizes, lower)
            if _cost(loop, rate, sizes, lower) < _cost(loop, rate, sizes, logarithms):
                logarithms = lower
        tunings[r] = np.exp(logarithms)
        verified, violation = input_gains(loop, rate, tunings[r])
        if violation != 0:
            break
        gains[r] = verified
    return tunings, gains
