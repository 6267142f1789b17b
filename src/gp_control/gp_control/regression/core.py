"""The memory behind the compiled model: its tree, its trend, and a pool of equal leaf blocks."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np
from gpytorch.kernels import Kernel

from gp_control.arrays import Array
from gp_control.errors import InputError
from gp_control.regression import kernels
from gp_control.regression.compiled import calls, cholesky, records
from gp_control.regression.compiled.leaf import NOISE_FLOOR
from gp_control.regression.compiled.native import Instance, aligned_zeros
from gp_control.regression.compiled.records import NONE, OWNED, SPLITS_A_SAMPLE
from gp_control.regression.compiled.simd import WIDTH
from gp_control.regression.settings import AGGREGATIONS, Settings

SAMPLE_FIELDS = ("inputs", "targets", "extra_variance", "features", "distance", "serial")
UNLIMITED = 2**62
CHUNK_BYTES = 2**25
HUGE_PAGE_BYTES = 2**21
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.POINTER(ctypes.c_double), ctypes.c_int64)


def padded(count: int, multiple: int = WIDTH) -> int:
    return -(-count // multiple) * multiple


def new_trend(size: int) -> Instance:
    """All zeros: the caller writes the prior."""
    stride = padded(size)
    root = aligned_zeros(size, stride)
    vectors = {name: aligned_zeros(stride) for name in ("mean", "projection", "gain")}
    return Instance(records.TREND, size=size, stride=stride, root=root, **vectors)


def _resized(array: np.ndarray, length: int) -> np.ndarray:
    resized = np.zeros((length, *array.shape[1:]), array.dtype)
    resized[: len(array)] = array
    return resized


class Core:
    """Owns every array that compiled code points to. Nodes are named by their index in the tree."""

    def __init__(self, settings: Settings, group_kernels: list[Kernel], inputs: int) -> None:
        self.settings, self.inputs, self.groups = settings, inputs, len(group_kernels)
        self.stride = padded(settings.leaf_size + 1)
        self.trend = new_trend(settings.trend_size)
        self.tree = Instance(
            records.TREE,
            inputs=inputs,
            smooth=not settings.recipe,
            count=1,
            nodes=np.zeros(1, records.NODE.dtype),
            boxes=np.zeros((1, 2, inputs)),
        )
        self._metric = Instance(
            records.FACTOR, count=inputs, columns=np.arange(inputs), weights=np.ones(inputs)
        )
        self.blocks: list[np.void] = []
        self._block = self._block_type()
        self.model = self._new_model()
        self.address = self.model.address
        self._failure: BaseException | None = None
        self.kernels = group_kernels
        self._lowered = [kernels.Lowered.of(kernel, inputs) for kernel in group_kernels]
        self._link_kernels()
        self.reserve_nodes(256)
        self.clear()

    def clear(self) -> None:
        """Go back to one empty leaf, and to the trend's prior covariance. The pool stays."""
        blocks = len(self.blocks)
        self.model["free"][:], self.model["free_count"] = np.arange(blocks)[::-1], blocks
        self.model["resident"] = self.model["leaves"]["node"] = 0
        self.nodes[:] = 0
        self.tree["count"], self.tree["box_count"] = 1, 0
        root = self.nodes[0]
        root["column"] = root["parent"] = root["block"] = NONE
        self.trend["root"][:] = np.eye(*self.trend["root"].shape)
        self.empty(0)

    def _block_type(self) -> np.dtype:
        size, outputs, stride = self.settings.leaf_size, self.settings.outputs, self.stride
        rows = max(size + 1, padded(size, cholesky.ROWS_AT_ONCE))
        return np.dtype(
            [
                ("inputs", "f8", (self.inputs, stride)),
                ("order", "i8", (stride,)),
                ("factor", "f8", (self.groups, cholesky.packed_size(rows))),
                ("targets", "f8", (outputs, stride)),
                ("distance", "f8", (stride,)),
                ("extra_variance", "f8", (self.groups, stride)),
                ("serial", "i8", (stride,)),
                ("features", "f8", (outputs, size, self.trend["stride"])),
                ("coefficients", "f8", (outputs, stride)),
                ("centre", "f8", (padded(self.inputs),)),
            ]
        )

    def _new_model(self) -> Instance:
        settings, groups, stride = self.settings, self.groups, self.stride
        scratch = {
            "point": (self.inputs,),
            "target": (settings.outputs,),
            "features": (settings.outputs, self.trend["stride"]),
            "residual": (self.trend["stride"],),
            "sums": (settings.outputs, 4),
            "box": (2, self.inputs),
            **dict.fromkeys(("extra_variance", "prior", "variance"), (groups,)),
            **dict.fromkeys(("by_row", "by_slot"), (groups, stride)),
            **dict.fromkeys(("covariances", "term", "work"), (stride,)),
        }
        return Instance(
            records.MODEL,
            inputs=self.inputs,
            outputs=settings.outputs,
            groups=groups,
            capacity=settings.leaf_size,
            stride=stride,
            factor_size=self._block["factor"].shape[1],
            block_size=self._block.itemsize // 8,
            aggregation=AGGREGATIONS.index(settings.aggregation),
            recipe=settings.recipe,
            overlap=settings.overlap,
            redundancy=settings.redundancy,
            memory=UNLIMITED if settings.memory is None else settings.memory,
            leaf_limit=UNLIMITED,
            noise=np.square(settings.noise_std[:groups]),
            changed_at=np.zeros(groups, np.int64),
            random=settings.seed % UNLIMITED,
            metric=self._metric.address,
            tree=self.tree.address,
            trend=self.trend.address,
            leaves=np.zeros(0, records.LEAF.dtype),
            free=np.zeros(0, np.int64),
            **{name: aligned_zeros(*shape) for name, shape in scratch.items()},
        )

    def _link_kernels(self) -> None:
        tables = [lowered.table for lowered in self._lowered]
        metric = sum(lowered.metric for lowered in self._lowered) / self.groups
        self._metric["weights"][:] = metric if np.any(metric) and not self.settings.recipe else 1.0
        self.model["factors"] = np.concatenate(tables)
        self.model["first_factor"] = np.cumsum([0, *map(len, tables)])
        if not self.model["callback"] and not all(map(len, tables)):
            self._callback = _CALLBACK(self._ask_gpytorch)
            self.model["callback"] = ctypes.cast(self._callback, ctypes.c_void_p).value

    def retune(
        self, group: int, kernel: Kernel, lowered: kernels.Lowered, noise_std: float
    ) -> None:
        """Change a group's hyperparameters. Each leaf follows when it is next used."""
        self.kernels[group], self._lowered[group] = kernel, lowered
        self._link_kernels()
        self.model["noise"][group] = noise_std**2
        self.model["generation"] += 1
        self.model["changed_at"][group] = self.model["generation"]
        self.nodes["revision"][self.resident()] += 1

    def _ask_gpytorch(self, group: int, inputs: Any, size: int) -> None:
        try:
            point = self.model["point"][None]
            held = np.ctypeslib.as_array(inputs, (self.inputs, self.stride))[:, :size].T
            values = kernels.covariance(self.kernels[group], point, np.vstack([held, point]))[0]
            if np.isfinite(values).all():
                self.model["covariances"][:size] = values[:-1]
                self.model["prior"][group] = values[-1]
            else:
                self.model["failed"] = 1
        except BaseException as error:  # It cannot pass through compiled code; `check` raises it.
            self._failure, self.model["failed"] = error, 1

    def check(self, status: int) -> None:
        """Raise what went wrong in the kernel during a compiled call, if anything did."""
        if status == records.KERNEL_FAILED:
            failure, self._failure, self.model["failed"] = self._failure, None, 0
            if failure is not None and not isinstance(failure, Exception):
                raise failure
            cause = failure or "its value is not finite"
            raise InputError(f"The kernel cannot be evaluated at z: {cause}.") from failure

    @property
    def nodes(self) -> np.ndarray:
        return self.tree["nodes"][: self.tree["count"]]

    @property
    def block_bytes(self) -> int:
        return self._block.itemsize

    def reserve_nodes(self, count: int) -> None:
        if count > self.tree["room"]:
            room = self.tree["room"] = 2 * count
            self.tree["nodes"] = _resized(self.tree["nodes"], room)
            self.tree["boxes"] = _resized(self.tree["boxes"], room // 16 + 1)
            self.tree["marks"] = np.zeros(room, np.int64)
            self.tree["found"], self.tree["weights"] = np.zeros(room, np.int64), np.zeros(room)

    def make_room(self) -> None:
        """Make sure that the splits that one sample can cause have their nodes and blocks."""
        self.reserve_nodes(self.tree["count"] + 2 * SPLITS_A_SAMPLE)
        if self.model["free_count"] >= SPLITS_A_SAMPLE:
            return
        # Blocks never move, and the system backs a chunk's pages only as they are written.
        old = len(self.blocks)
        count = max(
            SPLITS_A_SAMPLE, min(max(128, 4 * old) if old else 4, CHUNK_BYTES // self.block_bytes)
        )
        chunk = aligned_zeros(count, dtype=self._block, boundary=HUGE_PAGE_BYTES if old else 64)
        leaves = _resized(self.model["leaves"], old + count)
        starts = chunk.ctypes.data + self.block_bytes * np.arange(count)
        for name, (_, offset, *_) in (self._block.fields or {}).items():
            leaves[name][old:] = starts + offset
        self.blocks.extend(chunk)
        free = np.r_[
            np.arange(old, old + count)[::-1], self.model["free"][: self.model["free_count"]]
        ]
        self.model["leaves"], self.model["free_count"] = leaves, len(free)
        self.model["free"] = _resized(free, old + count)

    def _take_block(self, index: int) -> int:
        self.make_room()
        self.model["free_count"] -= 1
        self.model["resident"] += 1
        block = int(self.model["free"][self.model["free_count"]])
        self.model["leaves"][block]["node"] = index
        return block

    def resident(self) -> np.ndarray:
        """The leaves that have a block, in order."""
        owners = self.model["leaves"]["node"]
        return np.sort(owners[self.nodes["block"][owners] == np.arange(len(owners))])

    def release(self, index: int) -> None:
        """Return a leaf's block to the pool."""
        node = self.nodes[index]
        if node["block"] != NONE:
            self.model["free"][self.model["free_count"]] = node["block"]
            self.model["free_count"] += 1
            self.model["resident"] -= 1
            node["block"] = NONE

    def read(self, index: int) -> dict[str, np.ndarray]:
        """Views of a resident leaf's samples, one a row, in slot order."""
        node = self.nodes[index]
        block, size = self.blocks[node["block"]], node["size"]
        views = {name: block[name][..., :size].T for name in SAMPLE_FIELDS if name != "features"}
        views["features"] = block["features"][:, :size, : self.settings.trend_size].swapaxes(0, 1)
        return views

    def noise_variance(self, index: int) -> Array:
        """Of each sample in a resident leaf, (size, groups)."""
        samples = self.read(index)
        prior = self.covariances(index, samples["inputs"].copy(), 0)[1]
        return np.maximum(self.model["noise"] + samples["extra_variance"], NOISE_FLOOR * prior.T)

    def centre(self, index: int) -> Array:
        return self.blocks[self.nodes[index]["block"]]["centre"][: self.inputs]

    def write(self, index: int, samples: Mapping[str, np.ndarray], centre: Array) -> None:
        """Make a leaf resident with these samples, as `read` gave them."""
        self.release(index)
        block = self._take_block(index)
        node = self.nodes[index]
        node["block"], node["size"] = block, len(samples["inputs"])
        node["owned"] = np.count_nonzero(samples["distance"] == OWNED)
        for name, view in self.read(index).items():
            view[...] = np.reshape(samples[name], view.shape)
        self.centre(index)[:] = centre
        self.blocks[block]["order"] = np.arange(self.stride)
        self.model["leaves"][block]["factored_at"] = NONE
        self.check(calls.refresh_leaf(self.address, index))

    def empty(self, index: int) -> None:
        """Make a leaf resident with no samples."""
        self.write(index, dict.fromkeys(SAMPLE_FIELDS, np.zeros(0)), np.zeros(self.inputs))

    def weigh(self, points: Array) -> tuple[np.ndarray, np.ndarray, Array]:
        """The row, the leaf and the weight of every leaf that is active at one of the points."""
        room = 4 * len(points)
        while True:
            found = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
            count = calls.weigh_rows(self.address, points, *found)
            if count <= room:
                return found[0][:count], found[1][:count], found[2][:count]
            room = count

    def reachable(self, lower: Array, upper: Array) -> np.ndarray:
        """The leaves that have weight somewhere in one of these boxes."""
        leaves = np.empty(self.tree["count"], np.int64)
        return np.sort(leaves[: calls.list_reachable(self.address, lower, upper, leaves)])

    def covariances(self, index: int, points: Array, size: int) -> tuple[Array, Array]:
        """k(points, a leaf's samples), (groups, rows, size), and k(z, z), (groups, rows)."""
        prior = np.empty((self.groups, len(points)))
        cross = np.empty((*prior.shape, size))
        self.check(calls.covariance_rows(self.address, index, points, cross, prior))
        return cross, prior

    def whitener(self, index: int) -> Array:
        """W for each group, (groups, size, size), with WᵀW = K⁻¹ in slot order."""
        self.check(calls.refresh_leaf(self.address, index))
        node = self.nodes[index]
        block, rows = self.blocks[node["block"]], np.arange(node["size"])
        columns = np.argsort(block["order"][: len(rows)])
        packed = block["factor"].take(cholesky.packed_size(rows)[:, None] + columns, 1, mode="clip")
        packed *= columns <= rows[:, None]
        return packed
