"""The recorder node: a rosbag2 of a run, in SQLite, that is whole after every commit."""

import json
import re
import sqlite3
from functools import partial
from pathlib import Path
from time import monotonic, strftime, time_ns
from typing import Any

from gp_control_msgs.msg import ControlStep
from rclpy.executors import Executor
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import Writer, WriterError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from gp_control.control.signals import Reference, Ticks
from gp_control.control.torque_parts import torque_parts
from gp_control.errors import FileError
from gp_control.files.recording import STEP_FIELDS
from gp_control_ros import topics
from gp_control_ros.commanding import BRAKING
from gp_control_ros.conversion import doubles, to_message, to_stamp
from gp_control_ros.node import OK, Health, ReportingNode

COMMIT_PERIOD = 0.25  # s
QUIET = 0.3  # s without steps, after which the controller has shut down too
_MSG_NAMES = {"double": "float64", "boolean": "bool"}


class RecorderNode(ReportingNode):
    """Writes under /recorded, so that playing the bag back can drive no controller."""

    def __init__(self) -> None:
        super().__init__("recorder")
        self._robot = self.build_robot()
        self._types, self._connections = get_typestore(Stores.ROS2_JAZZY), dict[str, Any]()
        self._references: dict[int, Reference] = {}
        self._heard_at = 0.0
        name = strftime("%Y-%m-%d_%H-%M-%S") + self.get_namespace().rstrip("/").replace("/", "_")
        self._path = Path(self.settings.record).expanduser() / name
        try:
            self._bag = Writer(self._path, version=8)
            self._bag.open()
        except (OSError, WriterError) as error:
            raise FileError(f"Cannot record into {self._path}: {error}") from None
        parameters = json.dumps(self.config.flat() | {"nodes": vars(self.settings)}, indent=1)
        self._write("parameters", String(data=parameters))
        self._write("robot_description", String(data=self._robot.description))
        self.listen(topics.REFERENCE, self._on_reference)
        self.listen(topics.KEPT_TICKS, self._on_ticks)
        for topic in topics.CERTIFICATE, topics.DIAGNOSTICS, topics.LOG, topics.PARAMETER_EVENTS:
            write = partial(self._write_bytes, topic.name.split("/")[-1], topic.message_type)
            self.listen(topic, write, raw=True)
        self.every(COMMIT_PERIOD, self._bag.storage.conn.commit)  # type: ignore[union-attr]
        self.get_logger().info(f"Recording into {self._path}.")

    def run(self, executor: Executor) -> None:
        try:
            super().run(executor)
            deadline = monotonic() + BRAKING + QUIET
            while monotonic() < min(deadline, self._heard_at + QUIET):
                executor.spin_once(0.05)
            self._bag.close()
        except sqlite3.Error as error:
            raise FileError(f"The recording in {self._path} has ended: {error}.") from None

    def health(self) -> Health:
        return Health(OK, "Recording.", {"bag": self._path})

    def _on_reference(self, reference: Reference) -> None:
        self._references = dict([*list(self._references.items())[-3:], (reference.id, reference)])
        self._write("reference", to_message(reference, topics.REFERENCE.message_type))

    def _on_ticks(self, ticks: Ticks) -> None:
        self._heard_at, now = monotonic(), time_ns()
        state, step = JointState(name=list(self._robot.joints)), ControlStep()
        parts = torque_parts(self._robot, self._references.get(ticks.reference_id), ticks)
        for row, time in enumerate(ticks.times):
            state.header.stamp = step.header.stamp = to_stamp(time)
            state.position, state.effort = (
                doubles(ticks.positions[row]),
                doubles(ticks.torques[row]),
            )
            state.velocity = doubles(
                ticks.velocities[row][: len(state.name) * ticks.velocity_measured]
            )
            for name, values in zip(STEP_FIELDS["control"], parts[row], strict=True):
                setattr(step, name, doubles(values))
            at = now - round(1e9 * min(ticks.times[-1] - time, 1 / topics.BATCH_RATE))
            self._write("joint_states", state, at)
            self._write("control", step, at)

    def _write(self, name: str, message: Any, at: int = 0) -> None:
        self._write_bytes(name, type(message), serialize_message(message), at=at)

    def _write_bytes(self, name: str, message_type: Any, data: bytes, *, at: int = 0) -> None:
        if name not in self._connections:
            kind = self._define(message_type)
            connection = self._bag.add_connection(f"/recorded/{name}", kind, typestore=self._types)
            self._connections[name] = connection
        self._bag.write(self._connections[name], at or time_ns(), data)

    def _define(self, message_type: Any) -> str:
        """The type's name. The bag holds the definitions of ours, so that any tool can read it."""
        name = f"{message_type.__module__.split('.')[0]}/msg/{message_type.__name__}"
        if name not in self._types.fielddefs:
            lines, blank = [], message_type()
            for field, kind in message_type.get_fields_and_field_types().items():
                base = re.sub(r"sequence<(.*)>", r"\1", kind)
                if "/" in kind:
                    self._define(type(getattr(blank, field)))
                lines.append(f"{_MSG_NAMES.get(base, base)}{'[]' * (base != kind)} {field}")
            self._types.register(get_types_from_msg("\n".join(lines), name))
        return name
