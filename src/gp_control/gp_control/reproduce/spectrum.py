"""The incremental sparse spectrum GP (ISSGP) of Gijsberts and Metta, 2013, as a baseline."""

import numpy as np
from scipy.linalg.blas import dsymv, dsyr

from gp_control.arrays import Array


class SparseSpectrum:
    """Bayesian linear regression on random Fourier features of a squared-exponential kernel.

    The weights' covariance is updated in place, at two calls of BLAS a sample.
    """

    def __init__(
        self,
        lengthscales: Array,
        signal_std: float,
        noise_std: float,
        frequencies: int = 200,
        seed: int = 0,
    ) -> None:
        draws = np.random.default_rng(seed).normal(size=(frequencies, len(lengthscales)))
        self._frequencies, self._noise = draws / lengthscales, noise_std**2
        self._weights = np.zeros(2 * frequencies)
        self._covariance = np.asfortranarray(np.eye(2 * frequencies) * signal_std**2 / frequencies)

    def features(self, z: Array) -> Array:
        phases = self._frequencies @ z
        return np.concatenate([np.cos(phases), np.sin(phases)])

    def predict(self, z: Array) -> tuple[float, float]:
        """The mean, and the variance without noise."""
        features = self.features(z)
        spread = dsymv(1.0, self._covariance, features)
        return float(features @ self._weights), float(features @ spread)

    def add(self, z: Array, y: float) -> None:
        features = self.features(z)
        spread = dsymv(1.0, self._covariance, features)
        variance = features @ spread + self._noise
        self._weights += spread * (y - features @ self._weights) / variance
        self._covariance = dsyr(-1 / variance, spread, a=self._covariance, overwrite_a=True)
