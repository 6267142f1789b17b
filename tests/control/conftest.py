"""A closed loop around the simulated plant, for tests that step a controller by hand."""

import numpy as np
import pytest

import gp_control
from gp_control.control.controller import Controller
from gp_control.simulation.plant import Plant
from gp_control.simulation.references import build_reference


class Loop:
    def __init__(self, config, learning=True):
        self.robot = config.build_robot()
        self.reference = build_reference(self.robot, config.reference)
        self.plant = Plant(self.robot, config.plant, self.reference, config.control.rate)
        if learning:
            settings = {name: getattr(config, name) for name in ("control", "learner", "monitor")}
            self.controller = gp_control.LearningController(self.robot, self.reference, **settings)
        else:
            self.controller = Controller(self.robot, config.control)
            self.controller.follow(self.reference)

    def run(self, seconds):
        """Return the true errors (steps, n). `times` and `torques` are those of the same steps."""
        plant, rows = self.plant, []
        for _ in range(round(seconds * plant.rate)):
            time, position = plant.time, plant.position.copy()
            torque = self.controller.step(time, *plant.measure())
            plant.step(torque)
            rows.append((time, position, torque))
        self.times, positions, self.torques = map(np.array, zip(*rows, strict=True))
        return positions - self.reference.sample(self.times)[0]

    def rms(self, seconds):
        return np.sqrt(np.mean(self.run(seconds) ** 2))

    def follow(self, reference):
        self.reference = reference
        self.controller.follow(reference)


@pytest.fixture(scope="session")
def loop():
    return Loop
