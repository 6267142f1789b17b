"""The compiled functions that Python calls. Importing this compiles them, or loads the cache.

Those for one point check their arguments, since nothing stands between them and the user. Those for
batches take arrays that have been checked.
"""

import numpy as np
from numba import types

from gp_control.arrays import Array
from gp_control.regression.compiled import learning, prediction, recipe
from gp_control.regression.compiled.covariance import evaluate
from gp_control.regression.compiled.leaf import open_leaf, point_features
from gp_control.regression.compiled.native import (
    Float,
    Int,
    Pointer,
    Record,
    compiled,
    data_of,
    entry,
    inlined,
    shifted,
)
from gp_control.regression.compiled.records import (
    BAD_INPUT,
    DONE,
    KERNEL_FAILED,
    LARGEST,
    leaf_at,
    model_at,
    node_at,
    tree_at,
    trend_at,
)
from gp_control.regression.compiled.tree import find_leaves, find_reachable
from gp_control.regression.compiled.trend import observe

Vector = types.Array(Float, 1, "A", readonly=True)
Out1, Out2, Out3 = (types.Array(Float, rank, "C") for rank in (1, 2, 3))
Indices = types.Array(Int, 1, "C")


@inlined
def _take(target: Pointer, source: Array, count: int) -> bool:
    """Copy a user's vector, and say whether it was of the right length and finite."""
    if len(source) != count:
        return False
    finite = True
    for i in range(count):
        target[i] = source[i]
        finite &= abs(source[i]) < LARGEST
    return finite


@compiled
def _take_row(model: Record, points: Pointer, features: Pointer, row: int, count: int) -> None:
    for column in range(model.inputs):
        model.point[column] = points[row * model.inputs + column]
    for output in range(model.outputs):
        target = point_features(model, output)
        for i in range(count):
            target[i] = features[(row * model.outputs + output) * count + i]


@inlined
def _outcome(model: Record) -> int:
    return KERNEL_FAILED if model.failed else DONE


@compiled
def _learn(model: Record) -> int:
    return recipe.learn(model) if model.recipe else learning.learn(model)


@compiled
def _predict(model: Record, mean: Pointer, variance: Pointer, with_variance: bool) -> None:
    if with_variance:
        prediction.predict(model, mean, variance)
    else:
        prediction.predict_mean(model, mean)


@entry((Int, Vector, Vector))
def add_one(address: int, point: Array, target: Array) -> int:
    model = model_at(address, 0)
    if not (_take(model.point, point, model.inputs) and _take(model.target, target, model.outputs)):
        return BAD_INPUT
    for output in range(model.outputs):
        model.target[output] -= model.prior_mean[output]
    for group in range(model.groups):
        model.extra_variance[group] = 0.0
    return _learn(model)


@entry((Int, Vector, Out1, Out1))
def predict_one(address: int, point: Array, mean: Array, variance: Array) -> int:
    """Fill `mean`, and `variance` unless it is empty."""
    model = model_at(address, 0)
    if not _take(model.point, point, model.inputs):
        return BAD_INPUT
    _predict(model, data_of(mean), data_of(variance), len(variance) > 0)
    for output in range(model.outputs):
        mean[output] += model.prior_mean[output]
    return _outcome(model)


@entry((Int, Out2, Out2, Out3, Out2, Int))
def add_rows(
    address: int, points: Array, targets: Array, features: Array, extra: Array, start: int
) -> tuple[int, int]:
    """Learn rows from `start` on. Returns the row that it stopped at, and why."""
    model = model_at(address, 0)
    for row in range(start, len(points)):
        _take_row(model, data_of(points), data_of(features), row, features.shape[2])
        for output in range(model.outputs):
            model.target[output] = targets[row, output]
        for group in range(model.groups):
            model.extra_variance[group] = extra[row, group]
        status = _learn(model)
        if status != DONE:
            return row, status
    return len(points), DONE


@entry((Int, Out2, Out3, Out2, Out2))
def predict_rows(address: int, points: Array, features: Array, mean: Array, variance: Array) -> int:
    """Fill `mean`, and `variance` unless it has no rows."""
    model = model_at(address, 0)
    for row in range(len(points)):
        _take_row(model, data_of(points), data_of(features), row, features.shape[2])
        start = row * model.outputs
        row_mean, row_variance = shifted(data_of(mean), start), shifted(data_of(variance), start)
        _predict(model, row_mean, row_variance, len(variance) > 0)
    return _outcome(model)


@entry((Int, Out2, Indices, Indices, Out1))
def weigh_rows(
    address: int, points: Array, rows: np.ndarray, nodes: np.ndarray, weights: Array
) -> int:
    """List each (row, leaf, weight) for as long as there is room, and count them all."""
    model = model_at(address, 0)
    tree, count = tree_at(model.tree, 0), 0
    for row in range(len(points)):
        for i in range(find_leaves(tree, shifted(data_of(points), row * model.inputs))):
            if count < len(rows):
                rows[count], nodes[count], weights[count] = row, tree.found[i], tree.weights[i]
            count += 1
    return count


@entry((Int, Out2, Out2, Indices))
def list_reachable(address: int, lower: Array, upper: Array, leaves: np.ndarray) -> int:
    """List once each leaf that has weight somewhere in one of the boxes, and count them."""
    tree, count = tree_at(model_at(address, 0).tree, 0), 0
    for start in range(0, lower.size, tree.inputs):
        box = shifted(data_of(lower), start), shifted(data_of(upper), start)
        for i in range(find_reachable(tree, box[0], box[1])):
            if not tree.marks[tree.found[i]]:
                tree.marks[tree.found[i]], leaves[count] = 1, tree.found[i]
                count += 1
    for i in range(count):
        tree.marks[leaves[i]] = 0
    return count


@entry((Int, Int, Out2, Out3, Out2))
def covariance_rows(address: int, index: int, points: Array, cross: Array, prior: Array) -> int:
    """Fill k(points, leaf), (groups, rows, size) by slot, and k(z, z), (groups, rows)."""
    model = model_at(address, 0)
    leaf = leaf_at(model.leaves, max(node_at(tree_at(model.tree, 0).nodes, index).block, 0))
    no_features = np.int64(0)
    for group in range(model.groups):
        for row in range(len(points)):
            _take_row(model, data_of(points), model.features, row, no_features)
            evaluate(model, group, leaf.inputs, cross.shape[2])
            prior[group, row] = model.prior[group]
            for slot in range(cross.shape[2]):
                cross[group, row, slot] = model.covariances[slot]
    return _outcome(model)


@entry((Int, Int))
def refresh_leaf(address: int, index: int) -> int:
    """Bring a resident leaf's factors up to date."""
    model = model_at(address, 0)
    open_leaf(model, node_at(tree_at(model.tree, 0).nodes, index))
    return _outcome(model)


@entry((Int, Out2, Out1, Float))
def observe_rows(address: int, features: Array, targets: Array, noise: float) -> None:
    """Update a trend on its own. Rows of `features` are padded to its stride."""
    trend = trend_at(address, 0)
    for row in range(len(targets)):
        observe(trend, shifted(data_of(features), row * trend.stride), targets[row], noise)
