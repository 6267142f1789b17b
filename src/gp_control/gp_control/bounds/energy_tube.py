"""A bound on the energy of an arm's tracking error. docs/certificate.md derives it.

Time is in units of 1/λ and torque in units of λ², for a bandwidth λ. Motions are measured in
the norm of the nominal inertia N, and torques in that of N⁻¹. The error obeys

    M ë + K_d ė + K_p e + f = w + g + n

with true inertia M, friction f, model error w, state-dependent errors g and sensor noise n.
For V = ėᵀMė + 2ε eᵀMė + eᵀ(K_p + εK_d)e and any rate a,

    V(t) ≤ exp(−at) V(0) + [W n] Γ [W n]ᵀ + 2 H q η ℓ / ρ

where W and n are the norms of w and n weighted by exp(−a(t − s)), and Γ is the Schur complement
of the quadratic form in `dissipation`. The free ε and ρ are taken from a grid.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from gp_control.arrays import Array

DECAY_RATES = np.array([0.0, 0.03, 0.08, 0.2])  # a; each gives a bound, and all hold together
MIXES = np.geomspace(0.01, 0.8, 16)  # ε
NOISE_SHARES = np.geomspace(0.01, 1.0, 5)  # ρ
EVENTS = (
    6  # Parts of δ: the model; the martingale; position and velocity noise, at first and later.
)
TERMS = ("the error at issue time", "the model's uncertainty", "holding and revising", "noise")


class Loop(NamedTuple):
    """What is known or assumed of the closed loop inside the tube. Matrices are relative to N."""

    inertia_low: float  # m₁ ≤ M
    inertia_high: float  # M ≤ m₂
    inertia_rate: float  # |Ṁ| ≤ ν
    metric_rate: float  # |Ṅ| ≤ ν_N
    damping_low: float  # Of K_d, less the steepest fall of friction.
    damping_high: float
    stiffness_low: float  # Of K_p.
    stiffness_high: float
    friction_slope: float  # d: from friction's steepest fall to its steepest rise.
    residual_stiffness: float  # c_q: slope of the rest of the residual with position...
    residual_damping: float  # c_v: ...and with velocity.
    nominal_stiffness: float  # s_q, s_v: the same for the nominal torque.
    nominal_damping: float
    age: float  # H: of the state behind the torque in force.


class Forcing(NamedTuple):
    """What drives the error. Arrays have one entry for each interval of the horizon."""

    spans: Array  # The intervals' lengths.
    bias: Array  # Largest distance of the applied feedforward from the model's mean.
    model_trace: Array  # Of the covariance of the model's error.
    model_peak: Array  # Its largest eigenvalue.
    noise_trace: tuple[float, float]  # Of the covariance of position and velocity noise.
    noise_peak: tuple[float, float]
    start: tuple[float, float]  # Norms of the measured position and velocity error.
    in_flight: tuple[float, float]  # Their largest among torques still in force at the start.
    in_flight_bias: float  # Largest distance of their feedforward from the model's mean.


@njit(cache=True)
def gaussian_norm(trace: float, peak: float, level: float) -> float:
    """The norm that a centred Gaussian passes with probability exp(−level) at most.

    `trace` and `peak` bound its covariance's trace and largest eigenvalue (Laurent and Massart).
    """
    return np.sqrt(trace + 2 * np.sqrt(level * trace * peak) + 2 * level * peak)


@njit(cache=True)
def _add_product(form: Array, factor: float, left: Array, right: Array) -> None:
    for i in range(5):
        for j in range(5):
            form[i, j] += factor * (left[i] * right[j] + left[j] * right[i]) / 2


@njit(cache=True)
def _drift(loop: Loop, rate: float) -> float:
    """η: how much the weight and the metric can change while one torque is held."""
    return np.exp((rate + 2 * loop.metric_rate) * loop.age)


@njit(cache=True)
def dissipation(loop: Loop, rate: float, mix: float, share: float) -> Array:
    """The form (5, 5) in the norms of (e, ė, f, w, n) that bounds the integral of V′ + aV."""
    basis = np.eye(5)
    e, speed, friction, model, noise = basis[0], basis[1], basis[2], basis[3], basis[4]
    drift = _drift(loop, rate)
    hold = drift * loop.age
    feedback = loop.stiffness_high * e + loop.damping_high * speed
    nominal = loop.nominal_stiffness * e + loop.nominal_damping * speed
    leak = max(
        loop.nominal_stiffness / loop.stiffness_high, loop.nominal_damping / loop.damping_high
    )

    # All torque errors but friction and the feedback's noise: `errors + lag * ‖ë‖`.
    errors = (
        model + loop.residual_stiffness * e + loop.residual_damping * speed + drift * leak * noise
    )
    errors += hold * (loop.stiffness_high + loop.nominal_stiffness) * speed
    errors += hold * (loop.metric_rate * feedback + nominal)
    lag = hold * (loop.damping_high + loop.nominal_damping)
    acceleration = (feedback + friction + noise + errors) / (loop.inertia_low - lag)
    errors += lag * acceleration
    sliding = speed + mix * e
    slip = hold * (acceleration + mix * speed)  # Of s = ė + εe while one torque is held.

    growth = loop.inertia_rate + rate * loop.inertia_high
    gains = loop.stiffness_high + mix * loop.damping_high
    form = np.zeros((5, 5))
    _add_product(form, 2 * mix * loop.inertia_high + growth - 2 * loop.damping_low, speed, speed)
    _add_product(form, 2 * mix * growth, e, speed)
    _add_product(form, (rate + loop.metric_rate) * gains - 2 * mix * loop.stiffness_low, e, e)
    _add_product(form, 2.0, friction, mix * e - friction / loop.friction_slope)
    _add_product(form, 2.0, sliding, errors)
    _add_product(form, 2.0, slip, noise)
    _add_product(form, share * drift, sliding + slip, sliding + slip)
    if lag >= loop.inertia_low:
        form[:] = np.nan
    return form


@njit(cache=True)
def input_gains(form: Array) -> Array:
    """Γ (2, 2): the form's maximum over the first three norms. NaN if it has none."""
    form = form.copy()
    for pivot in range(3):
        if not form[pivot, pivot] < 0:
            return np.full((2, 2), np.nan)
        for i in range(pivot + 1, 5):
            for j in range(pivot + 1, 5):
                form[i, j] -= form[i, pivot] * form[pivot, j] / form[pivot, pivot]
    return form[3:, 3:].copy()


@njit(cache=True)
def tabulate_gains(loop: Loop) -> Array:
    """Γ for every rate, mix and share: (rates, mixes, shares, 2, 2), NaN where there is none."""
    table = np.empty((len(DECAY_RATES), len(MIXES), len(NOISE_SHARES), 2, 2))
    for r, m, s in np.ndindex(len(DECAY_RATES), len(MIXES), len(NOISE_SHARES)):
        table[r, m, s] = input_gains(dissipation(loop, DECAY_RATES[r], MIXES[m], NOISE_SHARES[s]))
    return table


@njit(cache=True)
def _input_norms(loop: Loop, forcing: Forcing, rate: float, level: float, pending: float) -> Array:
    """Weighted norms (intervals, 3) of the bias, the model's error and the noise so far."""
    norms = np.empty((len(forcing.spans), 3))
    bias = loop.age * pending * (pending + 2 * forcing.bias[:2].max()) * np.exp(rate * loop.age)
    trace = peak = length = 0.0
    for k, span in enumerate(forcing.spans):
        fade = np.exp(-rate * span)
        bias = fade * bias + span * forcing.bias[k] ** 2
        trace = fade * trace + span * forcing.model_trace[k]
        peak = fade * peak + span * forcing.model_peak[k]
        length = fade * length + span
        norms[k, 0], norms[k, 1], norms[k, 2] = (
            np.sqrt(bias),
            gaussian_norm(trace, peak, level),
            0.0,
        )
        for kind, gain in enumerate((loop.stiffness_high, loop.damping_high)):
            norms[k, 2] += gain * gaussian_norm(
                length * forcing.noise_trace[kind], loop.age * forcing.noise_peak[kind], level
            )
    return norms


@njit(cache=True)
def _energy(gains: Array, norms: Array) -> float:
    model, noise = norms[0] + norms[1], norms[2]
    return gains[0, 0] * model**2 + 2 * gains[0, 1] * model * noise + gains[1, 1] * noise**2


@njit(cache=True)
def _floor(loop: Loop, mix: float) -> float:
    """k, with V ≥ k‖e‖²."""
    return loop.stiffness_low + mix * loop.damping_low - mix**2 * loop.inertia_high


@njit(cache=True)
def _best_tuning(loop: Loop, table: Array, norms: Array, martingale: float) -> tuple[int, int]:
    """The mix and share with the least bound for `norms`, or (−1, −1)."""
    best, least = (-1, -1), np.inf
    for m, s in np.ndindex(len(MIXES), len(NOISE_SHARES)):
        floor = _floor(loop, MIXES[m])
        energy = _energy(table[m, s], norms) + martingale / NOISE_SHARES[s]
        if floor > 0 and energy / floor < least:
            best, least = (m, s), energy / floor
    return best


@njit(cache=True)
def error_bound(loop: Loop, table: Array, forcing: Forcing, delta: float) -> tuple[Array, Array]:
    """Bound ‖e‖ on every interval, with probability at least 1 − `delta` for all together.

    Args:
        loop: The assumptions.
        table: `tabulate_gains(loop)`.
        forcing: The inputs.
        delta: The probability of failure.

    Returns:
        The bounds (intervals,), infinite if the assumptions admit an unstable loop, and what
        each of `TERMS` would make of the squared bound on its own, (intervals, 4).
    """
    intervals = len(forcing.spans)
    level = np.log(EVENTS * len(DECAY_RATES) * intervals / delta)
    x, y = [
        gaussian_norm(forcing.noise_trace[kind], forcing.noise_peak[kind], np.log(EVENTS / delta))
        + forcing.start[kind]
        for kind in range(2)
    ]
    pending = loop.stiffness_high * (x + forcing.in_flight[0])
    pending += loop.damping_high * (y + forcing.in_flight[1]) + forcing.in_flight_bias
    noise_peak = loop.stiffness_high**2 * forcing.noise_peak[0]
    noise_peak += loop.damping_high**2 * forcing.noise_peak[1]

    squared, terms = np.full(intervals, np.inf), np.zeros((intervals, len(TERMS)))
    for r, rate in enumerate(DECAY_RATES):
        martingale = 2 * loop.age * noise_peak * level * _drift(loop, rate)
        norms = _input_norms(loop, forcing, rate, level, pending)
        # The tuning must not depend on the latest noise, which `pending` and `start` hold.
        typical = _input_norms(loop, forcing, rate, level, 0.0)[intervals // 2]
        m, s = _best_tuning(loop, table[r], typical, martingale)
        if m < 0:
            continue
        mix, gains, wander = MIXES[m], table[r, m, s], martingale / NOISE_SHARES[s]
        initial = loop.inertia_high * y * (y + 2 * mix * x)
        initial += (loop.stiffness_high + mix * loop.damping_high) * x**2
        for k, span in enumerate(forcing.spans):
            initial *= np.exp(-rate * span)
            scale = np.exp(rate * span) / _floor(loop, mix)
            bound = scale * (initial + _energy(gains, norms[k]) + wander)
            if bound < squared[k]:
                squared[k] = bound
                terms[k, 0], terms[k, 3] = initial, gains[1, 1] * norms[k, 2] ** 2 + wander
                terms[k, 1], terms[k, 2] = (
                    gains[0, 0] * norms[k, 1] ** 2,
                    gains[0, 0] * norms[k, 0] ** 2,
                )
                terms[k] *= scale
    return np.sqrt(squared), terms
