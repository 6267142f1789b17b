"""Error bounds for a function of bounded norm Γ in the kernel's Hilbert space (RKHS).

All rest on |f − μ| ≤ (Γ + √(ε̃ᵀK̃(K̃ + I)⁻¹ε̃))·σ, where the noise ε̃ and the Gram matrix K̃ are
divided by the noise deviations that the model was given. They hold for any kernel. Theorems are
those of A. Lederer, *Gaussian Processes in Control*, TUM 2023.
"""

import numpy as np
from gpytorch.kernels import Kernel

from gp_control.arrays import Array
from gp_control.bounds.checks import not_negative
from gp_control.bounds.domain import Box
from gp_control.bounds.error_bound import ErrorBound, output_share
from gp_control.bounds.leaf_bounds import LeafwiseBound, Posterior, Scaling, group_kernels
from gp_control.bounds.online_tube import SampleError
from gp_control.bounds.smoothness import Smoothness, require_slope, smoothness
from gp_control.errors import InputError
from gp_control.regression.compiled.leaf import NOISE_FLOOR
from gp_control.regression.loggp import LoGGP


def _bounded_norm(norm: float) -> str:
    return f"each output's RKHS norm is at most {not_negative('norm', norm):g}"


def rkhs_bound(
    model: LoGGP,
    domain: Box,
    delta: float,
    *,
    norm: float,
    noise_scale: float | None = None,
    adaptive: bool = True,
    each_output: bool = False,
) -> ErrorBound:
    """For sub-Gaussian noise of scale `noise_scale`, by default the model's noise_std σ_n:

        β = Γ + (noise_scale/σ_n)·√(log det(I + K̃) + 2·log(1/δ)).

    This self-normalised form (Abbasi-Yadkori 2013) allows inputs that depend on f and on earlier
    noise, and its one delta covers the model after every sample. It needs one leaf that has lost
    none. With adaptive=False it is Theorem 2.1 or 5.4, for any model, and inputs that do not depend
    on the noise: the leaves share δ, and 1 is added under the root.
    """
    group_kernels(model, domain)
    share, (first, *others) = output_share(delta, model.outputs, each_output), model.leaves
    if adaptive and (others or not first.resident or (first.serials >= first.size).any()):
        raise InputError(
            "With adaptive inputs this bound is proved only for one leaf that holds every sample "
            "so far. Raise leaf_size, use bounded_noise_bound, or give adaptive=False if the "
            "inputs did not depend on the noise."
        )
    ratios = np.ones(model.outputs)
    if noise_scale is not None:
        ratios = not_negative("noise_scale", noise_scale) / np.array(model.settings.noise_std)
    assumptions = (
        _bounded_norm(norm),
        "the hyperparameters were not fitted to these samples",
        "given the past, the noise has zero mean and is sub-Gaussian with the stated scale",
        *(() if adaptive else ("the samples' inputs do not depend on the noise",)),
    )

    def scale(leaf: Posterior, leaves: int) -> Scaling:
        information = np.log1p(leaf.spectrum).sum() + 2 * np.log(leaves / share) + (not adaptive)
        return Scaling(norm + ratios[leaf.prior.outputs] * np.sqrt(information))

    return LeafwiseBound(model, domain, share, assumptions, scale)


def _smoothness_around(kernel: Kernel, points: Array, margin: float) -> Smoothness:
    bounds = smoothness(kernel, Box(points.min(axis=0) - margin, points.max(axis=0) + margin))
    require_slope(bounds.slope, "A bound for noisy or moving inputs")
    return bounds


def bounded_noise_bound(
    model: LoGGP,
    domain: Box,
    *,
    norm: float,
    noise_bound: float,
    input_noise: float = 0.0,
    component: int | None = None,
) -> ErrorBound:
    """Corollary 2.3, and with `input_noise` Lemma 6.1. It never fails, however inputs are chosen.

    Each target is off by at most `noise_bound`, and each input by at most `input_noise` in norm.
    For a leaf of N samples, with the Lipschitz constant L_f that Γ implies,

        β = Γ + (noise_bound + L_f·input_noise)·√N/σ_n·√‖K̃(K̃ + I)⁻¹‖.

    With `component` it bounds that summand of the kernel, and Γ² covers the summands' norms² added.
    """
    assumptions = (
        _bounded_norm(norm),
        f"no target is off by more than {not_negative('noise_bound', noise_bound):g}",
        f"no input is off by more than {not_negative('input_noise', input_noise):g}",
    )

    def scale(leaf: Posterior, _: int) -> Scaling:
        noise = noise_bound
        if input_noise and len(leaf.inputs):
            steepest = _smoothness_around(leaf.prior.kernel, leaf.inputs, input_noise).slope
            noise += norm * steepest * input_noise
        return Scaling(norm + noise * np.sqrt((1 / leaf.noise).sum() * (1 - leaf.least_share)))

    return LeafwiseBound(model, domain, 0.0, assumptions, scale, component)


def sample_error(
    model: LoGGP, domain: Box, *, norm: float, noise_bound: float, input_noise: float = 0.0
) -> SampleError:
    """What `bounded_noise_bound` will give near a sample, until the model's one leaf is full.

    This is for `online_tube`. It is known beforehand, since σ ≤ σ_n at a sample, and
    β ≤ Γ + (noise_bound + L_f·input_noise)·√leaf_size/σ_n. Samples must carry no extra variance.
    """
    kernel, *_ = group_kernels(model, domain)
    if model.outputs != 1 or len(model) or model.settings.aggregation == "rbcm":
        raise InputError('Give a model with one output, no samples yet, and "moe" or "gpoe".')
    norm, input_noise = not_negative("norm", norm), not_negative("input_noise", input_noise)
    bounds = _smoothness_around(kernel, np.array([domain.lower, domain.upper]), input_noise)
    noise = not_negative("noise_bound", noise_bound) + norm * bounds.slope * input_noise
    beta = norm + noise * np.sqrt(model.leaf_size) / model.settings.noise_std[0]
    size = beta * max(model.settings.noise_std[0], np.sqrt(NOISE_FLOOR) * bounds.size)
    return SampleError(size, beta * bounds.slope, norm * bounds.slope, model.leaf_size, input_noise)
