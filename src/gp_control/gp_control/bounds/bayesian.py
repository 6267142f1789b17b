"""The error bound for a function that is a sample of the model's prior."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from gp_control.bounds.checks import not_negative
from gp_control.bounds.domain import Box, Curve
from gp_control.bounds.error_bound import ErrorBound, output_share
from gp_control.bounds.leaf_bounds import LeafwiseBound, Posterior, Prior, Scaling, group_kernels
from gp_control.bounds.smoothness import require_slope, sample_slope
from gp_control.errors import InputError
from gp_control.regression.loggp import LoGGP


def bayesian_bound(
    model: LoGGP,
    domain: Box,
    delta: float,
    *,
    function_slope: float | None = None,
    proportional: bool = False,
    component: int | None = None,
    curve: ArrayLike | None = None,
    each_output: bool = False,
) -> ErrorBound:
    """Proposition 2.2 and Theorem 5.3 of Lederer's thesis. For each leaf,

        radius = β σ(z) + (L_f + L_μ + β L_σ) τ,    β = √(2·log(M(τ)·leaves/δ)).

    M(τ) points cover the domain to within τ. Each leaf takes the τ that makes its radius smallest
    at its own samples; no target has a say in that.

    function_slope: a known Lipschitz constant L_f. Without one, half of delta pays for the prior's.
    proportional: no offset (Theorem 2.2). It goes into β, over a lower bound on σ.
    component: bound this summand of the kernel alone (Corollary 2.4). For a summand g(x)·u with a
        known u, hold the input u at 1 in the domain to bound g (Corollary 2.5).
    curve: cover only the lines through these points. τ then grows by the distance from them.
    each_output: delta is for each output, not for all together.
    """
    group_kernels(model, domain)
    share = output_share(delta, model.outputs, each_output)
    path = None if curve is None else Curve(domain, curve)
    spacings = domain.spacings()
    grid_share = share / 2 if function_slope is None else share
    log_points = (path or domain).log_cover(spacings)
    assumptions = [
        "f is a sample of the model's prior, which was not fitted to these samples",
        "the noise is independent and Gaussian, with at most the variance that the model was given",
        "the samples' inputs"
        + (" and the curve" if path else "")
        + " do not depend on f or the noise",
    ]
    if function_slope is not None:
        function_slope = not_negative("function_slope", function_slope)
        assumptions.append(f"f has the Lipschitz constant {function_slope:g} on the domain")

    @cache
    def slope_of(prior: Prior) -> float:
        if function_slope is not None:
            return function_slope
        return sample_slope(prior.part, domain, share / 2)

    def scale(leaf: Posterior, leaves: int) -> Scaling:
        bounds = leaf.prior.smoothness
        steepest = require_slope(bounds.slope, "The Bayesian bound")
        betas = np.sqrt(2 * (log_points + np.log(leaves / grid_share)))
        slopes = slope_of(leaf.prior) + betas * steepest
        deviation = bounds.least * np.sqrt(leaf.least_share)
        if proportional and not deviation:
            raise InputError(
                "The prior's deviation is zero somewhere in the domain, so no bound is "
                "proportional to the posterior's. Leave out proportional."
            )
        if not proportional:
            deviation = leaf.predict(leaf.inputs)[1].mean() if len(leaf.inputs) else bounds.size
        usual_mean_slope = np.sqrt(leaf.shrinkage.sum()) * steepest
        best = np.argmin(betas * deviation + (slopes + usual_mean_slope) * spacings)
        slope = slopes[best] + leaf.mean_norm * steepest
        offset, off_curve = slope * spacings[best], slope if path else 0.0
        if proportional:
            return Scaling(betas[best] + offset / deviation, 0.0, off_curve)
        return Scaling(betas[best], offset, off_curve)

    return LeafwiseBound(model, domain, share, tuple(assumptions), scale, component, path)
