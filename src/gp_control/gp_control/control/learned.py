"""All that a learner knows of its robot, as plain arrays and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp
from typing import Self

import numpy as np

from gp_control.arrays import Array, finite
from gp_control.control.sticking import FrictionEstimate
from gp_control.control.trend import FRICTION, LINK_TERMS, Trend
from gp_control.errors import InputError
from gp_control.regression.loggp import LoGGP
from gp_control.regression.state import checked
from gp_control.storage.model_file import Arrays
from gp_control.storage.outline import without_leaves


@dataclass(frozen=True)
class Learned:
    """A LoG-GP with the basis of its trend.

    Nine tenths of a sample's numbers are its trend features. They follow from its inputs, all but
    the friction shapes, which are averages over its window. So only those are stored.

    Attributes:
        root: Maps the model's trend weights to the physical parameters of `trend`.
        log_odds: That the URDF is wrong.
        noise_std: The sensors' noise (2, n), if it has been measured.
        disturbance: The variance (n,) of the torque that the model does not explain.
    """

    trend: Trend
    model: LoGGP
    root: Array
    log_odds: float
    noise_std: Array | None
    disturbance: Array | float = 0.0

    @classmethod
    def from_state(cls, trend: Trend, arrays: Mapping[str, np.ndarray]) -> Self:
        """Undo `state` or `outline`."""
        if "learner.trend_root" not in arrays:
            raise InputError("This is a plain LoG-GP, not a learner's model. Use LoGGP.load.")
        root, n = finite("trend_root", arrays["learner.trend_root"]), len(trend.robot.joints)
        if root.ndim != 2 or len(root) != trend.size:
            raise InputError(f"This is not the model of a robot with {n} joints.")
        log_odds = float(checked(arrays, "learner.log_odds", ()))
        model = LoGGP.from_state(_with_features(arrays, trend, root))
        disturbance = checked(arrays, "learner.disturbance", (n,))
        return cls(trend, model, root, log_odds, arrays.get("learner.noise_std"), disturbance)

    @property
    def trust(self) -> float:
        """The probability that the URDF is wrong, which scales the learned torque."""
        return 1 / (1 + exp(-self.log_odds))

    @property
    def parameters(self) -> Array:
        """The trend's physical parameters, scaled by `trust`."""
        return self.root @ (self.trust * self.model.trend_weights)

    @property
    def friction(self) -> FrictionEstimate:
        """What the trend says of friction."""
        n = len(self.trend.robot.joints)
        rows = self.root.reshape(-1, n, self.root.shape[1])[LINK_TERMS + FRICTION :]
        return FrictionEstimate(self.trend, self.parameters, rows, self.model.trend_std)

    def state(self) -> Arrays:
        """Everything. All leaves must be in memory."""
        if len(self.model.resident_ids()) < len(self.model.leaves):
            raise InputError("Some of the model's leaves are offloaded. Fetch them before saving.")
        return self._arrays()

    def outline(self) -> Arrays:
        """Everything but the leaves' samples: the state that it would have with all evicted."""
        return without_leaves(self._arrays())

    def export_leaf(self, leaf_id: int) -> Arrays:
        """All that `restore` needs."""
        return self._without_features(self.model.export_leaf(leaf_id))

    def restore(self, leaf_id: int, arrays: Arrays) -> None:
        """Bring an evicted leaf back."""
        self.model.restore(leaf_id, _with_features(arrays, self.trend, self.root))

    def _arrays(self) -> Arrays:
        own = {"learner.trend_root": self.root, "learner.log_odds": np.array(self.log_odds)}
        own["learner.disturbance"] = np.zeros(len(self.trend.robot.joints)) + self.disturbance
        if self.noise_std is not None:
            own["learner.noise_std"] = self.noise_std
        return self._without_features(self.model.state()) | own

    def _without_features(self, arrays: Arrays) -> Arrays:
        friction = _friction_entries(self.trend, self.root)
        for prefix in _prefixes(arrays, "features"):
            arrays[f"{prefix}friction"] = arrays.pop(f"{prefix}features")[:, friction]
        return arrays


def _with_features(stored: Mapping[str, np.ndarray], trend: Trend, root: Array) -> Arrays:
    arrays, friction, n = dict(stored), _friction_entries(trend, root), len(trend.robot.joints)
    for prefix in _prefixes(arrays, "friction"):
        count = len(arrays[f"{prefix}friction"])
        states = checked(arrays, f"{prefix}inputs", (count, 3 * n)).reshape(count, 3, n)
        features = arrays[f"{prefix}features"] = np.empty((count, *friction.shape))
        for start in range(0, count, 500):
            features[start : start + 500] = trend.features(states[start : start + 500], root)
        features[:, friction] = checked(arrays, f"{prefix}friction", (count, friction.sum()))
    return arrays


def _friction_entries(trend: Trend, root: Array) -> np.ndarray:
    """Which of a sample's features (n, weights) depend on its friction shapes."""
    by_term = root.reshape(-1, len(trend.robot.joints), root.shape[1])
    return abs(by_term[LINK_TERMS + FRICTION :]).sum(axis=0) > 0


def _prefixes(arrays: Arrays, field: str) -> list[str]:
    return [prefix for prefix in ("", "leaves.", "waiting.") if prefix + field in arrays]
