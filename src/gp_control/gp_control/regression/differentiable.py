"""The posterior in torch, for what needs more of a kernel than its values: slopes and terms.

The leaves' factors come from the compiled model. Formulas are those of `compiled.prediction`.
"""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
import torch
from gpytorch.kernels import AdditiveKernel, Kernel
from torch import Tensor

from gp_control.arrays import Array
from gp_control.errors import InputError
from gp_control.regression.compiled.prediction import TINY
from gp_control.regression.compiled.records import NONE
from gp_control.regression.core import Core
from gp_control.regression.prior_mean import PriorMean


def _weight(core: Core, index: int, z: Tensor) -> Tensor:
    """A leaf's weight, (n, 1): the product of the ramps above it."""
    nodes, path = core.nodes, [index]
    while path[-1]:
        path.append(int(nodes["parent"][path[-1]]))
    splits = nodes[path[1:]]
    side = torch.tensor(np.where(splits["low"] == path[:-1], -1.0, 1.0))
    reach = torch.tensor(splits["reach"].copy())
    offset = side * (z[:, splits["column"].tolist()] - torch.tensor(splits["position"].copy()))
    share = (0.5 + 0.5 * offset / reach.clamp(min=TINY)).clamp(0.0, 1.0).where(reach > 0, 1.0)
    if not core.settings.recipe:
        share = share * share * (3.0 - 2.0 * share)
    return share.prod(1, keepdim=True)


def _posterior(
    core: Core, index: int, kernels: list[Kernel], z: Tensor, features: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """A leaf's mean, its variance, and the log of how far it has cut the kernel's; (n, outputs).

    NONE stands for a leaf without samples.
    """
    size = core.settings.trend_size
    prior = torch.stack([kernel(z, diag=True) for kernel in kernels], dim=1)
    mean, variance = torch.zeros(features.shape[:2], dtype=z.dtype), prior
    if index != NONE and core.nodes[index]["block"] != NONE and core.nodes[index]["size"]:
        samples = {name: torch.tensor(view) for name, view in core.read(index).items()}
        whitener = torch.tensor(core.whitener(index))
        cross = torch.stack([kernel(z, samples["inputs"]).to_dense() for kernel in kernels])
        whitened = cross @ whitener.mT
        smoother = (whitened @ whitener).expand(features.shape[1], -1, -1)
        mean = torch.einsum("jns,sj->nj", smoother, samples["targets"])
        features = features - torch.einsum("jns,sjt->njt", smoother, samples["features"])
        variance = prior - whitened.square().sum(2).T
    gain = (prior.clamp(min=TINY) / variance.clamp(min=TINY)).log()
    mean = mean + features @ torch.tensor(core.trend["mean"][:size])
    spread = features @ torch.tensor(core.trend["root"][:, :size]).T
    return mean, (variance + spread.square().sum(2)).clamp(min=TINY), gain


def _experts(
    core: Core, kernels: list[Kernel], z: Tensor, features: Tensor
) -> Iterator[tuple[Tensor, ...]]:
    """For each active leaf: its rows, its weights there, and its `_posterior`."""
    all_rows, leaves, _ = core.weigh(z.detach().numpy())
    for index in np.unique(leaves).tolist():
        rows = torch.tensor(all_rows[leaves == index])
        posterior = _posterior(core, index, kernels, z[rows], features[rows])
        yield rows, _weight(core, index, z[rows]), *posterior


def _mean(core: Core, z: Tensor, features: Tensor) -> Tensor:
    aggregation = core.settings.aggregation
    claimed = total = weighted = torch.zeros(features.shape[:2], dtype=z.dtype)
    for rows, weight, mean, variance, gain in _experts(core, core.kernels, z, features):
        share = (0.5 * weight * gain if aggregation == "rbcm" else weight).expand_as(mean)
        claimed = claimed.index_add(0, rows, share)
        share = share if aggregation == "moe" else share / variance
        total, weighted = total.index_add(0, rows, share), weighted.index_add(0, rows, share * mean)
    if aggregation == "rbcm":
        mean, variance, _ = _posterior(core, NONE, core.kernels, z, features)
        share = (1.0 - claimed) / variance
        total, weighted = total + share, weighted + share * mean
    return weighted / total


@torch.enable_grad()
def gradient(
    core: Core, prior_mean: PriorMean, points: Array, features: Array, feature_gradient: Array
) -> Array:
    """∂mean/∂z, (n, outputs, inputs)."""
    if not len(points):
        return np.empty((0, features.shape[1], core.inputs))
    z = torch.tensor(points, requires_grad=True)
    moved = torch.einsum("njti,ni->njt", torch.tensor(feature_gradient), z - z.detach())
    mean = _mean(core, z, torch.tensor(features) + moved)
    if prior_mean.modules:
        mean = mean + torch.stack([module(z) for module in prior_mean.modules], dim=1)
    rows = [torch.autograd.grad(output, z, retain_graph=True)[0] for output in mean.sum(0)]
    return torch.stack(rows, dim=1).numpy()


def _term(kernel: Kernel, term: int) -> Kernel:
    if not isinstance(kernel, AdditiveKernel):
        raise InputError(f"Components need a sum of kernels, not a {type(kernel).__name__}.")
    if not isinstance(term, Integral) or not 0 <= term < len(kernel.kernels):
        raise InputError(f"term is {term!r}; it must be from 0 to {len(kernel.kernels) - 1}.")
    alone = AdditiveKernel(kernel.kernels[term])
    alone.active_dims = kernel.active_dims
    return alone


@torch.no_grad()
def component(core: Core, points: Array, term: int) -> tuple[Array, Array]:
    """Mean k_iᵀK⁻¹y and variance k_i(z, z) − k_iᵀK⁻¹k_i of a term, as a mixture over the leaves."""
    kernels = [_term(kernel, term) for kernel in core.kernels]
    shape = (len(points), core.settings.outputs)
    features = torch.zeros((*shape, core.settings.trend_size), dtype=torch.float64)
    experts = list(_experts(core, kernels, torch.tensor(points), features))
    mean, variance = torch.zeros((2, *shape), dtype=torch.float64)
    for rows, weight, leaf_mean, _, _ in experts:
        mean[rows] += weight * leaf_mean
    for rows, weight, leaf_mean, leaf_variance, _ in experts:
        variance[rows] += weight * (leaf_variance + (leaf_mean - mean[rows]).square())
    return mean.numpy(), variance.numpy()
