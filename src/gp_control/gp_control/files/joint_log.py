"""A recording of a robot's joints, from a bag or a CSV file, put in order and checked."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gp_control.arrays import Array
from gp_control.control.reference import check_range
from gp_control.control.robot import Robot
from gp_control.errors import FileError, InputError
from gp_control.files import bag
from gp_control.files.joint_table import UNITS_HINT, check_slopes, read_joint_table

QUANTITIES = ("position", "velocity", "effort")
LONGEST_PERIOD = 0.05  # s
CLOCK_RESET = 0.25  # s. A stamp that falls back by more is a new start, not a late message.
RANGE_SLACK = 0.1  # rad or m by which a real joint may pass the URDF's limits
LIMIT_SLACK = 2.0  # Factor by which its speed and effort may pass them.
SLOPE_SPAN = 0.1  # s over which velocities are compared with positions


@dataclass(frozen=True)
class JointLog:
    """Finite joint states at rising times. There may be gaps."""

    origin: str
    times: Array  # (rows,), s
    positions: Array  # (rows, n); continuous joints are unwrapped
    velocities: Array | None  # None if they were not recorded
    efforts: Array
    dropped: int  # Rows that were incomplete, or were merged with another of the same stamp

    @cached_property
    def period(self) -> float:
        """The usual time between rows, s."""
        return float(np.median(np.diff(self.times)))


def read_log(path: str | Path, robot: Robot, topic: str | None = None) -> JointLog:
    """Read a bag's folder, one of its files, or a CSV file."""
    path = Path(path)
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_dir() or path.suffix in bag.SUFFIXES:
        times, values = bag.read_bag(path, robot.joints, topic)
    else:
        table = read_joint_table(path, robot, QUANTITIES, topic)
        absent = np.full_like(table.values["position"], np.nan)
        times = table.times
        values = np.stack([table.values.get(name, absent) for name in QUANTITIES], axis=1)
    log = _in_order(str(path), robot, times, values)
    _check_units(robot, log)
    return log


def _in_order(origin: str, robot: Robot, times: Array, values: Array) -> JointLog:
    # Drivers leave what they do not measure empty, NaN or zero.
    recorded = (np.isfinite(values) & (values != 0)).any(axis=0)
    if not recorded[2].all():
        lacking = ", ".join(np.array(robot.joints)[~recorded[2]])
        raise FileError(f"{origin} has no efforts for {lacking}: they are missing or all zero.")
    moved = np.fmax.reduce(values[:, 0]) - np.fmin.reduce(values[:, 0]) > 0.01
    has_velocity = np.isfinite(values[:, 1]).any(axis=0).all() and recorded[1, moved].all()
    if not has_velocity:
        values = values[:, ::2]
    complete = np.isfinite(times) & np.isfinite(values).all(axis=(1, 2))
    times, values = times[complete], values[complete]
    if len(times) < 2 or not np.ptp(times):
        raise FileError(f"{origin} has fewer than two complete rows with different times.")

    resets = np.append(0, np.cumsum(np.diff(times) < -CLOCK_RESET))
    order = np.lexsort((times, resets))
    times, values = times[order] - times.min(), values[order]
    steps = np.where(np.diff(resets), 1.0, np.diff(times))  # A new start follows after a gap.
    values[:, 0, robot.continuous] = np.unwrap(values[:, 0, robot.continuous], axis=0)
    firsts = np.flatnonzero(np.append(True, steps > 0))
    means = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(times))[:, None, None]
    times = np.append(0.0, np.cumsum(steps))[firsts]
    velocities = means[:, 1] if has_velocity else None
    return JointLog(
        origin, times, means[:, 0], velocities, means[:, -1], len(complete) - len(times)
    )


def _check_units(robot: Robot, log: JointLog) -> None:
    if log.period > LONGEST_PERIOD * 1.01:
        raise FileError(
            f"The rows of {log.origin} are {log.period:.3g} s apart, and must be at most "
            f"{LONGEST_PERIOD:g} s. If its times are not in seconds, head their column "
            "time [ms], time [us] or time [ns]."
        )
    try:
        check_range(robot, log.origin, log.times, log.positions, RANGE_SLACK)
    except InputError as error:
        raise FileError(f"{error} {UNITS_HINT}") from None
    rows = slice(None, None, max(1, round(SLOPE_SPAN / log.period)))
    spans, changes = np.diff(log.times[rows]), np.diff(log.positions[rows], axis=0)
    if log.velocities is not None:
        middles = (log.velocities[rows][1:] + log.velocities[rows][:-1]) / 2
        close = spans < 2 * SLOPE_SPAN
        check_slopes(log.origin, robot, "velocity", spans[close], changes[close], middles[close])
    for name, values, limits, hint in (
        ("speed", changes / spans[:, None], robot.velocity_limit, UNITS_HINT),
        ("effort", log.efforts, robot.effort_limit, "Efforts must be in N·m, or N."),
    ):
        usual = np.quantile(abs(values), 0.95, axis=0) if len(values) else 0 * limits
        for j in np.flatnonzero(usual > LIMIT_SLACK * limits):
            raise FileError(
                f"In {log.origin}, the {name} of {robot.joints[j]} is often {usual[j]:.4g}, "
                f"and its limit is {limits[j]:.4g}. {hint}"
            )
