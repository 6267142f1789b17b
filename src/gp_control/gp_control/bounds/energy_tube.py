"""A bound on an arm's tracking error over a horizon. docs/certificate.md derives it, step 6.

In the units and norms of `dissipation`, for each of its rates a,

    V(t) ≤ exp(−at) V(0) + [W n Z Y] Γ [W n Z Y]ᵀ + 2Π + 2 H q η ℓ max(1, exp(−at)) / ρ

where W, n, Z and Y are the norms of the feedforward's error, the noise, and friction's z and y, and
Π is the work that z can do on the error, all weighted by exp(−a(t − s)). The first two are
Gaussian, and bounded at the level ℓ that δ allows.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from gp_control.arrays import Array
from gp_control.bounds.dissipation import (
    DECAY_RATES,
    MIX,
    NOISE_SHARE,
    RATE_SHARES,
    SPRING,
    Loop,
    drift,
    energy_floor,
)

# Shares of δ. Five events of the noise get one each: its martingale, its norm in the feedback and
# in the nominal torque, and its size at issue time in position and in velocity.
MODEL_SHARE, NOISE_EVENT_SHARE = 0.5, 0.1
TERMS = (
    "the error at issue time",
    "the model's uncertainty",
    "holding and revising",
    "noise",
    "friction near rest",
)


class Forcing(NamedTuple):
    """What drives the error. Arrays have one entry for each interval of the horizon."""

    spans: Array  # The intervals' lengths.
    bias: Array  # Largest distance of the applied feedforward from the model's mean.
    model_trace: Array  # Of the covariance of the model's error.
    model_peak: Array  # Its largest eigenvalue.
    sticking: Array  # Largest norm of z, the friction beyond the loop's slopes.
    sticking_power: Array  # Largest −ėᵀz.
    grip: Array  # Largest norm of y, the step of the joints whose reference rests.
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
def _fed_back(loop: Loop, variances: tuple[float, float]) -> float:
    """What the gains make of the variances of position and velocity."""
    return loop.stiffness_high**2 * variances[0] + loop.damping_high**2 * variances[1]


@njit(cache=True)
def _input_norms(loop: Loop, forcing: Forcing, rate: float, delta: float, pending: float) -> Array:
    """Weighted norms of the bias, the model's error, the noise, z and y so far; and z's work.

    `delta` is for one interval. `pending` is what earlier torques add to the bias while in force.
    """
    norms = np.zeros((len(forcing.spans), 6))
    bias = loop.age * drift(loop, rate) * pending * (pending + 2 * forcing.bias[:2].max())
    model_level, noise_level = -np.log(MODEL_SHARE * delta), -np.log(NOISE_EVENT_SHARE * delta)
    noise_trace, noise_peak = (
        _fed_back(loop, forcing.noise_trace),
        _fed_back(loop, forcing.noise_peak),
    )
    leak = np.hypot(
        loop.nominal_stiffness / loop.stiffness_high, loop.nominal_damping / loop.damping_high
    )
    trace = peak = length = sticking = grip = work = 0.0
    one_hold = loop.age  # The largest weight of one sample's noise.
    for k, span in enumerate(forcing.spans):
        fade = np.exp(-rate * span)
        weight = span * max(fade, 1.0)
        bias = fade * bias + weight * forcing.bias[k] ** 2
        trace = fade * trace + weight * forcing.model_trace[k]
        peak = fade * peak + weight * forcing.model_peak[k]
        length = fade * length + weight
        sticking = fade * sticking + weight * forcing.sticking[k] ** 2
        grip = fade * grip + weight * forcing.grip[k] ** 2
        work = fade * work + weight * forcing.sticking_power[k]
        one_hold *= max(fade, 1.0)
        noise = gaussian_norm(length * noise_trace, one_hold * noise_peak, noise_level)
        norms[k, 0] = np.sqrt(bias) + drift(loop, rate) * leak * noise
        norms[k, 1], norms[k, 2] = gaussian_norm(trace, peak, model_level), noise
        norms[k, 3], norms[k, 4], norms[k, 5] = np.sqrt(sticking), np.sqrt(grip), work
    return norms


@njit(cache=True)
def error_bound(
    loop: Loop, tunings: Array, gains: Array, forcing: Forcing, delta: float
) -> tuple[Array, Array]:
    """Bound ‖e‖ on every interval, with probability at least 1 − `delta` for all together.

    Args:
        loop: The assumptions.
        tunings, gains: From `tune`.
        forcing: The inputs.
        delta: The probability of failure.

    Returns:
        The bounds (intervals,), infinite if the assumptions admit an unstable loop, and what
        each of `TERMS` would make of the squared bound on its own, (intervals, 5).
    """
    intervals = len(forcing.spans)
    level = -np.log(NOISE_EVENT_SHARE * delta)
    error, speed = [
        gaussian_norm(forcing.noise_trace[i], forcing.noise_peak[i], level) + forcing.start[i]
        for i in range(2)
    ]
    pending = forcing.in_flight_bias
    pending += (loop.stiffness_high + loop.nominal_stiffness) * (error + forcing.in_flight[0])
    pending += (loop.damping_high + loop.nominal_damping) * (speed + forcing.in_flight[1])

    squared, terms = np.full(intervals, np.inf), np.zeros((intervals, len(TERMS)))
    for r, rate in enumerate(DECAY_RATES):
        tuning, gain, share = tunings[r], gains[r], RATE_SHARES[r] * delta / intervals
        if not np.isfinite(gain[0, 0]):
            continue
        norms = _input_norms(loop, forcing, rate, share, drift(loop, rate) * pending)
        martingale = 2 * loop.age * _fed_back(loop, forcing.noise_peak) * drift(loop, rate)
        martingale *= -np.log(NOISE_EVENT_SHARE * share) / tuning[NOISE_SHARE]
        initial = loop.inertia_high * speed * (speed + 2 * tuning[MIX] * error)
        initial += (tuning[SPRING] + loop.stiffness_high - loop.stiffness_low) * error**2
        if forcing.grip.any():
            initial += 2 * forcing.grip[0] * speed / loop.grip_rate
        for k, span in enumerate(forcing.spans):
            bias, model, noise, sticking, grip, work = norms[k]
            fade = np.exp(-rate * span)
            initial *= fade
            martingale *= max(fade, 1.0)
            from_noise = gain[1, 1] * noise**2 + martingale
            from_feedforward = (bias + model) * (
                gain[0, 0] * (bias + model) + 2 * gain[0, 1] * noise
            )
            from_sticking = gain[2, 2] * sticking**2 + 2 * work
            from_sticking += grip * (gain[3, 3] * grip + 2 * gain[2, 3] * sticking)
            crossed = 2 * sticking * (gain[0, 2] * (bias + model) + gain[1, 2] * noise)
            crossed += 2 * grip * (gain[0, 3] * (bias + model) + gain[1, 3] * noise)
            scale = max(1 / fade, 1.0) / energy_floor(loop, tuning)
            bound = scale * (initial + from_feedforward + from_noise + from_sticking + crossed)
            if bound < squared[k]:
                squared[k] = bound
                parts = initial, gain[0, 0] * model**2, gain[0, 0] * bias**2, from_noise
                terms[k] = scale * np.array((*parts, from_sticking))
    return np.sqrt(squared), terms
