"""From a bound β·σ(z) + offset on each leaf to one on a LoG-GP (thesis, Theorems 5.3 and 5.4)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from gpytorch.kernels import AdditiveKernel, Kernel

from gp_control.arrays import Array
from gp_control.bounds.domain import Box, Curve
from gp_control.bounds.error_bound import ErrorBound
from gp_control.bounds.smoothness import smoothness
from gp_control.errors import InputError
from gp_control.regression import kernels
from gp_control.regression.leaf import Leaf
from gp_control.regression.loggp import LoGGP


def group_kernels(model: LoGGP, domain: Box) -> list[Kernel]:
    """One kernel if all outputs share it and their noise, or one each. Refuses what is unproved."""
    if not isinstance(model, LoGGP) or not isinstance(domain, Box):
        raise InputError("Give a LoGGP as the model, and a Box(lower, upper) as the domain.")
    if model.trend_size:
        raise InputError(
            "This bound is not proved for a model with a trend, whose leaves are not exact GPs on "
            "their own samples. Put the trend's features in the input, under a LinearKernel."
        )
    if not model.has_zero_mean:
        raise InputError(
            "This bound needs a prior mean of zero. Subtract the mean from the targets."
        )
    if model.inputs != domain.inputs:
        raise InputError(
            f"The domain has {domain.inputs} inputs, the model {model.inputs or 'none yet'}."
        )
    distinct, same_noise = model.distinct_kernels, len(set(model.settings.noise_std)) == 1
    return distinct if same_noise else distinct * (model.outputs // len(distinct))


class Prior:
    """Outputs that share a kernel, and the summand of it that is bounded (`part`)."""

    def __init__(self, kernel: Kernel, outputs: slice, domain: Box, component: int | None) -> None:
        self.kernel, self.part, self.outputs = kernel, kernel, outputs
        if component is not None:
            summed = type(kernel) is AdditiveKernel and kernel.active_dims is None
            if not summed or component not in range(len(kernel.kernels)):
                raise InputError(
                    f"component is {component!r}. It must count, from 0, a summand of a kernel "
                    "that was written as a sum, k0 + k1."
                )
            self.part = kernel.kernels[component]
        self.smoothness = smoothness(self.part, domain)


class Posterior:
    """One leaf's exact posterior under a `Prior`. An evicted leaf counts as empty.

    `spectrum` holds the eigenvalues of N^(−½) K N^(−½), for noise variances N = diag(`noise`).
    """

    def __init__(self, leaf: Leaf, prior: Prior, inputs: int, outputs: int) -> None:
        self.prior = prior
        self.inputs, self.noise, self.spectrum = np.empty((0, inputs)), np.empty(0), np.empty(0)
        self._whitener, self._targets = np.empty((0, 0)), np.empty((0, outputs))[:, prior.outputs]
        if leaf.resident and leaf.size:
            self.inputs, self.noise = leaf.inputs, leaf.noise_variance[:, prior.outputs.start]
            scale = self.noise**-0.5
            gram = kernels.covariance(prior.kernel, self.inputs, self.inputs)
            spectrum, basis = np.linalg.eigh(gram * np.outer(scale, scale))
            self.spectrum = np.maximum(spectrum, 0.0)
            self._whitener = scale[:, None] * basis / np.sqrt(1 + self.spectrum)
            self._targets = self._whitener.T @ leaf.targets[:, prior.outputs]
        self.shrinkage = self.spectrum / (1 + self.spectrum)
        self.mean_norm = np.sqrt(self.shrinkage @ self._targets**2)  # in the RKHS
        self.least_share = 1 / (1 + self.spectrum.max(initial=0.0))  # of the prior's variance

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The mean, (n, outputs of the prior), and the deviation, (n, 1)."""
        prior = kernels.covariance(self.prior.part, points)
        whitened = np.empty((len(points), 0))
        if len(self.inputs):
            whitened = kernels.covariance(self.prior.part, points, self.inputs) @ self._whitener
        variance = np.maximum(prior - (whitened**2).sum(axis=1), prior * self.least_share)
        return whitened @ self._targets, np.sqrt(variance)[:, None]


@dataclass
class Scaling:
    """A leaf's radius is beta·σ(z) + offset + off_curve·(distance to a curve) + Σ‖norms[i] z‖."""

    beta: Array | float
    offset: Array | float = 0.0
    off_curve: Array | float = 0.0
    norms: tuple[Array, ...] = ()

    def radius(self, points: Array, deviation: Array, distance: Array | float) -> Array:
        norms = sum(np.linalg.norm(points @ matrix.T, axis=1)[:, None] for matrix in self.norms)
        return self.beta * deviation + self.offset + self.off_curve * distance + norms

    def slope(self, deviation_slope: float) -> Array | float:
        norms = sum(float(np.linalg.norm(matrix, 2)) for matrix in self.norms if matrix.size)
        return self.beta * deviation_slope + self.off_curve + norms


class LeafwiseBound(ErrorBound):
    """Σ w_m·(leaf m's radius), with the weights of the model's mean, which add up to one.

    A committee's weights do not. It gets a product's, and the gap between the two means is added.
    """

    def __init__(
        self,
        model: LoGGP,
        domain: Box,
        output_delta: float,
        assumptions: tuple[str, ...],
        scale: Callable[[Posterior, int], Scaling],
        component: int | None = None,
        curve: Curve | None = None,
    ) -> None:
        """`scale` gets a leaf's posterior, and the number of leaves that share the delta."""
        groups, leaves = group_kernels(model, domain), model.leaves
        width = model.outputs // len(groups)
        priors = [
            Prior(kernel, slice(j * width, (j + 1) * width), domain, component)
            for j, kernel in enumerate(groups)
        ]
        self._model, self._whole, self._curve = model, component is None, curve
        self._made_for = self._revisions()
        self._leaves: dict[int, list[tuple[Posterior, Scaling]]] = {leaf.id: [] for leaf in leaves}
        slopes = np.zeros((2, model.outputs))
        for prior in priors:
            steepest, own = prior.smoothness.slope, slopes[:, prior.outputs]
            for leaf in leaves:
                posterior = Posterior(leaf, prior, domain.inputs, model.outputs)
                scaling = scale(posterior, len(leaves))
                self._leaves[leaf.id].append((posterior, scaling))
                if np.isfinite(steepest):
                    own[0] = np.maximum(own[0], scaling.slope(steepest))
                    own[1] = np.maximum(own[1], posterior.mean_norm * steepest)
                else:
                    own[:] = np.inf
        super().__init__(domain, output_delta, assumptions, *slopes)

    def _revisions(self) -> list[tuple[int, int, bool]]:
        return [(leaf.id, leaf.revision, leaf.resident) for leaf in self._model.leaves]

    def _check_unchanged(self) -> None:
        if self._revisions() != self._made_for:
            raise InputError("The model has changed since this bound was made. Make a new one.")

    def _of_leaf(self, leaf_id: int, points: Array) -> Array:
        """A leaf's mean, deviation and radius: (3, n, outputs)."""
        distance = self._curve.distance(points)[:, None] if self._curve else 0.0
        values = np.empty((3, len(points), len(self.slope)))
        for posterior, scaling in self._leaves[leaf_id]:
            mean, deviation = posterior.predict(points)
            radius = scaling.radius(points, deviation, distance)
            values[..., posterior.prior.outputs] = np.broadcast_arrays(mean, deviation, radius)
        return values

    def _predict(self, points: Array) -> tuple[Array, Array]:
        self._check_unchanged()
        sums = np.zeros((3, len(points), len(self.slope)))
        ids, table = self._model.weights(points)
        for leaf_id, weights in zip(ids, table.T, strict=True):
            rows = np.flatnonzero(weights)
            if len(rows):
                mean, deviation, radius = self._of_leaf(leaf_id, points[rows])
                weight = weights[rows, None] * np.ones_like(mean)
                if self._model.settings.aggregation != "moe":
                    weight /= np.maximum(deviation**2, 1e-100)
                sums[:, rows] += [weight * mean, weight * radius, weight]
        mean, radius = sums[:2] / sums[2]
        given = self._model.predict_mean(points) if self._whole else mean
        return given, radius + abs(given - mean)

    def _near(self, points: Array, reach: float) -> tuple[Array, Array, Array]:
        self._check_unchanged()
        if self._whole and self._model.settings.aggregation == "rbcm":
            raise InputError(
                "A committee's mean can leave the range of its leaves' means, so it has no bound "
                'between points. Use aggregation="moe" or "gpoe".'
            )
        margin = reach * self.domain.free
        reached = [set(self._model.leaves_within(z - margin, z + margin)) for z in points]
        largest = np.full((3, len(points), len(self.slope)), -np.inf)
        for leaf_id in set().union(*reached):
            rows = np.flatnonzero([leaf_id in ids for ids in reached])
            mean, _, radius = self._of_leaf(leaf_id, points[rows])
            largest[:, rows] = np.maximum(largest[:, rows], [radius, -mean, mean])
        return largest[0], -largest[1], largest[2]
