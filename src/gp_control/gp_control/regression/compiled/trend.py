"""Bayesian linear regression by rank-one updates, in Potter's square-root form.

The weights' covariance is kept as SᵀS, so that it stays positive however much data comes.
"""

import math

from gp_control.regression.compiled.native import Pointer, Record, compiled, shifted
from gp_control.regression.compiled.simd import add_scaled, dot, fill


@compiled
def variance_along(trend: Record, features: Pointer) -> float:
    """The variance of φᵀw. Leaves Sφ in `trend.projection`."""
    for row in range(trend.size):
        trend.projection[row] = dot(shifted(trend.root, row * trend.stride), features, trend.size)
    return dot(trend.projection, trend.projection, trend.size)


@compiled
def observe(trend: Record, features: Pointer, target: float, noise: float) -> None:
    """Condition on target = φᵀw + ε, where ε has variance `noise`."""
    size, projection, gain = trend.size, trend.projection, trend.gain
    variance = variance_along(trend, features) + noise
    fill(gain, 0.0, size)
    for row in range(size):
        add_scaled(gain, projection[row], shifted(trend.root, row * trend.stride), size)
    add_scaled(trend.mean, (target - dot(trend.mean, features, size)) / variance, gain, size)
    shrink = -1.0 / (variance + math.sqrt(variance * noise))
    for row in range(size):
        add_scaled(shifted(trend.root, row * trend.stride), shrink * projection[row], gain, size)
