"""Bounds on stacks of small matrices, cheaper than their eigenvalues."""

import numpy as np

from gp_control.arrays import Array


def largest_eigenvalue(symmetric: Array) -> Array:
    """Bound |λ| for each matrix of a stack (..., n, n) by (Σ λ³²)^(1/32).

    That is at most n^(1/32) too large: 6 % for seven equal eigenvalues, and usually nothing.
    """
    size = np.sqrt(np.einsum("...ij,...ij->...", symmetric, symmetric)) + 1e-300
    power = symmetric / size[..., None, None]
    for _ in range(4):
        power = power @ power
    return size * np.einsum("...ij,...ij->...", power, power) ** (1 / 32)


def scaled_peak(ceiling: Array, scale: Array) -> float:
    """Bound the eigenvalues of diag(`scale`) A diag(`scale`) for all A with |A| ≤ `ceiling`."""
    return float(np.linalg.eigvalsh(ceiling * scale * scale[:, None])[-1])


def spectral_norm(matrices: Array) -> Array:
    """Bound the largest singular value of each matrix of a stack (..., m, n)."""
    return np.sqrt(largest_eigenvalue(matrices @ matrices.swapaxes(-1, -2)))


def congruent(root: Array, matrices: Array) -> Array:
    """R A Rᵀ for stacks of R and A."""
    return root @ matrices @ root.swapaxes(-1, -2)


def norms(root: Array, vectors: Array) -> Array:
    """‖R x‖ for stacks of R and x."""
    return np.sqrt(((root @ vectors[..., None]) ** 2).sum(axis=(-1, -2)))


def box_norms(metric: Array, half_widths: Array) -> Array:
    """Bound √(xᵀ A x) over |x| ≤ `half_widths`, for stacks of metrics A."""
    return np.sqrt(np.einsum("...i,...ij,...j->...", half_widths, abs(metric), half_widths))
