"""The standard messages that face the robot and the planner, with joints mapped by name."""

from collections.abc import Sequence
from math import isnan

import numpy as np
from builtin_interfaces.msg import Duration
from numpy.typing import ArrayLike
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, MultiArrayDimension
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from gp_control.arrays import Array, finite
from gp_control.control.goal import GoalError, Outcome
from gp_control.control.trajectory import Trajectory
from gp_control.control.waypoints import join
from gp_control.errors import InputError, UnknownNameError
from gp_control_ros.conversion import doubles, to_nanoseconds


class StateReader:
    """Picks our joints from joint states that have them in any order, among any others."""

    def __init__(self, joints: Sequence[str]) -> None:
        self._joints = joints
        self._names: list[str] | None = None
        self._index = np.arange(0)

    def read(self, state: JointState) -> tuple[Array, Array | None]:
        """Positions and velocities. Drivers without velocities leave them empty, or NaN."""
        names = state.name
        if names != self._names:
            self._index, self._names = _columns(self._joints, names), names
        if len(state.position) != len(names) or len(state.velocity) not in (0, len(names)):
            raise InputError(
                f"It has {len(names)} names, but {len(state.position)} positions "
                f"and {len(state.velocity)} velocities."
            )
        q = np.frombuffer(state.position)[self._index]
        if not state.velocity:
            return q, None
        v = np.frombuffer(state.velocity)[self._index]
        return q, None if isnan(v[0]) and np.isnan(v).all() else v

    def effort(self, state: JointState) -> Array | None:
        """The efforts of the state that was read last, if it has any."""
        whole = len(state.effort) == len(state.name)
        return np.frombuffer(state.effort)[self._index] if whole else None


class CommandWriter:
    """Fills one effort command over and over.

    The type has no header, so the label of its one dimension is the stamp, in nanoseconds, of the
    state that it answers. Drivers ignore the label; the simulator counts late commands by it.
    """

    def __init__(self, joints: int) -> None:
        self._dimension = MultiArrayDimension(size=joints, stride=joints)
        self._command = Float64MultiArray()
        self._command.layout.dim = [self._dimension]

    def write(self, torque: Array, stamp: int | None = None) -> Float64MultiArray:
        """The command, good until the next call."""
        self._dimension.label = "" if stamp is None else str(stamp)
        self._command.data = doubles(torque)
        return self._command


def answered_stamp(command: Float64MultiArray) -> int | None:
    """The stamp that `CommandWriter` has put on a command."""
    label = command.layout.dim[0].label if command.layout.dim else ""
    return int(label) if label.isdecimal() else None


def read_trajectory(
    message: JointTrajectory,
    joints: Sequence[str],
    now: float,
    present: Array,
    continuous: ArrayLike = False,
) -> Trajectory:
    """The motion that `message` asks for. A stamp of zero means `now`.

    As with joint_trajectory_controller, the way to a first point that lies after the stamp starts
    at the `present` position, and is the shorter way round for `continuous` joints.
    """
    columns, points = trajectory_columns(message, joints), message.points
    if any(point.effort for point in points):
        raise InputError("It has efforts, which the controller works out itself.")
    if not points:
        raise InputError("It has no points.")
    start = to_nanoseconds(message.header.stamp) / 1e9 or now
    times = start + np.array([to_nanoseconds(point.time_from_start) for point in points]) / 1e9
    if times[-1] < now:
        late = f"It ended {now - times[-1]:.3g} s before the last joint state's stamp."
        raise GoalError(Outcome.OLD_HEADER_TIMESTAMP, late)

    def table(field: str) -> Array | None:
        rows = [getattr(point, field) for point in points]
        if field != "positions" and not any(rows):
            return None
        if any(len(row) != len(joints) for row in rows):
            raise InputError(f"Every point needs {len(joints)} {field}, one for each joint name.")
        return finite(field, rows)[:, columns]

    q, v, a = map(table, ("positions", "velocities", "accelerations"))
    assert q is not None
    if v is not None and abs(v[-1]).max() > 1e-6:
        raise InputError(f"It must end at rest, but its last velocities are {v[-1].tolist()}.")
    if times[0] > (departure := max(start, now)):
        present = present + 2 * np.pi * np.round((q[0] - present) / (2 * np.pi)) * continuous
        times, q = np.append(departure, times), np.vstack([present, q])
        v, a = (None if rows is None else np.vstack([0 * present, rows]) for rows in (v, a))
    return join(times, q, v, a)


def write_trajectory(trajectory: Trajectory, joints: Sequence[str]) -> JointTrajectory:
    """The message, with a stamp of zero, of a trajectory whose times are not negative."""
    message = JointTrajectory(joint_names=list(joints))
    for time, (q, v, a) in zip(trajectory.times, trajectory.states.tolist(), strict=True):
        whole, nanoseconds = divmod(round(time * 1e9), 10**9)
        point = JointTrajectoryPoint(positions=q, velocities=v, accelerations=a)
        point.time_from_start = Duration(sec=whole, nanosec=nanoseconds)
        message.points.append(point)
    return message


def trajectory_columns(message: JointTrajectory, joints: Sequence[str]) -> np.ndarray:
    """Where each of `joints` is among the message's, which must be the same."""
    try:
        for name in set(message.joint_names).difference(joints):
            raise UnknownNameError("joint", name, joints)
        return _columns(joints, message.joint_names)
    except InputError as error:
        raise GoalError(Outcome.INVALID_JOINTS, str(error)) from None


def _columns(joints: Sequence[str], names: Sequence[str]) -> np.ndarray:
    for joint in joints:
        if names.count(joint) != 1:
            raise InputError(f"It must name {joint} once, but names: {', '.join(names)}.")
    return np.array([names.index(joint) for joint in joints])
