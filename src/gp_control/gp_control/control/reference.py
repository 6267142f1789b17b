"""Reach a trajectory smoothly from wherever the robot is, and evaluate the result."""

from collections.abc import Callable

import numpy as np
from numba import njit

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.control.signals import KNOT_SPACING, Reference, Ticks
from gp_control.control.trajectory import Trajectory, quintic, write_state
from gp_control.errors import InputError

BLEND_SPEED = 1.0  # rad/s that a blend may add, or half the URDF's limit if that is less
BLEND_ACCELERATION = 4.0  # rad/s²
SHORTEST_BLEND = 0.2  # s
OVERSHOOT = 0.005  # rad beyond the range, since a joint at its stop has a noisy velocity too
PRISMATIC_SCALE = 0.25  # m that count as one radian

Packed = tuple[Array, Array, bool, float, float, Array]


def pack(reference: Reference) -> Packed:
    """The reference as compiled code takes it."""
    r = reference
    return r.times, r.states, r.periodic, r.blend_start, r.blend_duration, r.blend_offset


@njit(cache=True)
def write_reference(packed: Packed, t: float, state: Array) -> None:
    """Write the blended position, velocity and acceleration at `t` into `state` (3, n)."""
    times, states, periodic, start, duration, offset = packed
    write_state(times, states, periodic, t, state)
    if t < start + duration:
        for j in range(state.shape[1]):
            initial = (offset[0, j], offset[1, j], offset[2, j])
            fading = quintic(initial, (0.0, 0.0, 0.0), duration, t - start)
            for order in range(3):
                state[order, j] += fading[order]


@njit(cache=True)
def _sample(packed: Packed, at: Array) -> Array:
    states = np.empty((len(at), 3, packed[1].shape[2]))
    for row in range(len(at)):
        write_reference(packed, at[row], states[row])
    return states


def sample(reference: Reference, times: Array) -> Array:
    """The blended states (len(times), 3, n)."""
    return _sample(pack(reference), times)


def tracking_errors(reference: Reference, ticks: Ticks) -> Array:
    """The measured position and velocity errors (steps, 2, n)."""
    errors = -sample(reference, ticks.times)[:, :2]
    errors[:, 0] += ticks.positions
    errors[:, 1] += ticks.velocities
    return errors


def blend_into(
    robot: Robot, trajectory: Trajectory, t: float, state: Array, bandwidth: Array, identity: int
) -> Reference:
    """The reference that has `state` (3, n) at `t` and joins `trajectory` as soon as is gentle.

    Raises:
        InputError: If every such blend leaves the joints' range.
    """
    offset = state - np.array(trajectory.sample(t))
    offset[0] -= 2 * np.pi * np.round(offset[0] / (2 * np.pi)) * robot.continuous
    scale = np.where(robot.prismatic, PRISMATIC_SCALE, 1.0)
    speed = np.minimum(BLEND_SPEED * scale, robot.velocity_limit / 2)
    acceleration = BLEND_ACCELERATION * scale
    distance, mismatch = abs(offset[0]), abs(offset[1])
    # The factors are the peaks of the quintic's derivatives.
    travel = np.max([1.875 * distance / speed, np.sqrt(5.78 * distance / acceleration)])
    duration = float(max(SHORTEST_BLEND, travel, np.max(3.94 * mismatch / acceleration)))
    times, states, periodic = trajectory.times, trajectory.states, bool(trajectory.periodic)
    excess = beyond_range(robot, state[0]) + OVERSHOOT * scale
    while True:
        reference = Reference(identity, times, states, periodic, t, duration, offset, bandwidth)
        at = t + np.linspace(0.0, duration, 100)
        try:
            check_range(robot, "Joining the trajectory", at, sample(reference, at)[:, 0], excess)
            return reference
        except InputError:
            # Matching a velocity swings out by a fifth of it times the duration.
            duration /= 1.5
            if duration < max(travel, SHORTEST_BLEND / 2):
                raise


def unblended(trajectory: Trajectory, bandwidth: Array | float = 25.0) -> Reference:
    """The reference of a robot that is on `trajectory` from its start."""
    times, states, periodic = trajectory.times, trajectory.states, bool(trajectory.periodic)
    no_blend = float(times[0]), KNOT_SPACING, np.zeros_like(states[0])
    return Reference(0, times, states, periodic, *no_blend, np.full(states.shape[2], bandwidth))


def check_trajectory(robot: Robot, trajectory: Trajectory) -> None:
    """Refuse a trajectory that has other joints, or breaks the URDF's position or speed limits."""
    if not isinstance(trajectory, Trajectory):
        raise InputError(f"The reference must be a Trajectory, not {type(trajectory).__name__}.")
    if trajectory.states.shape[2] != len(robot.joints):
        raise InputError(
            f"The trajectory has {trajectory.states.shape[2]} joints. "
            f"It needs {len(robot.joints)}: {', '.join(robot.joints)}."
        )
    points = len(trajectory.times)
    steps = np.linspace(0, points - 1, 1 + (points - 1) * max(2, 2000 // points))
    times = np.interp(steps, np.arange(points), trajectory.times)
    positions, velocities, _ = trajectory.sample(times)
    check_range(robot, "The trajectory", times, positions, 0.0)
    for row, j in np.argwhere(abs(velocities) > robot.velocity_limit * (1 + 1e-6))[:1]:
        raise InputError(
            f"The trajectory moves {robot.joints[j]} at {velocities[row, j]:.4g} a second at "
            f"t = {times[row]:.3f} s. Its limit is {robot.velocity_limit[j]:.4g}."
        )


def check_range(
    robot: Robot, what: str, times: Array, positions: Array, excess: float | Array
) -> None:
    """Refuse positions (points, n) more than `excess` outside the joints' ranges."""
    for row, j in np.argwhere(beyond_range(robot, positions) > excess + 1e-6)[:1]:
        raise InputError(
            f"{what} takes {robot.joints[j]} to {positions[row, j]:.4g} at t = {times[row]:.3f} s. "
            f"Its range is {robot.lower_limit[j]:.4g} to {robot.upper_limit[j]:.4g} (rad or m)."
        )


def beyond_range(robot: Robot, positions: Array) -> Array:
    """How far each position is outside its joint's range; zero inside."""
    return abs(positions - np.clip(positions, robot.lower_limit, robot.upper_limit))


def knot_before(t: float) -> int:
    """The last knot that is not after `t`."""
    return int(np.floor(t / KNOT_SPACING))


def knot_times(first: int, count: int) -> Array:
    """The times of consecutive knots."""
    return np.arange(first, first + count, dtype=np.float64) * KNOT_SPACING


class KnotCache:
    """Arrays with one row a knot, over a window that slides forward; each row is computed once.

    When rows are missing, `ahead` more are computed, since few large calls cost less than many.
    """

    def __init__(self, compute: Callable[[Array], tuple[Array, ...]], ahead: int = 0) -> None:
        self._compute, self._ahead = compute, ahead
        self._first = self._end = 0
        self._arrays: tuple[Array, ...] = ()

    def get(self, first: int, count: int) -> tuple[Array, ...]:
        """The rows of `count` knots from `first` on."""
        end = first + count
        if not self._first <= first < self._end:
            self._arrays = self._compute(knot_times(first, count + self._ahead))
            self._first, self._end = first, end + self._ahead
        elif end > self._end:
            added = self._compute(knot_times(self._end, end + self._ahead - self._end))
            kept = [array[first - self._first :] for array in self._arrays]
            self._arrays = tuple(map(np.concatenate, zip(kept, added, strict=True)))
            self._first, self._end = first, end + self._ahead
        return tuple(array[first - self._first : end - self._first] for array in self._arrays)
