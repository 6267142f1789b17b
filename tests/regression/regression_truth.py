"""Kernels, samples and dense references that share no arithmetic with the compiled model."""

import gpytorch
import numpy as np
import torch
from gpytorch import kernels


def rbf(lengthscales=(1.0, 1.5, 2.0), variance=1.3):
    kernel = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=len(lengthscales)))
    kernel.base_kernel.lengthscale, kernel.outputscale = torch.tensor(lengthscales), variance
    return kernel


def samples(count, outputs=1, inputs=3, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(count, inputs))
    y = np.sin(z @ np.cos(np.arange(inputs * outputs)).reshape(inputs, outputs))
    return z, y + 0.05 * rng.normal(size=y.shape)


def trend_samples(count, seed=0):
    """Two outputs that share five weights."""
    z, y = samples(count, 2, seed=seed)
    features = np.cos(z @ np.sin(np.arange(30.0) ** 2).reshape(3, 10) * 3).reshape(count, 2, 5)
    return z, y + features @ [1.0, -0.5, 0.3, 2.0, 0.0], features


def gram(kernel, a, b):
    return kernel(torch.tensor(a), torch.tensor(b)).to_dense().detach().numpy()


def gpytorch_posterior(leaf, z):
    """Mean and variance, (n, outputs), from the leaf's ExactGPs."""
    with torch.no_grad(), gpytorch.settings.min_variance(double_value=0.0):
        posteriors = [gp(torch.tensor(z)) for gp in leaf.to_gpytorch()]
        return np.moveaxis([[p.mean.numpy(), p.variance.numpy()] for p in posteriors], 0, 2)


def mixture_of_gpytorch_leaves(model, z):
    ids, weights = model.weights(z)
    means, variances = np.stack([gpytorch_posterior(model.leaf(i), z) for i in ids], axis=1)
    mean = np.einsum("nl,lnj->nj", weights, means)
    return mean, np.einsum("nl,lnj->nj", weights, variances + (means - mean) ** 2)


def joint_posterior(model, leaf, z, features):
    """One dense GP over all outputs of a leaf, with the trend written into the kernel."""
    outputs, held = model.outputs, leaf.size * model.outputs
    inputs = np.vstack([leaf.inputs, z])
    stacked = np.concatenate([leaf.features, features]).reshape(len(inputs) * outputs, -1)
    prior = stacked @ stacked.T
    for j, kernel in enumerate(model.kernels):
        prior[j::outputs, j::outputs] += gram(kernel, inputs, inputs)
    noisy = prior[:held, :held] + np.diag(leaf.noise_variance.ravel())
    gain = np.linalg.solve(noisy, prior[:held, held:]).T
    covariance = prior[held:, held:] - gain @ prior[:held, held:]
    blocks = np.einsum("ninj->nij", covariance.reshape(len(z), outputs, len(z), outputs))
    return (gain @ leaf.targets.ravel()).reshape(len(z), outputs), blocks


def same_state(a, b):
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)
