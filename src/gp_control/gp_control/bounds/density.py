"""How dense data is in a kernel's own terms, and how dense a control loop needs it.

Sections 4.1.3, 4.1.4 and 4.2.3 of A. Lederer, *Gaussian Processes in Control*, TUM 2023. `samples`
are the inputs (N, d) of an exact GP, σₙ is `noise_std`, and `points` are (n, d).
"""

import numpy as np
from gpytorch.kernels import Kernel
from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.bounds.checks import not_negative, positive, probability, shaped
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.lyapunov_tubes import Quadratic
from gp_control.bounds.smoothness import require_slope, smoothness
from gp_control.errors import InputError
from gp_control.regression.kernels import covariance


def _covariances(kernel: Kernel, samples: ArrayLike, points: ArrayLike) -> list[Array]:
    """k(z, z) as a column, k(z′, z′) as a row, and k(z, z′), for points z and samples z′."""
    known, asked = finite("samples", samples), finite("points", points)
    if known.ndim != 2 or not len(known) or asked.shape[1:] != known.shape[1:]:
        raise InputError(f"samples is {known.shape} and points {asked.shape}; give (N, d), (n, d).")
    prior = covariance(kernel, asked)[:, None]
    return [prior, covariance(kernel, known)[None], covariance(kernel, asked, known)]


def _densest(gaps: Array, prior: Array, noise_std: float) -> Array:
    """For each row, the largest h at which h·σₙ²·prior or more of the gaps are at most 1/h."""
    counts = np.arange(1, gaps.shape[1] + 1)
    with np.errstate(divide="ignore"):
        nearness = 1 / np.sort(np.maximum(gaps, 0.0), axis=1)
        return np.minimum(nearness, counts / (positive("noise_std", noise_std) ** 2 * prior)).max(1)


def variance_bound(
    kernel: Kernel, samples: ArrayLike, noise_std: float, points: ArrayLike
) -> Array:
    """Lemma 4.1: σ²(z) ≤ k(z, z) − m·min k²(z, z′) / (m·max k(z′, z′) + σₙ²) for any m samples.

    This is the least of those bounds over the m samples that covary most with z.
    """
    prior, own, cross = _covariances(kernel, samples, points)
    order, counts = np.argsort(-abs(cross), axis=1), np.arange(1, cross.shape[1] + 1)
    weakest = np.take_along_axis(cross, order, axis=1) ** 2
    largest = np.maximum.accumulate(own[0, order], axis=1)
    noise = positive("noise_std", noise_std) ** 2
    return (prior - counts * weakest / (counts * largest + noise)).min(axis=1)


def density(kernel: Kernel, samples: ArrayLike, noise_std: float, points: ArrayLike) -> Array:
    """The largest h for which h·σₙ²·k(z, z) samples have k²(z, z) ≤ k²(z′, z′) ≤ 1/h + k²(z, z′).

    Then σ²(z) ≤ 2 / (h·k(z, z)), which is Proposition 4.1.
    """
    prior, own, cross = _covariances(kernel, samples, points)
    return _densest(np.where(own >= prior, own**2 - cross**2, np.inf), prior, noise_std)


def ball_radius(kernel: Kernel, domain: Box, level: float) -> float:
    """Lemma 4.2: under a stationary kernel, samples this near count towards a density `level`."""
    bounds = smoothness(kernel, domain)
    if bounds.least < bounds.size:
        raise InputError("A ball needs a stationary kernel. For a linear one, use in_cone.")
    return 1 / (require_slope(bounds.slope, "A ball") * bounds.size * positive("h", level) ** 0.5)


def in_cone(samples: Array, point: Array, level: float, cosine: float) -> np.ndarray:
    """Lemma 4.2 for the kernel zᵀz′: samples that count towards a density `level` at `point`."""
    squares, least = (samples**2).sum(axis=1), probability("cosine", cosine) ** 2 * point @ point
    aligned = (samples @ point) ** 2 >= least * squares
    return aligned & (squares >= point @ point) & (squares * (squares - least) * level <= 1)


def affine_densities(
    drift: Kernel, gain: Kernel, samples: ArrayLike, noise_std: float, states: ArrayLike
) -> tuple[Array, Array]:
    """h_f and h_g at `states`, for `samples` (x, u) of f(x) + g(x)·u under stationary kernels.

    With ū the largest |u|, σ_f² ≤ 2/(h_f·k_f) and σ_g² ≤ 2/(h_g·k_g·ū²). Small commands tell of f
    and large ones of g. h_g counts every sample that the proof admits, so more than (4.71) does.
    """
    known = np.atleast_2d(finite("samples", samples))
    drift_prior, _, drift_cross = _covariances(drift, known[:, :-1], states)
    gain_prior, _, gain_cross = _covariances(gain, known[:, :-1], states)
    squares, mixed = known[:, -1] ** 2, drift_prior * gain_prior
    drift_gaps = 2 * np.maximum(mixed * squares, drift_prior**2 - drift_cross**2)
    gain_gaps = mixed + gain_prior**2 * squares.max() - gain_cross**2 * squares
    return _densest(drift_gaps, drift_prior, noise_std), _densest(gain_gaps, gain_prior, noise_std)


def allowed_errors(
    loop: LinearLoop, states: Array, targets: Array, drift_limit: float, least_gain: float
) -> tuple[Array, Array]:
    """Propositions 4.2 and 4.3: errors η_f, η_g at `states` under which V = eᵀPe cannot grow.

    `targets` holds x_ref and r_ref along the reference, |f| ≤ `drift_limit` and g ≥ `least_gain`.
    Each error may use up half of V's decay ‖e‖². With s = 2|eᵀPb|, at the worst time,

        η_f = ‖e‖²/(2s),    η_g = g·‖e‖² / (2s·(|r_ref − θᵀe| + drift_limit + η_f) + ‖e‖²).
    """
    states = shaped("states", states, (len(states), loop.states))
    targets = shaped("targets", targets, (len(targets), loop.states + 1))
    errors = states[:, None] - targets[:, :-1]
    decay = (errors**2).sum(axis=2)
    lever = 4 * abs(errors @ Quadratic(loop).matrix @ loop.input_vector) + 1e-150
    drift = (decay / lever).min(axis=1)
    effort = abs(targets[:, -1] - errors @ loop.gains) + not_negative("drift_limit", drift_limit)
    shares = decay / (lever * (effort + drift[:, None]) + decay)
    return drift, positive("least_gain", least_gain) * shares.min(axis=1)


def required_density(allowed: ArrayLike, beta: float, prior: float) -> Array:
    """The h at which the error bound β·σ is at most `allowed`. `prior` is k, or k_g·ū² for g."""
    with np.errstate(divide="ignore"):
        return 2 * (positive("beta", beta) / finite("allowed", allowed)) ** 2 / positive("k", prior)


def log_ratio(actual: Array, required: Array) -> Array:
    """ρ = log(h / required h). New samples are worth most where it is lowest."""
    with np.errstate(divide="ignore"):
        return np.log(actual) - np.log(required)
