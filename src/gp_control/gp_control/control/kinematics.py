"""Inverse kinematics of the hand's position."""

import numpy as np
import pinocchio as pin

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.control.trajectory import Trajectory
from gp_control.errors import InputError

PATH_SPACING = 0.02  # s between the poses of a hand path
APPROACH_STEPS = 20


def hand_jacobian(robot: Robot, q: Array) -> Array:
    """The slope (3, n) of the hand's position in the root frame."""
    jacobian = pin.computeFrameJacobian(
        robot.model, robot.data, robot.configuration(q), robot.hand_frame, pin.LOCAL_WORLD_ALIGNED
    )
    return jacobian.reshape(6, -1)[:3, robot.order]


def nearest_pose(robot: Robot, centre: Array, target: Array, guess: Array | None = None) -> Array:
    """Minimise ‖q − centre‖ with the hand at `target`. It cannot drift from lap to lap."""
    q = centre if guess is None else guess
    for _ in range(200):
        jacobian = hand_jacobian(robot, q)
        miss = target - robot.hand_position(q)
        step = centre - q + np.linalg.lstsq(jacobian, miss + jacobian @ (q - centre), 1e-9)[0]
        if max(abs(step).max(), abs(miss).max()) < 1e-12:
            return q
        q = q + step
    raise InputError(f"The hand cannot reach {target.round(3).tolist()} m.")


def follow_hand(robot: Robot, path: Trajectory, pose: Array) -> Trajectory:
    """The joint motion that takes the hand along `path` (x, y, z in m), and stays near `pose`.

    The hand's orientation is free.
    """
    start, end = path.times[[0, -1]]
    times = np.linspace(start, end, 1 + int(np.ceil((end - start) / PATH_SPACING)))
    points, speeds, _ = path.sample(times)
    approach = np.linspace(robot.hand_position(pose), points[0], APPROACH_STEPS)
    poses = [pose]
    for point in [*approach, *points]:
        poses.append(nearest_pose(robot, pose, point, poses[-1]))
    positions = np.array(poses[-len(times) :])
    velocities = Trajectory(times, positions).states[:, 1]
    velocities[abs(speeds).max(axis=1) < 1e-9] = 0.0
    return Trajectory(times, positions, velocities)
