"""What sections 3.1.4 and 3.2.4 share: a model fitted to a grid, and a run on the circle."""

from collections.abc import Callable

import numpy as np
from gpytorch.kernels import Kernel
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from gp_control.arrays import Array
from gp_control.bounds.domain import Box
from gp_control.control.prior import squared_exponential
from gp_control.laws import example
from gp_control.laws.law import ControlLaw, KnownGain
from gp_control.laws.simulation import simulate
from gp_control.laws.strategies import exact_model
from gp_control.regression.kernels import covariance
from gp_control.regression.loggp import LoGGP

NOISE_STD, DELTA, STEP = 0.1, 0.01, 0.01
DOMAIN = Box([-5, -5], [5, 5])
GAIN = KnownGain(lambda x: float(example.input_gain(x)), example.LEAST_GAIN, example.GAIN_SLOPE)
PATH = example.CIRCLE.states(STEP * np.arange(1251))
"""Two laps, nearly."""


def grid(*axes: Array) -> Array:
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))


def state_kernel(logs: Array) -> Kernel:
    """A squared exponential, from the logarithms of its deviation and one or two lengthscales."""
    return squared_exponential(np.exp(logs[0]), np.exp(logs[1:]) * np.ones(2), range(2))


def likeliest_model(
    inputs: Array,
    values: Array,
    seed: int,
    kernel: Callable[[Array], Kernel] = state_kernel,
    logs: int = 3,
    noise_std: float = NOISE_STD,
) -> LoGGP:
    """An exact GP on noisy `values`, whose kernel maximises the plain likelihood."""
    targets = values + noise_std * np.random.default_rng(seed).normal(size=len(values))

    def surprise(point: Array) -> float:
        gram = covariance(kernel(point), inputs, inputs) + noise_std**2 * np.eye(len(inputs))
        return -multivariate_normal.logpdf(targets, cov=gram)

    fits = [minimize(surprise, np.full(logs, start)) for start in (0.0, 1.0)]
    best = min(fits, key=lambda fit: fit.fun).x
    model = exact_model(kernel(best), noise_std, len(inputs))
    model.add(inputs, targets)
    return model


def follow_circle(law: ControlLaw) -> tuple[Array, Array]:
    """Times and errors along `PATH`. At 5 kHz the law is as good as continuous."""
    circle, duration = example.CIRCLE, STEP * (len(PATH) - 1)
    run = simulate(example.plant, lambda t, x: law.command(x, circle.at(t)), PATH[0], duration, 5e3)
    return run.times, run.errors(circle)


def sampled_slope(function: Callable[[Array], Array], width: float) -> float:
    """The steepest slope on a grid over ±width. That estimates a Lipschitz constant from below."""
    axis = np.linspace(-width, width, 101)
    values = function(grid(axis, axis)).reshape(len(axis), -1)
    return float(np.hypot(*np.gradient(values, axis, axis)).max())
