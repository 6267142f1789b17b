"""The gradient of the mean, and the posteriors of parts of a function."""

import gpytorch
import numpy as np
import pytest
from gpytorch import kernels
from numpy.testing import assert_allclose
from regression_truth import gram, rbf, samples

from gp_control import LoGGP
from gp_control.errors import InputError
from gp_control.regression.kernels import times_input

MIXING = np.sin(np.arange(24.0)).reshape(2, 4, 3)


def features(z):
    return np.sin(np.einsum("jti,ni->njt", MIXING, z))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"overlap": 0.0},
        {"recipe": True},
        {"aggregation": "gpoe"},
        {"aggregation": "rbcm", "mean": gpytorch.means.LinearMean(3)},
        {"kernel": [kernels.MaternKernel(2.5) + kernels.LinearKernel(), kernels.RQKernel()]},
    ],
)
def test_the_gradient_matches_finite_differences(options):
    options = {"kernel": rbf(), "overlap": 1.5} | options
    model = LoGGP(noise_std=0.1, outputs=2, leaf_size=15, trend_size=4, **options)
    z, y = samples(50, 2)
    model.add(z, y, features(z))
    z = samples(6, seed=1)[0]
    z[0, model.state()["tree.column"][0]] = model.state()["tree.position"][0] + 0.005
    slopes = np.cos(np.einsum("jti,ni->njt", MIXING, z))[..., None] * MIXING
    differences = [
        model.predict_mean(z + step, features(z + step))
        - model.predict_mean(z - step, features(z - step))
        for step in 1e-6 * np.eye(3)
    ]
    expected = np.stack(differences, axis=2) / 2e-6
    assert_allclose(model.predict_gradient(z, features(z), slopes), expected, atol=1e-6)
    assert_allclose(model.predict_gradient(z[0], features(z)[0], slopes[0]), expected[0], atol=1e-6)


def test_an_empty_model_has_no_slope():
    assert np.array_equal(LoGGP(rbf(), 0.1).predict_gradient(np.ones(3)), np.zeros((1, 3)))


def additive():
    return kernels.RBFKernel(active_dims=[0]) + kernels.MaternKernel(active_dims=[1, 2])


def test_additive_components_follow_the_textbook():
    (z, y), query = samples(60), samples(8, seed=1)[0]
    model = LoGGP(additive(), 0.1)
    model.add(z, y)
    (kernel,) = model.kernels
    for term, part in enumerate(kernel.kernels):
        cross = gram(part, query, z)
        gain = np.linalg.solve(gram(kernel, z, z) + 0.01 * np.eye(60), cross.T).T
        variance = (gram(part, query, query) - gain @ cross.T).diagonal()
        expected = gain @ y, variance[:, None]
        assert_allclose(model.predict_component(query, term), expected, atol=1e-9)


def test_components_of_a_tree_add_up_to_its_mean():
    model, query = LoGGP(additive(), 0.1, 2, leaf_size=20), samples(20, seed=1)[0]
    model.add(*samples(200, 2))
    means = [model.predict_component(query, term)[0] for term in range(2)]
    assert_allclose(sum(means), model.predict_mean(query), atol=1e-9)
    with pytest.raises(InputError, match="from 0 to 1"):
        model.predict_component(query, 2)
    with pytest.raises(InputError, match="sum of kernels"):
        LoGGP(rbf(), 0.1).predict_component(query, 0)


def test_a_multiplicative_component_follows_the_textbook():
    (z, y), query = samples(60), samples(8, seed=1)[0]
    z[::5, 2], query[:, 2] = 0.0, 1.0
    model = LoGGP(times_input(kernels.RBFKernel(active_dims=[0, 1]), 2), 0.1)
    model.add(z, y)
    unknown, known = kernels.RBFKernel(active_dims=[0, 1]).double(), np.diag(z[:, 2])
    cross = gram(unknown, query, z) @ known
    gain = np.linalg.solve(known @ gram(unknown, z, z) @ known + 0.01 * np.eye(60), cross.T).T
    variance = 1 - (gain * cross).sum(1, keepdims=True)
    assert_allclose(model.predict(query), (gain @ y, variance), atol=1e-9)
