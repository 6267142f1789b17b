"""Bayesian linear regression on a stream (thesis 2.1.1)."""

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.errors import InputError
from gp_control.regression.compiled.calls import observe_rows
from gp_control.regression.core import new_trend
from gp_control.regression.settings import checked_noise, moderate, whole


class BayesianLinearRegression:
    """y = φᵀw + noise, with w ~ N(prior_mean, prior_covariance). A sample costs O(size²).

    Args:
        size: The number of features.
        noise_std: The standard deviation of the noise.
        prior_mean: A number, or (size,).
        prior_covariance: A variance for all weights, one for each, or a (size, size) matrix.
    """

    def __init__(
        self,
        size: int,
        noise_std: float,
        *,
        prior_mean: ArrayLike = 0.0,
        prior_covariance: ArrayLike = 1.0,
    ) -> None:
        self.size = size = whole("size", size, 1)
        (self.noise_std,) = checked_noise(noise_std, 1)
        mean = finite("prior_mean", prior_mean)
        if mean.shape not in ((), (size,)):
            raise InputError(f"prior_mean has shape {mean.shape}. Give one number, or {size}.")
        self.prior_mean = mean * np.ones(size)
        self.prior_covariance = _checked_covariance(prior_covariance, size)
        self._trend, self._count = new_trend(size), 0
        self._mean, self._root = self._trend["mean"][:size], self._trend["root"][:, :size]
        self._mean[:], self._root[:] = mean, np.linalg.cholesky(self.prior_covariance).T

    def __len__(self) -> int:
        return self._count

    @property
    def weights(self) -> Array:
        """The posterior mean of w."""
        return self._mean.copy()

    @property
    def covariance(self) -> Array:
        """The posterior covariance of w."""
        return self._root.T @ self._root

    def _features(self, features: ArrayLike) -> Array:
        array = moderate("features", features)
        if array.ndim not in (1, 2) or array.shape[-1] != self.size:
            size = self.size
            raise InputError(
                f"features has shape {array.shape}; it must be ({size},) or (n, {size})."
            )
        return array

    def add(self, features: ArrayLike, y: ArrayLike) -> None:
        """Learn from one sample, (size,) and a number, or from a batch, (n, size) and (n,)."""
        features, targets = self._features(features), moderate("y", y)
        if targets.shape != features.shape[:-1]:
            raise InputError(f"y has shape {targets.shape}; it must be {features.shape[:-1]}.")
        rows = np.zeros((targets.size, self._trend["stride"]))
        rows[:, : self.size] = features
        observe_rows(self._trend.address, rows, targets.ravel(), self.noise_std**2)
        self._count += len(rows)

    def predict(self, features: ArrayLike) -> tuple[Array, Array]:
        """The mean and the variance of φᵀw, without noise: each a number, or (n,)."""
        features = self._features(features)
        return features @ self._mean, np.square(features @ self._root.T).sum(-1)


def _checked_covariance(covariance: ArrayLike, size: int) -> Array:
    matrix = finite("prior_covariance", covariance)
    if matrix.shape in ((), (size,)):
        matrix = matrix * np.eye(size)
    if matrix.shape != (size, size):
        raise InputError(
            f"prior_covariance has shape {matrix.shape}. Give one number, {size}, or a matrix."
        )
    if not np.allclose(matrix, matrix.T, atol=1e-12 * np.abs(matrix).max()):
        raise InputError("prior_covariance must be symmetric.")
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise InputError("prior_covariance must be positive definite.") from None
    return matrix
