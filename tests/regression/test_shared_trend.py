"""The trend that all leaves share, the leaves' own posteriors, and linear regression alone."""

import numpy as np
import pytest
from gpytorch.kernels import MaternKernel
from numpy.testing import assert_allclose
from regression_truth import gram, joint_posterior, rbf, samples, trend_samples

from gp_control import LoGGP
from gp_control.errors import InputError
from gp_control.regression.linear import BayesianLinearRegression

KERNELS = pytest.mark.parametrize("kernel", [rbf(), [rbf(), MaternKernel(1.5)]])


@KERNELS
def test_one_leaf_with_a_trend_is_the_joint_gp(kernel):
    model = LoGGP(kernel, 0.1, 2, trend_size=5)
    model.add(*trend_samples(60), extra_variance=np.linspace(0, 0.1, 60))
    z, _, features = trend_samples(10, seed=1)
    mean, covariance = joint_posterior(model, model.leaves[0], z, features)
    assert_allclose(model.predict(z, features), (mean, covariance.diagonal(0, 1, 2)), atol=1e-10)
    assert_allclose(model.predict_mean(z, features), mean, atol=1e-10)


@KERNELS
@pytest.mark.parametrize("recipe", [False, True])
def test_local_posteriors_mix_each_leafs_joint_gp(kernel, recipe):
    model = LoGGP(kernel, 0.1, 2, leaf_size=25, trend_size=5, recipe=recipe)
    z, _, features = trend_samples(40, seed=9)
    for seed in range(3):
        model.add(*trend_samples(50, seed))
        if seed == 2:
            model.predict_local(z, features)
            model.set_hyperparameters(kernel, 0.2)
        ids, weights = model.weights(z)
        leaves = [joint_posterior(model, model.leaf(i), z, features) for i in ids]
        means, covariances = map(np.array, zip(*leaves, strict=True))
        prior = np.transpose([gram(k, z, z).diagonal() for k in model.kernels])
        weights /= np.einsum("lnjj,nj->nl", covariances, 1 / (prior + (features**2).sum(2)))
        weights /= weights.sum(1, keepdims=True)
        mean, covariance = model.predict_local(z, features)
        assert_allclose(mean, np.einsum("nl,lnj->nj", weights, means), atol=1e-9)
        assert_allclose(covariance, np.einsum("nl,lnij->nij", weights, covariances), atol=1e-9)
        assert_allclose(model.predict_mean(z, features), model.predict(z, features)[0], atol=1e-10)


def test_a_neighbour_that_knows_nothing_does_not_spoil_the_local_variance():
    z = np.linspace(0, 1, 60)[:, None]
    model = LoGGP(rbf([0.2]), 0.01, leaf_size=40)
    model.add(z, z)
    point = model.state()["tree.position"][:1]
    before = model.predict_local(point)[1].item()
    model.evict(model.weights(point)[0][0])
    assert model.predict_local(point)[1].item() < 4 * before < 1e-3


def test_local_variance_survives_a_prior_far_wider_than_the_noise():
    """All samples see the sum of two weights. Their difference keeps its prior exactly."""
    model = LoGGP(rbf(variance=1e-12), 1e-4, trend_size=2)
    model.add(samples(80)[0], np.zeros(80), np.full((80, 2), 1e4))
    assert_allclose(model.predict_local(np.zeros(3), [1.0, -1.0])[1], [[2.0]], rtol=1e-6)


def test_local_covariance_covers_functions_drawn_from_the_prior():
    z, _, features = trend_samples(260)
    rng, ratios = np.random.default_rng(0), []
    scaled = z / [1.0, 1.5, 2.0]
    prior = 1.3 * np.exp(-0.5 * ((scaled[:, None] - scaled) ** 2).sum(2))
    root = np.linalg.cholesky(prior + 1e-9 * np.eye(260))
    for _ in range(60):
        f = root @ rng.normal(size=(260, 2)) + features @ rng.normal(size=5)
        model = LoGGP(rbf(), 0.1, 2, leaf_size=30, trend_size=5)
        model.add(z[:200], f[:200] + 0.1 * rng.normal(size=(200, 2)), features[:200])
        mean, covariance = model.predict_local(z[200:], features[200:])
        error = (mean - f[200:])[:, :, None]
        ratios.append(np.mean(error * np.linalg.solve(covariance, error)))
    assert 0.8 < np.mean(ratios) < 1.05


def test_the_trend_is_learned_across_leaves_and_carries_to_new_places():
    model = LoGGP(rbf(), 0.05, 2, leaf_size=30, trend_size=5)
    model.add(*trend_samples(2000))
    assert_allclose(model.trend_weights, [1.0, -0.5, 0.3, 2.0, 0.0], atol=0.02)
    features = np.ones((2, 5))
    assert_allclose(model.predict_mean(np.full(3, 99.0), features), 2.8, atol=0.05)


def test_linear_regression_matches_the_batch_formula():
    rng = np.random.default_rng(0)
    features, y, root = rng.normal(size=(50, 11)), rng.normal(size=50), rng.normal(size=(11, 11))
    prior_mean, prior = rng.normal(size=11), root @ root.T
    model = BayesianLinearRegression(11, 0.3, prior_mean=prior_mean, prior_covariance=prior)
    model.add(features[0], y[0])
    model.add(features[1:], y[1:])
    covariance = np.linalg.inv(np.linalg.inv(prior) + features.T @ features / 0.09)
    weights = covariance @ (np.linalg.solve(prior, prior_mean) + features.T @ y / 0.09)
    assert len(model) == 50
    assert_allclose(model.weights, weights, atol=1e-9)
    assert_allclose(model.covariance, covariance, atol=1e-10)
    assert_allclose(model.predict(root), (root @ weights, (root @ covariance @ root.T).diagonal()))


def test_linear_regression_keeps_a_true_variance_after_very_precise_samples():
    model = BayesianLinearRegression(2, 1e-8)
    model.add(np.ones((10_000, 2)), np.ones(10_000))
    assert_allclose(model.predict([[1, 1], [1, -1]])[1], [1e-20, 2], rtol=1e-3)


def test_linear_regression_refuses_bad_input():
    with pytest.raises(InputError, match="positive definite"):
        BayesianLinearRegression(2, 0.1, prior_covariance=[[1, 2], [2, 1]])
    model = BayesianLinearRegression(2, 0.1)
    for features, y in [([1, np.nan], 1), ([1, 2, 3], 1), ([[1, 2]], [1, 2])]:
        with pytest.raises(InputError):
            model.add(features, y)
    assert len(model) == 0
    assert not model.weights.any()


def test_repeats_that_no_leaf_keeps_do_not_move_the_trend():
    model, random = LoGGP(rbf(), 0.1, 2, trend_size=5), np.random.default_rng(0)
    z, y, features = (np.tile(rows.T, 400).T for rows in trend_samples(3))
    model.add(z, y + random.normal(0, 0.1, y.shape), features)
    settled = model.trend_weights
    model.add(
        z, y + random.normal(0, 0.1, y.shape), features + random.normal(0, 0.01, features.shape)
    )
    assert_allclose(model.trend_weights, settled, atol=1e-12)
