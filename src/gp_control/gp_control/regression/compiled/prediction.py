"""The leaves' predictions at the point in hand, and their aggregate.

With tree weights ω, leaf means μ and variances σ², and the prior's mean μ₀ and variance σ₀²:

    mixture     mean Σωμ, variance Σω(σ² + μ²) − mean²
    product     precision Σω/σ², mean Σωμ/σ² over the precision
    committee   the product with weights β = ½ω·log(σ₀²/σ²), and the prior with weight 1 − Σβ
"""

import math

from gp_control.regression.compiled.covariance import evaluate
from gp_control.regression.compiled.leaf import (
    condition,
    group_of,
    interpolate,
    open_leaf,
    point_features,
    update_coefficients,
)
from gp_control.regression.compiled.native import Pointer, Record, compiled, inlined, shifted
from gp_control.regression.compiled.records import (
    COMMITTEE,
    MIXTURE,
    NONE,
    leaf_at,
    node_at,
    tree_at,
    trend_at,
)
from gp_control.regression.compiled.simd import dot
from gp_control.regression.compiled.tree import find_leaves
from gp_control.regression.compiled.trend import variance_along

TINY = 1e-100


@inlined
def _accumulate(sums: Pointer, weight: float, mean: float, variance: float) -> None:
    """Update the total weight, the weighted mean, and the weighted sum of variance and scatter."""
    if weight != 0.0:
        sums[0] += weight
        step = mean - sums[1]
        sums[1] += step * weight / sums[0]
        sums[2] += weight * (variance + step * (mean - sums[1]))


@compiled
def _consult(model: Record, node: Record, weight: float) -> None:
    trend = trend_at(model.trend, 0)
    leaf, size = leaf_at(model.leaves, 0), 0
    if node.block != NONE:
        leaf, size = open_leaf(model, node), node.size
    condition(model, leaf, size)
    for output in range(model.outputs):
        group, sums = group_of(model, output), shifted(model.sums, 4 * output)
        mean, variance = interpolate(model, leaf, size, output), model.variance[group]
        if trend.size:
            mean += dot(model.residual, trend.mean, trend.size)
            variance += variance_along(trend, model.residual)
        share = weight
        if model.aggregation == COMMITTEE:
            share *= 0.5 * math.log(
                max(model.prior[group], TINY) / max(model.variance[group], TINY)
            )
            sums[3] += share
        if model.aggregation != MIXTURE:
            share /= max(variance, TINY)
        _accumulate(sums, share, mean, variance)


@inlined
def _trend_mean(model: Record, output: int) -> float:
    trend = trend_at(model.trend, 0)
    return dot(point_features(model, output), trend.mean, trend.size)


@compiled
def predict(model: Record, mean: Pointer, variance: Pointer) -> None:
    tree, trend = tree_at(model.tree, 0), trend_at(model.trend, 0)
    for i in range(4 * model.outputs):
        model.sums[i] = 0.0
    for i in range(find_leaves(tree, model.point)):
        _consult(model, node_at(tree.nodes, tree.found[i]), tree.weights[i])
    for output in range(model.outputs):
        sums = shifted(model.sums, 4 * output)
        if model.aggregation == COMMITTEE:
            prior = model.prior[group_of(model, output)]
            prior += variance_along(trend, point_features(model, output))
            _accumulate(sums, (1.0 - sums[3]) / max(prior, TINY), _trend_mean(model, output), prior)
        mean[output] = sums[1]
        variance[output] = sums[2] if model.aggregation == MIXTURE else 1.0 / sums[0]


@compiled
def predict_mean(model: Record, mean: Pointer) -> None:
    """The mean alone. A mixture needs no variances, and costs O(n) a leaf in place of O(n²)."""
    if model.aggregation != MIXTURE:
        predict(model, mean, model.target)
        return
    tree = tree_at(model.tree, 0)
    for output in range(model.outputs):
        mean[output] = _trend_mean(model, output)
    for i in range(find_leaves(tree, model.point)):
        node = node_at(tree.nodes, tree.found[i])
        if node.block == NONE:
            continue
        leaf = open_leaf(model, node)
        update_coefficients(model, leaf, node.size)
        for output in range(model.outputs):
            if output < model.groups:
                evaluate(model, output, leaf.inputs, node.size)
            coefficients = shifted(leaf.coefficients, output * model.stride)
            mean[output] += tree.weights[i] * dot(model.covariances, coefficients, node.size)
