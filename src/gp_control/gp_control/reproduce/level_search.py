"""Corollary 3.1 as sections 3.2.4 and 4.2.4 evaluate it: by trying states, which proves nothing."""

import numpy as np
from gpytorch.kernels import Kernel
from scipy.interpolate import RegularGridInterpolator

from gp_control.arrays import Array
from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box
from gp_control.bounds.error_bound import ErrorBound
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.lyapunov_tubes import Quadratic
from gp_control.bounds.smoothness import sample_slope
from gp_control.laws.example import CIRCLE, LAP, LEAST_GAIN, cascade_gains, drift, input_gain
from gp_control.laws.law import ControlLaw, LearnedGain, affine_kernel
from gp_control.regression.loggp import LoGGP
from gp_control.reproduce.offline import DELTA, NOISE_STD, grid, likeliest_model, state_kernel

NOMINAL_GAIN = 20.0
LOOP = LinearLoop.integrators(cascade_gains(30, 5))
DOMAIN = Box([-2.5, -2.5, 1], [2.5, 2.5, 1])
SAMPLE_AXIS, TEST_AXIS = np.linspace(-2.5, 2.5, 7), np.linspace(-2.5, 2.5, 100)
POINTS = grid(TEST_AXIS, TEST_AXIS, np.ones(1))
"""The thesis's 10,000 states, with u = 1 so that the kernel's second summand is g."""
RINGS = np.outer(np.geomspace(3e-3, 0.45, 200), np.exp(2j * np.pi * np.arange(48) / 48)).ravel()


def grid_model(seed: int, lengthscales: int = 2, noise_std: float = NOISE_STD) -> LoGGP:
    """f and g − `NOMINAL_GAIN`, fitted to 49 states with two commands each.

    Each kernel has one lengthscale for each state, or one for both.
    """

    def kernel(logs: Array) -> Kernel:
        of_drift, of_gain = map(state_kernel, logs.reshape(2, -1))
        return affine_kernel(of_drift, of_gain, 2)

    inputs = grid(SAMPLE_AXIS, SAMPLE_AXIS, np.array([0.0, 5.0]))
    values = drift(inputs) + (input_gain(inputs) - NOMINAL_GAIN) * inputs[:, 2]
    return likeliest_model(inputs, values, seed, kernel, 2 * (1 + lengthscales), noise_std)


def learned_law(model: LoGGP) -> ControlLaw:
    return ControlLaw(LOOP, model, LearnedGain(NOMINAL_GAIN, LEAST_GAIN))


def component_bounds(model: LoGGP) -> list[ErrorBound]:
    """The library's, on f and on g."""
    return [bayesian_bound(model, DOMAIN, DELTA / 2, component=term) for term in (0, 1)]


def library_errors(model: LoGGP) -> Array:
    """μ_f, η_f, μ_g and η_g at the `POINTS`, (10000, 4)."""
    return np.hstack([part for bound in component_bounds(model) for part in bound.predict(POINTS)])


def printed_errors(model: LoGGP) -> Array:
    """The same by Theorem 2.2 as printed, which the thesis uses here:

        η = 2√(2·log(M(τ)/δ))·σ,    τ = min σ / (L_μ + L_σ + L_f).

    As there, L_μ and L_σ are taken from the grid, and L_f from the prior.
    """
    columns = []
    for term, kernel in enumerate(model.distinct_kernels[0].kernels):
        mean, variance = model.predict_component(POINTS, term)
        deviation = np.sqrt(variance)
        slopes = [
            np.hypot(*np.gradient(part.reshape(len(TEST_AXIS), -1), TEST_AXIS, TEST_AXIS)).max()
            for part in (mean, deviation)
        ]
        spacing = deviation.min() / (sum(slopes) + sample_slope(kernel, DOMAIN, DELTA))
        beta = 2 * np.sqrt(2 * (DOMAIN.log_cover(np.array([spacing])) - np.log(DELTA)))
        columns += [mean, beta * deviation]
    return np.hstack(columns)


def highest_level(model_errors: Array, *, rings: bool) -> float:
    """The highest V that meets (3.62) at 100 times, among the `POINTS` or on `RINGS`.

    V can grow only on a sliver about the reference, for which the points are too coarse. The rings
    lie about the reference, and `model_errors` are interpolated to them.
    """
    matrix, level, states, values = Quadratic(LOOP).matrix, 0.0, POINTS[:, :2], model_errors
    table = model_errors.reshape(len(TEST_AXIS), len(TEST_AXIS), -1).swapaxes(0, 1)
    between = RegularGridInterpolator((TEST_AXIS, TEST_AXIS), table)
    for target in map(CIRCLE.at, np.linspace(0, LAP, 100)):
        if rings:
            values = between(states := target[:2] + np.column_stack([RINGS.real, RINGS.imag]))
        errors, (mean, radius, gain, spread) = states - target[:2], values.T
        commands = (target[2] - errors @ LOOP.gains - mean) / (NOMINAL_GAIN + gain)
        slopes = errors @ matrix
        push = 2 * abs(slopes[:, 1]) * (radius + spread * abs(commands))
        grows = push >= (errors**2).sum(axis=1)
        level = (slopes * errors).sum(axis=1).max(where=grows, initial=level)
    return level
