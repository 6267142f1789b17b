"""What the recorder node left in a folder, read with no ROS installed, and its export as CSV."""

import csv
import json
from array import array
from collections import defaultdict
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.control.signals import Certificate
from gp_control.errors import FileError
from gp_control.files import bag

STEP_FIELDS = {
    "joint_states": ("position", "velocity", "effort"),
    "control": ("reference_position", "reference_velocity", "nominal", "feedback", "learned"),
}
CLOCK_RESET = 1.0  # s. A stamp that falls back by more is a new clock, not a late message.
_HINT = "Give the folder that was named in record:=DIR, or one of the dated folders in it."


@dataclass(frozen=True)
class Recording:
    """Times are seconds on the clock of the joint states."""

    path: Path
    robot: Robot
    times: Array  # (steps,), rising
    steps: dict[str, Array]  # (steps, n) for each of STEP_FIELDS; NaN where there was none
    periods: list[float]  # Of each reference, s; infinite unless it is periodic
    certificates: list[Certificate]
    arrivals: list[float]  # The newest step's time when each certificate came
    diagnostics: list[dict[str, str]]  # The values of each status of this robot's nodes


def read_recording(path: Path) -> Recording:
    """Read a recording, or the newest one in a folder of them. It may have been cut off."""
    if path.is_dir() and not any(path.glob("*.db3")):
        path = max(path.glob("*/*.db3"), key=lambda file: file.stat().st_mtime, default=path)
    if not (path.is_file() and path.suffix in bag.SUFFIXES) and not any(path.glob("*.db3")):
        raise FileError(f"{path} holds no recording. {_HINT}")
    with bag.open_bag(path) as reader:
        if not {"/recorded/parameters", "/recorded/robot_description"} <= {*reader.topics}:
            raise FileError(f"{path} is a bag, but holds no recording by gp_control. {_HINT}")
        if "/recorded/control" not in reader.topics:
            raise FileError(f"{path} has no steps: the controller was never enabled or shadowing.")
        return _read(path, reader)


def write_csv(recording: Recording, path: Path) -> None:
    """One row a step, with the columns `time` and `JOINT/QUANTITY`."""
    robot, header = recording.robot, ["time"]
    for quantity in recording.steps:
        for joint, endless in zip(robot.joints, robot.continuous, strict=True):
            space = " " * joint.startswith(tuple("=+-@"))  # Or a spreadsheet sees a formula.
            unit = " [rad]" if endless and quantity == "position" else ""
            header.append(f"{space}{joint}/{quantity}{unit}")
    rows = np.column_stack([recording.times, *recording.steps.values()])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(header)
            writer.writerows(row.tolist() for row in rows)
    except OSError as error:
        raise FileError(f"The CSV file cannot be written to {path}: {error.strerror}.") from None


def _read(path: Path, reader: Any) -> Recording:
    def topic(name: str) -> Any:
        info = reader.topics.get(f"/recorded/{name}")
        return bag.decoded(reader, info.connections if info else [])

    parameters = json.loads(next(topic("parameters"))[1].data)
    settings = {n: parameters[f"robot.{n}"] for n in ("joints", "armature", "effort_limit", "hand")}
    robot = Robot(next(topic("robot_description"))[1].data, **settings, origin=str(path))
    receipts, stamps, states = _series(topic("joint_states"), "joint_states", len(robot.joints))
    _, control_stamps, parts = _series(topic("control"), "control", len(robot.joints))
    newest = np.maximum.accumulate(stamps)
    if np.any(newest - stamps > CLOCK_RESET):
        raise FileError(f"The clock of the joint states starts again in {path}: it holds two runs.")
    times, state_rows, part_rows = np.intersect1d(stamps, control_stamps, return_indices=True)
    steps = {name: values[state_rows] for name, values in states.items()}
    steps |= {name: values[part_rows] for name, values in parts.items()}
    heard = [(receipt, _certificate(message)) for receipt, message in topic("certificate")]
    known = np.r_[-np.inf, newest][np.searchsorted(receipts, [receipt for receipt, _ in heard])]
    return Recording(
        path,
        robot,
        times,
        steps,
        [float(np.ptp(r.times)) if r.periodic else np.inf for _, r in topic("reference")],
        [certificate for _, certificate in heard],
        np.maximum.accumulate(np.fmax(known, [c.issued for _, c in heard])).tolist(),
        [
            {pair.key: pair.value for pair in status.values}
            for _, message in topic("diagnostics")
            for status in message.status
            if status.hardware_id == parameters["storage.robot"]
        ],
    )


def _series(messages: Any, topic: str, joints: int) -> tuple[Array, Array, dict[str, Array]]:
    """Times of receipt in ns, stamps in s, and the topic's fields (messages, n)."""
    receipts, stamps, absent = array("q"), array("d"), np.full(joints, np.nan).tobytes()
    columns: dict[str, array] = defaultdict(lambda: array("d"))
    for receipt, message in messages:
        receipts.append(receipt)
        stamps.append(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)
        for name in STEP_FIELDS[topic]:
            columns[name].frombytes(getattr(message, name).tobytes() or absent)
    values = {name: np.frombuffer(column).reshape(-1, joints) for name, column in columns.items()}
    return np.array(receipts), np.array(stamps), values


def _certificate(message: Any) -> Certificate:
    values = {field.name: getattr(message, field.name) for field in fields(Certificate)}
    for name in ("reference_position", "position_radius", "hand_position"):
        values[name] = values[name].data.reshape(values[name].shape)
    return Certificate(**values)
