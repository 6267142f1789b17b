"""The thesis's own rule for growing the tree (Algorithm 5.1, section 5.1.6).

A sample goes to one leaf, drawn with the tree's weights, and is kept for ever. A full leaf splits
at the mean of its input of greatest range, with an overlap of diameter / (100·(depth/10 + 1)).
"""

import math

from gp_control.regression.compiled.leaf import condition, drop, insert, open_leaf, read_inputs
from gp_control.regression.compiled.learning import has_room, update_trend
from gp_control.regression.compiled.native import Record, compiled, inlined
from gp_control.regression.compiled.records import (
    DONE,
    EVICTED,
    KERNEL_FAILED,
    NEEDS_ROOM,
    NONE,
    OWNED,
    leaf_at,
    node_at,
    tree_at,
)
from gp_control.regression.compiled.splitting import distances_from, duplicate
from gp_control.regression.compiled.tree import branch


@inlined
def _draw_side(model: Record, node: Record, value: float) -> int:
    """1 with the weight of the upper child. The generator is Knuth's 64-bit congruential one."""
    model.random = model.random * 6364136223846793005 + 1442695040888963407
    return int(value - node.position > node.reach * model.random / 2.0**63)


@compiled
def _diameter(model: Record, leaf: Record) -> float:
    largest, point = 0.0, model.box
    for slot in range(model.capacity):
        read_inputs(model, leaf, slot, point)
        distances_from(model, leaf, point, model.work)
        for other in range(slot):
            largest = max(largest, model.work[other])
    return math.sqrt(largest)


@compiled
def _longest_column(model: Record, leaf: Record) -> tuple[int, float]:
    """The input of greatest range, or NONE if all samples coincide, and its mean."""
    best, best_range, best_mean = NONE, 0.0, 0.0
    for column in range(model.inputs):
        low, high, summed = math.inf, -math.inf, 0.0
        for slot in range(model.capacity):
            value = leaf.inputs[column * model.stride + slot]
            low, high, summed = min(low, value), max(high, value), summed + value
        if high - low > best_range and low < summed / model.capacity < high:
            best, best_range, best_mean = column, high - low, summed / model.capacity
    return best, best_mean


@compiled
def _split(model: Record, index: int) -> bool:
    tree = tree_at(model.tree, 0)
    node = node_at(tree.nodes, index)
    leaf = leaf_at(model.leaves, node.block)
    column, position = _longest_column(model, leaf)
    if column == NONE:
        return False
    overlap = _diameter(model, leaf) / (100.0 * (node.depth / 10.0 + 1.0))
    branch(tree, index, column, position, 0.5 * overlap, model.box)
    duplicate(model, node)
    for slot in range(model.capacity - 1, -1, -1):
        side = _draw_side(model, node, leaf.inputs[column * model.stride + slot])
        drop(model, node_at(tree.nodes, node.low + 1 - side), slot)
    return True


@compiled
def learn(model: Record) -> int:
    """Learn from the sample in hand."""
    nodes, index = tree_at(model.tree, 0).nodes, 0
    while True:
        node = node_at(nodes, index)
        if node.column != NONE:
            index = node.low + _draw_side(model, node, model.point[node.column])
        elif node.block == NONE:
            return EVICTED
        elif node.size < model.capacity or model.resident >= model.leaf_limit:
            break
        elif not has_room(model, 1):
            return NEEDS_ROOM
        elif not _split(model, index):
            break
    leaf = open_leaf(model, node)
    condition(model, leaf, node.size)
    if model.failed:
        return KERNEL_FAILED
    update_trend(model, leaf, node.size)
    if node.size < model.capacity:
        insert(model, node, NONE, OWNED)
    model.seen += 1
    return DONE
