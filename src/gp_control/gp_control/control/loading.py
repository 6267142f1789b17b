"""A loaded model must prove that it fits the robot before it moves it, and then comes in slowly."""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from gp_control.arrays import Array
from gp_control.control.learned import Learned
from gp_control.control.robot import Robot
from gp_control.control.sampling import Sample
from gp_control.control.trend import FRICTION, FRICTION_WIDTHS, HELD
from gp_control.regression.loggp import LoGGP

CHECKED_SAMPLES = 5
TOLERANCE = 0.04  # Share of a joint's torque scale by which a model may be off.
LEAST_LEVER = 0.25  # Share of the hand's longest lever at which a load can be weighed.
FADE = 0.5  # s
TRIAL_SAMPLES = 12


class LoadCheck:
    """Compares a model's torque with that which the robot is seen to need.

    With the arm hanging straight down, every load needs the same torque: none. So a sample counts
    only in a pose where weight in the hand has a lever.

    Args:
        candidate: The model. It is only read.
        torque_scale: The size of torque (n,) that each joint is built for, N·m.

    Attributes:
        refusal: Why the model does not fit, or empty.
    """

    def __init__(self, candidate: Learned, torque_scale: Array) -> None:
        self.candidate, self.refusal = candidate, ""
        self._robot = robot = candidate.trend.robot
        self._tolerance = TOLERANCE * torque_scale
        longest = max(_lever(robot, q) for q in robot.sample_positions(64))
        self._least_lever = LEAST_LEVER * longest - 1e-6
        self._rows: list[tuple[Array, Array]] = []

    def observe(self, sample: Sample, friction: Array) -> bool:
        """Take a sample with its friction shapes. Returns whether the question is decided."""
        candidate, trend = self.candidate, self.candidate.trend
        state = sample.inputs.reshape(3, -1)
        if _lever(self._robot, state[0]) < self._least_lever:
            return False
        features = trend.features(state[None], candidate.root, friction)[0]
        torque = candidate.trust * candidate.model.predict_mean(sample.inputs, features)
        surplus = torque - sample.residual
        # A joint at rest may be held by friction, in either direction.
        sticking = abs(trend.joint_terms(candidate.parameters)[FRICTION:HELD].sum(axis=0))
        sticking *= abs(state[1]) < FRICTION_WIDTHS[0]
        self._rows.append((surplus, self._tolerance + sticking + 3 * np.sqrt(sample.variance)))
        if len(self._rows) < CHECKED_SAMPLES:
            return False
        surplus, allowed = np.median(self._rows, axis=0)
        j = int(np.argmax(abs(surplus) / allowed))
        if abs(surplus[j]) > allowed[j]:
            self.refusal = (
                f"The loaded model was refused: its torque on {self._robot.joints[j]} is "
                f"{abs(surplus[j]):.2g} from what holds the robot; {allowed[j]:.2g} is allowed. "
                "It is of another wearer or tool, or the robot was touched."
            )
        return True


class Trial:
    """Finds out whether a model that has passed the check is also as exact as it claims.

    A wearer who has gained two kilograms passes, but would surprise the model for ever.
    """

    def __init__(self, model: LoGGP) -> None:
        self._model = model
        self._surprises: list[bool] = []

    def fails(self, inputs: Array, *, surprised: bool) -> bool:
        """Take a sample. True once, if most of the first were surprises."""
        if len(self._surprises) == TRIAL_SAMPLES:
            return False
        if all(self._model.leaf(leaf).resident for leaf in self._model.weights(inputs)[0]):
            self._surprises.append(surprised)
        return len(self._surprises) == TRIAL_SAMPLES and 2 * sum(self._surprises) > TRIAL_SAMPLES


@dataclass(frozen=True)
class Fade:
    """The hand-over from the trend `parameters` that carried the robot until the time `start`.

    It is a function of the knots' times, so that every plan and its promises include it.
    """

    start: float
    parameters: Array

    def lasts(self, now: float) -> bool:
        """Whether it is under way. A clock that has started again ends it too."""
        return abs(now - self.start) < FADE

    def share(self, times: Array) -> Array:
        """The new model's share of the torque: a smooth step from 0 to 1."""
        progress = np.clip((times - self.start) / FADE, 0.0, 1.0)
        return progress**2 * (3 - 2 * progress)


def _lever(robot: Robot, q: Array) -> float:
    """The joint torque, as a norm, that holds a unit of weight in the hand."""
    jacobian = pin.computeFrameJacobian(
        robot.model, robot.data, robot.configuration(q), robot.hand_frame, pin.LOCAL_WORLD_ALIGNED
    )
    return float(np.linalg.norm(robot.model.gravity.linear @ jacobian.reshape(6, -1)[:3]))
