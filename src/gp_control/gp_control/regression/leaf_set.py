"""The leaves of a model: where samples go, and how leaves move out of memory and back."""

from collections import deque
from numbers import Integral

import numpy as np
from gpytorch.kernels import Kernel
from numpy.typing import ArrayLike

from gp_control.arrays import Array
from gp_control.errors import InputError
from gp_control.regression import kernels, state
from gp_control.regression.compiled.calls import add_rows
from gp_control.regression.compiled.records import EVICTED, NEEDS_ROOM, NONE
from gp_control.regression.core import UNLIMITED, Core
from gp_control.regression.leaf import Leaf
from gp_control.regression.local import LocalPosteriors
from gp_control.regression.prior_mean import PriorMean
from gp_control.regression.settings import Settings, moderate, whole
from gp_control.regression.state import Arrays

WAITING_SAMPLES = 256


class LeafSet:
    """The half of `LoGGP` that holds things. Leaf ids start at `first_id` and are never reused."""

    def __init__(
        self, settings: Settings, model_kernels: list[Kernel], mean: PriorMean, inputs: int | None
    ) -> None:
        self.settings, self._kernels, self._mean = settings, model_kernels, mean
        self.outputs, self.leaf_size = settings.outputs, settings.leaf_size
        self.trend_size = settings.trend_size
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
        core.model["prior_mean"] = self._mean.constants
        self._bound, self._local = core, LocalPosteriors(core)
        # Calls on one point skip Python's checks, unless Python has something to add.
        direct = self.inputs and not self.trend_size and not self._mean.modules
        self._address = core.address if direct else 0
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
        points = moderate(name, z)
        width = points.shape[-1] if points.ndim in (1, 2) else 0
        if not width or width != (self.inputs or width):
            expected = self.inputs or "inputs"
            raise InputError(
                f"{name} has shape {points.shape}; it must be ({expected},) or (n, {expected})."
            )
        if self._bound is None or self._bound.inputs != width:
            self._bind(width)
        return points.reshape(-1, width), points.shape[:-1]

    def _learn(self, *samples: Array) -> None:
        core, row = self._core, 0
        while row < len(samples[0]):
            row, status = add_rows(core.address, *samples, row)
            if status == NEEDS_ROOM:
                core.make_room()
            elif status == EVICTED:
                self._waiting.append(tuple(array[row : row + 1].copy() for array in samples))
                row += 1
            else:
                core.check(status)

    def weights(self, z: ArrayLike) -> tuple[np.ndarray, Array]:
        """The ids of the leaves active at z, and their weights: (leaves,) or (n, leaves)."""
        points, lead = self._points(z)
        rows, nodes, weights = self._core.weigh(points)
        active, columns = np.unique(nodes, return_inverse=True)
        table = np.zeros((len(points), len(active)))
        table[rows, columns] = weights
        return active + self.first_id, table if lead else table[0]

    def evicted_std(self, z: ArrayLike) -> Array:
        """The prior standard deviation of what the evicted leaves would add to the mean at z.

        It is their weight times √k(z, z): (outputs,) or (n, outputs).
        """
        (points, lead), core = self._points(z), self._core
        rows, nodes, weights = core.weigh(points)
        away = np.bincount(rows, weights * (core.nodes["block"][nodes] == NONE), len(points))
        prior = core.covariances(0, points, 0)[1].T if away.any() else 0.0
        std = away[:, None] * np.sqrt(prior) * np.ones(self.outputs)
        return std.reshape(*lead, self.outputs)

    @property
    def trend_weights(self) -> Array:
        """The posterior mean of w."""
        if self._bound is None:
            return np.zeros(self.trend_size)
        return self._bound.trend["mean"][: self.trend_size].copy()

    def trend_std(self, combinations: Array) -> Array:
        """The posterior standard deviations of `combinations` (rows, trend_size) @ w."""
        if self._bound is not None:
            combinations = combinations @ self._bound.trend["root"][:, : self.trend_size].T
        return np.sqrt((combinations**2).sum(axis=1))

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
        return self._core.reachable(low, high) + self.first_id

    def _index(self, leaf_id: int) -> int:
        nodes = self._core.nodes
        index = int(leaf_id) - self.first_id if isinstance(leaf_id, Integral) else NONE
        if not 0 <= index < len(nodes) or nodes[index]["column"] != NONE:
            raise InputError(f"No leaf has the id {leaf_id}. A leaf's id ends when it splits.")
        return index

    def _resident_index(self, leaf_id: int) -> int:
        index = self._index(leaf_id)
        if self._core.nodes[index]["block"] == NONE:
            raise InputError(f"Leaf {leaf_id} is evicted. Restore it first.")
        return index

    def export_leaf(self, leaf_id: int) -> dict[str, np.ndarray]:
        """Copies of all that `restore` needs."""
        index = self._resident_index(leaf_id)
        arrays = {name: view.copy() for name, view in self._core.read(index).items()}
        arrays["centre"] = self._core.centre(index).copy()
        arrays["identity"] = np.array([leaf_id, self._core.nodes[index]["revision"]])
        return arrays

    def evict(self, leaf_id: int) -> None:
        """Give up a leaf's memory. Until `restore` it predicts as an empty leaf does."""
        index = self._index(leaf_id)
        self._core.release(index)
        self._local.discard(index)

    def restore(self, leaf_id: int, arrays: Arrays) -> None:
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
        self._core.empty(index)
        self._core.nodes[index]["revision"] += 1
        self._learn_waiting()

    def forget(self) -> None:
        """Drop every sample. The trend keeps its mean, and is as uncertain as at the start."""
        if self._bound:
            self.first_id += len(self._bound.nodes)
            self._waiting.clear()
            self._bound.clear()
            self._local = LocalPosteriors(self._bound)
