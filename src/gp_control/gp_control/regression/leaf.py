"""A leaf as users see it."""

from typing import TYPE_CHECKING

import gpytorch
import numpy as np
import torch

from gp_control.arrays import Array
from gp_control.regression.compiled.records import NONE, OWNED

if TYPE_CHECKING:
    from gp_control.regression.leaf_set import LeafSet


class ExactLeaf(gpytorch.models.ExactGP):
    """One output of one leaf, in evaluation mode."""

    def __init__(
        self,
        kernel: gpytorch.kernels.Kernel,
        mean: gpytorch.means.Mean,
        inputs: Array,
        targets: Array,
        noise_variance: Array,
    ) -> None:
        with gpytorch.settings.min_fixed_noise(double_value=0.0):
            noise = gpytorch.likelihoods.FixedNoiseGaussianLikelihood(torch.tensor(noise_variance))
        data = (torch.tensor(inputs), torch.tensor(targets)) if len(inputs) else (None, None)
        super().__init__(*data, noise)
        self.mean_module, self.covar_module = mean, kernel
        self.eval()

    def forward(self, z: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.mean_module(z), self.covar_module(z))


class Leaf:
    """An exact GP on the samples in one cell of the input space, and on some from next door.

    `id`, `revision`, `size` and `resident` are as they were when the model listed the leaf. The
    arrays are copies of what it holds now, one sample a row.
    """

    def __init__(
        self, model: "LeafSet", leaf_id: int, revision: int, size: int, block: int
    ) -> None:
        self._model = model
        self.id, self.revision, self.size, self.resident = leaf_id, revision, size, block != NONE

    def __repr__(self) -> str:
        return f"Leaf(id={self.id}, size={self.size}, resident={self.resident})"

    def _read(self, name: str) -> np.ndarray:
        return self._model._core.read(self._index)[name].copy()

    @property
    def _index(self) -> int:
        return self._model._resident_index(self.id)

    @property
    def inputs(self) -> Array:
        return self._read("inputs")

    @property
    def targets(self) -> Array:
        """(size, outputs)."""
        return self._read("targets") + self._model._mean(self.inputs)

    @property
    def noise_variance(self) -> Array:
        """(size, outputs), with each sample's extra variance."""
        return self._model._core.noise_variance(self._index) * np.ones(self._model.outputs)

    @property
    def features(self) -> Array:
        """(size, outputs, trend_size)."""
        return self._read("features")

    @property
    def serials(self) -> np.ndarray:
        """For each sample, how many the model had been given before it."""
        return self._read("serial")

    @property
    def owned(self) -> np.ndarray:
        """Which samples are this leaf's own. No sample is owned twice."""
        return self._read("distance") == OWNED

    def to_gpytorch(self) -> list[ExactLeaf]:
        """One ExactGP an output. With a trend, they model what its present mean leaves over."""
        inputs, noise = self.inputs, self.noise_variance
        targets = self.targets - self.features @ self._model.trend_weights
        return [
            ExactLeaf(kernel, self._model._mean.module(j), inputs, targets[:, j], noise[:, j])
            for j, kernel in enumerate(self._model.kernels)
        ]
