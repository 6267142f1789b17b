"""A model's tree, trend, kernels and samples as plain arrays, and back."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from gpytorch.kernels import Kernel

from gp_control.errors import InputError
from gp_control.regression import kernels
from gp_control.regression.compiled.records import NODE, NONE
from gp_control.regression.core import SAMPLE_FIELDS, Core

Arrays = Mapping[str, np.ndarray]

_NODE_FIELDS = [name for name in NODE.dtype.names or () if name != "block"]


def checked(arrays: Arrays, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Compiled code trusts shapes and indices, so whatever was stored is checked first."""
    if name not in arrays:
        raise InputError(f"The stored array {name!r} is missing.")
    array = np.asarray(arrays[name])
    if array.shape != shape:
        raise InputError(f"The stored array {name!r} has shape {array.shape}, not {shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"The stored array {name!r} holds a number that is not finite.")
    return array


def _row_shapes(core: Core) -> dict[str, tuple[int, ...]]:
    outputs = core.settings.outputs
    shapes = (core.inputs,), (outputs,), (core.groups,), (outputs, core.settings.trend_size), (), ()
    return dict(zip(SAMPLE_FIELDS, shapes, strict=True))


def checked_samples(
    core: Core, arrays: Arrays, count: int, prefix: str = "", names: Sequence[str] = SAMPLE_FIELDS
) -> Arrays:
    shapes = _row_shapes(core)
    samples = {name: checked(arrays, prefix + name, (count, *shapes[name])) for name in names}
    if (samples["extra_variance"] < 0).any():
        raise InputError("A stored extra variance is negative.")
    return samples


def parameter_arrays(kind: str, modules: Sequence[torch.nn.Module]) -> dict[str, np.ndarray]:
    return {
        f"{kind}.{i}.{name}": parameter.detach().numpy().copy()
        for i, module in enumerate(modules)
        for name, parameter in module.named_parameters()
    }


def with_stored_parameters(kind: str, given: list, count: int, arrays: Arrays) -> list:
    """Put stored hyperparameters into copies of a user's kernels or means."""
    modules = [copy.deepcopy(given[i % len(given)]) for i in range(count)]
    for i, module in enumerate(modules):
        for name, parameter in module.named_parameters():
            stored = checked(arrays, f"{kind}.{i}.{name}", tuple(parameter.shape))
            parameter.data = torch.tensor(stored)
    return modules


def stored_kernels(
    descriptions: list, arrays: Arrays, given: Kernel | Sequence[Kernel] | None
) -> list[Kernel]:
    count = len(descriptions)
    if given is not None:
        return with_stored_parameters("kernel", kernels.own_copies(given, count), count, arrays)
    if None in descriptions:
        raise InputError("This model's kernel cannot be rebuilt. Pass one like it as kernel=.")
    return [kernels.rebuild(description) for description in descriptions]


def core_arrays(core: Core) -> dict[str, np.ndarray]:
    nodes, size = core.nodes, core.settings.trend_size
    resident = np.flatnonzero(nodes["block"] != NONE).tolist()
    arrays = {f"tree.{name}": nodes[name].copy() for name in _NODE_FIELDS}
    arrays["tree.resident"] = nodes["block"] != NONE
    arrays["tree.boxes"] = np.nan_to_num(core.tree["boxes"][: core.tree["box_count"]])
    arrays["trend.mean"] = core.trend["mean"][:size].copy()
    arrays["trend.root"] = core.trend["root"][:, :size].copy()
    arrays["counters"] = np.array([core.model["seen"], core.model["random"]])
    arrays["leaves.centre"] = np.reshape([core.centre(i) for i in resident], (-1, core.inputs))
    leaves = [core.read(index) for index in resident]
    for name, shape in _row_shapes(core).items():
        joined = np.empty(
            (nodes["size"][resident].sum(), *shape), "i8" if name == "serial" else "f8"
        )
        if leaves:
            np.concatenate([leaf[name] for leaf in leaves], out=joined)
        arrays[f"leaves.{name}"] = joined
    return arrays


def _check_tree(core: Core, box_count: int, resident: np.ndarray) -> None:
    nodes, index = core.nodes, np.arange(len(core.nodes))
    inner = index[nodes["column"] != NONE]
    low, jumps = nodes["low"][inner], index[nodes["shortcut"] != 0]
    children = np.concatenate([low, low + 1])
    sound = (
        np.array_equal(np.sort(children), index[1:])
        and (low > inner).all()
        and np.array_equal(nodes["parent"][children], np.tile(inner, 2))
        and np.array_equal(nodes["depth"][children], np.tile(nodes["depth"][inner], 2) + 1)
        and (nodes["parent"][0], nodes["depth"][0]) == (NONE, 0)
        and np.isin(nodes["column"], np.arange(NONE, core.inputs)).all()
        and np.isin(nodes["size"], np.arange(core.settings.leaf_size + 1)).all()
        and ((nodes["shortcut"][jumps] > jumps) & (nodes["shortcut"][jumps] < len(nodes))).all()
        and np.array_equal(np.sort(nodes["box"][jumps]), 2 * core.inputs * np.arange(box_count))
        and (nodes["column"][resident] == NONE).all()
        and box_count <= len(nodes) // 16
    )
    if not sound:
        raise InputError("The stored tree is inconsistent.")


def fill_core(core: Core, arrays: Arrays) -> None:
    """Make a new core what `core_arrays` was taken from."""
    count, size = len(arrays["tree.column"]), core.settings.trend_size
    core.release(0)
    core.reserve_nodes(count + 2)
    core.tree["count"] = count
    for name in _NODE_FIELDS:
        core.nodes[name] = checked(arrays, f"tree.{name}", (count,))
    core.nodes["block"] = NONE
    boxes = core.tree["box_count"] = len(arrays["tree.boxes"])
    resident = np.flatnonzero(checked(arrays, "tree.resident", (count,)))
    _check_tree(core, boxes, resident)
    core.tree["boxes"][:boxes] = checked(arrays, "tree.boxes", (boxes, 2, core.inputs))
    core.trend["mean"][:size] = checked(arrays, "trend.mean", (size,))
    core.trend["root"][:, :size] = checked(arrays, "trend.root", (size, size))
    core.model["seen"], core.model["random"] = checked(arrays, "counters", (2,)).tolist()
    starts = np.cumsum([0, *core.nodes["size"][resident]]).tolist()
    samples = checked_samples(core, arrays, starts[-1], "leaves.")
    centres = checked(arrays, "leaves.centre", (len(resident), core.inputs))
    for index, centre, start, end in zip(resident, centres, starts, starts[1:], strict=False):
        core.write(int(index), {name: rows[start:end] for name, rows in samples.items()}, centre)
