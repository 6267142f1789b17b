"""Bad input is named, and the model is as it was."""

import copy
import pickle

import numpy as np
import pytest
import torch
from gpytorch import kernels
from regression_truth import rbf, same_state, samples, trend_samples

from gp_control import LoGGP
from gp_control.errors import InputError

Z, Y, FEATURES = np.zeros(3), np.zeros(2), np.zeros((2, 5))


def spoiled(array, value):
    array = array.copy()
    array.flat[-1] = value
    return array


@pytest.mark.parametrize(
    ("z", "y", "message"),
    [
        (spoiled(Z, np.nan), Y, r"z\[2\] is nan"),
        (Z, spoiled(Y, -np.inf), r"y\[1\] is -inf"),
        (spoiled(Z, 1e200), Y, "z reaches 1e"),
        (np.zeros(4), Y, r"z has shape \(4,\)"),
        (Z, np.zeros(3), r"y has shape \(3,\)"),
        (Z, 1.0, r"y has shape \(\)"),
        (Z, None, "y is nan"),
        ("abc", Y, "z must hold numbers"),
        (np.array(["a", "b", "c"], object), Y, "z must hold numbers"),
        (np.zeros((2, 2, 3)), Y, "z has shape"),
        (np.zeros((4, 3)), np.zeros((2, 4)), "y has shape"),
        (np.zeros((4, 3)), spoiled(np.zeros((4, 2)), np.nan), r"y\[3, 1\] is nan"),
    ],
)
def test_a_bad_sample(z, y, message):
    model = LoGGP(rbf(), 0.1, 2, leaf_size=10)
    model.add(*samples(40, 2))
    before = model.state()
    with pytest.raises(InputError, match=message):
        model.add(z, y)
    if message.startswith("z"):
        for predict in (model.predict, model.predict_mean, model.predict_local):
            with pytest.raises(InputError, match=message):
                predict(z)
    assert same_state(before, model.state())


@pytest.mark.parametrize(
    ("features", "extra", "message"),
    [
        (None, None, "features is missing"),
        (FEATURES.T, None, "features has shape"),
        (spoiled(FEATURES, np.inf), None, r"features\[1, 4\] is inf"),
        (FEATURES, -1.0, "negative"),
        (FEATURES, np.nan, "extra_variance is nan"),
        (FEATURES, [1.0, 2.0], "its own kernel"),
    ],
)
def test_bad_features_or_extra_variance(features, extra, message):
    model = LoGGP(rbf(), 0.1, 2, trend_size=5)
    model.add(*trend_samples(10))
    before = model.state()
    with pytest.raises(InputError, match=message):
        model.add(Z, Y, features, extra)
    assert same_state(before, model.state())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "rbf"}, "gpytorch.kernels.Kernel"),
        ({"kernel": [rbf()] * 3}, "3 kernels for 2 outputs"),
        ({"kernel": kernels.RBFKernel(batch_shape=torch.Size([2]))}, "batch_shape"),
        ({"kernel": kernels.RBFKernel(active_dims=[5]), "inputs": 3}, "reads input 5"),
        ({"inputs": 4}, "for 3 inputs"),
        ({"noise_std": 0.0}, "positive"),
        ({"noise_std": [0.1] * 3}, "noise_std has shape"),
        ({"leaf_size": 1}, "leaf_size"),
        ({"outputs": 1.5}, "outputs"),
        ({"overlap": np.nan}, "overlap"),
        ({"mean": [1.0] * 3}, "mean has shape"),
        ({"aggregation": "poe"}, "Did you mean 'gpoe'"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        LoGGP(**{"kernel": rbf(), "noise_std": 0.1, "outputs": 2} | options)


def test_only_an_accepted_sample_settles_the_number_of_inputs():
    model = LoGGP(kernels.RBFKernel(), 0.1)
    with pytest.raises(InputError):
        model.add(np.zeros(5), np.nan)
    model.predict(np.zeros(4))
    model.add(Z, 1.0)
    with pytest.raises(InputError, match=r"\(3,\) or \(n, 3\)"):
        model.add(np.zeros(4), 1.0)


class OnlyPositive(kernels.RBFKernel):
    def forward(self, x1, x2, **options):
        if (x1 < 0).any():
            raise ArithmeticError("a negative input")
        return super().forward(x1, x2, **options)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [(OnlyPositive(), "a negative input"), (kernels.PolynomialKernel(4), "not finite")],
)
def test_a_kernel_that_fails_leaves_the_model_usable(kernel, message):
    model = LoGGP(kernel, 0.1)
    model.add(Z, 1.0)
    before, prediction = model.state(), model.predict(Z)
    for call in (lambda z: model.add(z, 1.0), model.predict):
        with pytest.raises(InputError, match=message):
            call(Z - 1e90)
    assert same_state(before, model.state())
    assert np.array_equal(model.predict(Z), prediction)


def test_a_copy_shares_no_memory_with_its_original():
    model, (z, y) = LoGGP(rbf(), 0.1, leaf_size=10), samples(80)
    model.add(z[:40], y[:40])
    before, twins = model.state(), [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    for twin in twins:
        twin.add(z[40:], y[40:])
    assert same_state(before, model.state())
    model.add(z[40:], y[40:])
    for twin in twins:
        np.testing.assert_allclose(twin.predict(z), model.predict(z), atol=1e-10)
