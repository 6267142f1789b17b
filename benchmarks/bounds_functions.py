"""Random functions that meet each model-error bound's assumptions, for bounds_coverage.py.

A trial draws `count` functions, which are the outputs of one model. It yields the name of a bound,
its delta, and for each function the largest error over radius.
"""

import numpy as np
import torch
from gpytorch.kernels import LinearKernel, MaternKernel, RBFKernel, ScaleKernel

from gp_control import LoGGP
from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box
from gp_control.bounds.parametric import parametric_bound
from gp_control.bounds.rkhs import bounded_noise_bound, rkhs_bound
from gp_control.bounds.smoothness import sample_slope
from gp_control.regression.kernels import covariance

DELTAS = (0.1, 0.01)
NOISE = 0.1
SQUARE = Box([-3, -3], [3, 3])


def stationary(kind, lengthscale, variance=1.0, **options):
    kernel = ScaleKernel(kind(**options)).double()
    kernel.base_kernel.lengthscale = torch.tensor(lengthscale, dtype=torch.float64)
    kernel.outputscale = torch.tensor(variance, dtype=torch.float64)
    return kernel


def affine_kernel(lengthscale):
    """For f(x) + g(x)·u on the inputs (x₁, x₂, u). The priors of f and g are the same."""
    drift, gain = (stationary(RBFKernel, lengthscale, active_dims=[0, 1]) for _ in range(2))
    control = LinearKernel(active_dims=[2]).double()
    control.variance = torch.tensor(1.0, dtype=torch.float64)
    return drift + gain * control


def grid(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def with_control(points, control):
    return np.column_stack([points, np.broadcast_to(control, len(points))])


def draw(rng, kernel, count, *point_sets):
    """Samples of the prior at each set of points: (points, count) each."""
    points = np.vstack(point_sets)
    root = np.linalg.cholesky(covariance(kernel, points, points) + 1e-11 * np.eye(len(points)))
    values = root @ rng.normal(size=(len(points), count))
    return np.split(values, np.cumsum([len(points) for points in point_sets[:-1]]))


def fitted(kernel, inputs, targets, **options):
    model = LoGGP(kernel, NOISE, outputs=targets.shape[1], **options)
    model.add(inputs, targets)
    return model


def worst(bound, points, truth):
    mean, radius = bound.predict(points)
    return (abs(truth - mean) / radius).max(axis=0)


def bayesian_trials(name, model, domain, points, truth, **options):
    for delta in DELTAS:
        bound = bayesian_bound(model, domain, delta, each_output=True, **options)
        yield name, delta, worst(bound, points, truth)


CHECKS = grid(*[np.linspace(-3, 3, 25)] * 2)


def prior_samples(rng, count):
    kernel = stationary(MaternKernel, [1.0, 2.0], 2.0, nu=2.5, ard_num_dims=2)
    inputs = rng.uniform(-3, 2, (100, 2))
    at_inputs, truth = draw(rng, kernel, count, inputs, CHECKS)
    targets = at_inputs + NOISE * rng.normal(size=at_inputs.shape)
    exact = fitted(kernel, inputs, targets)
    yield from bayesian_trials("Bayesian", exact, SQUARE, CHECKS, truth)
    yield from bayesian_trials(
        "Bayesian, proportional", exact, SQUARE, CHECKS, truth, proportional=True
    )
    for aggregation in ("moe", "gpoe", "rbcm"):
        tree = fitted(kernel, inputs, targets, leaf_size=25, aggregation=aggregation)
        yield from bayesian_trials(f"Bayesian, LoG-GP {aggregation}", tree, SQUARE, CHECKS, truth)
    surface = truth.reshape(25, 25, count)
    slopes = np.maximum(*(abs(np.diff(surface, axis=i)).max(axis=(0, 1)) / 0.25 for i in (0, 1)))
    for delta in DELTAS:
        yield "sample's Lipschitz constant", delta, slopes / sample_slope(kernel, SQUARE, delta)


def along_a_curve(rng, count):
    """A closed curve in 21 inputs. It is checked between the points that the bound is given."""
    kernel, domain = stationary(RBFKernel, 3.0), Box([-2] * 21, [2] * 21)
    angles = np.linspace(0, 2 * np.pi, 41)[:, None] * rng.integers(1, 3, 21)
    knots = np.sin(angles + rng.uniform(0, 2 * np.pi, 21))
    points = np.linspace(knots[:-1], knots[1:], 10, endpoint=False).reshape(-1, 21)
    inputs = rng.choice(points, 60) + 0.02 * rng.normal(size=(60, 21))
    at_inputs, truth = draw(rng, kernel, count, inputs, points)
    model = fitted(kernel, inputs, at_inputs + NOISE * rng.normal(size=at_inputs.shape))
    yield from bayesian_trials("Bayesian, on a curve", model, domain, points, truth, curve=knots)


def components(rng, count):
    kernel, domain = affine_kernel(1.5), Box([-3, -3, 1], [3, 3, 1])
    states, controls = rng.uniform(-3, 3, (80, 2)), rng.uniform(-3, 3, 80)
    at_inputs, truth = draw(rng, stationary(RBFKernel, 1.5), 2 * count, states, CHECKS)
    targets = at_inputs[:, :count] + at_inputs[:, count:] * controls[:, None]
    targets += NOISE * rng.normal(size=targets.shape)
    model, points = fitted(kernel, with_control(states, controls), targets), with_control(CHECKS, 1)
    for index, name in enumerate(("Bayesian, summand", "Bayesian, factor")):
        part = truth[:, index * count : (index + 1) * count]
        yield from bayesian_trials(name, model, domain, points, part, component=index)


def hardest_of_norm_one(rng, count):
    """Each function is the one that the exact posterior mean misses most, at a random point.

    The noise is ±NOISE: at random for the bounds that allow that, or else against the model.
    """
    kernel, inputs = stationary(MaternKernel, 2.0, nu=1.5), rng.uniform(-3, 2, (60, 2))
    both = np.vstack([inputs, CHECKS])
    gram, chosen = covariance(kernel, both, both), 60 + rng.integers(len(CHECKS), size=count)
    influence = np.linalg.solve(gram[:60, :60] + NOISE**2 * np.eye(60), gram[:60, chosen])
    sections = np.vstack([-influence, np.eye(len(both))[60:, chosen]])
    values = gram @ sections
    at_inputs, truth = np.split(values / np.sqrt((sections * values).sum(axis=0)), [60])
    random = at_inputs + NOISE * rng.choice([-1, 1], at_inputs.shape)
    hostile = at_inputs - NOISE * np.sign(influence)
    for suffix, leaf_size in (("", 60), (", LoG-GP", 20)):
        model = fitted(kernel, inputs, random, leaf_size=leaf_size)
        for delta in DELTAS:
            bound = rkhs_bound(model, SQUARE, delta, norm=1, adaptive=False, each_output=True)
            yield "RKHS" + suffix, delta, worst(bound, CHECKS, truth)
        model = fitted(kernel, inputs, hostile, leaf_size=leaf_size)
        bound = bounded_noise_bound(model, SQUARE, norm=1, noise_bound=NOISE)
        yield "bounded noise" + suffix, 0.0, worst(bound, CHECKS, truth)


def linear_in_features(rng, count):
    """Weights on the edge of what is assumed, with Gaussian noise and with noise of ±NOISE."""
    kernel, domain = LinearKernel(ard_num_dims=6).double(), Box([-1] * 6, [1] * 6)
    variances, directions = rng.uniform(0.01, 1, (6, 1)), rng.normal(size=(6, count))
    kernel.variance = torch.tensor(variances.T)
    weights = variances * directions / np.linalg.norm(directions, axis=0)
    inputs, points = rng.uniform(-1, 1, (12, 6)), rng.uniform(-1, 1, (600, 6))
    noise = NOISE * rng.normal(size=(12, count))
    model = fitted(kernel, inputs, inputs @ weights + noise)
    for delta in DELTAS:
        bound = parametric_bound(model, domain, delta, weight_bound=1, each_output=True)
        yield "parametric", delta, worst(bound, points, points @ weights)
    model = fitted(kernel, inputs, inputs @ weights + NOISE * np.sign(noise))
    bound = parametric_bound(model, domain, weight_bound=1, noise_bound=NOISE)
    yield "parametric, bounded noise", 0.0, worst(bound, points, points @ weights)


TRIALS = (prior_samples, along_a_curve, components, hardest_of_norm_one, linear_in_features)
