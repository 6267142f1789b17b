"""Repeat a motion until its certificate meets a tolerance, or until it is clear that none will."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.preflight import Verdict
from gp_control.control.reference import check_trajectory
from gp_control.control.robot import Robot
from gp_control.control.trajectory import Trajectory
from gp_control.errors import InputError

if TYPE_CHECKING:
    from gp_control.control.learning_controller import LearningController

PATIENCE, LEAST_PROGRESS = 3, 0.03  # Verdicts in which the tube must shrink by this share.
MOST_VERDICTS = 20


class Practice:
    """How far the repetitions of one `trajectory` have brought its tube towards `tolerance`.

    Attributes:
        episodes: The repetitions so far.
        verdicts: On the whole trajectory, each after an episode; `most` at most.
        met: Whether the last verdict meets the tolerance.
        explanation: Why to stop repeating, or empty while it is worth going on.
    """

    def __init__(
        self,
        robot: Robot,
        trajectory: Trajectory,
        tolerance: Array | float,
        most: int = MOST_VERDICTS,
    ) -> None:
        self.trajectory, self._most = trajectory, most
        self.tolerance = per_joint("tolerance", tolerance, robot.joints)
        if self.tolerance.min() <= 0 or most < 1:
            raise InputError(f"tolerance is {tolerance} and most is {most}; both must be above 0.")
        self.episodes, self.met, self.explanation = 0, False, ""
        self.verdicts: list[Verdict] = []

    def judge(self, verdict: Verdict) -> None:
        """Take the verdict on the model as the episodes so far have left it."""
        self.verdicts.append(verdict)
        self.met = verdict.feasible
        if finding := self._finding():
            self.explanation = f"{finding} {verdict.explanation}"

    def _finding(self) -> str:
        verdicts, count = self.verdicts, len(self.verdicts)
        widths = [(v.certificate.position_radius / self.tolerance).max() for v in verdicts]
        if self.met:
            return f"The tolerance is met after episode {self.episodes}."
        # What the tube assumes of the inertia is learned too, so one such verdict is not final.
        if count > 1 and all(
            np.isfinite(v.radius) and not v.lacking_data.size for v in verdicts[-2:]
        ):
            return "Repeating will never do: even an exact torque would leave too wide a tube."
        if count > PATIENCE and widths[-1] >= (1 - LEAST_PROGRESS) * widths[-1 - PATIENCE]:
            return f"The last {PATIENCE} episodes narrowed the tube by under {LEAST_PROGRESS:.0%}."
        if count == self._most:
            return f"The tolerance is not met after episode {self.episodes}."
        return ""


def practise(
    controller: "LearningController",
    trajectory: Trajectory,
    tolerance: Array | float,
    run_once: Callable[[], object],
    most: int = MOST_VERDICTS,
) -> Practice:
    """Alternate `run_once` and `controller.assess`, at most `most` times. Gains are never raised.

    `run_once` takes the robot through `trajectory` with `controller.step`. No step is made between
    two calls, for up to some seconds: it must leave the robot at rest, and braked or held.
    """
    check_trajectory(controller.learner.robot, trajectory)
    practice = Practice(controller.learner.robot, trajectory, tolerance, most)
    while not practice.explanation:
        run_once()
        if controller.fault:
            practice.explanation = f"The controller stopped tracking: {controller.fault}"
            break
        practice.episodes += 1
        controller.learner.end_episode()
        practice.judge(controller.assess(trajectory, tolerance))
    return practice


def judge_episodes(controller: "LearningController") -> str:
    """Give the verdict that `learner.tolerance` calls for now, if any, and return its finding.

    A verdict takes up to some seconds, so this is for a plant that waits. The nodes do it aside.
    """
    if controller.learner.doubt or not (practice := controller.learner.trigger.take_due()):
        return ""
    practice.judge(controller.assess(practice.trajectory, practice.tolerance))
    return practice.explanation
