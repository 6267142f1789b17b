"""What the trend alone says of a log: whether it holds gravity, and which payload."""

from dataclasses import replace

import numpy as np

from gp_control.arrays import Array
from gp_control.control.prior import Prior
from gp_control.control.trend import LINK_TERMS, Trend
from gp_control.errors import FileError
from gp_control.files.joint_table import UNITS_HINT
from gp_control.fitting.samples import Samples

SAMPLES = 500
MISFIT = 0.01  # Share of a joint's torque scale that the trend is first expected to miss.
DECISIVE = 3.0  # Log odds at which gravity counts as present, or absent.
LEAST_INERTIA = 0.4  # times the URDF's


class TrendFit:
    """Bayesian linear regression on the trend, under the learner's prior."""

    def __init__(self, trend: Trend, prior: Prior) -> None:
        self._trend, self._root, self._robot = trend, prior.trend_root, trend.robot
        self._misfit = MISFIT * prior.torque_scale

    def checked(self, samples: Samples, origin: str, gravity: str) -> tuple[Samples, str]:
        """The samples with gravity in their efforts, and whether it was `included` or `excluded`.

        If `gravity` is `auto`, the likelier of the two is taken.
        """
        weight = np.array([self._robot.gravity(q) for q in samples.states[:, 0]])
        added = replace(samples, residuals=samples.residuals + weight)
        unsure = False
        if gravity == "auto":
            odds = self._evidence(samples) - self._evidence(added)
            gravity = "included" if odds >= 0 else "excluded"
            unsure = abs(odds) < DECISIVE and abs(weight).max() > 1e-3 * self._misfit.min()
        chosen = added if gravity == "excluded" else samples
        self._check_inertia(chosen, origin)
        if unsure:
            raise FileError(
                f"The motion in {origin} does not show whether its efforts include gravity. "
                "Give --gravity included, or --gravity excluded if the robot adds it itself."
            )
        return chosen, gravity

    def payload(self, samples: Samples, learned: Array) -> tuple[float, float]:
        """The mass of the body in the hand that best explains the residuals, and its error; kg.

        The other links are held as they are. The error allows for their being wrong too, and for
        the distance from the mass among the whole model's parameters, `learned`.
        """
        link = self._robot.model.frames[self._robot.hand_frame].parentJoint - 1
        spread, term = np.linalg.norm(self._root, axis=1), LINK_TERMS * link
        owner = np.arange(len(spread)) // LINK_TERMS
        spread[(owner != link) & (owner < len(self._robot.joints))] = 0.0
        mass = self._parameters(samples, np.diag(spread)[:, spread > 0])[0][term]
        doubt = self._parameters(samples, self._root)[1][term]
        return float(mass), float(np.hypot(doubt, mass - learned[term]))

    def _check_inertia(self, samples: Samples, origin: str) -> None:
        """Refuse efforts far too small for the motion: their model would cancel the feedback."""
        states = samples.thinned(SAMPLES).states
        steady = states * np.array([1.0, 1.0, 0.0])[:, None]
        nominal = np.array([self._robot.inertia(q) @ a for q, _, a in states])
        regressor = self._trend.regressor(states) - self._trend.regressor(steady)
        change = np.sum(nominal * (regressor @ self._parameters(samples, self._root)[0]))
        if (ratio := 1 + change / max(np.sum(nominal**2), 1e-300)) < LEAST_INERTIA:
            raise FileError(
                f"The efforts in {origin} would move {ratio:.2g} times the URDF's inertia. They "
                f"must be the torques that drive the joints, not motor currents. {UNITS_HINT}"
            )

    def _parameters(self, samples: Samples, root: Array) -> tuple[Array, Array]:
        """The trend's physical parameters and their σ. Each joint counts as well as it fits."""
        few, misfit = samples.thinned(SAMPLES), self._misfit
        features = few.features(self._trend, root)
        for _ in range(2):
            weights, covariance, _ = _regress(features, few, misfit)
            misfit = np.sqrt(np.mean((few.residuals - features @ weights) ** 2, axis=0) + 1e-12)
        return root @ weights, np.sqrt(np.sum(root @ covariance * root, axis=1).clip(0))

    def _evidence(self, samples: Samples) -> float:
        few = samples.thinned(SAMPLES)
        return _regress(few.features(self._trend, self._root), few, self._misfit)[2]


def _regress(features: Array, samples: Samples, misfit: Array) -> tuple[Array, Array, float]:
    """The posterior of standard normal weights, and the log evidence but for a constant."""
    spread = np.sqrt(misfit**2 + samples.variances)
    targets = (samples.residuals / spread).ravel()
    design = (features / spread[..., None]).reshape(len(targets), -1)
    precision = design.T @ design + np.eye(design.shape[1])
    weights = np.linalg.solve(precision, design.T @ targets).astype(float)
    return (
        weights,
        np.linalg.inv(precision).astype(float),
        -float(targets @ (targets - design @ weights)) / 2,
    )
