"""Tables with the columns `time` and `JOINT/QUANTITY`, in seconds, radians and newton metres."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.errors import FileError
from gp_control.files.table import TIME_NAMES, Table, read_table

UNLABELLED_TURNS = 2.0  # A joint without end stops may be this far out before it needs a unit.
SLOPE_TOLERANCE = 2.0  # Factor by which a derivative may differ from the slope of its integral.
_TIME_UNITS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_ANGLES = {"rad": 1.0, "deg": np.pi / 180, "°": np.pi / 180}
_LENGTHS = {"m": 1.0, "mm": 1e-3}
_PER_TIME = {"position": [""], "velocity": ["/s"], "acceleration": ["/s2", "/s^2", "/s²"]}
_STAMP = "header/stamp"

UNITS_HINT = (
    "Are angles in degrees, or times not in seconds? Convert them, or name the units in the "
    "header: time [ns], JOINT/position [deg], JOINT/velocity [deg/s]."
)


@dataclass(frozen=True)
class JointTable:
    """The rows of a file that speak of the robot's joints."""

    times: Array  # (rows,), s
    values: dict[str, Array]  # (rows, n) for each quantity that the file has; NaN where empty
    lines: Array  # Each row's line in the file
    time_unit: str  # As stated; may be empty


def read_joint_table(
    path: str | Path, robot: Robot, quantities: Sequence[str], topic: str | None = None
) -> JointTable:
    """Read `quantities`, position first. Columns may be under a topic, as PlotJuggler's are."""
    names = [f"{joint}/{quantity}".lower() for joint in robot.joints for quantity in quantities]
    stamps = [_STAMP, f"{_STAMP}/sec", f"{_STAMP}/nanosec"]
    endings = tuple(f"/{name}" for name in names + stamps)
    table = read_table(path, lambda name: name in TIME_NAMES or f"/{name}".endswith(endings))
    prefix = _prefix(table, names[0], topic)
    values = {}
    for quantity in quantities:
        columns = [f"{prefix}{joint}/{quantity}".lower() for joint in robot.joints]
        missing = [name for name in columns if name not in table.columns]
        if missing and (len(missing) < len(columns) or quantity == "position"):
            raise FileError(
                f"{path} lacks the columns {', '.join(missing)}. "
                "To leave joints out, name the others in robot.joints."
            )
        if not missing:
            units = [_units(quantity, sliding) for sliding in robot.prismatic]
            converted = [_in_si(table, *pair) for pair in zip(columns, units, strict=True)]
            values[quantity] = np.stack(converted, axis=1)
    for j in np.flatnonzero(np.isinf(robot.upper_limit) & ~robot.prismatic):
        name = f"{prefix}{robot.joints[j]}/position".lower()
        far = abs(values["position"][:, j]) > 2 * np.pi * UNLABELLED_TURNS
        if far.any() and not table.units[name]:
            raise FileError(
                f"{path}, line {table.lines[far][0]:.0f}: {name} is over {UNLABELLED_TURNS:g} "
                f"turns if in radians. Head its column {name} [rad] or {name} [deg]."
            )
    times, unit = _times(table, prefix)
    ours = ~np.all([np.isnan(array).all(axis=1) for array in values.values()], axis=0)
    if not ours.any():
        raise FileError(f"{path} has no numbers in the joints' columns.")
    values = {quantity: array[ours] for quantity, array in values.items()}
    return JointTable(times[ours], values, table.lines[ours], unit)


def check_slopes(
    origin: str | Path, robot: Robot, quantity: str, spans: Array, changes: Array, slopes: Array
) -> None:
    """Refuse `slopes` (steps, n) that do not add up to the `changes` over `spans` (steps,)."""
    expected = slopes * spans[:, None]
    product = (expected * changes).sum(axis=0)
    stated, seen = (expected**2).sum(axis=0), (changes**2).sum(axis=0)
    # Only a joint whose two columns move together says anything about their scale.
    for j in np.flatnonzero(product**2 > 0.8 * stated * seen):
        ratio = product[j] / seen[j]
        if not 1 / SLOPE_TOLERANCE < ratio < SLOPE_TOLERANCE:
            raise FileError(
                f"In {origin}, {robot.joints[j]}/{quantity} is {ratio:.3g} times what the other "
                f"columns imply. {UNITS_HINT}"
            )


def _prefix(table: Table, first: str, topic: str | None) -> str:
    """What stands before the joints' names."""
    found = [name[: -len(first)] for name in table.columns if f"/{name}".endswith(f"/{first}")]
    chosen = [p for p in found if topic is None or p.strip("/") == topic.strip("/").lower()]
    if found and len(chosen) != 1:
        choices = ", ".join(prefix.rstrip("/") or "''" for prefix in found)
        raise FileError(f"Choose one topic of {table.path}. It has the joints under: {choices}.")
    return chosen[0] if chosen else ""


def _times(table: Table, prefix: str) -> tuple[Array, str]:
    """The messages' own stamps where the file has them: times of receipt jitter."""
    stamp, columns = prefix + _STAMP, table.columns
    if f"{stamp}/sec" in columns and f"{stamp}/nanosec" in columns:
        own = columns[f"{stamp}/sec"] + 1e-9 * columns[f"{stamp}/nanosec"]
    else:
        own = columns.get(stamp, np.zeros(1))
    if np.any(own > 0):
        return own, "s"
    name = next(name for name in TIME_NAMES if name in columns)
    return _in_si(table, name, _TIME_UNITS), table.units[name]


def _units(quantity: str, prismatic: bool) -> dict[str, float]:
    if quantity == "effort":
        return dict.fromkeys(["n"] if prismatic else ["nm", "n·m", "n m", "n*m", "n.m"], 1.0)
    sizes = _LENGTHS if prismatic else _ANGLES
    return {unit + per: size for unit, size in sizes.items() for per in _PER_TIME[quantity]}


def _in_si(table: Table, name: str, units: dict[str, float]) -> Array:
    unit = table.units[name]
    if unit and unit not in units:
        raise FileError(f"{table.path} has {name} in {unit!r}. Use one of: {', '.join(units)}.")
    return table.columns[name] * units.get(unit, 1.0)
