"""How fast a kernel's functions can change: the source of every Lipschitz constant here.

Write k(z, z′) = ⟨φ(z), φ(z′)⟩. If ‖φ(z) − φ(z′)‖ ≤ B‖z − z′‖, then a function of RKHS norm Γ has
the Lipschitz constant ΓB, a posterior mean has ‖μ‖B, and every posterior deviation has B.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from gpytorch.kernels import Kernel

from gp_control.bounds.checks import probability
from gp_control.bounds.domain import Box
from gp_control.errors import InputError
from gp_control.regression import kernels
from gp_control.regression.compiled import records

# −ρ″(0) and ρ⁗(0) of each correlation function ρ(distance in lengthscales).
_MOMENTS = {
    records.RBF: (1.0, 3.0),
    records.MATERN_52: (5 / 3, 25.0),
    records.MATERN_32: (3.0, np.inf),
    records.MATERN_12: (np.inf, np.inf),
}


class Smoothness(NamedTuple):
    """On a box, least ≤ ‖φ‖ ≤ size, ‖∂ᵤφ‖ ≤ slope and ‖∂ᵤ∂ᵥφ‖ ≤ curvature for unit u and v."""

    least: float
    size: float
    slope: float
    curvature: float


def _times(a: float, b: float) -> float:
    return a * b if a and b else 0.0


def _product(a: Smoothness, b: Smoothness) -> Smoothness:
    """Leibniz's rule: the φ of a product of kernels is the tensor product of theirs."""
    return Smoothness(
        a.least * b.least,
        a.size * b.size,
        _times(a.slope, b.size) + _times(a.size, b.slope),
        _times(a.curvature, b.size) + 2 * _times(a.slope, b.slope) + _times(a.size, b.curvature),
    )


def _of_factor(factor: kernels.Factor, domain: Box) -> Smoothness:
    weights = np.bincount(factor.columns, factor.weights, domain.inputs)
    steepest, root = weights[domain.free].max(initial=0.0), np.sqrt(factor.scale)
    scale = Smoothness(root, root, 0.0, 0.0)
    if factor.kind == records.POLYNOMIAL:
        nearest = np.clip(0.0, domain.lower, domain.upper)
        farthest = np.maximum(-domain.lower, domain.upper)
        least, size = np.sqrt(factor.offset + np.square([nearest, farthest]) @ weights)
        linear = Smoothness(least, size, np.sqrt(steepest), 0.0)
        return reduce(_product, [linear] * factor.power, scale)
    second, fourth = _MOMENTS[factor.kind]
    slope, curvature = np.sqrt(_times(second, steepest)), _times(np.sqrt(fourth), steepest)
    return _product(scale, Smoothness(1.0, 1.0, slope, curvature))


def smoothness(kernel: Kernel, domain: Box) -> Smoothness:
    """Bounds for scaled sums and products of RBF, Matérn, linear and polynomial kernels.

    What does not exist, or is not known for another kernel, is infinite.
    """
    description = kernels.describe(kernel)
    if description is None:
        return Smoothness(0.0, np.inf, np.inf, np.inf)
    terms = [
        reduce(_product, (_of_factor(factor, domain) for factor in term))
        for term in kernels.lower(description, np.arange(domain.inputs))
    ]
    return Smoothness(*np.linalg.norm(terms, axis=0).tolist())


def require_slope(slope: float, purpose: str) -> float:
    if not np.isfinite(slope):
        raise InputError(
            f"{purpose} needs a Lipschitz constant, and none is proved for this kernel. Use RBF, "
            "Matérn 3/2 or 5/2, linear or polynomial kernels, scaled, summed or multiplied."
        )
    return slope


def sample_slope(kernel: Kernel, domain: Box, delta: float) -> float:
    """A Lipschitz constant on the box that a sample of GP(0, k) has with probability 1 − delta.

    This is Theorem 2.3 of Lederer's thesis, with smaller constants. In d free inputs a Gaussian
    vector whose directions have deviations up to s passes s·(√d + b) with probability exp(−b²/2)
    at most. Give delta/2 to ∇f at the centres of M cells, b² = 2·log(2M/delta), and delta/2^(k+1)
    to its steps from there to the centres of the cells halved k times. Summed over k,

        ‖∇f‖ ≤ slope·(√d + b) + curvature·τ·(√d + √(b² + 4 (d + 1) log 2)).
    """
    bounds, free = smoothness(kernel, domain), domain.free.sum()
    if not np.isfinite(bounds.curvature):
        raise InputError(
            "No Lipschitz constant is proved for this kernel's samples. Use RBF, Matérn 5/2, "
            "linear or polynomial kernels, scaled, summed or multiplied, or give function_slope."
        )
    spacings = domain.spacings()
    squared = 2 * (domain.log_cover(spacings) + np.log(2 / probability("delta", delta)))
    on_grid = np.sqrt(free) + np.sqrt(squared)
    off_grid = np.sqrt(free) + np.sqrt(squared + 4 * (free + 1) * np.log(2))
    return float((bounds.slope * on_grid + bounds.curvature * spacings * off_grid).min())
