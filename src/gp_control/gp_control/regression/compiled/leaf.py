"""One leaf, an exact GP: what it says of the point in hand, and how samples enter and leave it."""

from gp_control.regression.compiled import cholesky
from gp_control.regression.compiled.covariance import evaluate
from gp_control.regression.compiled.native import Pointer, Record, compiled, inlined, shifted
from gp_control.regression.compiled.records import NONE, OWNED, leaf_at, trend_at
from gp_control.regression.compiled.simd import WIDTH, add_scaled, copy, dot, fill

# The least noise variance, relative to k(z, z). Near 1e-11, rounding breaks a crowded leaf.
NOISE_FLOOR = 1e-9


@inlined
def group_of(model: Record, output: int) -> int:
    return output if model.groups > 1 else 0


@inlined
def factor_of(model: Record, leaf: Record, group: int) -> Pointer:
    return shifted(leaf.factor, group * model.factor_size)


@inlined
def features_of(model: Record, leaf: Record, output: int, slot: int) -> Pointer:
    return shifted(
        leaf.features, (output * model.capacity + slot) * trend_at(model.trend, 0).stride
    )


@inlined
def read_inputs(model: Record, leaf: Record, slot: int, point: Pointer) -> None:
    for column in range(model.inputs):
        point[column] = leaf.inputs[column * model.stride + slot]


@inlined
def point_features(model: Record, output: int) -> Pointer:
    return shifted(model.features, output * trend_at(model.trend, 0).stride)


@compiled
def solve_by_slot(
    model: Record, leaf: Record, size: int, group: int, right: Pointer, solution: Pointer
) -> float:
    """`cholesky.solve` for vectors in slot order. The solution by row is left in `model.by_row`."""
    work, order = model.work, leaf.order
    by_row = shifted(model.by_row, group * model.stride)
    fill(shifted(work, size & -WIDTH), 0.0, WIDTH)
    for row in range(size):
        work[row] = right[order[row]]
    squares = cholesky.solve(factor_of(model, leaf, group), size, work, by_row)
    fill(shifted(solution, size & -WIDTH), 0.0, WIDTH)
    for row in range(size):
        solution[order[row]] = by_row[row]
    return squares


@compiled
def condition(model: Record, leaf: Record, size: int) -> None:
    """Set the model's `prior`, `variance`, `by_row` and `by_slot` for the point in hand."""
    for group in range(model.groups):
        evaluate(model, group, leaf.inputs, size)
        by_slot = shifted(model.by_slot, group * model.stride)
        explained = solve_by_slot(model, leaf, size, group, model.covariances, by_slot)
        model.variance[group] = max(model.prior[group] - explained, 0.0)


@compiled
def interpolate(model: Record, leaf: Record, size: int, output: int) -> float:
    """After `condition`: return kᵀK⁻¹y, and set `model.residual` to φ − ΦᵀK⁻¹k."""
    weights = shifted(model.by_slot, group_of(model, output) * model.stride)
    count = trend_at(model.trend, 0).size
    if count:
        copy(model.residual, point_features(model, output), count)
        for slot in range(size):
            add_scaled(
                model.residual, -weights[slot], features_of(model, leaf, output, slot), count
            )
    return dot(weights, shifted(leaf.targets, output * model.stride), size)


@compiled
def update_coefficients(model: Record, leaf: Record, size: int) -> None:
    """Bring K⁻¹(y − Φw) up to date with the leaf's samples and the trend's weights."""
    if leaf.solved_at == model.changes:
        return
    trend = trend_at(model.trend, 0)
    for output in range(model.outputs):
        start = output * model.stride
        for slot in range(size):
            explained = dot(features_of(model, leaf, output, slot), trend.mean, trend.size)
            model.term[slot] = leaf.targets[start + slot] - explained
        coefficients = shifted(leaf.coefficients, start)
        solve_by_slot(model, leaf, size, group_of(model, output), model.term, coefficients)
    leaf.solved_at = model.changes


@inlined
def floored_noise(model: Record, group: int, extra_variance: float) -> float:
    return max(model.noise[group] + extra_variance, NOISE_FLOOR * model.prior[group])


@inlined
def noise_in_hand(model: Record, group: int) -> float:
    return floored_noise(model, group, model.extra_variance[group])


@compiled
def _unlist(model: Record, leaf: Record, rows: int, slot: int) -> None:
    """Take a slot's row out of factors that have so many."""
    gone = 0
    while leaf.order[gone] != slot:
        gone += 1
    for group in range(model.groups):
        cholesky.remove(factor_of(model, leaf, group), rows, gone, model.work)
    order = leaf.order
    for row in range(gone, rows - 1):
        order[row] = order[row + 1]


@compiled
def insert(model: Record, node: Record, replaced: int, distance: float) -> None:
    """After `condition`: hold the sample in hand, in a new slot (NONE) or in place of another."""
    leaf, size, stride = leaf_at(model.leaves, node.block), node.size, model.stride
    slot = leaf.order[size] = size if replaced == NONE else replaced
    for group in range(model.groups):
        variance = model.variance[group] + noise_in_hand(model, group)
        by_row = shifted(model.by_row, group * stride)
        cholesky.append(factor_of(model, leaf, group), size, by_row, variance)
        leaf.extra_variance[group * stride + slot] = model.extra_variance[group]
    if replaced == NONE:
        node.size += 1
    else:
        _unlist(model, leaf, size + 1, slot)
        node.owned -= leaf.distance[slot] == OWNED
    for column in range(model.inputs):
        leaf.inputs[column * stride + slot] = model.point[column]
    for output in range(model.outputs):
        leaf.targets[output * stride + slot] = model.target[output]
        features = features_of(model, leaf, output, slot)
        copy(features, point_features(model, output), trend_at(model.trend, 0).size)
    leaf.distance[slot], leaf.serial[slot], leaf.solved_at = distance, model.seen, NONE
    node.owned += distance == OWNED
    node.revision += 1


@inlined
def _move(table: Pointer, rows: int, stride: int, source: int, target: int) -> None:
    for row in range(rows):
        table[row * stride + target] = table[row * stride + source]


@compiled
def drop(model: Record, node: Record, slot: int) -> None:
    """Delete a sample from a leaf that owns all it holds. The last sample takes its slot."""
    leaf, last, stride = leaf_at(model.leaves, node.block), node.size - 1, model.stride
    _unlist(model, leaf, node.size, slot)
    for row in range(last):
        if leaf.order[row] == last:
            leaf.order[row] = slot
    _move(leaf.inputs, model.inputs, stride, last, slot)
    _move(leaf.targets, model.outputs, stride, last, slot)
    _move(leaf.extra_variance, model.groups, stride, last, slot)
    for output in range(model.outputs):
        source = features_of(model, leaf, output, last)
        copy(features_of(model, leaf, output, slot), source, trend_at(model.trend, 0).size)
    leaf.serial[slot], leaf.solved_at = leaf.serial[last], NONE
    node.size = node.owned = last


@compiled
def _factorise(model: Record, leaf: Record, size: int, group: int) -> None:
    """Compute one group's factor afresh. This overwrites the point in hand."""
    factor, start = factor_of(model, leaf, group), group * model.stride
    fill(factor, 0.0, model.factor_size)
    for row in range(size):
        slot = leaf.order[row]
        read_inputs(model, leaf, slot, model.point)
        evaluate(model, group, leaf.inputs, size)
        explained = solve_by_slot(model, leaf, row, group, model.covariances, model.term)
        noise = floored_noise(model, group, leaf.extra_variance[start + slot])
        variance = max(model.prior[group] - explained, 0.0) + noise
        cholesky.append(factor, row, shifted(model.by_row, start), variance)


@compiled
def _catch_up(model: Record, leaf: Record, size: int) -> None:
    for column in range(model.inputs):
        model.box[column] = model.point[column]
    for group in range(model.groups):
        if leaf.factored_at < model.changed_at[group]:
            _factorise(model, leaf, size, group)
    for column in range(model.inputs):
        model.point[column] = model.box[column]
    leaf.factored_at, leaf.solved_at = NONE if model.failed else model.generation, NONE


@compiled
def open_leaf(model: Record, node: Record) -> Record:
    """A resident node's leaf. Factors follow a change of hyperparameters at their next use."""
    leaf = leaf_at(model.leaves, node.block)
    if leaf.factored_at != model.generation:
        _catch_up(model, leaf, node.size)
    return leaf
