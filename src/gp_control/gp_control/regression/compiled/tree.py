"""The tree of axis-aligned splits: which leaves answer at a point, and with what weights.

Across a split the weight passes from one child to the other over `position ± reach`, by a smooth
step. The overlap narrows as both sides are split further, which keeps few leaves active at a point.

A stream that drifts grows a chain. Shortcuts keep the search short all the same: a node at depth d
points to a descendant lowbit(d) levels down, and holds the box of points that go only there.
"""

import math

from gp_control.regression.compiled.native import Pointer, Record, compiled, inlined, shifted
from gp_control.regression.compiled.records import NONE, node_at

SHORTEST_SHORTCUT = 8


@inlined
def _inside(box: Pointer, point: Pointer, inputs: int) -> bool:
    outside = False
    for i in range(inputs):
        outside |= (point[i] <= box[i]) | (point[i] >= box[inputs + i])
    return not outside


@compiled
def find_leaves(tree: Record, point: Pointer) -> int:
    """Fill `tree.found` and `tree.weights`, and count them. The first one owns the point."""
    found, weights = tree.found, tree.weights
    found[0], weights[0] = 0, 1.0
    done, count = 0, 1
    while done < count:
        node = node_at(tree.nodes, found[done])
        if node.column == NONE:
            done += 1
            continue
        if node.shortcut and _inside(shifted(tree.boxes, node.box), point, tree.inputs):
            found[done] = node.shortcut
            continue
        offset = point[node.column] - node.position
        found[done] = node.low + (offset > 0.0)
        if abs(offset) < node.reach:
            share = 0.5 - 0.5 * abs(offset) / node.reach
            if tree.smooth:
                share *= share * (3.0 - 2.0 * share)
            found[count], weights[count] = node.low + (offset <= 0.0), weights[done] * share
            weights[done] *= 1.0 - share
            count += 1
    return count


@compiled
def find_reachable(tree: Record, lower: Pointer, upper: Pointer) -> int:
    """Fill `tree.found` with the leaves that `find_leaves` gives for any point of a box."""
    found = tree.found
    found[0], done, count = 0, 0, 1
    while done < count:
        node = node_at(tree.nodes, found[done])
        if node.column == NONE:
            done += 1
            continue
        box = shifted(tree.boxes, node.box)
        if node.shortcut and _inside(box, lower, tree.inputs) and _inside(box, upper, tree.inputs):
            found[done] = node.shortcut
            continue
        below, above = lower[node.column] - node.position, upper[node.column] - node.position
        reaches_low = below < node.reach or below <= 0.0
        found[done] = node.low if reaches_low else node.low + 1
        if reaches_low and above > -node.reach:
            found[count] = node.low + 1
            count += 1
    return count


@compiled
def _aim_shortcuts(tree: Record, target: int, box: Pointer) -> None:
    depth, inputs = node_at(tree.nodes, target).depth, tree.inputs
    for i in range(inputs):
        box[i], box[inputs + i] = -math.inf, math.inf
    child = target
    for steps in range(1, (depth & -depth) // 2 + 1):
        index = node_at(tree.nodes, child).parent
        node = node_at(tree.nodes, index)
        if child == node.low:
            upper = inputs + node.column
            box[upper] = min(box[upper], node.position - node.first_reach)
        else:
            box[node.column] = max(box[node.column], node.position + node.first_reach)
        if steps >= SHORTEST_SHORTCUT and steps & (steps - 1) == 0:
            if not node.shortcut:
                node.box = 2 * inputs * tree.box_count
                tree.box_count += 1
            node.shortcut = target
            for i in range(2 * inputs):
                tree.boxes[node.box + i] = box[i]
        child = index


@compiled
def _renew_shortcuts(tree: Record, index: int, box: Pointer) -> None:
    """Aim the shortcuts above a new split along its path: the side that grows is the trunk."""
    depth = node_at(tree.nodes, index).depth
    for _ in range(min(2 * (depth & -depth), depth, 512)):
        node = node_at(tree.nodes, index)
        if node.depth % (2 * SHORTEST_SHORTCUT) == 0:
            _aim_shortcuts(tree, index, box)
        index = node.parent


@compiled
def _narrow_ancestors(tree: Record, index: int) -> None:
    while index != NONE:
        node = node_at(tree.nodes, index)
        rank = 1 + min(node_at(tree.nodes, node.low).rank, node_at(tree.nodes, node.low + 1).rank)
        if rank == node.rank:
            return
        node.rank = rank
        node.reach = node.first_reach / (rank if tree.smooth else 1)
        index = node.parent


@compiled
def branch(
    tree: Record, index: int, column: int, position: float, reach: float, box: Pointer
) -> None:
    """Give a leaf two children, which have no samples yet. `box` is scratch."""
    node = node_at(tree.nodes, index)
    node.column, node.position, node.first_reach, node.low = column, position, reach, tree.count
    tree.count += 2
    for side in range(2):
        child = node_at(tree.nodes, node.low + side)
        child.column, child.parent, child.depth = NONE, index, node.depth + 1
    _narrow_ancestors(tree, index)
    _renew_shortcuts(tree, index, box)
