"""Kernel values between the point in hand and a leaf's samples."""

import math

from gp_control.regression.compiled.native import (
    Pointer,
    Record,
    call_back,
    compiled,
    inlined,
    shifted,
)
from gp_control.regression.compiled.records import (
    MATERN_12,
    MATERN_32,
    POLYNOMIAL,
    RBF,
    factor_at,
)
from gp_control.regression.compiled.simd import WIDTH, exp, fill, load, splat, splice, sqrt, store


@inlined
def _stationary(kind: int, squared: Record) -> Record:
    """The correlation at a squared distance, in lengthscales."""
    if kind == RBF:
        return exp(splat(-0.5) * squared)
    scaled = sqrt(splat(1.0 if kind == MATERN_12 else 3.0 if kind == MATERN_32 else 5.0) * squared)
    decay = exp(splat(-1.0) * scaled)
    if kind == MATERN_12:
        return decay
    if kind == MATERN_32:
        return decay + scaled * decay
    return decay + scaled * decay + splat(5.0 / 3.0) * squared * decay


@compiled
def squared_distances(
    model: Record, factor: Record, inputs: Pointer, size: int, point: Pointer, distances: Pointer
) -> None:
    """From a point to each sample, in a factor's lengthscales. Four vectors are done at once."""
    last = (size - 1) & -WIDTH
    for a in range(0, size, 4 * WIDTH):
        b, c, d = min(a + WIDTH, last), min(a + 2 * WIDTH, last), min(a + 3 * WIDTH, last)
        sum_a = sum_b = sum_c = sum_d = splat(0.0)
        for i in range(factor.count):
            values = shifted(inputs, factor.columns[i] * model.stride)
            origin, weight = splat(point[factor.columns[i]]), splat(factor.weights[i])
            da, db = load(values, a) - origin, load(values, b) - origin
            dc, dd = load(values, c) - origin, load(values, d) - origin
            sum_a, sum_b = sum_a + weight * da * da, sum_b + weight * db * db
            sum_c, sum_d = sum_c + weight * dc * dc, sum_d + weight * dd * dd
        store(distances, a, sum_a)
        store(distances, b, sum_b)
        store(distances, c, sum_c)
        store(distances, d, sum_d)


@inlined
def _polynomial(factor: Record, point: Pointer, inputs: Pointer, stride: int) -> Record:
    base = splat(factor.offset)
    for i in range(factor.count):
        column = factor.columns[i]
        base += splat(factor.weights[i] * point[column]) * load(inputs, column * stride)
    product = splat(1.0)
    for _ in range(factor.power):
        product *= base
    return product


@inlined
def _factor_at_point(factor: Record, point: Pointer) -> float:
    if factor.kind != POLYNOMIAL:
        return 1.0
    base = factor.offset
    for i in range(factor.count):
        base += factor.weights[i] * point[factor.columns[i]] * point[factor.columns[i]]
    return math.pow(base, float(factor.power))


@compiled
def evaluate(model: Record, group: int, inputs: Pointer, size: int) -> None:
    """Set `model.covariances` to k(z, inputs), by slot, and `model.prior[group]` to k(z, z)."""
    values, term, point, stride = model.covariances, model.term, model.point, model.stride
    first, last = model.first_factor[group], model.first_factor[group + 1]
    fill(values, 0.0, stride)
    if first == last:
        call_back(model.callback, group, inputs, size)
        return
    prior, prior_term, starts_term = 0.0, 1.0, True
    for index in range(first, last):
        factor = factor_at(model.factors, index)
        kind, scale = factor.kind, splat(factor.scale)
        if kind != POLYNOMIAL:
            squared_distances(model, factor, inputs, size, point, model.work)
        for start in range(0, size, WIDTH):
            if kind == POLYNOMIAL:
                product = scale * _polynomial(factor, point, shifted(inputs, start), stride)
            else:
                product = scale * _stationary(kind, load(model.work, start))
            if not starts_term:
                product *= load(term, start)
            if factor.ends_term:
                store(
                    values, start, splice(size - start, load(values, start) + product, splat(0.0))
                )
            else:
                store(term, start, product)
        prior_term *= factor.scale * _factor_at_point(factor, point)
        starts_term = factor.ends_term != 0
        if starts_term:
            prior, prior_term = prior + prior_term, 1.0
    model.prior[group] = prior
    if not math.isfinite(prior):
        model.failed = 1
