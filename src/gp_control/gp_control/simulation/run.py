"""The record of a run, whether in one process or through the node graph."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.control.signals import Certificate

PAUSE = 0.25  # s between ticks, beyond which tracking was interrupted


class MemoryUse(NamedTuple):
    """The learner's size at one time."""

    time: float
    samples_seen: int
    samples_kept: int  # In the model, wherever its leaves are.
    samples_in_memory: int
    bytes_in_memory: int
    data_ratio: float = np.nan  # Below zero, data is lacking where the robot is.


@dataclass
class Run:
    """What truly happened, and what was promised. All times are on the joint states' clock.

    Attributes:
        name: A title for the report.
        robot: The nominal model, for the joints' names and the hand's kinematics.
        rate: Ticks a second.
        lap: The reference's period, s. Laps are counted from `times[0]`. Infinite: no laps.
        times: Every tick of the plant (ticks,), rising.
        positions: The true positions (ticks, n).
        reference_positions: What they should have been (ticks, n).
        certificates: All that were published, valid or not, withdrawals included, in order.
        arrivals: When each reached the recorder. Empty: the moment that it was issued.
        memory: The learner's size, from time to time.
        step_seconds: Wall time from a state to its command (ticks,), NaN where none came.
        missed_ticks: The times of the ticks whose command was not there by the next tick.
        real_time: Whether the plant ran on the wall clock. If not, it waited for late commands.
        fault: Why the controller stopped tracking, if it did.
        measured: Whether `positions` are only measured, as in a recording. It may have pauses.
    """

    name: str
    robot: Robot
    rate: float
    lap: float
    times: Array
    positions: Array
    reference_positions: Array
    certificates: list[Certificate] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)
    memory: list[MemoryUse] = field(default_factory=list)
    step_seconds: Array = field(default_factory=lambda: np.empty(0))
    missed_ticks: Array = field(default_factory=lambda: np.empty(0))
    real_time: bool = False
    fault: str = ""
    measured: bool = False

    @property
    def errors(self) -> Array:
        """The true tracking error (ticks, n)."""
        return self.positions - self.reference_positions
