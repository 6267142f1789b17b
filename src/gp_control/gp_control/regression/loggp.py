"""A locally growing tree of exact Gaussian processes, for learning from a stream."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from gpytorch.kernels import Kernel
from numpy import empty
from numpy.typing import ArrayLike

from gp_control.arrays import Array
from gp_control.errors import InputError
from gp_control.regression import differentiable, fitting, kernels, state
from gp_control.regression.compiled.calls import add_one, predict_one, predict_rows
from gp_control.regression.leaf_set import LeafSet
from gp_control.regression.prior_mean import PriorMean
from gp_control.regression.settings import Settings, checked_extra, checked_noise, shaped
from gp_control.regression.state import Arrays

_NOTHING = np.empty(0)
_WAITING_FIELDS = ("inputs", "targets", "features", "extra_variance")


class LoGGP(LeafSet):
    """Streaming regression of y_j = m_j(z) + features[j]·w + g_j(z) + noise.

    Each g_j is a Gaussian process, and the trend's weights w ~ N(0, I) are shared by all outputs.
    A tree of axis-aligned splits gives each region of z an exact GP on at most `leaf_size` samples
    (A. Lederer, *Gaussian Processes in Control*, TUM 2023, section 5.1). What the tree looks like
    and which samples are kept never depends on a target. Use a model from one thread at a time.

    Args:
        kernel: A GPyTorch kernel for all outputs, or a list with one each. It is copied.
        noise_std: One number, or one an output. One kernel and one number mean one factorisation.
        outputs: The length of y.
        leaf_size: The most samples in a leaf. A call costs its square.
        seed: For `recipe`. Without it nothing is random.
        trend_size: The length of w. Scale the features to give it another prior.
        mean: m, as a number or a GPyTorch mean, for all outputs or one each.
        inputs: The length of z. By default the kernel's lengthscales or the first sample settle it.
        aggregation: How overlapping leaves combine: "moe" (mixture of experts), "gpoe"
            (generalised product of experts) or "rbcm" (robust Bayesian committee machine).
        overlap: The width over which a new split blends its sides, in standard deviations of its
            samples. Wider is smoother, more accurate and slower.
        redundancy: A full leaf passes over a sample where its variance is below this fraction of
            the sample's noise variance. Zero keeps them all.
        memory: A sample that would be passed over replaces a similar one that is more than this
            many samples old, so that a changed function is relearned. None keeps the old one.
        recipe: Grow the tree as the thesis does, ignoring `overlap`, `redundancy` and `memory`.
    """

    def __init__(
        self,
        kernel: Kernel | Sequence[Kernel],
        noise_std: Any,
        outputs: int = 1,
        leaf_size: int = 100,
        seed: int = 0,
        *,
        trend_size: int = 0,
        mean: Any = 0.0,
        inputs: int | None = None,
        aggregation: str = "moe",
        overlap: float = 0.35,
        redundancy: float = 0.05,
        memory: int | None = 10_000,
        recipe: bool = False,
    ) -> None:
        prior_mean = PriorMean(mean, outputs)
        settings = Settings(
            noise_std=noise_std,
            outputs=outputs,
            leaf_size=leaf_size,
            seed=seed,
            trend_size=trend_size,
            aggregation=aggregation,
            overlap=overlap,
            redundancy=redundancy,
            memory=memory,
            recipe=recipe,
        )
        super().__init__(settings, kernels.own_copies(kernel, outputs), prior_mean, inputs)
        self._scalar = np.empty(1)

    def add(
        self,
        z: ArrayLike,
        y: ArrayLike,
        features: ArrayLike | None = None,
        extra_variance: ArrayLike | None = None,
    ) -> None:
        """Learn from one sample, or from a batch in the order of its rows.

        A sample is z (inputs,), y (outputs,) and, with a trend, features (outputs, trend_size).
        `extra_variance` adds to its noise: one number, or one an output if each has its own kernel.
        A bad number or shape anywhere in a batch raises `InputError` before anything is learned.
        """
        if self._address and features is None and extra_variance is None:
            target = y
            if isinstance(y, float):
                target = self._scalar
                target[0] = y
            try:
                if not add_one(self._address, z, target):
                    return
            except (TypeError, ValueError):  # Not vectors of doubles.
                pass
        points, lead = self._points(z)
        targets = self._mean.shift(self.settings.targets(y, lead), points, -1.0)
        features = self.settings.features(features, lead)
        extra = np.zeros((len(points), self._core.groups))
        if extra_variance is not None:
            extra += checked_extra(extra_variance, lead, self._core.groups)
        if not self.inputs and len(points):
            self.inputs = points.shape[1]
            self._bind(self.inputs)
        self._learn(points, targets, features, extra)

    def predict(self, z: ArrayLike, features: ArrayLike | None = None) -> tuple[Array, Array]:
        """The mean and the variance of f, without noise: each (outputs,) or (n, outputs)."""
        if self._address and features is None:
            mean, variance = empty(self.outputs), empty(self.outputs)
            try:
                if not predict_one(self._address, z, mean, variance):
                    return mean, variance
            except (TypeError, ValueError):
                pass
        return self._predict_rows(z, features, True)

    @property
    def has_zero_mean(self) -> bool:
        """Whether the prior mean m is zero."""
        return self._mean.is_zero

    def predict_mean(self, z: ArrayLike, features: ArrayLike | None = None) -> Array:
        """The mean of `predict`, at less cost."""
        if self._address and features is None:
            mean = empty(self.outputs)
            try:
                if not predict_one(self._address, z, mean, _NOTHING):
                    return mean
            except (TypeError, ValueError):
                pass
        return self._predict_rows(z, features, False)[0]

    def _predict_rows(
        self, z: ArrayLike, features: Any, with_variance: bool
    ) -> tuple[Array, Array]:
        points, lead = self._points(z)
        features, core = self.settings.features(features, lead), self._core
        mean = np.empty((len(points), self.outputs))
        variance = np.empty((len(points) * with_variance, self.outputs))
        core.check(predict_rows(core.address, points, features, mean, variance))
        mean = self._mean.shift(mean, points, 1.0)
        return (mean, variance) if lead else (mean[0], variance.ravel())

    def predict_local(self, z: ArrayLike, features: ArrayLike | None = None) -> tuple[Array, Array]:
        """Mean (n, outputs) and covariance (n, outputs, outputs), from each leaf's samples alone.

        Every leaf gives its exact posterior under the full prior, trend included. Both moments are
        averaged, with the tree's weights divided by the share of the prior variance that each leaf
        has left, so a leaf that knows little here counts little. By convexity that bounds the
        error's covariance. `predict` knows the trend better, but is too sure of it.
        """
        points, lead = self._points(z)
        mean, covariance = self._local.predict(points, self.settings.features(features, lead))
        mean = self._mean.shift(mean, points, 1.0)
        return (mean, covariance) if lead else (mean[0], covariance[0])

    def predict_gradient(
        self,
        z: ArrayLike,
        features: ArrayLike | None = None,
        feature_gradient: ArrayLike | None = None,
    ) -> Array:
        """∂mean/∂z, (outputs, inputs) or (n, outputs, inputs), the blending of leaves included.

        `feature_gradient` is ∂features/∂z, (outputs, trend_size, inputs) a point; by default zero.
        """
        points, lead = self._points(z)
        features = self.settings.features(features, lead)
        shape = (*features.shape, points.shape[1])
        slopes = np.zeros(shape)
        if feature_gradient is not None:
            slopes[:] = shaped(
                "feature_gradient", feature_gradient, lead + shape[1:], len(lead)
            ).reshape(shape)
        gradient = differentiable.gradient(self._core, self._mean, points, features, slopes)
        return gradient if lead else gradient[0]

    def predict_component(self, z: ArrayLike, term: int) -> tuple[Array, Array]:
        """Mean and variance of the part of g that belongs to one term of a sum of kernels."""
        points, lead = self._points(z)
        mean, variance = differentiable.component(self._core, points, term)
        return (mean, variance) if lead else (mean[0], variance[0])

    def fit(self, *, leaves: int = 16, iterations: int = 50, spread: float = 1.0) -> None:
        """Fit the kernels and the noise to the samples held, by `fitting.fit`, and use them."""
        samples = [fitting.Samples.of(self, leaf) for leaf in fitting.chosen_leaves(self, leaves)]
        self.set_hyperparameters(
            *fitting.fit(self._kernels, self.group_noise_std, samples, iterations, spread)
        )

    def set_hyperparameters(self, kernel: Kernel | Sequence[Kernel], noise_std: ArrayLike) -> None:
        """Use other kernels and noise from now on. The tree, the samples and the trend stay."""
        copies = kernels.own_copies(kernel, self.outputs)
        levels = checked_noise(noise_std, self.outputs)
        if len(copies) != len(self._kernels) or len(set(levels)) > self._core.groups:
            raise InputError("Outputs that shared a kernel or a noise_std must go on sharing it.")
        lowered = [kernels.Lowered.of(one, self._core.inputs) for one in copies]
        for index, pair in enumerate(zip(copies, lowered, strict=True)):
            self.retune(index, *pair, levels)

    def retune(
        self, index: int, kernel: Kernel, lowered: kernels.Lowered, noise_std: Sequence[float]
    ) -> None:
        """`set_hyperparameters` for the outputs of one of `distinct_kernels`, with no checks."""
        self._kernels[index] = kernel
        for output in [index] if len(self._kernels) > 1 else range(self.outputs):
            self.settings.noise_std[output] = noise_std[output]
            if output < self._core.groups:
                self._core.retune(output, kernel, lowered, noise_std[output])

    @property
    def group_noise_std(self) -> list[float]:
        """The noise of each factorisation: one number, or one an output."""
        return self.settings.noise_std[: self._core.groups]

    def state(self) -> dict[str, np.ndarray]:
        """Everything but the evicted leaves' samples, as plain arrays."""
        header = {
            "settings": asdict(self.settings) | {"inputs": self.inputs},
            "kernels": [kernels.describe(kernel) for kernel in self._kernels],
            "constant_mean": self._mean.constants.tolist(),
            "mean_modules": len(self._mean.modules),
            "first_id": self.first_id,
        }
        arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        if self._waiting:
            for name, rows in zip(_WAITING_FIELDS, zip(*self._waiting, strict=True), strict=True):
                arrays[f"waiting.{name}"] = np.concatenate(rows)
        arrays |= state.parameter_arrays("kernel", self._kernels)
        arrays |= state.parameter_arrays("mean", self._mean.modules)
        return arrays | state.core_arrays(self._core) if self.inputs else arrays

    @classmethod
    def from_state(
        cls,
        arrays: Arrays,
        kernel: Kernel | Sequence[Kernel] | None = None,
        mean: Any = None,
    ) -> "LoGGP":
        """The model that `state` described.

        A kernel that is not compiled, or a mean that is not constant, cannot be rebuilt from
        numbers: pass one of the same structure, and it gets the stored hyperparameters.
        """
        try:
            return cls._rebuilt(json.loads(arrays["header"].tobytes()), arrays, kernel, mean)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"These arrays are not the state of a LoGGP: {error!r}.") from error

    @classmethod
    def _rebuilt(cls, header: dict, arrays: Arrays, kernel: Any, mean: Any) -> "LoGGP":
        if count := header["mean_modules"]:
            given = [] if mean is None else PriorMean(mean, count).modules
            if not given:
                raise InputError("This model's mean cannot be rebuilt. Pass one like it as mean=.")
            mean = state.with_stored_parameters("mean", given, count, arrays)
        else:
            mean = header["constant_mean"]
        model_kernels = state.stored_kernels(header["kernels"], arrays, kernel)
        model = cls(model_kernels, mean=mean, **header["settings"])
        model.first_id = header["first_id"]
        if model.inputs:
            state.fill_core(model._core, arrays)
        if "waiting.inputs" in arrays:
            count = len(arrays["waiting.inputs"])
            samples = state.checked_samples(model._core, arrays, count, "waiting.", _WAITING_FIELDS)
            model._learn(*(np.array(rows, float, order="C") for rows in samples.values()))
        return model

    def __reduce__(self) -> tuple:
        """Copies and pickles go through `state`, because the live model is full of addresses."""
        arguments = self.state(), self._kernels, self._mean.modules or None
        return type(self).from_state, arguments, {"leaf_limit": self.leaf_limit}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.leaf_limit = attributes["leaf_limit"]

    def save(self, path: str | Path) -> None:
        """Write the model to one file, atomically."""
        from gp_control.storage.model_file import write_model

        if self._bound and 2 * self._bound.model["resident"] - 1 < len(self._bound.nodes):
            raise InputError("Some leaves are evicted, and would be lost. Restore them first.")
        write_model(path, self.state())

    @classmethod
    def load(
        cls, path: str | Path, kernel: Kernel | Sequence[Kernel] | None = None, mean: Any = None
    ) -> "LoGGP":
        """Read what `save` wrote. `kernel` and `mean` are as in `from_state`."""
        from gp_control.storage.model_file import read_model

        return cls.from_state(read_model(path), kernel, mean)
