"""What `LoGGP` is measured against: the thesis's recipe in NumPy and LAPACK, and GPyTorch."""

import math
import random

import gpytorch
import numpy as np
import torch
from scipy.linalg.blas import dtpsv
from scipy.linalg.lapack import dpotrf


def squared_exponential(lengthscales, signal_std):
    kernel = gpytorch.kernels.ScaleKernel(
        gpytorch.kernels.RBFKernel(ard_num_dims=len(lengthscales))
    ).double()
    kernel.base_kernel.lengthscale = torch.tensor(lengthscales, dtype=torch.float64)
    kernel.outputscale = torch.tensor(float(signal_std) ** 2, dtype=torch.float64)
    return kernel


class _Node:
    """A leaf until it splits. Inputs are in lengthscales; the Cholesky factor is packed by rows."""

    def __init__(self, capacity, width, depth):
        self.children, self.size, self.depth = None, 0, depth
        self.inputs, self.half_norms = np.empty((capacity, width)), np.empty(capacity)
        self.targets, self.whitened = np.empty(capacity), np.empty(capacity)
        self.factor = np.empty(capacity * (capacity + 1) // 2)


class NumpyLoGGP:
    """Algorithms 5.1 and 5.2 with the settings of section 5.1.6, for one output.

    Nothing is reallocated, a kernel vector is one matrix-vector product, and a prediction or an
    update is one triangular solve in BLAS.
    """

    def __init__(self, lengthscales, signal_std, noise_std, leaf_size=100, seed=0):
        self.lengthscales, self.leaf_size = np.asarray(lengthscales), leaf_size
        self.signal, self.noise = float(signal_std) ** 2, float(noise_std) ** 2
        self.log_signal = math.log(self.signal)
        self.random = random.Random(seed).random
        self.root = _Node(leaf_size, len(lengthscales), 0)

    def _whiten(self, leaf, scaled, half_norm):
        exponent = leaf.inputs[: leaf.size].dot(scaled)
        exponent -= leaf.half_norms[: leaf.size]
        exponent += self.log_signal - half_norm
        np.exp(exponent, out=exponent)
        return dtpsv(leaf.size, leaf.factor, exponent, trans=1, overwrite_x=1)

    def _split(self, node):
        raw = node.inputs * self.lengthscales
        node.column = int(np.ptp(raw, axis=0).argmax())
        node.position = float(raw[:, node.column].mean())
        gram = raw @ raw.T
        norms = gram.diagonal()
        diameter = math.sqrt((norms[:, None] + norms - 2 * gram).max())
        node.overlap = diameter / (100 * (node.depth / 10 + 1))
        shares = (raw[:, node.column] - node.position) / node.overlap + 0.5
        upper = shares > [self.random() for _ in shares]
        node.children = [self._child(node, rows) for rows in (~upper, upper)]
        del node.inputs, node.half_norms, node.targets, node.whitened, node.factor

    def _child(self, node, rows):
        leaf = _Node(*node.inputs.shape, node.depth + 1)
        inputs, half_norms, targets = node.inputs[rows], node.half_norms[rows], node.targets[rows]
        n = leaf.size = len(inputs)
        leaf.inputs[:n], leaf.half_norms[:n], leaf.targets[:n] = inputs, half_norms, targets
        kernel = np.exp(inputs @ inputs.T - half_norms - (half_norms - self.log_signal)[:, None])
        kernel.flat[:: n + 1] += self.noise
        leaf.factor[: n * (n + 1) // 2] = dpotrf(kernel, lower=1)[0][np.tri(n, dtype=bool)]
        leaf.whitened[:n] = dtpsv(n, leaf.factor, targets, trans=1)
        return leaf

    def add(self, z, y):
        node, values = self.root, z.tolist()
        while node.children or node.size == self.leaf_size:
            if not node.children:
                self._split(node)
            share = (values[node.column] - node.position) / node.overlap + 0.5
            node = node.children[share >= 1 or (share > 0 and share > self.random())]
        scaled, n = z / self.lengthscales, node.size
        half_norm, start = 0.5 * scaled.dot(scaled), n * (n + 1) // 2
        row = self._whiten(node, scaled, half_norm) if n else np.empty(0)
        pivot = math.sqrt(self.signal + self.noise - row.dot(row))
        node.factor[start : start + n], node.factor[start + n] = row, pivot
        node.whitened[n] = (y - row.dot(node.whitened[:n])) / pivot
        node.inputs[n], node.half_norms[n], node.targets[n] = scaled, half_norm, y
        node.size += 1

    def predict(self, z):
        scaled, values = z / self.lengthscales, z.tolist()
        half_norm, mean, moment = 0.5 * scaled.dot(scaled), 0.0, 0.0
        pending = [(self.root, 1.0)]
        while pending:
            node, weight = pending.pop()
            while node.children:
                share = (values[node.column] - node.position) / node.overlap + 0.5
                if 0 < share < 1:
                    pending.append((node.children[0], weight * (1 - share)))
                    weight *= share
                node = node.children[share > 0]
            row = self._whiten(node, scaled, half_norm)
            leaf_mean = row.dot(node.whitened[: node.size])
            mean += weight * leaf_mean
            moment += weight * (self.signal - row.dot(row) + leaf_mean * leaf_mean)
        return mean, moment - mean * mean


class OnePerOutput:
    """The thesis learns each output with its own tree (section 2.1.4)."""

    def __init__(self, models):
        self.models = models

    def add(self, z, y):
        for model, target in zip(self.models, y.tolist(), strict=True):
            model.add(z, target)

    def predict(self, z):
        return [model.predict(z) for model in self.models]


class GpytorchLeaf(gpytorch.models.ExactGP):
    """One leaf of typical size and no tree. An update is GPyTorch's rank-one fantasy update."""

    def __init__(self, kernel, noise_std, inputs, targets):
        likelihood = gpytorch.likelihoods.GaussianLikelihood().double()
        likelihood.noise = noise_std**2
        super().__init__(torch.tensor(inputs), torch.tensor(targets), likelihood)
        self.kernel = kernel
        self.eval().requires_grad_(False)

    def forward(self, z):
        return gpytorch.distributions.MultivariateNormal(z.new_zeros(len(z)), self.kernel(z))

    def add(self, z, y):
        self.get_fantasy_model(torch.tensor(z[None]), torch.tensor([y]))

    def predict(self, z):
        with gpytorch.settings.fast_pred_var():
            posterior = self(torch.tensor(z[None]))
            return posterior.mean, posterior.variance
