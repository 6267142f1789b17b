"""Error bounds for a function that is linear in known features."""

import numpy as np
from scipy.special import chdtri

from gp_control.arrays import Array
from gp_control.bounds.checks import not_negative
from gp_control.bounds.domain import Box
from gp_control.bounds.error_bound import ErrorBound, output_share
from gp_control.bounds.leaf_bounds import LeafwiseBound, Posterior, Scaling, group_kernels
from gp_control.errors import InputError
from gp_control.regression import kernels
from gp_control.regression.compiled.records import POLYNOMIAL
from gp_control.regression.loggp import LoGGP


def _weight_covariance(leaf: Posterior) -> Array:
    """Σ = (Σ₀⁻¹ + ZᵀZ/σ_n²)⁻¹. A feature that the kernel does not read has no variance."""
    inputs, description = leaf.inputs.shape[1], kernels.describe(leaf.prior.kernel)
    terms = kernels.lower(description, np.arange(inputs)) if description else []
    shapes = [[(factor.kind, factor.power, factor.offset) for factor in term] for term in terms]
    if shapes != [[(POLYNOMIAL, 1, 0.0)]]:
        raise InputError("The parametric bound needs a LinearKernel, with the features as inputs.")
    ((factor,),) = terms
    root = np.sqrt(factor.scale * np.bincount(factor.columns, factor.weights, inputs))
    whitened = leaf.inputs * root / np.sqrt(leaf.noise)[:, None]
    return np.linalg.inv(np.eye(inputs) + whitened.T @ whitened) * np.outer(root, root)


def parametric_bound(
    model: LoGGP,
    domain: Box,
    delta: float | None = None,
    *,
    weight_bound: float,
    noise_bound: float | None = None,
    each_output: bool = False,
) -> ErrorBound:
    """Section 2.2.1 of Lederer's thesis, for f = wᵀz and a model with a LinearKernel.

    The inputs z are the features, and the kernel's variances are the prior's diagonal Σ₀. If
    ‖Σ₀⁻¹w‖ ≤ `weight_bound`, a leaf with the N samples Z and the posterior covariance Σ has

        radius = weight_bound·‖Σ z‖ + c·‖Z Σ z‖/σ_n.

    Give `delta` for Gaussian noise: c² is a χ² quantile with N degrees of freedom (Corollary 2.1).
    Or give `noise_bound`: c = √N·noise_bound/σ_n, and the bound never fails (Corollary 2.2).
    """
    group_kernels(model, domain)
    share = 0.0 if delta is None else output_share(delta, model.outputs, each_output)
    if (delta is None) == (noise_bound is None):
        raise InputError("Give either delta (Gaussian noise) or noise_bound (bounded noise).")
    assumptions = (
        f"f = wᵀz, and ‖Σ₀⁻¹w‖ is at most {not_negative('weight_bound', weight_bound):g}",
        "the noise is Gaussian with at most the model's variance, and independent of the inputs"
        if noise_bound is None
        else f"no target is off by more than {not_negative('noise_bound', noise_bound):g}",
    )

    def scale(leaf: Posterior, leaves: int) -> Scaling:
        covariance = _weight_covariance(leaf)
        influence = leaf.inputs @ covariance / np.sqrt(leaf.noise)[:, None]
        if noise_bound is None:
            noise = np.sqrt(chdtri(max(len(influence), 1), share / leaves))
        else:
            noise = noise_bound * np.sqrt((1 / leaf.noise).sum())
        return Scaling(0.0, norms=(weight_bound * covariance, noise * influence))

    return LeafwiseBound(model, domain, share, assumptions, scale)
