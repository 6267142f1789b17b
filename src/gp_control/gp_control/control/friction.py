"""What a certificate assumes of each joint's friction; A3 in docs/certificate.md.

From the reference's speed u to any speed v, friction changes by

    D (v − u) + z,    −fall ≤ D ≤ rise,    |z| ≤ excess(|u|),    −z (v − u) ≤ power(|u|).

Slopes cover what they can. A step at zero speed has none, and neither has anything so steep that
it would cost the tube more as a slope than as an amplitude: those go into z. Friction that
opposes the error feeds it no power, which is why z costs far less than a model error of its size.
Where the reference rests, the step is a fixed rising function y of the speed, and costs less still.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from gp_control.arrays import Array
from gp_control.control.signals import ModelError
from gp_control.control.trend import (
    FRICTION,
    FRICTION_WIDTHS,
    HELD,
    HELD_SPEED,
    STEP,
    STEP_ROUNDING,
    VISCOUS,
    Mask,
    Trend,
    friction_shape,
)

SLOPE_MARGIN, LEVEL_MARGIN = 1.5, 1.2
SPEEDS = np.append(0.0, np.geomspace(1e-3, 10.0, 40))  # rad/s
SLIDING = SPEEDS[SPEEDS > 0.015]  # What is steep only below these is small as an amplitude.
# The most of the trend's friction that is taken as a slope, in the joint's inertia × bandwidth.
STEEPEST_RISE, STEEPEST_FALL = 5.0, 0.25
STEP_REACH = 0.04  # rad/s of the reference, beyond which slopes are to cover a step
ROUNDING = 1e-9  # rad/s; a slower reference rests


class Friction(NamedTuple):
    """The bounds above. A table's row holds from its entry of `SPEEDS` up to the next, or on."""

    rise: Array  # (n,), N·m·s/rad
    fall: Array
    excess: Array  # (speeds, n), N·m
    power: Array  # (speeds, n), W
    step: Array  # (n,), N·m; |y| is at most twice this
    at_rest: Array  # (2, n): the excess and the power without the step, at u = 0

    def statement(self) -> str:
        """The assumption in words."""
        slopes = ", ".join(
            f"{0.0 - round(fall, 2):.2g} to {round(rise, 2):.3g}"
            for fall, rise in zip(self.fall, self.rise, strict=True)
        )
        rows = self.step, self.excess.max(axis=0), self.excess[SPEEDS > 0.1].max(axis=0)
        steps, slow, fast = (", ".join(f"{torque:.2g}" for torque in row) for row in rows)
        return (
            f"Friction depends on each joint's own speed. It has steps of at most {steps} N·m at "
            f"rest, and slopes of {slopes} N·m·s/rad. It leaves those by no more than the "
            f"monitor's table for the learned curve allows: {slow} N·m near rest, falling to "
            f"{fast} N·m at 0.1 rad/s, with a power of at most {self.power.max():.2g} W."
        )

    def along(self, lowest: Array, highest: Array) -> tuple[Array, Array, Array]:
        """Bound |z|, its power and |y| (intervals, n), for references between these velocities.

        Over the first interval of a rest the step passes from z into y, and counts in both.
        """
        bounds = _along(self, lowest, highest)
        return bounds[0], bounds[1], bounds[2]


def assume_friction(trend: Trend, model: ModelError, least_rise: Array, damping: Array) -> Friction:
    """The bounds for what has been learned. `damping` (n,) is each joint's inertia × bandwidth."""
    slopes, step = trend.friction_slopes(model.trend, SLIDING[:, None]), model.friction_step
    least, most = slopes.min(axis=0), slopes.max(axis=0)
    # The leaves are known along the reference only, so what they add stays a slope.
    leaves_fall, leaves_rise = SLOPE_MARGIN * np.maximum(model.friction_slopes * [[-1], [1]], 0.0)
    terms = trend.joint_terms(model.trend)
    viscous = SLOPE_MARGIN * terms[VISCOUS]  # It has no amplitude.
    rise = np.maximum(SLOPE_MARGIN * most, 2 * step / STEP_REACH)
    rise = np.minimum(rise, STEEPEST_RISE * damping + viscous.clip(0.0))
    rise = np.maximum(rise, least_rise - leaves_rise)
    fall = np.clip(-SLOPE_MARGIN * least, 0.0, STEEPEST_FALL * damping + (-viscous).clip(0.0))
    smooth = trend.smooth_friction(model.trend, SPEEDS[:, None])
    # A small step may lately have counted as none, and knots of that time have it more rounded.
    small = terms[STEP] < terms[FRICTION:HELD].sum(axis=0) / 2
    # The bounds are convex in the step and in the smooth part's scale, so the corners do.
    corners = [
        [beyond_slopes(scale * smooth, size, rise, fall, small) for size in (0 * step, step)]
        for scale in (1 / LEVEL_MARGIN, LEVEL_MARGIN)
    ]
    without_step, with_step = np.max(corners, axis=0)
    tables = np.maximum(without_step, with_step)
    tables[:, :-1] = np.maximum(tables[:, :-1], tables[:, 1:])
    rise, fall = rise + leaves_rise, fall + leaves_fall
    return Friction(rise, fall, tables[0], tables[1], step, without_step[:, 0].copy())


@njit(cache=True)
def beyond_slopes(smooth: Array, step: Array, rise: Array, fall: Array, small: Mask) -> Array:
    """The excess and the power (2, speeds, n) of `smooth` + `step` sign(v), at `SPEEDS`.

    `smooth` is odd, and given at `SPEEDS`. On the reference the model has the rounded step, and
    near rest also what friction held, which is at most the step in either direction.
    """
    tables = np.zeros((2, *smooth.shape))
    for row, u in enumerate(SPEEDS):
        rounded = np.tanh(u / STEP_ROUNDING)
        held = (1 - rounded) * np.exp(-((u / HELD_SPEED) ** 2))
        for j in range(len(step)):
            least = (friction_shape(u, FRICTION_WIDTHS[0]) if small[j] else rounded) - held
            # Speeds just below u fall between the grid's.
            excess, power = 0.0, (1 - least) * step[j] * max(u - SPEEDS[row - 1], SPEEDS[1] - u)
            for other, speed in enumerate(SPEEDS):
                for side in (-1.0, 1.0):
                    lag = side * speed - u
                    ends = -fall[j] * lag, rise[j] * lag
                    for share in (least, rounded + held):
                        change = side * (smooth[other, j] + step[j]) - smooth[row, j]
                        change -= share * step[j]
                        z = change - min(max(change, min(ends)), max(ends))
                        excess, power = max(excess, abs(z)), max(power, -z * lag)
            tables[0, row, j], tables[1, row, j] = excess, power
    return tables


@njit(cache=True)
def _along(friction: Friction, lowest: Array, highest: Array) -> Array:
    bounds = np.zeros((3, *lowest.shape))
    excess, power, grip = bounds[0], bounds[1], bounds[2]
    for k, j in np.ndindex(lowest.shape):
        low, high = float(lowest[k, j]), float(highest[k, j])
        slowest, fastest = max(low, -high, 0.0), max(high, -low)
        if fastest < ROUNDING:
            grip[k, j] = 2 * friction.step[j]
            arriving = grip[k, j] - grip[max(k - 1, 0), j]
            excess[k, j], power[k, j] = friction.at_rest[0, j] + arriving, friction.at_rest[1, j]
            continue
        row = int(np.searchsorted(SPEEDS, slowest, side="right")) - 1
        while row < len(SPEEDS) and SPEEDS[row] <= fastest:
            excess[k, j] = max(excess[k, j], friction.excess[row, j])
            power[k, j] = max(power[k, j], friction.power[row, j])
            row += 1
    return bounds
