"""Repeat a motion until its certificate meets a tolerance, or until it is clear that none will."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.learning_controller import LearningController
from gp_control.control.preflight import Verdict
from gp_control.control.reference import check_trajectory
from gp_control.control.trajectory import Trajectory
from gp_control.errors import InputError

PATIENCE, LEAST_PROGRESS = 3, 0.03  # Episodes in which the tube must shrink by this share.


@dataclass
class Practice:
    """Whether the tolerance was met, the reason in words, and the verdict after each episode."""

    met: bool
    explanation: str
    verdicts: list[Verdict]


def practise(
    controller: LearningController,
    trajectory: Trajectory,
    tolerance: Array | float,
    run_once: Callable[[], object],
    most: int = 20,
) -> Practice:
    """Alternate `run_once` and `controller.assess`, at most `most` times. Gains are never raised.

    `run_once` takes the robot through `trajectory` with `controller.step`. No step is made between
    two calls, for up to some seconds: it must leave the robot at rest, and braked or held.
    """
    robot = controller.learner.robot
    check_trajectory(robot, trajectory)
    allowed = per_joint("tolerance", tolerance, robot.joints)
    if allowed.min() <= 0 or most < 1:
        raise InputError(f"tolerance is {tolerance} and most is {most}; both must be above 0.")
    verdicts: list[Verdict] = []
    while True:
        run_once()
        if controller.fault:
            return Practice(False, f"The controller stopped tracking: {controller.fault}", verdicts)
        controller.learner.end_episode()
        verdicts.append(verdict := controller.assess(trajectory, tolerance))
        if finding := _finding(verdicts, allowed, most):
            return Practice(verdict.feasible, f"{finding} {verdict.explanation}", verdicts)


def _finding(verdicts: list[Verdict], allowed: Array, most: int) -> str:
    """Why to stop now, or empty."""
    count = len(verdicts)
    widths = [(verdict.certificate.position_radius / allowed).max() for verdict in verdicts]
    if verdicts[-1].feasible:
        return f"The tolerance is met after episode {count}."
    # What the tube assumes of the inertia is learned too, so one such verdict is not the last word.
    if count > 1 and all(np.isfinite(v.radius) and not len(v.lacking_data) for v in verdicts[-2:]):
        return "Repeating will never do: even an exactly known torque would leave too wide a tube."
    if count > PATIENCE and widths[-1] >= (1 - LEAST_PROGRESS) * widths[-1 - PATIENCE]:
        return f"The last {PATIENCE} episodes have narrowed it by less than {LEAST_PROGRESS:.0%}."
    return f"The tolerance is not met after episode {count}." if count == most else ""
