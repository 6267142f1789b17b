"""The one interface of all model-error bounds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array
from gp_control.bounds.checks import not_negative, positive, probability
from gp_control.bounds.domain import Box
from gp_control.bounds.smoothness import require_slope
from gp_control.bounds.tracking import ErrorProfile
from gp_control.errors import InputError


def output_share(delta: float, outputs: int, each_output: bool) -> float:
    """The probability with which one output's bound may fail."""
    return probability("delta", delta) / (1 if each_output else outputs)


@dataclass
class ErrorBound(ABC):
    """Under `assumptions`, |f(z) − mean(z)| ≤ radius(z) at all z of `domain` at once.

    That fails for a given output with probability `output_delta` at most. `slope` and `mean_slope`,
    (outputs,), are Lipschitz constants of every leaf's radius and mean; infinite if none is proved.
    """

    domain: Box
    output_delta: float
    assumptions: tuple[str, ...]
    slope: Array
    mean_slope: Array

    @property
    def delta(self) -> float:
        """The probability that the bound fails for any output."""
        return min(self.output_delta * len(self.slope), 1.0)

    @abstractmethod
    def _predict(self, points: Array) -> tuple[Array, Array]:
        """The mean and the radius, each (n, outputs)."""

    @abstractmethod
    def _near(self, points: Array, reach: float) -> tuple[Array, Array, Array]:
        """At each point, the largest radius and the range of means of the leaves within reach."""

    def predict(self, z: ArrayLike) -> tuple[Array, Array]:
        """The mean and the radius: each (outputs,) or (n, outputs)."""
        mean, radius = self._predict(self.domain.rows(z))
        return (mean, radius) if np.ndim(z) == 2 else (mean[0], radius[0])

    def along(
        self, reference: ArrayLike, step: float, speed: float, reach: float | None = None
    ) -> list[ErrorProfile]:
        """Each output's error around a reference, for the tracking bounds.

        `reference` holds the model's input every `step` seconds, and `speed` bounds how fast that
        moves in between. The profiles hold up to `reach` from it, by default as far as the domain
        allows. Give a smaller one for a model with many leaves, since every leaf in reach counts.
        """
        require_slope(self.slope.max(), "A bound between the reference's points")
        points, step = self.domain.rows(reference, "reference"), positive("step", step)
        if len(points) < 2:
            raise InputError(f"reference has {len(points)} points; it needs at least two.")
        least = np.linalg.norm(np.diff(points, axis=0), axis=1).max() / step
        if not_negative("speed", speed) < least * (1 - 1e-9):
            raise InputError(f"speed is {speed}, but the reference moves at {least:.6g} or more.")
        drift = speed * step / 2
        room = max(self.domain.clearance(points) - drift, 0.0)
        reach = room if reach is None else min(positive("reach", reach), room)
        radius, low, high = self._near(points, reach + drift)
        sizes = np.maximum(radius[:-1], radius[1:]) + self.slope * drift
        swing = self.mean_slope * (reach + drift)
        ranges = np.array(
            [np.minimum(low[:-1], low[1:]) - swing, np.maximum(high[:-1], high[1:]) + swing]
        )
        return [
            ErrorProfile(step, sizes[:, j], slope, reach, self.output_delta, ranges[..., j])
            for j, slope in enumerate(self.slope)
        ]
