"""The compiled halves of one control step; Pinocchio runs between them.

    τ = RNEA(q, v, a_ref) − K_d ė − K_p e + μ(t),    K_d = 2 Λ^½ N Λ^½,    K_p = Λ N Λ

Here e = q − q_ref, N is the nominal inertia at q_ref, Λ the diagonal of bandwidths and μ the
learned torque. With one bandwidth this is computed torque. Taking N on the reference, and the
gains symmetric, makes the feedback a spring and a damper whatever the true inertia is.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gp_control.arrays import Array
from gp_control.control.reference import Packed, write_reference
from gp_control.control.robot import write_configuration
from gp_control.control.signals import KNOT_SPACING

# Rows of one logged step, of the limits, and of Pinocchio's arguments.
POSITION, VELOCITY, TORQUE, LEARNED, LIMITED = range(5)
TORQUE_LIMIT, STEP_LIMIT, LEARNED_LIMIT, ERROR_LIMIT, LOWEST, HIGHEST, SPEED_LIMIT = range(7)
PIN_POSITION, PIN_REFERENCE, PIN_VELOCITY, PIN_ACCELERATION = range(4)
TRACKING, NOT_FINITE = -1, -2


@njit(cache=True)
def compare(
    reference: Packed,
    t: float,
    since_last: float,
    smoothing: float,
    layout: NDArray[np.int64],
    limits: Array,
    step: Array,
    error: Array,
    arguments: Array,
) -> int:
    """Write the tracking `error` (2, n) and Pinocchio's `arguments` for the state in `step`.

    With `smoothing` above zero there is no measured velocity: `step` gets a plain difference,
    and `error` moves towards it by that share.

    Returns:
        TRACKING, NOT_FINITE (nothing is changed), or a joint that is beyond one of its limits.
    """
    n = len(layout)
    for j in range(n):
        if not abs(step[POSITION, j]) + abs(step[VELOCITY, j]) < 1e9:
            return NOT_FINITE
    target = np.empty((3, n))
    write_reference(reference, t, target)
    status = TRACKING
    for j in range(n):
        offset = step[POSITION, j] - target[0, j]
        if layout[j, 1] == 2:  # Drivers wrap a continuous joint's angle.
            offset -= 2 * np.pi * np.rint(offset / (2 * np.pi))
            step[POSITION, j] = target[0, j] + offset
        if smoothing > 0:
            drift = (offset - error[0, j]) / since_last
            step[VELOCITY, j] = target[1, j] + drift
            error[1, j] += smoothing * (drift - error[1, j])
        else:
            error[1, j] = step[VELOCITY, j] - target[1, j]
        error[0, j] = offset
        speed = target[1, j] + error[1, j]
        in_range = limits[LOWEST, j] <= step[POSITION, j] <= limits[HIGHEST, j]
        if (
            abs(offset) > limits[ERROR_LIMIT, j]
            or abs(speed) > limits[SPEED_LIMIT, j]
            or not in_range
        ):
            status = j
        arguments[PIN_VELOCITY, layout[j, 2]] = speed
        arguments[PIN_ACCELERATION, layout[j, 2]] = target[2, j]
    write_configuration(layout, step[POSITION], arguments[PIN_POSITION])
    write_configuration(layout, target[0], arguments[PIN_REFERENCE])
    return status


@njit(cache=True)
def command(
    nominal: Array,
    added: Array,
    inertia: Array,
    layout: NDArray[np.int64],
    bandwidth: Array,
    error: Array,
    plan: Array,
    into_plan: float,
    limits: Array,
    last: Array,
    step: Array,
) -> None:
    """Write the limited command into `last`, which is NaN before the first, and log it in `step`.

    `added` is what the robot adds to a command by itself; the log includes it. It, `nominal` and
    `inertia` are in Pinocchio's order. `plan` (knots, n) is the learned torque, read `into_plan`
    seconds after its first knot.
    """
    place = min(max(into_plan / KNOT_SPACING, 0.0), len(plan) - 1.0)
    knot = min(int(place), len(plan) - 2)
    for j in range(len(layout)):
        wanted = nominal[layout[j, 2]]
        for k in range(len(layout)):
            squared = bandwidth[j] * bandwidth[k]
            pull = 2 * np.sqrt(squared) * error[1, k] + squared * error[0, k]
            wanted -= inertia[layout[j, 2], layout[k, 2]] * pull
        planned = plan[knot, j] + (place - knot) * (plan[knot + 1, j] - plan[knot, j])
        step[LEARNED, j] = min(max(planned, -limits[LEARNED_LIMIT, j]), limits[LEARNED_LIMIT, j])
        wanted += step[LEARNED, j]

        low, high = -limits[TORQUE_LIMIT, j], limits[TORQUE_LIMIT, j]
        own = added[layout[j, 2]]
        sent = min(max(wanted, low), high) - own
        previous = 0.0
        if not np.isnan(last[j]):
            previous = last[j]
            low = max(low, previous - limits[STEP_LIMIT, j])
            high = min(high, previous + limits[STEP_LIMIT, j])
        sent = previous if np.isnan(wanted) else min(max(sent, low), high)
        last[j] = min(max(sent, -limits[TORQUE_LIMIT, j]), limits[TORQUE_LIMIT, j])
        step[TORQUE, j] = last[j] + own
        step[LIMITED, j] = last[j] != wanted - own
