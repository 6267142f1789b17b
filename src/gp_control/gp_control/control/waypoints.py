"""A planner's waypoints as a trajectory, joined as joint_trajectory_controller joins them.

Its lines have corners and its cubics steps in acceleration, which no limited torque can follow.
So the robot rests at each corner, and each step is spread over `ROUNDING` seconds either side.
"""

import numpy as np

from gp_control.arrays import Array
from gp_control.control.reference import blend_into
from gp_control.control.robot import Robot
from gp_control.control.trajectory import WAYPOINT_SPACING, Trajectory

ROUNDING = 0.02  # s


def join(times: Array, q: Array, v: Array | None, a: Array | None) -> Trajectory:
    """Lines through positions, cubics with velocities, quintics with accelerations too.

    Points closer than `WAYPOINT_SPACING` are samples of a smooth motion, and get a spline.
    """
    smooth = Trajectory(times, q, v, a)
    if a is not None or len(times) < 2 or np.diff(times).min() < WAYPOINT_SPACING * (1 - 1e-6):
        return smooth
    if v is None:
        return Trajectory(times, q, 0 * q, 0 * q)
    from scipy.interpolate import CubicHermiteSpline

    cubics = CubicHermiteSpline(times, q, v)
    at = np.sort(np.concatenate([times, times[1:] - ROUNDING, times[:-1] + ROUNDING]))
    accelerations = cubics(at, 2)
    accelerations[3:-1:3] = (accelerations[2:-2:3] + accelerations[4::3]) / 2
    return Trajectory(at, cubics(at), cubics(at, 1), accelerations)


def shifted(trajectory: Trajectory, seconds: float) -> Trajectory:
    """The same motion, later."""
    return Trajectory(trajectory.times + seconds, *trajectory.states.swapaxes(0, 1))


def approach_time(robot: Robot, position: Array, trajectory: Trajectory) -> float:
    """How long a gentle move from rest at `position` to the trajectory's start takes, s."""
    rest = np.array([position, 0 * position, 0 * position])
    return blend_into(robot, trajectory, trajectory.times[0], rest, rest[1], 0).blend_duration
