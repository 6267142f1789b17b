"""The energy tube against an adversary that simulates the worst its assumptions allow."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from gp_control.bounds.dissipation import Loop, tune
from gp_control.bounds.energy_tube import error_bound, gaussian_norm

EXACT = Loop(1.0, 1.0, 0.0, 0.0, 2.0, 2.0, 1.0, 1.0, *[0.0] * 7)
UNIT_GAINS = {"damping_low": 2.0, "damping_high": 2.0, "stiffness_low": 1.0, "stiffness_high": 1.0}
# Strong effects, and a `Loop`'s fields as they would be if it overlooked them.
OVERLOOKED = [
    ({"inertia": 1.3}, {"inertia_low": 1.0, "inertia_high": 1.0}),
    ({"rate": 0.8, "inertia": 0.8}, {"inertia_rate": 0.0, "metric_rate": 0.0}),
    ({"gains": 0.35}, UNIT_GAINS),
    ({"friction_fall": 1.2}, {"friction_fall": 0.0}),
    ({"friction_rise": 30.0, "inertia": 0.5, "hold": 3.0}, {"friction_rise": 1.0}),
    ({"residual_stiffness": 0.4}, {"residual_stiffness": 0.0}),
    ({"residual_damping": 0.8}, {"residual_damping": 0.0}),
    ({"delay": 22.0}, {"age": 0.0}),
]
EACH = 4  # plants


@pytest.fixture(scope="module")
def adversary():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        return importlib.import_module("certificate_adversary")


@pytest.fixture(scope="module")
def plants(adversary):
    rng = np.random.default_rng(1)
    return adversary.Plants(rng, adversary.random_sizes(rng, 60))


def claimed(ratios):
    assert np.isnan(ratios).mean() < 0.1
    return ratios[~np.isnan(ratios)]


@pytest.mark.parametrize(("start", "error"), [(0.0, 1.0), (1.0, 0.0), (1.0, 1.0)])
def test_the_adversary_stays_inside_but_leaves_a_bound_cut_by_a_fifth(
    adversary, plants, start, error
):
    assert 0.8 < claimed(adversary.worst_bias(plants, start, error)).max() <= 1


@pytest.mark.parametrize(("attack", "divisor"), [("worst_model_error", 8), ("noise_alone", 30)])
def test_random_inputs_leave_it_less_often_than_delta(adversary, plants, attack, divisor):
    ratios = claimed(getattr(adversary, attack)(plants, 0.1))
    assert np.mean(ratios > 1) <= 0.1 < np.mean(divisor * ratios > 1)


@pytest.mark.parametrize("attack", ["worst_sticking", "worst_grip"])
def test_friction_that_sticks_stays_inside_but_leaves_a_third_of_the_bound(adversary, attack):
    rng = np.random.default_rng(3)
    plants = adversary.Plants(rng, adversary.random_sizes(rng, 20))
    assert 1 / 3 < np.nanmax(getattr(adversary, attack)(plants)) <= 1


def test_each_assumption_is_answered_for_and_missed_when_overlooked(adversary):
    sizes = {
        name: np.repeat([effect.get(name, 0.0) for effect, _ in OVERLOOKED], EACH)
        for name in adversary.EFFECTS
    }
    plants = adversary.Plants(np.random.default_rng(2), sizes)

    def worst():
        attacks = [adversary.worst_bias(plants, *inputs) for inputs in np.eye(2)]
        return np.fmax.reduce(np.reshape(attacks, (2, len(OVERLOOKED), EACH)), axis=(0, 2))

    honest = worst()
    plants.claim([loop._replace(**OVERLOOKED[k // EACH][1]) for k, loop in enumerate(plants.loops)])
    for (effect, _), inside, outside in zip(OVERLOOKED, honest, worst(), strict=True):
        assert inside <= 1 < outside, effect


def test_a_constant_error_on_an_exact_loop_is_bounded_within_a_factor_of_two(adversary):
    bound, _ = error_bound(EXACT, *tune(EXACT, 0.0, 0.0), adversary.forcing(bias=1.0), 0.1)
    ends = adversary.TIMES[adversary.INTERVAL :: adversary.INTERVAL]
    step_response = 1 - (1 + ends) * np.exp(-ends)
    assert (step_response <= bound).all()
    assert bound[-1] < 2 * step_response[-1]


@pytest.mark.parametrize(
    "unstable",
    [{"friction_fall": 3.0}, {"residual_damping": 3.0}, {"residual_stiffness": 2.0}, {"age": 1.0}],
)
def test_assumptions_that_admit_a_quickly_diverging_loop_give_no_bound(adversary, unstable):
    loop = EXACT._replace(**unstable)
    assert np.isinf(
        error_bound(loop, *tune(loop, 0.0, 0.0), adversary.forcing(bias=1.0), 0.1)[0]
    ).all()


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1, 5000), st.floats(1e-6, 1e6), st.floats(0.01, 30.0))
def test_the_gaussian_norm_is_above_the_chi_square_quantile(dimensions, variance, level):
    exact = np.sqrt(variance * stats.chi2.isf(np.exp(-level), dimensions))
    assert exact <= gaussian_norm(dimensions * variance, variance, level)
