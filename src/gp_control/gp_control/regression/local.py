"""Each leaf's exact posterior, given only the samples that it holds, under the full prior.

With WᵀW = K⁻¹ and B_j = W_j Φ_j for output j, the leaf's own belief in the trend has precision
P = I + Σ B_jᵀB_j and mean w = P⁻¹ Σ B_jᵀW_j y_j. With R_j = φ_j − Φ_jᵀK_j⁻¹k_j at a point,

    mean_j = k_jᵀK_j⁻¹y_j + R_jᵀw,    cov_ij = R_iᵀP⁻¹R_j + δ_ij (k_j(z, z) − k_jᵀK_j⁻¹k_j).

Leaves are averaged with weights in proportion to ω / Σ_j (cov_jj / prior variance_j), ω being the
tree's. They are convex and free of the targets, so the averaged covariance bounds the error's.
"""

import numpy as np
from scipy.linalg import lapack

from gp_control.arrays import Array
from gp_control.regression.compiled.prediction import TINY
from gp_control.regression.compiled.records import NONE
from gp_control.regression.core import Core

CACHED_LEAVES = 16


class LeafPosterior:
    """What a leaf's predictions share. It holds until the leaf changes."""

    def __init__(self, core: Core, index: int) -> None:
        self.revision = core.nodes[index]["revision"]
        samples = core.read(index)
        self._whitener = core.whitener(index)
        targets = self._whitener @ samples["targets"].T[:, :, None]
        features = self._whitener @ samples["features"].swapaxes(0, 1)
        stacked = features.reshape(targets.size, core.settings.trend_size)
        self._root = _inverse_root(stacked)
        self._weights = self._root @ (self._root.T @ (targets.ravel() @ stacked))
        self._features, self._targets = features, targets

    def predict(self, cross: Array, prior: Array, features: Array) -> tuple[Array, Array]:
        whitened = cross @ self._whitener.swapaxes(1, 2)
        residual = features.swapaxes(0, 1) - whitened @ self._features
        mean = (whitened @ self._targets)[..., 0] + residual @ self._weights
        variance = np.maximum(prior - np.einsum("grs,grs->gr", whitened, whitened), 0.0)
        return mean.T, _covariance((residual @ self._root).swapaxes(0, 1), variance)


def _inverse_root(features: Array) -> Array:
    """U⁻¹, where UᵀU = I + BᵀB."""
    size = features.shape[1]
    if not size:
        return np.empty((0, 0))
    precision = features.T @ features + np.eye(size)
    if precision.trace() < 1e10:
        upper = lapack.dpotrf(precision)[0]
    else:  # Forming BᵀB would round the prior's I away.
        upper = np.linalg.qr(np.vstack([features, np.eye(size)]), mode="r")
    return lapack.dtrtri(upper)[0]


def _covariance(spread: Array, variance: Array) -> Array:
    covariance = spread @ spread.swapaxes(1, 2)
    np.einsum("rjj->rj", covariance)[...] += variance.T
    return covariance


class LocalPosteriors:
    """Mixes the leaves' own posteriors, and remembers those of the leaves last asked."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._cache: dict[int, LeafPosterior] = {}

    def discard(self, index: int) -> None:
        self._cache.pop(index, None)

    def of(self, index: int) -> LeafPosterior:
        posterior = self._cache.pop(index, None)
        if posterior is None or posterior.revision != self._core.nodes[index]["revision"]:
            posterior = LeafPosterior(self._core, index)
        self._cache[index] = posterior
        if len(self._cache) > CACHED_LEAVES:
            self.discard(next(iter(self._cache)))
        return posterior

    def predict(self, points: Array, features: Array) -> tuple[Array, Array]:
        core, outputs = self._core, features.shape[1]
        mean, total = np.zeros((len(points), outputs)), np.zeros((len(points), 1))
        covariance = np.zeros((len(points), outputs, outputs))
        trend_prior = np.einsum("rjt,rjt->rj", features, features)
        all_rows, leaves, all_weights = core.weigh(points)
        for index in np.unique(leaves).tolist():
            rows, weights = all_rows[leaves == index], all_weights[leaves == index, None]
            node = core.nodes[index]
            size = 0 if node["block"] == NONE else node["size"]
            cross, prior = core.covariances(index, points[rows], size)
            if size:
                leaf_mean, leaf_covariance = self.of(index).predict(cross, prior, features[rows])
            else:
                leaf_mean, leaf_covariance = np.zeros(outputs), _covariance(features[rows], prior)
            remaining = leaf_covariance.diagonal(0, 1, 2) / (prior.T + trend_prior[rows] + TINY)
            weights = weights / (remaining.sum(1, keepdims=True) + TINY)
            total[rows] += weights
            mean[rows] += weights * leaf_mean
            covariance[rows] += weights[:, None] * leaf_covariance
        return mean / total, covariance / total[:, None]
