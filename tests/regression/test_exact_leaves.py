"""Every leaf is the exact GP that GPyTorch makes of its samples, whatever it has been through."""

import gpytorch
import numpy as np
import pytest
import torch
from gpytorch import kernels as k
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from regression_truth import gpytorch_posterior, gram, mixture_of_gpytorch_leaves, rbf, samples

from gp_control import LoGGP
from gp_control.regression.kernels import describe


def randomised(kernel):
    rng = np.random.default_rng(3)
    for raw in kernel.parameters():
        raw.data += torch.tensor(rng.uniform(-0.5, 1.0, raw.shape), dtype=raw.dtype)
    return kernel


class Doubled(k.RBFKernel):
    def forward(self, x1, x2, **options):
        return 2 * super().forward(x1, x2, **options)


def sum_on_two_columns():
    kernel = k.RBFKernel(active_dims=[1]) + k.LinearKernel(active_dims=[0])
    kernel.active_dims = torch.tensor([2, 0])
    return kernel


COMPILED = {
    "rbf": k.RBFKernel(),
    "scaled ard": rbf(),
    "matern 1/2": k.MaternKernel(0.5, ard_num_dims=3),
    "matern 3/2": k.MaternKernel(1.5),
    "matern 5/2": k.MaternKernel(2.5, ard_num_dims=2, active_dims=[2, 0]),
    "linear": k.LinearKernel(ard_num_dims=3),
    "polynomial": k.PolynomialKernel(3),
    "scaled active": k.ScaleKernel(k.RBFKernel(active_dims=[1, 2], ard_num_dims=2)),
    "product of sums": (k.RBFKernel() + k.LinearKernel(active_dims=[1]))
    * k.ScaleKernel(k.MaternKernel(1.5, active_dims=[0]) + k.PolynomialKernel(2)),
    "nested active": sum_on_two_columns(),
}
OTHERS = {
    "periodic": k.ScaleKernel(k.PeriodicKernel(active_dims=[0])) + k.RBFKernel(),
    "rational quadratic": k.RQKernel(ard_num_dims=3),
    "subclass": Doubled(),
}


def assert_exact(model, z, tolerance=1e-8):
    mean, variance = mixture_of_gpytorch_leaves(model, z)
    assert_allclose(model.predict(z), (mean, variance), rtol=0, atol=tolerance)
    assert_allclose(model.predict_mean(z), mean, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", COMPILED | OTHERS)
def test_any_kernel_predicts_as_gpytorch_does(name):
    kernel = randomised((COMPILED | OTHERS)[name])
    model = LoGGP(kernel, 0.1, outputs=2, leaf_size=21)
    model.add(*samples(70, 2))
    assert (describe(kernel) is not None) == (name in COMPILED)
    assert len(model.leaves) > 1
    # GPyTorch's own distances are good to 1e-8 only, where Matérn 1/2 has its cusp.
    assert_exact(model, samples(30, seed=1)[0], 1e-7 if name == "matern 1/2" else 1e-8)
    assert next(kernel.parameters()).dtype == torch.float32


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(2, 41), st.integers(1, 90), st.booleans(), st.booleans(), st.integers(0, 99))
def test_every_leaf_size_and_count_is_exact(leaf_size, count, shared, recipe, seed):
    kernel = rbf() if shared else [rbf(), k.MaternKernel(2.5)]
    model = LoGGP(kernel, 0.1 if shared else [0.1, 0.3], 2, leaf_size, seed, recipe=recipe)
    extra = np.random.default_rng(seed).random(count if shared else (count, 2))
    model.add(*samples(count, 2, seed=seed), extra_variance=0.01 * extra)
    assert_exact(model, samples(4, seed=100)[0])
    for leaf in model.leaves:
        noise = np.square(model.settings.noise_std) + 0.01 * extra[leaf.serials].reshape(
            -1, extra[0].size
        )
        assert_allclose(leaf.noise_variance, noise)
        assert_allclose(leaf.targets, samples(count, 2, seed=seed)[1][leaf.serials])


def test_one_leaf_is_the_textbook_gp_with_a_noise_level_for_each_output():
    (z, y), query = samples(150, 2), samples(10, seed=1)[0]
    model = LoGGP(rbf(), [0.1, 0.4], outputs=2, leaf_size=150)
    model.add(z, y)
    kernel, (mean, variance) = model.kernels[0], model.predict(query)
    for j, noise in enumerate([0.1, 0.4]):
        gain = np.linalg.solve(gram(kernel, z, z) + noise**2 * np.eye(150), gram(kernel, z, query))
        assert_allclose(mean[:, j], y[:, j] @ gain, atol=1e-10)
        posterior = gram(kernel, query, query) - gram(kernel, query, z) @ gain
        assert_allclose(variance[:, j], posterior.diagonal(), atol=1e-10)


@pytest.mark.parametrize("noise_std", [1e-2, 1e-3])
def test_an_ill_conditioned_leaf_stays_exact_through_many_replacements(noise_std):
    rng = np.random.default_rng(0)
    z = rng.uniform(-1, 1, (30_000, 1))
    model = LoGGP(rbf([1.0]), noise_std, memory=0, redundancy=1.0)
    model.leaf_limit = 1
    model.add(z, np.sin(3 * z) + noise_std * rng.normal(size=z.shape))
    assert model.leaves[0].revision > 10_000
    assert_exact(model, np.linspace(-1, 1, 20)[:, None])


def test_single_calls_and_batches_agree_bit_for_bit():
    z, y = samples(300)
    one, batch = (LoGGP(rbf(), 0.1, leaf_size=20, mean=0.5) for _ in range(2))
    batch.add(z, y[:, 0])
    forms = [lambda a, b: (a, b), lambda a, b: (a.tolist(), b[0]), lambda a, b: (a, b.item())]
    for i, sample in enumerate(zip(np.asfortranarray(z), y, strict=True)):
        one.add(*forms[i % 3](*sample))
    assert np.array_equal(np.stack([one.predict(p) for p in z], axis=1), batch.predict(z))
    assert np.array_equal([one.predict_mean(p) for p in z], batch.predict_mean(z))
    assert one.predict([0, 1, 2])[1].shape == (1,)
    assert one.predict(np.empty((0, 3)))[0].shape == (0, 1)


def test_an_empty_model_predicts_its_prior():
    model = LoGGP(rbf(), 0.1, outputs=2, mean=[1.0, -2.0])
    assert_allclose(model.predict(np.zeros(3)), [[1, -2], [1.3, 1.3]], rtol=1e-6)
    assert_allclose(gpytorch_posterior(model.leaves[0], np.zeros((1, 3)))[0], [[1, -2]])


def test_prior_means_are_gpytorchs():
    torch.manual_seed(0)
    linear, constant = gpytorch.means.LinearMean(3), gpytorch.means.ConstantMean()
    constant.constant = 4.0
    far = torch.full((1, 3), 50.0)
    for mean, expected in [(constant, [4, 4]), ([linear, 2.0], [linear(far).item(), 2])]:
        model = LoGGP(rbf(), 0.1, outputs=2, leaf_size=20, mean=mean)
        model.add(*samples(60, 2))
        assert_exact(model, samples(10, seed=1)[0])
        assert_allclose(model.predict(far[0].double().numpy())[0], expected, rtol=1e-5)
        assert_allclose(model.predict_local(far[0].numpy())[0], expected, rtol=1e-5)


@pytest.mark.parametrize("aggregation", ["gpoe", "rbcm"])
def test_products_of_experts_follow_their_formulas(aggregation):
    model = LoGGP(rbf(), 0.1, 2, leaf_size=20, aggregation=aggregation, overlap=1.5, mean=1.0)
    model.add(*samples(100, 2))
    z = np.vstack([samples(30, seed=1)[0], np.full(3, 99.0)])
    ids, weights = model.weights(z)
    means, variances = np.stack([gpytorch_posterior(model.leaf(i), z) for i in ids], axis=1)
    prior, shares = model.kernels[0].outputscale.item(), weights.T[:, :, None]
    if aggregation == "rbcm":
        shares = shares * 0.5 * np.log(prior / variances)
    rest = (1 - shares.sum(0)) / prior
    precision = (shares / variances).sum(0) + rest
    mean = ((shares * means / variances).sum(0) + rest * 1.0) / precision
    assert_allclose(model.predict(z), (mean, 1 / precision), atol=1e-8)
    assert_allclose(model.predict_mean(z), mean, atol=1e-8)
