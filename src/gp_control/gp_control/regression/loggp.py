"""A locally growing tree of exact Gaussian processes, for learning from a stream."""

import json
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from gpytorch.kernels import Kernel
from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.errors import InputError
from gp_control.regression import kernels, state
from gp_control.regression.compiled import calls
from gp_control.regression.compiled.records import EVICTED, NEEDS_ROOM, NONE
from gp_control.regression.core import SAMPLE_FIELDS, UNLIMITED, Core
from gp_control.regression.leaf import Leaf
from gp_control.regression.local import LocalPosteriors
from gp_control.regression.settings import Settings, extra_noise, whole

WAITING_SAMPLES = 256
_WAITING_FIELDS = ("inputs", "targets", "features", "noise")


class LoGGP:
    """Streaming regression of y_j = features[j]·w + g_j(z) + noise."""

    def __init__(
        self,
        kernel: Kernel | Sequence[Kernel],
        noise_std: Any,
        outputs: int = 1,
        leaf_size: int = 100,
        seed: int = 0,
        *,
        trend_size: int = 0,
        inputs: int | None = None,
        aggregation: str = "moe",
        overlap: float = 0.5,
        redundancy: float = 0.05,
        memory: int | None = 10_000,
        recipe: bool = False,
    ) -> None:
        self.settings = Settings(
            noise_std,
            outputs,
            leaf_size,
            seed,
            trend_size,
            aggregation,
            overlap,
            redundancy,
            memory,
            recipe,
        )
        self.outputs, self.leaf_size = self.settings.outputs, self.settings.leaf_size
        self.trend_size = self.settings.trend_size
        self._kernels = kernels.own_copies(kernel, outputs)
        self.first_id = 0
        self._leaf_limit: int | None = None
        self._waiting: deque[tuple[Array, ...]] = deque(maxlen=WAITING_SAMPLES)
        declared = next(filter(None, map(kernels.declared_inputs, self._kernels)), None)
        self.inputs = declared if inputs is None else whole("inputs", inputs, 1)
        self._address = 0
        self._bound: Core | None = None
        if self.inputs:
            self._bind(self.inputs)

    def _bind(self, inputs: int) -> None:
        shared = len(self._kernels) == 1 and len(set(self.settings.noise_std)) == 1
        groups = 1 if shared else self.outputs
        core = Core(self.settings, self._kernels * (groups // len(self._kernels)), inputs)
        self._bound, self._local = core, LocalPosteriors(core)
        self._address = core.address if self.inputs and not self.trend_size else 0
        self.leaf_limit = self._leaf_limit

    @property
    def _core(self) -> Core:
        if self._bound is None:
            raise InputError(
                "The number of inputs is not known yet. Add a sample, or give inputs=."
            )
        return self._bound

    def _points(self, z: ArrayLike, name: str = "z") -> tuple[Array, tuple[int, ...]]:
        """Check z. Returns it as rows, and the leading shape that results should have."""
        points = finite(name, z)
        width = points.shape[-1] if points.ndim in (1, 2) else 0
        if not width or width != (self.inputs or width):
            expected = self.inputs or "inputs"
            raise InputError(
                f"{name} has shape {points.shape}; it must be ({expected},) or (n, {expected})."
            )
        if self._bound is None or self._bound.inputs != width:
            self._bind(width)
        return points.reshape(-1, width), points.shape[:-1]

    def add(
        self,
        z: ArrayLike,
        y: ArrayLike,
        features: ArrayLike | None = None,
        extra_variance: ArrayLike | None = None,
    ) -> None:
        """Learn from one sample, or from a batch in the order of its rows."""
        if self._address and features is None and extra_variance is None:
            try:
                if not calls.add_one(self._address, z, y):
                    return
            except TypeError:
                pass
        points, lead = self._points(z)
        targets = self.settings.targets(y, lead)
        features = self.settings.features(features, lead)
        noise = np.empty((len(points), self._core.groups))
        noise[:] = self._core.model["noise"]
        if extra_variance is not None:
            noise += extra_noise(extra_variance, lead, self._core.groups)
        if not self.inputs:
            self.inputs = points.shape[1]
            self._bind(self.inputs)
        self._learn(points, targets, features, noise)

    def _learn(self, *samples: Array) -> None:
        core, row = self._core, 0
        while row < len(samples[0]):
            row, status = calls.add_rows(core.address, *samples, row)
            if status == NEEDS_ROOM:
                core.make_room()
            elif status == EVICTED:
                self._waiting.append(tuple(array[row : row + 1].copy() for array in samples))
                row += 1
            else:
                core.check(status)

    def predict(self, z: ArrayLike, features: ArrayLike | None = None) -> tuple[Array, Array]:
        """The mean and the variance of f, without noise: each (outputs,) or (n, outputs)."""
        if self._address and features is None:
            mean, variance = np.empty(self.outputs), np.empty(self.outputs)
            try:
                if not calls.predict_one(self._address, z, mean, variance):
                    return mean, variance
            except TypeError:
                pass
        return self._predict_rows(z, features, True)

    def predict_mean(self, z: ArrayLike, features: ArrayLike | None = None) -> Array:
        """The mean of `predict`, at less cost."""
        return self._predict_rows(z, features, False)[0]

    def _predict_rows(
        self, z: ArrayLike, features: Any, with_variance: bool
    ) -> tuple[Array, Array]:
        points, lead = self._points(z)
        features, core = self.settings.features(features, lead), self._core
        mean = np.empty((len(points), self.outputs))
        variance = np.empty((len(points) * with_variance, self.outputs))
        core.check(calls.predict_rows(core.address, points, features, mean, variance))
        return (mean, variance) if lead else (mean[0], variance.ravel())

    def predict_local(self, z: ArrayLike, features: ArrayLike | None = None) -> tuple[Array, Array]:
        """Mean (n, outputs) and covariance (n, outputs, outputs) from each leaf's samples alone."""
        points, lead = self._points(z)
        mean, covariance = self._local.predict(points, self.settings.features(features, lead))
        return (mean, covariance) if lead else (mean[0], covariance[0])

    def weights(self, z: ArrayLike) -> tuple[np.ndarray, Array]:
        """The ids of the leaves active at z, and their weights: (leaves,) or (n, leaves)."""
        points, lead = self._points(z)
        rows, nodes, weights = self._core.weigh(points)
        active, columns = np.unique(nodes, return_inverse=True)
        table = np.zeros((len(points), len(active)))
        table[rows, columns] = weights
        return active + self.first_id, table if lead else table[0]

    @property
    def trend_weights(self) -> Array:
        """The posterior mean of w."""
        if self._bound is None:
            return np.zeros(self.trend_size)
        return self._bound.trend["mean"][: self.trend_size].copy()

    @property
    def kernels(self) -> list[Kernel]:
        """A copy of each output's kernel."""
        return kernels.own_copies(
            self._kernels * (self.outputs // len(self._kernels)), self.outputs
        )

    @property
    def distinct_kernels(self) -> list[Kernel]:
        """The shared kernel, or one an output. These are the model's own: do not change them."""
        return list(self._kernels)

    def __len__(self) -> int:
        """How many different samples are kept, those in evicted leaves included."""
        return int(self._bound.nodes["owned"].sum()) if self._bound else 0

    @property
    def leaves(self) -> list[Leaf]:
        if self._bound is None:
            return []
        index = np.flatnonzero(self._bound.nodes["column"] == NONE)
        return [self.leaf(leaf_id) for leaf_id in (index + self.first_id).tolist()]

    def leaf(self, leaf_id: int) -> Leaf:
        node = self._core.nodes[self._index(leaf_id)]
        return Leaf(
            self, int(leaf_id), *(int(node[name]) for name in ("revision", "size", "block"))
        )

    def resident_ids(self) -> list[int]:
        """The ids of the leaves in memory, at a cost that does not grow with the evicted ones."""
        return (self._bound.resident() + self.first_id).tolist() if self._bound else []

    @property
    def resident_samples(self) -> int:
        """The sum of the resident leaves' sizes."""
        return int(self._bound.nodes["size"][self._bound.resident()].sum()) if self._bound else 0

    @property
    def leaf_bytes(self) -> int:
        """The memory of one resident leaf, whatever its size."""
        return self._core.block_bytes

    @property
    def resident_bytes(self) -> int:
        return self._bound.model["resident"] * self.leaf_bytes if self._bound else 0

    @property
    def leaf_limit(self) -> int | None:
        """With this many leaves resident, a full leaf keeps its most informative samples."""
        return self._leaf_limit

    @leaf_limit.setter
    def leaf_limit(self, limit: int | None) -> None:
        self._leaf_limit = None if limit is None else whole("leaf_limit", limit, 0)
        if self._bound:
            self._bound.model["leaf_limit"] = UNLIMITED if limit is None else limit

    def leaves_within(self, lower: ArrayLike, upper: ArrayLike) -> np.ndarray:
        """The ids of the leaves that `predict` or `add` can touch in any of these boxes."""
        (low, _), (high, _) = self._points(lower, "lower"), self._points(upper, "upper")
        if low.shape != high.shape or (low > high).any():
            raise InputError(
                "lower and upper must have one shape, and lower must not exceed upper."
            )
        marks = np.zeros(len(self._core.nodes), np.int64)
        calls.mark_reachable(self._core.address, low, high, marks)
        return np.flatnonzero(marks) + self.first_id

    def _index(self, leaf_id: int) -> int:
        nodes = self._core.nodes
        index = int(leaf_id) - self.first_id if isinstance(leaf_id, Integral) else NONE
        if not 0 <= index < len(nodes) or nodes[index]["column"] != NONE:
            raise InputError(f"No leaf has the id {leaf_id}. A leaf's id ends when it splits.")
        return index

    def _samples_of(self, leaf_id: int) -> dict[str, np.ndarray]:
        index = self._index(leaf_id)
        if self._core.nodes[index]["block"] == NONE:
            raise InputError(f"Leaf {leaf_id} is evicted. Restore it first.")
        return self._core.read(index)

    def export_leaf(self, leaf_id: int) -> dict[str, np.ndarray]:
        """Copies of all that `restore` needs."""
        arrays = {name: view.copy() for name, view in self._samples_of(leaf_id).items()}
        index = self._index(leaf_id)
        arrays["centre"] = self._core.centre(index).copy()
        arrays["identity"] = np.array([leaf_id, self._core.nodes[index]["revision"]])
        return arrays

    def evict(self, leaf_id: int) -> None:
        """Give up a leaf's memory. Until `restore` it predicts as an empty leaf does."""
        index = self._index(leaf_id)
        self._core.release(index)
        self._local.discard(index)

    def restore(self, leaf_id: int, arrays: state.Arrays) -> None:
        """Bring an evicted leaf back, and learn the samples that have waited for it."""
        index, core = self._index(leaf_id), self._core
        if core.nodes[index]["block"] != NONE:
            raise InputError(f"Leaf {leaf_id} is resident already.")
        stored_id, revision = state.checked(arrays, "identity", (2,))
        if stored_id != leaf_id:
            raise InputError(f"These arrays are those of leaf {stored_id}, not of leaf {leaf_id}.")
        size = min(len(arrays.get("inputs", ())), self.leaf_size)
        samples = state.checked_samples(core, arrays, size)
        core.write(index, samples, state.checked(arrays, "centre", (core.inputs,)))
        known = core.nodes[index]["revision"]
        core.nodes[index]["revision"] = revision if revision >= known else known + 1
        self._learn_waiting()

    def _learn_waiting(self) -> None:
        for _ in range(len(self._waiting)):
            self._learn(*self._waiting.popleft())

    def reset_leaf(self, leaf_id: int) -> None:
        """Make a leaf resident and empty, for when its stored copy is lost. The trend stays."""
        index = self._index(leaf_id)
        self._core.write(index, dict.fromkeys(SAMPLE_FIELDS, np.zeros(0)), 0.0)
        self._core.nodes[index]["revision"] += 1
        self._learn_waiting()

    def forget(self) -> None:
        """Drop every sample. The trend keeps its mean, and is as uncertain as at the start."""
        if self._bound:
            old = self._bound
            self.first_id += len(old.nodes)
            self._waiting.clear()
            self._bind(old.inputs)
            self._core.trend["mean"][:] = old.trend["mean"]
            self._core.model["seen"] = old.model["seen"]

    def state(self) -> dict[str, np.ndarray]:
        """Everything but the evicted leaves' samples, as plain arrays."""
        header = {
            "settings": asdict(self.settings) | {"inputs": self.inputs},
            "kernels": [kernels.describe(kernel) for kernel in self._kernels],
            "first_id": self.first_id,
        }
        arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        if self._waiting:
            for name, rows in zip(_WAITING_FIELDS, zip(*self._waiting, strict=True), strict=True):
                arrays[f"waiting.{name}"] = np.concatenate(rows)
        arrays |= state.kernel_arrays(self._kernels)
        return arrays | state.core_arrays(self._core) if self.inputs else arrays

    @classmethod
    def from_state(cls, arrays: Any, kernel: Kernel | Sequence[Kernel] | None = None) -> "LoGGP":
        """The model that `state` described. `kernel` is needed only if it is not a compiled one."""
        header = json.loads(arrays["header"].tobytes())
        model = cls(state.stored_kernels(header["kernels"], arrays, kernel), **header["settings"])
        model.first_id = header["first_id"]
        if model.inputs:
            state.fill_core(model._core, arrays)
        if "waiting.inputs" in arrays:
            model._learn(*(np.array(arrays[f"waiting.{name}"]) for name in _WAITING_FIELDS))
        return model

    def save(self, path: str | Path) -> None:
        from gp_control.storage.model_file import write_model

        if self._bound and 2 * self._bound.model["resident"] - 1 < len(self._bound.nodes):
            raise InputError("Some leaves are evicted, and would be lost. Restore them first.")
        write_model(path, self.state())

    @classmethod
    def load(cls, path: str | Path, kernel: Kernel | Sequence[Kernel] | None = None) -> "LoGGP":
        from gp_control.storage.model_file import read_model

        return cls.from_state(read_model(path), kernel)
