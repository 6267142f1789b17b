"""Evicting and restoring leaves, and a model's state."""

import gpytorch
import numpy as np
import pytest
from gpytorch import kernels
from numpy.testing import assert_allclose
from regression_truth import rbf, samples, trend_samples

from gp_control import LoGGP
from gp_control.errors import InputError
from gp_control.regression.leaf_set import WAITING_SAMPLES


def learned(count=300, kernel=None, **options):
    model = LoGGP(kernel or rbf(), 0.1, 2, leaf_size=20, trend_size=5, **options)
    model.add(*trend_samples(count))
    return model


def test_boxes_reach_exactly_the_leaves_that_their_points_do():
    z = samples(1500, inputs=2)[0] + 0.03 * np.arange(1500)[:, None]
    model = LoGGP(rbf([1.0, 1.0]), 0.01, leaf_size=8)
    model.add(z, z[:, 0])
    square = np.stack(np.meshgrid(*[np.linspace(0, 0.5, 100)] * 2), axis=2).reshape(-1, 2)
    corners = z[::150]
    touched = [model.weights(corner + square)[0] for corner in corners]
    for corner, ids in zip(corners, touched, strict=True):
        assert np.array_equal(model.leaves_within(corner, corner + 0.5), ids)
    assert np.array_equal(
        model.leaves_within(corners, corners + 0.5), np.unique(np.hstack(touched))
    )


@pytest.mark.parametrize("recipe", [False, True])
def test_leaves_restored_in_time_change_no_prediction(recipe):
    whole, lean, store = learned(recipe=recipe), learned(recipe=recipe), {}
    for z, y, features in zip(*trend_samples(300, seed=1), strict=True):
        needed = set(lean.leaves_within(z, z).tolist())
        for leaf_id in set(lean.resident_ids()) - needed:
            store[leaf_id] = lean.export_leaf(leaf_id)
            lean.evict(leaf_id)
        for leaf_id in needed - set(lean.resident_ids()):
            lean.restore(leaf_id, store.pop(leaf_id))
        assert_allclose(lean.predict(z, features), whole.predict(z, features), rtol=0, atol=1e-9)
        assert lean.resident_bytes == len(needed) * lean.leaf_bytes
        whole.add(z, y, features)
        lean.add(z, y, features)
    assert len(lean) == len(whole)
    assert [leaf.revision for leaf in lean.leaves] == [leaf.revision for leaf in whole.leaves]


def test_an_evicted_leaf_predicts_the_prior_and_its_samples_wait():
    model, twin = learned(10), learned(10)
    z, y, features = trend_samples(5, seed=1)
    arrays, weights = model.export_leaf(0), model.trend_weights
    model.evict(0)
    model.add(z, y, features)
    assert model.resident_samples == model.resident_bytes == 0
    assert_allclose(model.predict(z, features)[0], features @ weights)
    assert_allclose(model.predict_mean(z, features), features @ weights)
    mean, covariance = model.predict_local(z, features)
    assert not mean.any()
    assert_allclose(covariance, features @ features.swapaxes(1, 2) + 1.3 * np.eye(2), atol=1e-6)
    model = LoGGP.from_state(model.state())
    model.restore(0, arrays)
    twin.add(z, y, features)
    assert_allclose(model.predict(z, features), twin.predict(z, features), atol=1e-10)


def test_a_lost_leaf_starts_again_with_the_newest_waiting_samples():
    model = LoGGP(rbf(), 0.01)
    model.evict(0)
    z, y = samples(1000)
    model.add(z, y)
    model.reset_leaf(0)
    kept = np.vstack([leaf.inputs[leaf.owned] for leaf in model.leaves])
    assert sorted(kept.tolist()) == sorted(z[-WAITING_SAMPLES:].tolist())


def test_wrong_or_damaged_leaves_are_refused(tmp_path):
    model = learned()
    first, second = model.resident_ids()[:2]
    arrays, other = model.export_leaf(first), model.export_leaf(second)
    model.evict(first)
    for call, message in [
        (lambda: model.restore(first, other), "not of leaf"),
        (lambda: model.restore(second, other), "resident already"),
        (lambda: model.restore(first, arrays | {"targets": arrays["targets"][1:]}), "targets"),
        (lambda: model.restore(first, arrays | {"inputs": np.nan * arrays["inputs"]}), "finite"),
        (lambda: model.export_leaf(first), "evicted"),
        (lambda: model.evict(0), "No leaf"),
        (lambda: model.save(tmp_path / "model"), "evicted"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert not model.leaf(first).resident


@pytest.mark.parametrize(
    "options",
    [
        {"mean": [1.0, 2.0], "aggregation": "gpoe"},
        {"recipe": True, "seed": 5},
        {
            "kernel": [
                rbf() * kernels.PolynomialKernel(2, active_dims=[1]),
                kernels.MaternKernel(0.5),
            ]
        },
    ],
)
def test_a_loaded_model_predicts_and_learns_the_same(options, tmp_path):
    model = learned(**options)
    model.save(tmp_path / "model")
    loaded = LoGGP.load(tmp_path / "model")
    z, y, features = trend_samples(300, seed=1)
    for _ in range(2):
        assert_allclose(loaded.predict(z, features), model.predict(z, features), atol=1e-9)
        model.add(z, y, features)
        loaded.add(z, y, features)
    assert loaded.resident_ids() == model.resident_ids()


def test_a_deep_tree_and_an_empty_one_survive_their_state():
    z = np.arange(2000.0)[:, None]
    model = LoGGP.from_state(LoGGP(kernels.RBFKernel(), 0.1, leaf_size=5).state())
    model.add(z, np.sin(z))
    assert_allclose(LoGGP.from_state(model.state()).predict(z), model.predict(z), atol=1e-12)


def test_other_kernels_and_means_get_their_stored_hyperparameters():
    kernel = kernels.RQKernel()
    kernel.lengthscale = 3.0
    model = learned(30, kernel, mean=gpytorch.means.LinearMean(3))
    with pytest.raises(InputError, match="mean="):
        LoGGP.from_state(model.state(), kernels.RQKernel())
    with pytest.raises(InputError, match="kernel="):
        LoGGP.from_state(model.state(), mean=gpytorch.means.LinearMean(3))
    loaded = LoGGP.from_state(model.state(), kernels.RQKernel(), gpytorch.means.LinearMean(3))
    z, _, features = trend_samples(5, seed=1)
    assert_allclose(loaded.predict(z, features), model.predict(z, features), atol=1e-10)


@pytest.mark.parametrize(
    "name", ["column", "low", "parent", "depth", "size", "shortcut", "resident"]
)
def test_a_damaged_tree_is_refused_before_compiled_code_sees_it(name):
    state = learned().state()
    state[f"tree.{name}"][0] = 10**6
    with pytest.raises(InputError, match="inconsistent"):
        LoGGP.from_state(state)


def test_every_missing_array_is_named():
    state = learned().state()
    for name in [name for name in state if not name.startswith("kernel")]:
        with pytest.raises(InputError, match=name):
            LoGGP.from_state({key: value for key, value in state.items() if key != name})
