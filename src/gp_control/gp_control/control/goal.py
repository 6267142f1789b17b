"""Judges a motion by the tolerances of a FollowJointTrajectory goal."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gp_control.arrays import Array
from gp_control.control.signals import Ticks
from gp_control.control.trajectory import Trajectory
from gp_control.control.watch import not_tracking
from gp_control.errors import InputError


class Outcome(IntEnum):
    """That action's error codes."""

    SUCCESSFUL = 0
    INVALID_GOAL = -1
    INVALID_JOINTS = -2
    OLD_HEADER_TIMESTAMP = -3
    PATH_TOLERANCE_VIOLATED = -4
    GOAL_TOLERANCE_VIOLATED = -5


class GoalError(InputError):
    """A trajectory that was rejected, or given up."""

    def __init__(self, outcome: Outcome, message: str) -> None:
        super().__init__(message)
        self.outcome = outcome


@dataclass(frozen=True)
class Goal:
    """A trajectory that is being followed. Tolerances are (2, n), of position and velocity."""

    joints: tuple[str, ...]
    trajectory: Trajectory
    path_tolerance: Array
    goal_tolerance: Array
    time_tolerance: float  # s after the end in which to get within `goal_tolerance`; 0: any
    continuous: Array  # (n,), true where whole turns are no error

    def errors(self, ticks: Ticks) -> Array:
        """Desired minus measured position and velocity (steps, 2, n)."""
        q, v, _ = self.trajectory.sample(ticks.times)
        offsets = q - ticks.positions
        offsets -= 2 * np.pi * np.round(offsets / (2 * np.pi)) * self.continuous
        return np.stack([offsets, v - ticks.velocities], axis=1)

    def reached(self, ticks: Ticks) -> bool:
        """Whether it has succeeded with these steps. Raises `GoalError` if it has failed."""
        if reason := not_tracking(ticks):
            raise GoalError(Outcome.PATH_TOLERANCE_VIOLATED, reason)
        errors, (start, end) = abs(self.errors(ticks)), self.trajectory.times[[0, -1]]
        under_way = errors[(ticks.times >= start) & (ticks.times <= end)].max(axis=0, initial=0.0)
        if excess := self._excess(under_way, self.path_tolerance):
            raise GoalError(Outcome.PATH_TOLERANCE_VIOLATED, excess)
        late = ticks.times[-1] - end
        excess = self._excess(errors[-1], self.goal_tolerance)
        if excess and 0 < self.time_tolerance < late:
            raise GoalError(Outcome.GOAL_TOLERANCE_VIOLATED, excess)
        return bool(late >= 0) and not excess

    def _excess(self, errors: Array, tolerance: Array) -> str:
        for order, j in np.argwhere(errors > tolerance):
            return (
                f"The {('position', 'velocity')[order]} of {self.joints[j]} is off by "
                f"{errors[order, j]:.3g}, and its tolerance is {tolerance[order, j]:g}."
            )
        return ""
