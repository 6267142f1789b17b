"""The tree: its weights, its splits, and what robots' streams do to it."""

import numpy as np
import pytest
from gpytorch.kernels import LinearKernel, RBFKernel
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from regression_truth import rbf, samples, trend_samples

from gp_control import LoGGP


def lap(count, per_lap=300.37, start=0):
    phase = 2 * np.pi * np.arange(start, start + count) / per_lap
    return 2 * np.stack([np.sin(phase), np.cos(2 * phase), np.sin(3 * phase + 1)], axis=1)


def noisy(values, std, seed=0):
    return values + std * np.random.default_rng(seed).normal(size=np.shape(values))


def drifted(count=6000, slope=0.02, **options):
    z = samples(count)[0] + slope * np.arange(count)[:, None] * [1.0, 0.7, 0.0]
    model = LoGGP(rbf(), 0.1, leaf_size=8, **options)
    model.add(z, np.sin(z[:, 0]))
    return model, z


def weights_by_plain_descent(state, z, index=0):
    if state["tree.column"][index] < 0:
        return {index: 1.0}
    offset = z[state["tree.column"][index]] - state["tree.position"][index]
    ramp = np.clip(0.5 + 0.5 * offset / state["tree.reach"][index], 0, 1)
    upper, low = ramp**2 * (3 - 2 * ramp), state["tree.low"][index]
    return {
        leaf: share * weight
        for child, share in ((low, 1 - upper), (low + 1, upper))
        if share > 0
        for leaf, weight in weights_by_plain_descent(state, z, child).items()
    }


@pytest.mark.parametrize("slope", [0.0, 0.005, 0.05])
def test_shortcuts_find_what_a_plain_descent_finds(slope):
    model, z = drifted(2500, slope)
    state = model.state()
    assert slope < 0.05 or np.count_nonzero(state["tree.shortcut"]) > 10
    for point in noisy(z[::20], 0.5):
        ids, weights = model.weights(point)
        assert dict(zip(ids, weights, strict=True)) == pytest.approx(
            weights_by_plain_descent(state, point)
        )
        assert weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "options", [{}, {"aggregation": "gpoe"}, {"aggregation": "rbcm"}, {"recipe": True}]
)
def test_the_mean_is_continuous_across_splits(options):
    """A jump would stay as large on a finer grid."""
    model = LoGGP(rbf(), 0.05, leaf_size=20, **options)
    model.add(*samples(600))
    lines = [np.linspace([-2, -1.5, 1], [2, 1.5, -1], count) for count in (10_000, 100_000)]
    coarse, fine = (np.abs(np.diff(model.predict_mean(line)[:, 0])).max() for line in lines)
    assert len(model.weights(lines[0])[0]) > 5
    assert fine < 0.12 * coarse


def test_splits_add_little_slope_to_the_mean():
    z, line = lap(1500), lap(60_000, per_lap=60_000)
    model = LoGGP(rbf(), 0.05)
    model.add(z, noisy(np.sin(z[:, 0]), 0.05))
    slope = np.abs(np.diff(model.predict_mean(line)[:, 0])).max()
    assert len(model.leaves) > 5
    assert slope < 2 * np.abs(np.diff(np.sin(line[:, 0]))).max()


def test_a_split_leaves_the_other_side_as_it_was():
    z, y = samples(31)
    model = LoGGP(rbf(), 0.1, leaf_size=30)
    model.add(z[:30], y[:30])
    before = np.array(model.predict(z))
    model.add(z[30], y[30])
    (untouched,) = [leaf.id for leaf in model.leaves if leaf.revision == 0]
    ids, weights = model.weights(z)
    rows = weights[:, ids == untouched][:, 0] == 1
    assert rows.sum() > 5
    assert np.array_equal(np.array(model.predict(z))[:, rows], before[:, rows])


@pytest.mark.parametrize("recipe", [False, True])
def test_each_sample_is_owned_once_and_targets_decide_nothing(recipe):
    z, y, features = trend_samples(500)
    models = [LoGGP(rbf(), 0.02, 2, 20, trend_size=5, recipe=recipe) for _ in range(2)]
    models[0].add(z, y, features)
    models[1].add(z, noisy(-y, 50), features)
    held = [[(leaf.id, leaf.serials.tolist()) for leaf in model.leaves] for model in models]
    assert held[0] == held[1]
    owned = np.concatenate([leaf.serials[leaf.owned] for leaf in models[0].leaves])
    assert sorted(owned) == list(range(500))
    assert len(models[0]) == 500


def test_the_recipe_splits_as_the_thesis_says_and_follows_its_seed():
    z, y = samples(400)
    models = [LoGGP(rbf(), 0.1, leaf_size=20, seed=seed, recipe=True) for seed in (0, 0, 1)]
    for model in models:
        model.add(z, y)
    state, column = models[0].state(), np.ptp(z[:20], axis=0).argmax()
    diameter = np.linalg.norm(z[:20, None] - z[:20], axis=2).max()
    root = [state[f"tree.{name}"][0] for name in ("column", "position", "reach")]
    assert_allclose(root, [column, z[:20, column].mean(), diameter / 200])
    first, again, other = (model.predict_mean(z) for model in models)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_default_is_more_accurate_than_the_recipe():
    (z, y), (query, truth) = samples(6000, inputs=6), samples(2000, inputs=6, seed=1)
    errors = []
    for recipe in (False, True):
        model = LoGGP(rbf([1.5] * 6, 0.5), 0.05, recipe=recipe)
        model.add(z, y)
        errors.append(np.mean((model.predict_mean(query) - truth) ** 2))
    assert errors[0] < 0.85 * errors[1]


@pytest.mark.parametrize("trend_size", [0, 2])
def test_an_hour_on_one_path_stops_growing(trend_size):
    z = noisy(lap(180_000), 1e-3)
    features, truth = np.cos(z[:, None, :trend_size]), np.sin(z[:, 0])
    y, model, counts = noisy(truth, 0.05), LoGGP(rbf(), 0.05, trend_size=trend_size), []
    for rows in np.split(np.arange(len(z)), 3):
        model.add(z[rows], y[rows], features[rows])
        counts.append(len(model.leaves))
    assert counts[2] == counts[0] < 30
    assert np.std(model.predict_mean(z[:300], features[:300])[:, 0] - truth[:300]) < 0.012


@pytest.mark.parametrize("jitter", [0.0, 1e-15, 1e-4])
@pytest.mark.parametrize("noise_std", [0.05, 1e-9])
def test_a_standstill_keeps_what_was_learned_and_does_not_grow(jitter, noise_std):
    z = lap(600)
    model = LoGGP(rbf(), noise_std)
    model.add(z, np.sin(z[:, 0]))
    leaves = len(model.leaves)
    still = noisy(np.tile(z[10], (30_000, 1)), jitter)
    model.add(still, np.sin(still[:, 0]))
    mean, variance = model.predict(z)
    assert len(model.leaves) <= leaves + 3
    assert_allclose(mean[:, 0], np.sin(z[:, 0]), atol=0.02)
    assert 0 <= variance.min() <= variance.max() < 0.01


@pytest.mark.parametrize("options", [{"redundancy": 0}, {"recipe": True}, {"leaf_size": 2}])
def test_exact_repeats_never_split(options):
    model = LoGGP(RBFKernel(), 0.1, **options)
    model.add(np.full((2000, 2), 0.1), np.ones(2000))
    assert len(model.leaves) == 1
    assert model.predict([0.1, 0.1])[0] == pytest.approx(1, abs=0.01)


def test_drift_along_a_known_line_learns_nothing_and_grows_little():
    z = np.arange(1, 50_000)[:, None] * [1e-3, 2e-3]
    model = LoGGP(LinearKernel(), 0.1)
    model.add(z, z[:, 0])
    assert len(model) < 2500
    assert_allclose(model.predict_mean(z[::999])[:, 0], z[::999, 0], atol=0.01)


def test_a_changed_function_is_relearned_within_the_memory():
    z = lap(30_000)
    model = LoGGP(rbf(), 0.05, memory=2000)
    model.add(z[:15_000], np.sin(z[:15_000, 0]))
    model.add(z[15_000:], np.sin(z[15_000:, 0]) + 1)
    assert_allclose(model.predict_mean(z[:300])[:, 0], np.sin(z[:300, 0]) + 1, atol=0.05)


def test_forgetting_keeps_the_trends_mean_and_relearns_at_once():
    z, y, features = trend_samples(600)
    model = LoGGP(rbf(), 0.05, 2, leaf_size=30, trend_size=5)
    model.add(z, y, features)
    weights, ids = model.trend_weights, {leaf.id for leaf in model.leaves}
    model.forget()
    assert len(model) == 0
    assert np.array_equal(model.trend_weights, weights)
    model.add(z, y + features[:, :, 0], features)
    assert_allclose(model.trend_weights - weights, [1, 0, 0, 0, 0], atol=1e-3)
    assert ids.isdisjoint(leaf.id for leaf in model.leaves)


def test_at_the_leaf_limit_the_most_informative_samples_stay():
    model = LoGGP(rbf([1.0]), 0.05, leaf_size=30)
    model.leaf_limit = 1
    z, grid = np.linspace(0, 12, 3000), np.linspace(0, 12, 50)
    model.add(z[:, None], np.sin(z))
    assert len(model.leaves) == 1
    assert_allclose(model.predict_mean(grid[:, None])[:, 0], np.sin(grid), atol=0.05)


def test_a_leaf_that_may_not_split_still_follows_a_function_that_changes():
    model, rng = LoGGP(rbf([1.0, 1.0]), 0.05, leaf_size=30, memory=1000), np.random.default_rng(0)
    model.leaf_limit = 1
    model.add(rng.uniform(0, 12, (2000, 2)), np.zeros(2000))
    z = rng.uniform(4, 8, (500, 2))
    model.add(z, np.ones(500))
    assert model.predict_mean(z).mean() > 0.6


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(
        st.tuples(*[st.sampled_from([-1e9, -1.0, 0.0, 1e-300, 1.0, 1 + 2e-16, 1e9])] * 2),
        min_size=1,
        max_size=60,
    ),
    st.booleans(),
)
def test_ties_and_extremes_break_nothing(points, recipe):
    z = np.array(points)
    model = LoGGP(RBFKernel(), 0.1, leaf_size=3, recipe=recipe)
    model.add(z, np.ones(len(z)))
    mean, variance = model.predict(z)
    assert ((mean >= 0) & (mean < 1.1) & (variance >= 0) & (variance < 1.3)).all()
    assert_allclose(model.weights(z)[1].sum(1), 1)


def test_samples_in_an_overlap_bring_the_mixtures_variance_down():
    """Learning by events must not fire again and again where a neighbour has no sample nearby."""
    angle = np.linspace(0, 60, 12_000)
    spiral = 0.1 * angle[:, None] * np.stack([np.sin(angle), np.cos(angle)], axis=1)
    events = {}
    for recipe in (False, True):
        model, events[recipe] = LoGGP(rbf([1.4, 1.4]), 1e-3, leaf_size=50, recipe=recipe), 0
        for z in spiral:
            if model.predict(z)[1] > 1e-5:
                model.add(z, 0.0)
                events[recipe] += 1
    assert events[False] < events[True]
