"""Where a model-error bound holds, and how many grid points it takes to cover that."""

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.bounds.checks import shaped
from gp_control.errors import InputError


class Box:
    """The inputs from `lower` to `upper`. An input whose two limits are equal is held there."""

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        self.lower = finite("lower", lower)
        self.upper = shaped("upper", upper, self.lower.shape)
        if self.lower.ndim != 1 or not self.lower.size or (self.lower > self.upper).any():
            raise InputError("lower and upper must hold one number an input, with lower ≤ upper.")
        self.inputs, self.free = len(self.lower), self.lower < self.upper

    def rows(self, z: ArrayLike, name: str = "z") -> Array:
        """One point or many as (n, inputs), after checking that all lie in the box."""
        points = np.atleast_2d(finite(name, z))
        if points.shape[1:] != (self.inputs,):
            raise InputError(
                f"{name} has shape {np.shape(z)}; give ({self.inputs},) or (n, {self.inputs})."
            )
        outside = ((points < self.lower) | (points > self.upper)).any(axis=1)
        if outside.any():
            raise InputError(
                f"{name} holds {points[outside][0]}, outside the bound's domain, which runs from "
                f"{self.lower} to {self.upper}. Make the bound for a larger one."
            )
        return points

    def clearance(self, points: Array) -> float:
        """How far all these points can move along the free inputs, and stay inside."""
        gaps = np.minimum(points - self.lower, self.upper - points)[:, self.free]
        return float(gaps.min()) if gaps.size else 0.0

    def spacings(self) -> Array:
        """Grid constants to choose from."""
        return (np.linalg.norm(self.upper - self.lower) or 1.0) * np.geomspace(1e-15, 1, 200)

    def log_cover(self, spacings: Array) -> Array:
        """For each τ, the log of a number of equal cells whose half diagonal is at most τ."""
        widths = (self.upper - self.lower)[self.free]
        return np.log(np.ceil(np.outer(np.sqrt(len(widths)) / (2 * spacings), widths))).sum(axis=1)


class Curve:
    """Straight lines through points of a box."""

    def __init__(self, domain: Box, points: ArrayLike) -> None:
        knots = domain.rows(points, "curve")
        if len(knots) < 2:
            raise InputError(f"curve has {len(knots)} points; it needs at least two.")
        self._starts, self._steps = knots[:-1], np.diff(knots, axis=0)

    def log_cover(self, spacings: Array) -> Array:
        """For each τ, the log of a number of its points that leaves none farther away than τ."""
        return np.log1p(np.linalg.norm(self._steps, axis=1).sum() / (2 * spacings))

    def distance(self, points: Array) -> Array:
        nearest = np.full(len(points), np.inf)
        for start, step in zip(self._starts, self._steps, strict=True):
            along = np.clip((points - start) @ step / (step @ step or 1.0), 0.0, 1.0)
            gaps = np.linalg.norm(points - start - np.outer(along, step), axis=1)
            nearest = np.minimum(nearest, gaps)
        return nearest
