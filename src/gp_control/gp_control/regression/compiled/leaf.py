"""One leaf, an exact GP: what it says of the point in hand, and how samples enter and leave it."""

from gp_control.regression.compiled import cholesky
from gp_control.regression.compiled.covariance import evaluate
from gp_control.regression.compiled.native import Pointer, Record, compiled, inlined, shifted
from gp_control.regression.compiled.records import NONE, OWNED, leaf_at, trend_at
from gp_control.regression.compiled.simd import WIDTH, add_scaled, copy, dot, fill

# Relative to k(z, z). Less noise than this is lost to rounding when samples repeat.
NOISE_FLOOR = 1e-12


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
def floored_noise(model: Record, group: int) -> float:
    return max(model.sample_noise[group], NOISE_FLOOR * model.prior[group])


@compiled
def _extend_factors(model: Record, leaf: Record, size: int) -> None:
    for group in range(model.groups):
        variance = model.variance[group] + floored_noise(model, group)
        by_row = shifted(model.by_row, group * model.stride)
        cholesky.append(factor_of(model, leaf, group), size, by_row, variance)


@compiled
def insert(model: Record, node: Record, replaced: int, distance: float) -> None:
    """After `condition`: hold the sample in hand, in a new slot (NONE) or in place of another."""
    leaf, size, stride = leaf_at(model.leaves, node.block), node.size, model.stride
    _extend_factors(model, leaf, size)
    slot = size if replaced == NONE else replaced
    if replaced == NONE:
        node.size += 1
    else:
        gone = 0
        while leaf.order[gone] != slot:
            gone += 1
        for group in range(model.groups):
            cholesky.remove(factor_of(model, leaf, group), size + 1, gone, model.work)
        for row in range(gone, size - 1):
            leaf.order[row] = leaf.order[row + 1]
        node.owned -= leaf.distance[slot] == OWNED
    leaf.order[node.size - 1] = slot
    for column in range(model.inputs):
        leaf.inputs[column * stride + slot] = model.point[column]
    for group in range(model.groups):
        leaf.noise[group * stride + slot] = floored_noise(model, group)
    for output in range(model.outputs):
        leaf.targets[output * stride + slot] = model.target[output]
        features = features_of(model, leaf, output, slot)
        copy(features, point_features(model, output), trend_at(model.trend, 0).size)
    leaf.distance[slot], leaf.serial[slot], leaf.solved_at = distance, model.seen, NONE
    node.owned += distance == OWNED
    node.revision += 1


@compiled
def take_in_hand(model: Record, leaf: Record, slot: int) -> None:
    """Make a held sample's inputs and noise the ones in hand."""
    for column in range(model.inputs):
        model.point[column] = leaf.inputs[column * model.stride + slot]
    for group in range(model.groups):
        model.sample_noise[group] = leaf.noise[group * model.stride + slot]


@compiled
def factorise(model: Record, leaf: Record, size: int) -> None:
    """Compute the factors afresh, with rows in the order of the slots."""
    fill(leaf.factor, 0.0, model.groups * model.factor_size)
    for slot in range(size):
        take_in_hand(model, leaf, slot)
        condition(model, leaf, slot)
        _extend_factors(model, leaf, slot)
        leaf.order[slot] = slot
    leaf.solved_at = NONE
