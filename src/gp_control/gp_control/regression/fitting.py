"""Hyperparameters by GPyTorch's marginal likelihood, summed over leaves (thesis Remark 5.4)."""

import contextlib
import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import gpytorch
import numpy as np
import torch
from gpytorch.kernels import Kernel
from linear_operator import to_linear_operator
from linear_operator.utils.errors import NanError, NotPSDError
from torch import Tensor

from gp_control.arrays import Array
from gp_control.errors import InputError
from gp_control.regression.settings import whole

if TYPE_CHECKING:
    from gp_control.regression.leaf_set import LeafSet

# Relative to k(z, z). Noise-free samples would otherwise drive the noise to a singular matrix.
LEAST_NOISE = 1e-8


@dataclass(frozen=True)
class Samples:
    """A leaf's inputs, what the prior mean and the trend leave of its targets, and their noise."""

    inputs: Array  # (size, inputs)
    residuals: Array  # (size, outputs)
    extra_variance: Array  # (size, 1) or (size, outputs)

    @classmethod
    def of(cls, model: "LeafSet", leaf_id: int) -> "Samples":
        held = model._core.read(model._resident_index(leaf_id))
        residuals = held["targets"] - held["features"] @ model.trend_weights
        return cls(held["inputs"].copy(), residuals, held["extra_variance"].copy())


def chosen_leaves(model: "LeafSet", count: int) -> list[int]:
    """Resident leaves that have samples, spread evenly from the oldest to the newest."""
    if not model.resident_samples:
        raise InputError("There is nothing to fit to: the model holds no samples.")
    resident = model._core.resident()
    ids = resident[model._core.nodes["size"][resident] > 0] + model.first_id
    picks = np.linspace(0, len(ids) - 1, min(whole("leaves", count, 1), len(ids)))
    return ids[picks.round().astype(int)].tolist()


def raw_parameters(kernel: Kernel) -> list[Array]:
    return [raw.detach().numpy().copy() for raw in kernel.parameters()]


def set_raw_parameters(kernel: Kernel, values: Sequence[Array]) -> None:
    for raw, value in zip(kernel.parameters(), values, strict=True):
        raw.data = torch.from_numpy(value)


def coordinates(kernel: Kernel) -> list[Tensor]:
    """Each parameter in the scale on which it changes evenly: the log, if it must be positive."""
    return [
        constraint.transform(raw).log() if _is_positive(constraint) else raw
        for _, raw, constraint in kernel.named_parameters_and_constraints()
    ]


def move_to(kernel: Kernel, position: Sequence[Tensor]) -> None:
    """The inverse of `coordinates`, for the parameters that are not frozen."""
    parameters = kernel.named_parameters_and_constraints()
    for (_, raw, constraint), value in zip(parameters, position, strict=True):
        if raw.requires_grad:
            value = constraint.inverse_transform(value.exp()) if _is_positive(constraint) else value
            raw.data = value.detach().clone()


def _is_positive(constraint: gpytorch.constraints.Interval | None) -> bool:
    return (
        constraint is not None and constraint.enforced and bool(constraint.lower_bound.min() >= 0)
    )


def _log_likelihood(kernel: Kernel, log_noise_std: Tensor, batches: list[list[Tensor]]) -> Tensor:
    total = sum(
        prior.log_prob(value(module)).sum() for _, module, prior, value, _ in kernel.named_priors()
    )
    for inputs, residuals, extra_variance in batches:
        covariance = kernel(inputs).to_dense()[:, None]
        least = LEAST_NOISE * covariance.diagonal(dim1=-2, dim2=-1)
        noise = (2 * log_noise_std).exp()[:, None] + extra_variance + least
        noisy = to_linear_operator(covariance + noise.diag_embed())
        marginal = gpytorch.distributions.MultivariateNormal(torch.zeros_like(noise), noisy)
        total = total + marginal.log_prob(residuals).sum()
    return torch.as_tensor(total)


def _batches(samples: Sequence[Samples], outputs: slice) -> list[list[Tensor]]:
    """Leaves of one size stacked: inputs, then residuals and extra variances an output."""
    batches = []
    for size in sorted({len(leaf.inputs) for leaf in samples}):
        rows = [
            (leaf.inputs, leaf.residuals.T[outputs], leaf.extra_variance.T[outputs])
            for leaf in samples
            if len(leaf.inputs) == size
        ]
        batches.append([torch.tensor(np.stack(arrays)) for arrays in zip(*rows, strict=True)])
    return batches


def _fit_one(
    kernel: Kernel, noise_std: Sequence[float], batches: list, iterations: int, spread: float
) -> list[float]:
    """Fit `kernel` in place, and return the noise."""
    log_noise_std = torch.tensor(np.log(noise_std), requires_grad=True)
    start = [value.detach().clone() for value in (*coordinates(kernel), log_noise_std)]
    free = [raw for raw in (*kernel.parameters(), log_noise_std) if raw.requires_grad]
    optimiser = torch.optim.LBFGS(free, max_iter=iterations, line_search_fn="strong_wolfe")
    count = sum(residuals.numel() for _, residuals, _ in batches)
    lowest, best = math.inf, [raw.detach().clone() for raw in free]

    def loss() -> Tensor:
        nonlocal lowest, best
        optimiser.zero_grad()
        moves = zip((*coordinates(kernel), log_noise_std), start, strict=True)
        penalty = sum((now - then).square().sum() for now, then in moves) / (2 * spread**2)
        value = (penalty - _log_likelihood(kernel, log_noise_std, batches)) / count
        value.backward()
        if value.item() < lowest:
            lowest, best = value.item(), [raw.detach().clone() for raw in free]
        return value

    # A line search can overshoot to where the matrix is singular; the best point so far stands.
    with contextlib.suppress(NanError, NotPSDError):
        optimiser.step(loss)
    if not math.isfinite(lowest):
        raise InputError("The marginal likelihood cannot be evaluated at these hyperparameters.")
    for raw, value in zip(free, best, strict=True):
        raw.data, raw.grad = value, None
    return log_noise_std.detach().exp().tolist()


@torch.enable_grad()
def fit(
    kernels: Sequence[Kernel],
    noise_std: Sequence[float],
    samples: Sequence[Samples],
    iterations: int,
    spread: float,
) -> tuple[list[Kernel], list[float]]:
    """The kernels and noise levels that make the samples most probable, by L-BFGS.

    The kernels' own priors, constraints and frozen parameters hold. Beyond those, the log of each
    hyperparameter has a normal prior of standard deviation `spread` about its starting value:
    samples from one path say nothing of most lengthscales, which would otherwise run away.
    """
    check_options(iterations, spread)
    fitted, levels = copy.deepcopy(list(kernels)), []
    with gpytorch.settings.fast_computations(log_prob=False):
        for index, kernel in enumerate(fitted):
            outputs = slice(index, index + 1) if len(fitted) > 1 else slice(None)
            batches = _batches(samples, outputs)
            levels += _fit_one(kernel, noise_std[outputs], batches, iterations, spread)
    return fitted, levels


def check_options(iterations: int, spread: float) -> None:
    whole("iterations", iterations, 1)
    if not spread > 0:
        raise InputError(f"spread is {spread!r}; it must be positive.")
