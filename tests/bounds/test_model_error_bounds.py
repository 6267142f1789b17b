"""Model-error bounds against GPyTorch, finite differences, and the cases that attain them."""

import numpy as np
import pytest
import torch
from gpytorch import kernels
from hypothesis import given, settings
from hypothesis import strategies as st

from gp_control import LoGGP
from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box, Curve
from gp_control.bounds.parametric import parametric_bound
from gp_control.bounds.rkhs import bounded_noise_bound, rkhs_bound, sample_error
from gp_control.bounds.smoothness import sample_slope, smoothness
from gp_control.errors import InputError
from gp_control.regression.kernels import covariance

SQUARE = Box([-2, -2], [2, 2])
POINTS = np.random.default_rng(1).uniform(-2, 2, (200, 2))


def rbf(**options):
    return kernels.RBFKernel(**options).double()


def learned(kernel=None, samples=40, outputs=1, **options):
    rng = np.random.default_rng(0)
    model = LoGGP(kernel or rbf(), 0.1, outputs, inputs=2, **options)
    inputs = rng.uniform(-2, 1, (samples, 2))
    model.add(inputs, np.sin(2 * inputs[:, :outputs]) + 0.1 * rng.normal(size=(samples, outputs)))
    return model


LEAF_KERNELS = st.sampled_from(
    [
        lambda: kernels.RBFKernel(ard_num_dims=2),
        lambda: kernels.MaternKernel(2.5, active_dims=[1]),
        lambda: kernels.MaternKernel(1.5),
        lambda: kernels.LinearKernel(active_dims=[0]),
        lambda: kernels.PolynomialKernel(3),
    ]
).map(lambda make: kernels.ScaleKernel(make()))
KERNELS = st.recursive(
    LEAF_KERNELS,
    lambda parts: (
        st.builds(kernels.AdditiveKernel, parts, parts)
        | st.builds(kernels.ProductKernel, parts, parts)
    ),
    max_leaves=3,
)


def differences(kernel, centre, direction):
    """‖φ‖, ‖∂φ‖ and ‖∂²φ‖ from the kernel's values at three points on a line."""
    points = centre + 0.004 * np.outer([-1, 0, 1], direction)
    stencils = np.array([[0, 1, 0], [-125, 0, 125], [62500, -125000, 62500]])
    return np.sqrt(abs(np.diag(stencils @ covariance(kernel, points, points) @ stencils.T)))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(KERNELS, st.integers(0, 2**32))
def test_smoothness_bounds_finite_differences(kernel, seed):
    rng, kernel = np.random.default_rng(seed), kernel.double()
    for parameter in kernel.parameters():
        parameter.data = torch.tensor(rng.uniform(-1, 1, parameter.shape))
    centre, angle = rng.uniform(-2, 2, 2), rng.uniform(0, np.pi)
    bounds = smoothness(kernel, Box(centre - 0.004, centre + 0.004))
    found = differences(kernel, centre, [np.cos(angle), np.sin(angle)])
    assert bounds.least <= found[0] * (1 + 1e-9)
    assert (found <= np.array(bounds[1:]) * 1.001 + [0, 0, 0.02 * found[0]]).all()


@pytest.mark.parametrize("kernel", [rbf(), kernels.MaternKernel(2.5), kernels.MaternKernel(1.5)])
def test_a_stationary_kernel_attains_its_smoothness(kernel):
    bounds = np.array(smoothness(kernel.double(), SQUARE)[1:])
    exists = np.isfinite(bounds)
    assert differences(kernel, np.zeros(2), [1, 0])[exists] == pytest.approx(bounds[exists], 0.02)


def test_cover_numbers_are_those_of_real_grids():
    assert np.exp(Box([0, 5, 0], [3, 5, 1]).log_cover(np.array([0.3]))) == pytest.approx(8 * 3)
    curve = Curve(SQUARE, [[-2, 0], [1, 0], [1, 0], [1, 2]])
    assert np.exp(curve.log_cover(np.array([0.1]))) == pytest.approx(26)
    assert curve.distance(np.array([[0, -1], [2, -1], [0.5, 1]])) == pytest.approx([1, 2**0.5, 0.5])


def test_the_bayesian_bound_is_the_formula_for_some_grid_constant():
    model = learned(leaf_size=20)
    leaves, steepest = model.leaves, smoothness(rbf(), SQUARE).slope
    bound = bayesian_bound(model, SQUARE, 0.01)
    ids, weights = model.weights(POINTS)
    own = POINTS[weights[:, list(ids).index(leaves[0].id)] == 1]
    (exact,) = leaves[0].to_gpytorch()
    with torch.no_grad():
        deviation = exact(torch.tensor(own)).stddev.numpy()
    radius = bound.predict(own)[1][:, 0]
    beta, offset = np.polyfit(deviation, radius, 1)
    assert radius == pytest.approx(beta * deviation + offset)
    gram = covariance(rbf(), leaves[0].inputs, leaves[0].inputs)
    alpha = np.linalg.solve(gram + 0.01 * np.eye(len(gram)), leaves[0].targets[:, 0])
    slopes = sample_slope(rbf(), SQUARE, 0.005) + (np.sqrt(alpha @ gram @ alpha) + beta) * steepest
    cells = np.ceil(4 * np.sqrt(2) / (2 * offset / slopes)) ** 2
    assert beta == pytest.approx(np.sqrt(2 * np.log(cells * len(leaves) / 0.005)), rel=1e-5)
    assert offset < 0.1 * radius.min()


def test_the_proportional_bound_has_no_offset_and_beats_the_factor_two():
    model = learned()
    plain, proportional = (bayesian_bound(model, SQUARE, 0.01, proportional=p) for p in (0, 1))
    betas = proportional.predict(POINTS)[1] / np.sqrt(model.predict(POINTS)[1])
    assert betas == pytest.approx(betas[0, 0])
    assert 1 < proportional.slope / plain.slope < 1.2


def test_a_curve_is_cheaper_to_cover_and_a_step_off_it_is_paid_for():
    model, line = learned(), [[-2, 0], [2, 0]]
    box, curve = (bayesian_bound(model, SQUARE, 0.01, curve=curve) for curve in (None, line))
    assert curve.predict([0, 0])[1] < box.predict([0, 0])[1]
    assert curve.predict([0, 0.5])[1] > 0.5 * sample_slope(rbf(), SQUARE, 0.005)


def test_outputs_share_delta_and_keep_their_own_kernels():
    both = learned([rbf(), kernels.MaternKernel(2.5)], outputs=2)
    joint = bayesian_bound(both, SQUARE, 0.02)
    alone = bayesian_bound(both, SQUARE, 0.01, each_output=True)
    assert joint.delta == alone.delta == 0.02
    assert joint.predict(POINTS)[1] == pytest.approx(alone.predict(POINTS)[1])
    radius = bounded_noise_bound(both, SQUARE, norm=1, noise_bound=0).predict(POINTS)[1]
    assert radius**2 == pytest.approx(both.predict(POINTS)[1])


def test_each_output_and_each_sample_keeps_its_own_noise():
    model = LoGGP(rbf(), [0.1, 0.5], outputs=2)
    model.add(POINTS[:30], POINTS[:30], extra_variance=np.linspace(0, 1, 30))
    radius = bounded_noise_bound(model, SQUARE, norm=1, noise_bound=0).predict(POINTS)[1]
    assert radius**2 == pytest.approx(model.predict(POINTS)[1])


def test_components_add_up_to_the_model():
    model = learned(rbf(active_dims=[0]) + rbf(active_dims=[1]), leaf_size=15)
    means = [bayesian_bound(model, SQUARE, 0.1, component=i).predict(POINTS)[0] for i in (0, 1)]
    assert sum(means) == pytest.approx(model.predict_mean(POINTS))


def test_rkhs_scalings_follow_their_formulas():
    model = learned()
    inputs = model.leaves[0].inputs
    information = np.linalg.slogdet(np.eye(40) + covariance(rbf(), inputs, inputs) / 0.01)[1]
    deviation = np.sqrt(model.predict(POINTS)[1])
    for adaptive, extra in ((True, 0), (False, 1)):
        bound = rkhs_bound(model, SQUARE, 0.05, norm=2, noise_scale=0.3, adaptive=adaptive)
        beta = 2 + 3 * np.sqrt(extra + information + 2 * np.log(20))
        assert bound.predict(POINTS)[1] == pytest.approx(beta * deviation)


def test_repeated_hostile_noise_attains_the_bounded_noise_bound():
    model, origin = LoGGP(rbf(), 0.1), np.zeros(2)
    model.add(np.zeros((9, 2)), np.full(9, 0.3))
    mean, radius = bounded_noise_bound(model, SQUARE, norm=0, noise_bound=0.3).predict(origin)
    assert radius == pytest.approx(mean)


def test_a_shifted_input_attains_the_noisy_input_bound():
    """f(z) = z is read at 1.1 and filed under 1."""
    kernel = kernels.LinearKernel().double()
    kernel.variance = torch.tensor(1.0)
    model = LoGGP(kernel, 1e-3)
    model.add([1.0], [1.1])
    bound = bounded_noise_bound(model, Box([0], [2]), norm=1, noise_bound=0, input_noise=0.1)
    mean, radius = bound.predict([2.0])
    assert mean - 2 <= radius <= 1.02 * (mean - 2)


def test_the_parametric_bounds_are_attained():
    """With one feature: noise that is all of one sign, and a weight of the other."""
    kernel, line, rng = kernels.LinearKernel().double(), Box([0], [2]), np.random.default_rng(0)
    kernel.variance = torch.tensor(0.25)
    model = LoGGP(kernel, 0.5)
    model.add(np.ones((9, 1)), np.full(9, -3 + 0.2))
    bound = parametric_bound(model, line, weight_bound=3 / 0.25, noise_bound=0.2)
    mean, radius = bound.predict([2.0])
    assert radius == pytest.approx(mean + 6)
    assert bound.slope == pytest.approx(radius / 2)
    model = LoGGP(kernel, 0.5, outputs=4000, leaf_size=2)
    model.add([1.0], 0.5 * rng.normal(size=4000))
    bound = parametric_bound(model, line, 0.1, weight_bound=0, each_output=True)
    mean, radius = bound.predict([2.0])
    assert np.mean(abs(mean) > radius) == pytest.approx(0.1, abs=0.015)


def test_the_error_promised_near_samples_covers_every_later_bound():
    limits = {"norm": 2, "noise_bound": 0.1, "input_noise": 0.01}
    promise = sample_error(LoGGP(rbf(), 0.1, leaf_size=40, inputs=2), SQUARE, **limits)
    for model in (learned(samples=1), learned(samples=40)):
        bound = bounded_noise_bound(model, SQUARE, **limits)
        assert bound.predict(model.leaves[0].inputs)[1].max() <= promise.size
        assert bound.slope <= promise.slope
    assert bound.slope > 0.99 * promise.slope


@pytest.mark.parametrize("options", [{}, {"leaf_size": 8}, {"leaf_size": 8, "aggregation": "gpoe"}])
def test_a_profile_covers_radius_and_mean_off_the_reference_and_between_its_points(options):
    model, rng = learned(**options), np.random.default_rng(2)
    bound = bayesian_bound(model, SQUARE, 0.01)
    times = np.append(0.1 * np.arange(61), rng.uniform(0, 6, 3000))
    path = np.column_stack([np.sin(times), np.cos(times)])
    (profile,) = bound.along(path[:61], step=0.1, speed=1.0, reach=0.1)
    offsets = rng.uniform(-0.07, 0.07, (3000, 2))
    mean, radius = np.array(bound.predict(path[61:] + offsets))[..., 0]
    interval = (times[61:] / 0.1).astype(int)
    assert (radius <= profile.size[interval] + profile.slope * np.hypot(*offsets.T)).all()
    low, high = profile.mean_range[:, interval]
    assert ((low <= mean) & (mean <= high)).all()
    assert bound.along(path[:61], 0.1, 1.0, reach=5.0)[0].reach == pytest.approx(0.95)


def test_an_empty_or_evicted_leaf_has_the_priors_bound():
    evicted = learned()
    evicted.evict(evicted.leaves[0].id)
    for model in (evicted, LoGGP(rbf(), 0.1, inputs=2)):
        assert bounded_noise_bound(model, SQUARE, norm=2, noise_bound=1).predict([0, 0])[1] == 2
        assert 4 < bayesian_bound(model, SQUARE, 0.01).predict([0, 0])[1] < 7


def test_a_bound_ends_when_the_model_learns():
    model = learned()
    bound = bayesian_bound(model, SQUARE, 0.01)
    model.add([0.0, 0.0], [1.0])
    with pytest.raises(InputError, match="has changed"):
        bound.predict([0, 0])


def bayesian(model, **options):
    return bayesian_bound(model, SQUARE, 0.01, **options)


def forgetful():
    model = LoGGP(rbf(), 0.1, leaf_size=30, memory=0)
    model.add(np.zeros((40, 2)), np.zeros(40))
    return model


def periodic():
    return rkhs_bound(learned(kernels.PeriodicKernel(), 5), SQUARE, 0.1, norm=1)


LINE = [[0, 0], [1, 0]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bayesian(LoGGP(rbf(), 0.1, inputs=2, trend_size=1)), "trend"),
        (lambda: bayesian(LoGGP(rbf(), 0.1, inputs=2, mean=50.0)), "prior mean"),
        (lambda: bayesian(learned(kernels.MaternKernel(1.5))), "function_slope"),
        (lambda: bayesian(learned(kernels.MaternKernel(0.5)), function_slope=1), "Lipschitz"),
        (lambda: bayesian(learned(kernels.LinearKernel()), proportional=True), "is zero"),
        (lambda: bayesian(learned(), component=0), "summand"),
        (lambda: bayesian(learned(rbf() + rbf()), component=2), "summand"),
        (lambda: bayesian(learned()).predict([0, 2.1]), "outside"),
        (lambda: bayesian(learned()).along(LINE, step=1.0, speed=0.5), "moves at 1"),
        (lambda: bayesian(learned(aggregation="rbcm")).along(LINE, 1.0, 1.0), "committee"),
        (lambda: periodic().along(LINE, 1.0, 1.0), "Lipschitz"),
        (lambda: bayesian_bound(learned(), SQUARE, 1.0), "between 0 and 1"),
        (lambda: bayesian_bound(learned(), Box([0], [1]), 0.1), "1 inputs"),
        (lambda: rkhs_bound(learned(leaf_size=10), SQUARE, 0.1, norm=1), "one leaf"),
        (lambda: rkhs_bound(forgetful(), SQUARE, 0.1, norm=1), "one leaf"),
        (lambda: rkhs_bound(learned(), SQUARE, 0.1, norm=-1), "norm"),
        (lambda: sample_error(learned(), SQUARE, norm=1, noise_bound=1), "no samples"),
        (lambda: parametric_bound(learned(), SQUARE, 0.1, weight_bound=1), "LinearKernel"),
        (lambda: parametric_bound(learned(), SQUARE, weight_bound=1), "either"),
        (lambda: Box([1, 0], [0, 1]), "lower"),
    ],
)
def test_what_is_not_proved_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()
