"""What the trend alone says of a log: whether it holds gravity, a payload, and torques at all."""

from dataclasses import replace

import numpy as np

from gp_control.arrays import Array
from gp_control.control.prior import Prior
from gp_control.control.trend import (
    FRICTION,
    FRICTION_WIDTHS,
    LINK_TERMS,
    VISCOUS,
    Trend,
    friction_shape,
)
from gp_control.errors import FileError
from gp_control.files.joint_table import UNITS_HINT
from gp_control.fitting.samples import Samples

SAMPLES = 500
MISFIT = 0.01  # Share of a joint's torque scale that the trend alone is allowed to miss.
DECISIVE = 3.0  # Log odds at which gravity counts as present, or absent.
LEAST_INERTIA = 0.4  # times the URDF's


class TrendFit:
    """Bayesian linear regression on the trend, under the learner's prior."""

    def __init__(self, trend: Trend, prior: Prior) -> None:
        self._trend, self._root, self._robot = trend, prior.trend_root, trend.robot
        self._misfit = MISFIT * prior.torque_scale

    def solve(self, samples: Samples) -> tuple[Array, float]:
        """The trend's physical parameters, and the log evidence but for a constant."""
        few = samples.thinned(SAMPLES)
        spread = np.sqrt(self._misfit**2 + few.variances)
        targets = (few.residuals / spread).ravel()
        features = few.features(self._trend, self._root) / spread[..., None]
        features = features.reshape(len(targets), -1)
        precision = features.T @ features + np.eye(features.shape[1])
        weights = np.linalg.solve(precision, features.T @ targets)
        return self._root @ weights, -float(targets @ (targets - features @ weights)) / 2

    def with_gravity(self, samples: Samples, origin: str, gravity: str) -> tuple[Samples, str]:
        """Add the URDF's gravity if the efforts are without it; `auto` finds out whether."""
        if gravity == "included":
            return samples, gravity
        weight = np.array([self._robot.gravity(q) for q in samples.states[:, 0]])
        added = replace(samples, residuals=samples.residuals + weight)
        if gravity == "excluded":
            return added, gravity
        odds = self.solve(samples)[1] - self.solve(added)[1]
        if abs(odds) < DECISIVE and abs(weight).max() > 1e-3 * self._misfit.min():
            raise FileError(
                f"The motion in {origin} does not show whether its efforts include gravity. "
                "Give --gravity included, or --gravity excluded if the robot adds it itself."
            )
        return (added, "excluded") if odds <= -DECISIVE else (samples, "included")

    def check_inertia(self, samples: Samples, origin: str) -> None:
        """Refuse efforts far too small for the motion: their model would cancel the feedback."""
        states = samples.thinned(SAMPLES).states
        steady = states * np.array([1.0, 1.0, 0.0])[:, None]
        nominal = np.array([self._robot.inertia(q) @ a for q, _, a in states])
        regressor = self._trend.regressor(states) - self._trend.regressor(steady)
        change = np.sum(nominal * (regressor @ self.solve(samples)[0]))
        if (ratio := 1 + change / max(np.sum(nominal**2), 1e-300)) < LEAST_INERTIA:
            raise FileError(
                f"The efforts in {origin} would move {ratio:.2g} times the URDF's inertia. They "
                f"must be the torques that drive the joints, not motor currents. {UNITS_HINT}"
            )


def payload(trend: Trend, parameters: Array) -> float:
    """The mass that the trend's `parameters` add to the link with the hand, kg."""
    link = trend.robot.model.frames[trend.robot.hand_frame].parentJoint - 1
    return float(parameters[LINK_TERMS * link])


def friction(trend: Trend, parameters: Array, speeds: Array) -> Array:
    """The trend's friction at `speeds` (points, n), N·m."""
    terms = trend.joint_terms(parameters)
    shapes = friction_shape.py_func(speeds, FRICTION_WIDTHS[:, None, None])
    return terms[VISCOUS] * speeds + (terms[FRICTION:, None] * shapes).sum(axis=0)
