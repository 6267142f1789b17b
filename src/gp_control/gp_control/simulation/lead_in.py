"""The seconds before the first lap of a simulation that starts from a saved model.

A loaded model carries nothing until it has been checked and faded in. So the simulated robot does
what a real one does: it holds still meanwhile, and then joins its motion.
"""

from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from gp_control.control.reference import blend_into
from gp_control.control.robot import Robot
from gp_control.control.trajectory import Trajectory
from gp_control.simulation.plant import Plant

if TYPE_CHECKING:
    from gp_control.control.learning_controller import LearningController

REST = 1.5  # s, for the check, the fade and the error to die away
SETTLING = 0.3  # s from joining the motion until the first lap


class LeadIn:
    """Ends at time zero, on `reference`.

    Attributes:
        hold: The pose that the plant must start in.
    """

    def __init__(self, robot: Robot, reference: Trajectory) -> None:
        self._reference, gains = reference, np.ones(len(robot.joints))
        for run_up in count(1):
            pose = reference.sample(-run_up)[0]
            at_rest = np.array([pose, 0 * pose, 0 * pose])
            joining = blend_into(robot, reference, -run_up, at_rest, gains, 0)
            if joining.blend_duration + SETTLING <= run_up:
                break
        self.hold, self._run_up = Trajectory.hold(pose), run_up

    def drive(self, plant: Plant, controller: "LearningController") -> Iterator[int]:
        """Close the loop, and yield each tick's number, which is negative, after its command."""
        go = -round(self._run_up * plant.rate)
        plant.ticks = go - round(REST * plant.rate)
        controller.follow(self.hold)
        for tick in range(plant.ticks, 0):
            if tick == go:
                controller.follow(self._reference)
            plant.step(controller.step(plant.time, *plant.measure()))
            yield tick
        controller.withdrawals.clear()
