"""Densities and what they promise, against GPyTorch's own posterior variance."""

import numpy as np
import pytest
from gpytorch.kernels import LinearKernel, MaternKernel, RBFKernel, ScaleKernel
from hypothesis import given, settings
from hypothesis import strategies as st

from gp_control.bounds import density
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.lyapunov_tubes import Quadratic
from gp_control.errors import InputError
from gp_control.regression.kernels import covariance

SEEDED = settings(derandomize=True, deadline=None, max_examples=25)
SEEDS, NOISES = st.integers(0, 10**6), st.sampled_from([0.02, 0.3, 2.0])
LINEAR = LinearKernel().double()
LINEAR.variance = 1.0
STATIONARY = [ScaleKernel(k).double() for k in (RBFKernel(), MaternKernel(1.5), MaternKernel(2.5))]


def posterior_variance(prior, cross, gram, noise):
    solved = np.linalg.solve(gram + noise**2 * np.eye(len(gram)), cross.T)
    return prior - (cross * solved.T).sum(axis=1)


def cloud(seed):
    random = np.random.default_rng(seed)
    centre, spread = random.normal(size=2), 10 ** random.uniform(-2, 0.5)
    return centre + spread * random.normal(size=(2, 40, 2))


@SEEDED
@given(SEEDS, NOISES, st.sampled_from([*STATIONARY, LINEAR, LINEAR + STATIONARY[0]]))
def test_the_variance_is_below_both_bounds(seed, noise, kernel):
    samples, points = cloud(seed)
    prior, cross = covariance(kernel, points), covariance(kernel, points, samples)
    true = posterior_variance(prior, cross, covariance(kernel, samples, samples), noise)
    assert np.all(true <= density.variance_bound(kernel, samples, noise, points) + 1e-9)
    assert np.all(true * density.density(kernel, samples, noise, points) * prior <= 2)


def test_repeated_samples_make_the_bounds_tight():
    kernel, samples, point = RBFKernel().double(), np.zeros((20, 1)), np.zeros((1, 1))
    assert density.variance_bound(kernel, samples, 0.1, point) == pytest.approx(0.01 / 20.01)
    assert density.density(kernel, samples, 0.1, point) == pytest.approx(20 / 0.01)


@SEEDED
@given(SEEDS, NOISES)
def test_the_density_is_the_largest_that_meets_its_definition(seed, noise):
    (samples, points), kernel = cloud(seed), STATIONARY[0]
    prior, cross = covariance(kernel, points), covariance(kernel, points, samples)
    levels = density.density(kernel, samples, noise, points)
    for factor, met in ((0.999, True), (1.001, False)):
        counts = (prior[:, None] ** 2 - cross**2 <= 1 / (factor * levels[:, None])).sum(axis=1)
        assert np.all((counts >= factor * levels * noise**2 * prior) == met)


@pytest.mark.parametrize("kernel", STATIONARY)
def test_the_ball_is_nearly_the_set_that_counts(kernel):
    radius = density.ball_radius(kernel, Box([-1], [1]), 1e4)
    near = covariance(kernel, np.zeros((1, 1)), radius * np.array([[0.0], [1.0], [1.05]]))[0]
    assert near[0] ** 2 - near[1] ** 2 <= 1e-4 < near[0] ** 2 - near[2] ** 2


def test_the_cone_holds_only_samples_that_count():
    samples, point = np.random.default_rng(0).uniform(-2, 2, (20000, 2)), np.array([1.0, 0.3])
    inside = samples[density.in_cone(samples, point, 1.0, 0.8)]
    squares = (inside**2).sum(axis=1)
    assert squares.min() >= point @ point
    assert 0.95 < (squares**2 - (inside @ point) ** 2).max() <= 1


@SEEDED
@given(SEEDS, NOISES, st.sampled_from([0.1, 1.0, 30.0]))
def test_drift_and_gain_each_have_their_density(seed, noise, size):
    (states, points), (drift, gain, _) = cloud(seed), STATIONARY
    commands = size * np.random.default_rng(seed).choice([-1.0, -0.01, 0.0, 0.9, 1.0], len(states))
    gram = covariance(drift, states, states)
    gram += covariance(gain, states, states) * np.outer(commands, commands)
    levels = density.affine_densities(drift, gain, np.c_[states, commands], noise, points)
    for kernel, factor, level in zip((drift, gain), (1.0, commands), levels, strict=True):
        prior, cross = covariance(kernel, points), covariance(kernel, points, states) * factor
        true = posterior_variance(prior, cross, gram, noise)
        assert np.all(true * level * prior * np.max(factor**2) <= 2)


def test_the_allowed_errors_cannot_make_the_lyapunov_function_grow():
    loop, random = LinearLoop.integrators([6.0, 5.0]), np.random.default_rng(0)
    states, targets = random.uniform(-3, 3, (500, 2)), random.uniform(-1, 1, (7, 3))
    drift, gain = density.allowed_errors(loop, states, targets, 2.0, 10.0)
    errors = states[:, None] - targets[:, :2]
    effort = abs(targets[:, 2] - errors @ loop.gains) + 2.0 + drift[:, None]
    disturbance = drift[:, None] + (gain / (10.0 - gain))[:, None] * effort
    push = 2 * abs(errors @ Quadratic(loop).matrix[1]) * disturbance
    assert (push / (errors**2).sum(axis=2)).max() == pytest.approx(1.0)


def test_the_log_ratio_is_zero_where_the_bound_just_meets_what_is_allowed():
    required = density.required_density([0.2], 3.0, 4.0)
    assert 3.0 * np.sqrt(2 / (required * 4.0)) == pytest.approx(0.2)
    assert density.log_ratio(required * [1.0, np.e], required) == pytest.approx([0.0, 1.0])


def test_bad_input_is_refused():
    for samples, noise in (([[0.0, 1.0]], 0.1), ([[np.nan]], 0.1), ([[0.0]], 0.0), ([], 0.1)):
        with pytest.raises(InputError):
            density.density(STATIONARY[0], samples, noise, [[0.0]])
    with pytest.raises(InputError, match="stationary"):
        density.ball_radius(LINEAR, Box([-1], [1]), 1.0)
