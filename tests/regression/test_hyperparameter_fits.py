"""Fitting hyperparameters, at once and in the background."""

import time

import gpytorch
import numpy as np
import pytest
import torch
from gpytorch import kernels
from numpy.testing import assert_allclose
from regression_truth import gram, mixture_of_gpytorch_leaves, rbf, samples

from gp_control import GpControlError, LoGGP
from gp_control.errors import InputError
from gp_control.regression.background import BackgroundFit


def drawn(count=500, outputs=2):
    """From a GP with lengthscales 0.7 and 2, variance 1.5 and noise 0.1."""
    rng = np.random.default_rng(0)
    z = rng.uniform(-4, 4, (count, 2))
    covariance = gram(rbf([0.7, 2.0], 1.5).double(), z, z) + 0.01 * np.eye(count)
    return z, np.linalg.cholesky(covariance) @ rng.normal(size=(count, outputs))


def wrongly_tuned(shared, noise_std=0.3):
    kernel = rbf([1.5, 1.0], 0.6)
    model = LoGGP(kernel if shared else [kernel] * 2, noise_std, 2, leaf_size=60)
    model.add(*drawn())
    return model


def assert_well_tuned(model):
    for kernel in model.kernels:
        assert_allclose(kernel.base_kernel.lengthscale.detach()[0], [0.7, 2.0], rtol=0.2)
    assert_allclose(model.settings.noise_std, 0.1, rtol=0.15)
    z = drawn(20)[0]
    assert_allclose(model.predict(z), mixture_of_gpytorch_leaves(model, z), atol=1e-8)


@pytest.mark.parametrize(("shared", "noise_std"), [(True, 0.3), (True, [0.3, 0.2]), (False, 0.3)])
def test_a_fit_finds_the_true_hyperparameters(shared, noise_std):
    model = wrongly_tuned(shared, noise_std)
    model.fit(leaves=8)
    assert_well_tuned(model)
    z = drawn(20)[0]
    assert_allclose(LoGGP.from_state(model.state()).predict(z), model.predict(z), atol=1e-9)


def test_an_unrestrained_fit_is_a_maximum_of_gpytorchs_marginal_likelihood():
    model = LoGGP(rbf([1.5, 1.0]), 0.3, mean=1.0)
    model.add(*drawn(100, 1), extra_variance=np.linspace(0, 0.01, 100))
    model.fit(spread=np.inf)
    (gp,) = model.leaves[0].to_gpytorch()
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(gp.train().likelihood, gp)
    likelihood(gp(*gp.train_inputs), gp.train_targets).backward()
    assert max(raw.grad.abs().max() for raw in gp.covar_module.parameters()) < 1e-3


def test_a_fit_respects_limits_priors_and_frozen_values():
    limited = kernels.RBFKernel(lengthscale_constraint=gpytorch.constraints.Interval(2.0, 3.0))
    believed = kernels.RBFKernel(lengthscale_prior=gpytorch.priors.NormalPrior(1.8, 1e-3))
    frozen = kernels.RBFKernel().requires_grad_(False)
    model = LoGGP([limited, believed, frozen], 0.3, 3)
    model.add(*drawn(100, 3))
    model.fit()
    lengthscales = [kernel.lengthscale.item() for kernel in model.kernels]
    assert 2.0 <= lengthscales[0] < 2.2
    assert_allclose(lengthscales[1:], [1.8, np.log(2)], atol=1e-2)


def test_an_input_that_never_varied_keeps_its_lengthscale_and_noise_free_samples_fit():
    z = np.stack([np.linspace(0, 6, 80), np.ones(80)], axis=1)
    model = LoGGP(rbf([1.0, 2.5]), 0.1)
    model.add(z, np.sin(z[:, 0]))
    model.fit()
    assert model.kernels[0].base_kernel.lengthscale[0, 1].item() == pytest.approx(2.5, rel=1e-2)
    assert_allclose(model.predict_mean(z)[:, 0], np.sin(z[:, 0]), atol=1e-3)


def test_new_hyperparameters_reach_evicted_leaves_too():
    model = wrongly_tuned(True)
    leaf_id = model.resident_ids()[0]
    arrays = model.export_leaf(leaf_id)
    model.evict(leaf_id)
    model.set_hyperparameters(rbf([0.7, 2.0], 1.5), 0.1)
    model.restore(leaf_id, arrays)
    assert_well_tuned(model)
    assert_allclose(model.leaf(leaf_id).noise_variance, 0.01)
    with pytest.raises(InputError, match="sharing"):
        model.set_hyperparameters(rbf([1.0, 1.0]), [0.1, 0.2])
    with pytest.raises(InputError, match="3 inputs"):
        model.set_hyperparameters(rbf(), 0.5)
    assert_well_tuned(model)


def test_a_background_fit_arrives_in_small_steps_while_the_model_learns():
    model, (z, y) = wrongly_tuned(False), drawn()
    with BackgroundFit(model, leaves=8) as refit:
        refit.start()
        for row in range(5):
            refit.step()
            model.add(z[row] + 1e-3, y[row])
        means = [model.predict_mean(z[:50])]
        while refit.step():
            means.append(model.predict_mean(z[:50]))
            time.sleep(1e-3)
    assert_well_tuned(model)
    assert np.abs(np.diff(means, axis=0)).max() < 0.03 * np.abs(means[-1] - means[0]).max()


class NotDifferentiable(kernels.RBFKernel):
    def forward(self, x1, x2, **options):
        if torch.is_grad_enabled():
            raise NotImplementedError("this kernel has no gradient")
        return super().forward(x1, x2, **options)


def test_a_failed_background_fit_says_why_and_changes_nothing():
    model, (z, y) = LoGGP(NotDifferentiable(), 0.1), samples(5)
    with pytest.raises(InputError, match="no samples"):
        model.fit()
    model.add(z, y)
    before = model.predict(z)
    with BackgroundFit(model) as refit:
        refit.start()
        with pytest.raises(GpControlError, match="no gradient"):
            while refit.step():
                time.sleep(1e-2)
        assert not refit.busy
    assert np.array_equal(model.predict(z), before)
