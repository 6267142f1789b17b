"""A reference motion from a CSV file."""

from pathlib import Path

import numpy as np

from gp_control.control.reference import check_trajectory
from gp_control.control.robot import Robot
from gp_control.control.trajectory import WAYPOINT_SPACING, Trajectory
from gp_control.errors import FileError, InputError
from gp_control.files.joint_table import UNITS_HINT, check_slopes, read_joint_table

UNLABELLED_DURATION = 600.0  # s; a longer trajectory must state its unit of time
QUANTITIES = ("position", "velocity", "acceleration")


def read_trajectory(path: str | Path, robot: Robot) -> Trajectory:
    """Read the columns `time`, `JOINT/position` and, if given, `/velocity` and `/acceleration`.

    The result starts at time zero, and is within the robot's position and speed limits.
    """
    table = read_joint_table(path, robot, QUANTITIES)
    for row in np.flatnonzero(~np.isfinite(table.times))[:1]:
        raise FileError(f"{path}, line {table.lines[row]:.0f}: time needs a number.")
    for quantity, values in table.values.items():
        for row, j in np.argwhere(~np.isfinite(values))[:1]:
            name = f"{robot.joints[j]}/{quantity}"
            raise FileError(f"{path}, line {table.lines[row]:.0f}: {name} needs a number.")
    times = table.times - table.times[0]
    spans = np.diff(times)
    for row in np.flatnonzero(spans <= 0)[:1] + 1:
        raise FileError(
            f"{path}, line {table.lines[row]:.0f}: time must rise, but {table.times[row]:g} "
            f"follows {table.times[row - 1]:g}."
        )
    if times[-1] > UNLABELLED_DURATION and not table.time_unit:
        raise FileError(
            f"{path} takes {times[-1]:g} s, if its times are seconds. "
            "Head their column time [s], time [ms], time [us] or time [ns]."
        )
    q, v, a = (table.values.get(quantity) for quantity in QUANTITIES)
    close = spans <= WAYPOINT_SPACING  # Between waypoints, the ends' slopes say little.
    for quantity, integral, slopes in ("velocity", q, v), ("acceleration", v, a):
        if integral is not None and slopes is not None:
            changes, middles = np.diff(integral, axis=0), (slopes[1:] + slopes[:-1]) / 2
            check_slopes(path, robot, quantity, spans[close], changes[close], middles[close])
    trajectory = Trajectory(times, table.values["position"], v, a)
    try:
        check_trajectory(robot, trajectory)
    except InputError as error:
        raise FileError(f"{path}: {error} {UNITS_HINT}") from None
    return trajectory
