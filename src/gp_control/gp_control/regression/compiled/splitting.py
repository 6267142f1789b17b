"""How a full leaf becomes two.

Both children start as copies of their parent, so a split factorises nothing and does not move the
mean. Each owns the samples on its side, and borrows the others until new ones take their place.
"""

import math

from gp_control.regression.compiled.covariance import squared_distances
from gp_control.regression.compiled.native import Pointer, Record, compiled, inlined, shifted
from gp_control.regression.compiled.records import NONE, OWNED, factor_at, leaf_at, node_at, tree_at
from gp_control.regression.compiled.simd import (
    WIDTH,
    copy,
    dot,
    fill,
    load,
    splat,
    splice,
    total,
)
from gp_control.regression.compiled.tree import branch


@inlined
def distances_from(model: Record, leaf: Record, point: Pointer, distances: Pointer) -> None:
    """The squared distance of each sample in a full leaf, in the metric that the tree splits by."""
    metric = factor_at(model.metric, 0)
    squared_distances(model, metric, leaf.inputs, model.capacity, point, distances)


@inlined
def _column_of(model: Record, leaf: Record, column: int) -> Pointer:
    return shifted(leaf.inputs, column * model.stride)


@compiled
def _widest_column(model: Record, leaf: Record) -> tuple[int, float]:
    """The input that varies most in lengthscales, the sample in hand included, and its spread."""
    size, zero = model.capacity, splat(0.0)
    weights = factor_at(model.metric, 0).weights
    best, best_variance, best_score = NONE, 0.0, 0.0
    for column in range(model.inputs):
        values, origin = _column_of(model, leaf, column), model.point[column]
        sums = squares = zero
        for start in range(0, size, WIDTH):
            offsets = splice(size - start, load(values, start) - splat(origin), zero)
            sums, squares = sums + offsets, squares + offsets * offsets
        shift = total(sums) / (size + 1)
        variance = total(squares) / (size + 1) - shift * shift
        above_rounding = variance > 1e-20 * origin * origin
        if above_rounding and variance * weights[column] > best_score:
            best, best_variance, best_score = column, variance, variance * weights[column]
    return best, math.sqrt(best_variance)


@compiled
def _recent_mean(model: Record, leaf: Record, column: int) -> float:
    """An input's mean, with more weight on newer samples and most on the one in hand.

    That halves a shuffled leaf, and leaves a nearly full one behind a stream that moves on.
    """
    values, origin, oldest = _column_of(model, leaf, column), model.point[column], model.seen - 1
    for slot in range(model.capacity):
        oldest = min(oldest, leaf.serial[slot])
    weights, shift = 1.0, 0.0
    for slot in range(model.capacity):
        newness = (leaf.serial[slot] - oldest) / (model.seen - oldest)
        weight = 0.03 + newness * newness
        weights, shift = weights + weight, shift + weight * (values[slot] - origin)
    return origin + shift / weights


@compiled
def duplicate(model: Record, node: Record) -> None:
    """Hand a node's samples to both of its new children."""
    nodes = tree_at(model.tree, 0).nodes
    low, high = node_at(nodes, node.low), node_at(nodes, node.low + 1)
    model.free_count -= 1
    model.resident += 1
    low.block, high.block = node.block, model.free[model.free_count]
    low.size = high.size = node.size
    source, target = leaf_at(model.leaves, low.block), leaf_at(model.leaves, high.block)
    copy(target.inputs, source.inputs, model.block_size)
    source.node, target.node = node.low, node.low + 1
    target.factored_at, target.solved_at = source.factored_at, source.solved_at
    node.block, node.size, node.owned = NONE, 0, 0


@compiled
def _claim(model: Record, parent: Record, side: int) -> None:
    """Let a child keep the samples on its side, and rank the others by their distance."""
    child = node_at(tree_at(model.tree, 0).nodes, parent.low + side)
    leaf, size, mine = leaf_at(model.leaves, child.block), model.capacity, model.work
    values = _column_of(model, leaf, parent.column)
    fill(mine, 0.0, model.stride)
    for slot in range(size):
        mine[slot] = (values[slot] > parent.position) == side
    count = dot(mine, mine, size)
    for column in range(model.inputs):
        summed = dot(mine, _column_of(model, leaf, column), size)
        leaf.centre[column] = summed / count if count else model.point[column]
    distances_from(model, leaf, leaf.centre, model.term)
    for slot in range(size):
        if not mine[slot]:
            leaf.distance[slot] = model.term[slot]
        child.owned += leaf.distance[slot] == OWNED


@compiled
def split(model: Record, index: int) -> int:
    """Split a leaf and return the child for the sample in hand, or `index` if no input varies."""
    tree = tree_at(model.tree, 0)
    node = node_at(tree.nodes, index)
    leaf = leaf_at(model.leaves, node.block)
    column, spread = _widest_column(model, leaf)
    if column == NONE:
        return index
    position = _recent_mean(model, leaf, column)
    branch(tree, index, column, position, 0.5 * model.overlap * spread, model.box)
    duplicate(model, node)
    for side in range(2):
        _claim(model, node, side)
    return node.low + (model.point[column] > position)
