"""The simulator's record of a run, and its way to the process that writes the report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gp_control_msgs import msg
from rclpy.serialization import deserialize_message, serialize_message

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.errors import FileError
from gp_control.simulation.run import Run
from gp_control_ros.conversion import from_message, to_message


class Recorder:
    """Fills a scenario's `run`, and writes it to `path`. Messages stay bytes until then."""

    def __init__(self, run: Run, path: Path) -> None:
        try:
            self._file = path.open("wb")
        except OSError as error:
            raise FileError(
                f"simulator.record is {path}, which cannot be written: {error.strerror}."
            ) from None
        self._run = run
        self._ticks = 0
        self._missed: list[int] = []
        self._certificates: list[bytes] = []
        self._memory: list[bytes] = []

    def tick(self, position: Array, step_seconds: float, missed: bool) -> None:
        """Add the next tick."""
        self._run.positions[self._ticks] = position
        self._run.step_seconds[self._ticks] = step_seconds
        if missed:
            self._missed.append(self._ticks)
        self._ticks += 1

    def certificate(self, serialised: bytes) -> None:
        """Add a certificate that has just arrived."""
        self._certificates.append(serialised)
        self._run.arrivals.append(self._ticks / self._run.rate)

    def memory(self, serialised: bytes) -> None:
        """Add a report of the learner's size."""
        self._memory.append(serialised)

    def save(self, wall_seconds: float, **facts: Any) -> None:
        """Write the ticks so far. `facts` are further fields of the run."""
        run = self._run
        series = ("times", "positions", "reference_positions", "step_seconds")
        facts |= {name: getattr(run, name)[: self._ticks] for name in series}
        run = replace(run, missed_ticks=np.array(self._missed) / run.rate, **facts)
        recording = to_message(
            run,
            msg.Recording,
            wall_seconds=wall_seconds,
            robot_description=run.robot.description,
            joint_names=list(run.robot.joints),
            armature=run.robot.armature,
            effort_limit=run.robot.effort_limit,
            hand=run.robot.hand,
        )
        recording.certificates = [
            deserialize_message(c, msg.Certificate) for c in self._certificates
        ]
        recording.memory = [deserialize_message(use, msg.MemoryUse) for use in self._memory]
        with self._file:
            self._file.write(serialize_message(recording))


def load_recording(path: Path) -> tuple[Run, msg.Recording]:
    """The run in a file, and the message that it came from, which has a few more figures."""
    recording = deserialize_message(path.read_bytes(), msg.Recording)
    robot = Robot(
        recording.robot_description,
        recording.joint_names,
        recording.armature,
        effort_limit=recording.effort_limit,
        hand=recording.hand,
    )
    run = from_message(Run, recording, robot=robot)
    run.arrivals = list(run.arrivals)
    return run, recording
