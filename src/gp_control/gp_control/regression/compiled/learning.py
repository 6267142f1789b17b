"""What becomes of a new sample. Nothing that is decided here depends on a target."""

from gp_control.regression.compiled import cholesky
from gp_control.regression.compiled.leaf import (
    condition,
    factor_of,
    floored_noise,
    group_of,
    insert,
    interpolate,
    noise_in_hand,
    open_leaf,
    read_inputs,
)
from gp_control.regression.compiled.native import Pointer, Record, compiled, inlined
from gp_control.regression.compiled.records import (
    DONE,
    EVICTED,
    KERNEL_FAILED,
    NEEDED,
    NEEDS_ROOM,
    NONE,
    OWNED,
    SPLITS_A_SAMPLE,
    factor_at,
    leaf_at,
    node_at,
    tree_at,
    trend_at,
)
from gp_control.regression.compiled.splitting import distances_from, split
from gp_control.regression.compiled.tree import find_leaves
from gp_control.regression.compiled.trend import observe

NEARBY = 0.2  # lengthscales
TURNOVER = 10  # Times sooner that a sample goes stale in a leaf that needs to split and may not.


@inlined
def has_room(model: Record, splits: int) -> bool:
    """Whether the memory for so many splits is at hand."""
    tree = tree_at(model.tree, 0)
    return model.free_count >= splits and tree.count + 2 * splits <= tree.room


@compiled
def update_trend(model: Record, leaf: Record, size: int) -> None:
    """Teach the trend what the leaf's samples do not already say of the one in hand.

    y − kᵀK⁻¹Y = (φ − ΦᵀK⁻¹k)ᵀw + ε. Each sample counts once, however many leaves hold it.
    """
    trend = trend_at(model.trend, 0)
    if trend.size:
        for output in range(model.outputs):
            group = group_of(model, output)
            innovation = model.target[output] - interpolate(model, leaf, size, output)
            observe(
                trend,
                model.residual,
                innovation,
                model.variance[group] + noise_in_hand(model, group),
            )
        model.changes += 1


@inlined
def _novelty(model: Record, variances: Pointer) -> float:
    """A variance at the sample in hand over the sample's noise, for the worst group."""
    novelty = 0.0
    for group in range(model.groups):
        novelty = max(novelty, variances[group] / noise_in_hand(model, group))
    return novelty


@compiled
def _is_redundant(model: Record, leaf: Record, novelty: float, point: Pointer) -> bool:
    """Whether a full leaf does as well without a sample of this novelty at this point."""
    if novelty >= model.redundancy:
        return False
    if not trend_at(model.trend, 0).size:
        return True
    # The kernel's variance says nothing of the trend's, which only nearby samples keep small.
    distances_from(model, leaf, point, model.work)
    nearby = 0
    for slot in range(model.capacity):
        nearby += model.work[slot] < NEARBY * NEARBY
    return nearby >= min(0.5 / model.redundancy, 0.25 * model.capacity)


@compiled
def _stale_twin(model: Record, leaf: Record, age: int) -> int:
    """The oldest sample of more than this age among those that speak most for the new one."""
    weights, largest = model.by_slot, 0.0
    for slot in range(model.capacity):
        largest = max(largest, weights[slot])
    twin, oldest = NONE, model.seen - age
    for slot in range(model.capacity):
        if weights[slot] > 0.5 * largest and leaf.serial[slot] < oldest:
            twin, oldest = slot, leaf.serial[slot]
    return twin


@compiled
def _least_informative(model: Record, leaf: Record) -> tuple[int, float]:
    """The sample that the others predict best, and how novel it is to them."""
    size, novelties = model.capacity, model.term
    for group in range(model.groups):
        cholesky.inverse_diagonal(factor_of(model, leaf, group), size, model.work)
        for row in range(size):
            slot = leaf.order[row]
            noise = floored_noise(model, group, leaf.extra_variance[group * model.stride + slot])
            novelty = 1.0 / (model.work[row] * noise) - 1.0
            novelties[slot] = max(novelty, novelties[slot]) if group else novelty
    least = 0
    for slot in range(size):
        if novelties[slot] < novelties[least]:
            least = slot
    return least, novelties[least]


@compiled
def _farthest(model: Record, node: Record) -> int:
    """The borrowed sample that a leaf gives up next, or NONE."""
    distances = leaf_at(model.leaves, node.block).distance
    farthest, largest = NONE, NEEDED
    for slot in range(node.size):
        if distances[slot] > largest:
            farthest, largest = slot, distances[slot]
    return farthest


@compiled
def _keep(model: Record, index: int) -> None:
    """Find the sample in hand a place in its own leaf, if it deserves one.

    The place is a free slot, else a borrowed sample's, else a redundant one's. Only a leaf that has
    none of these splits, so the tree stops growing once its leaves know their cells. The trend
    learns only from samples that add to a leaf: each of the others would count that leaf's errors
    once more, and over hours the trend would follow them.
    """
    nodes = tree_at(model.tree, 0).nodes
    node = node_at(nodes, index)
    leaf, replaced, novelty = (
        leaf_at(model.leaves, node.block),
        NONE,
        _novelty(model, model.variance),
    )
    farthest = _farthest(model, node)
    if node.size < model.capacity:
        update_trend(model, leaf, node.size)
        insert(model, node, NONE, OWNED)
    elif _is_redundant(model, leaf, novelty, model.point):
        replaced = _stale_twin(model, leaf, model.memory)
    elif farthest != NONE:
        update_trend(model, leaf, node.size)
        replaced = farthest
    else:
        least, its_novelty = _least_informative(model, leaf)
        read_inputs(model, leaf, least, model.box)
        spare = _is_redundant(model, leaf, its_novelty, model.box)
        splits = not spare and model.resident < model.leaf_limit
        if splits or its_novelty < novelty:
            update_trend(model, leaf, node.size)
        if splits:
            node = node_at(nodes, split(model, index))
            replaced = _farthest(model, node)
        if replaced == NONE and its_novelty < novelty:
            replaced = least
        elif not spare and not splits:
            # A leaf that may not grow would otherwise keep its rarest samples for ever.
            replaced = _stale_twin(model, leaf, model.memory // TURNOVER)
    if replaced != NONE:
        insert(model, node, replaced, OWNED)


@compiled
def _lend(model: Record, index: int, tolerated: float, leaf_limit: int) -> None:
    """Let a neighbouring leaf borrow the sample in hand, in place of one that is farther away.

    If it is more novel there than `tolerated`, that leaf's ignorance would spoil the mixture. The
    leaf then keeps the sample for good, and splits if it has no place for it.
    """
    nodes = tree_at(model.tree, 0).nodes
    node = node_at(nodes, index)
    if node.block == NONE:
        return
    leaf, distance, full = open_leaf(model, node), 0.0, node.size == model.capacity
    for column in range(model.inputs):
        difference = model.point[column] - leaf.centre[column]
        distance += factor_at(model.metric, 0).weights[column] * difference * difference
    replaced = _farthest(model, node) if full else NONE
    welcome = not full or (replaced != NONE and distance < leaf.distance[replaced])
    if not welcome and _novelty(model, model.prior) <= tolerated:
        return
    condition(model, leaf, node.size)
    novelty = _novelty(model, model.variance)
    if model.failed:
        return
    if novelty > tolerated:
        if full and replaced == NONE and model.resident < leaf_limit:
            node = node_at(nodes, split(model, index))
            replaced = _farthest(model, node)
        if not full or replaced != NONE:
            insert(model, node, replaced, NEEDED)
    elif welcome and novelty >= model.redundancy:
        insert(model, node, replaced, distance)
    elif full:
        twin = _stale_twin(model, leaf, model.memory)
        if twin != NONE and leaf.distance[twin] != OWNED:
            insert(model, node, twin, leaf.distance[twin])


@compiled
def learn(model: Record) -> int:
    """Learn from the sample in hand. Unless the status is DONE, nothing has changed."""
    tree = tree_at(model.tree, 0)
    count = find_leaves(tree, model.point)
    node = node_at(tree.nodes, tree.found[0])
    if node.block == NONE:
        return EVICTED
    if (node.size == model.capacity or count > 1) and not has_room(model, SPLITS_A_SAMPLE):
        return NEEDS_ROOM
    leaf = open_leaf(model, node)
    condition(model, leaf, node.size)
    if model.failed:
        return KERNEL_FAILED
    tolerated = 1.0 + _novelty(model, model.variance)
    limit = min(model.leaf_limit, model.resident + SPLITS_A_SAMPLE)
    _keep(model, tree.found[0])
    for i in range(1, count):
        _lend(model, tree.found[i], tolerated / tree.weights[i], limit)
    model.seen += 1
    model.failed = 0  # A neighbour that could not evaluate its kernel has gone without.
    return DONE
