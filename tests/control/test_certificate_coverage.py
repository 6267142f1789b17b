"""The coverage benchmark on a few plants, and the plants against independent truth."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

from gp_control.config import Config
from gp_control.simulation.references import build_reference

PLANTS = 12


def benchmark(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        return importlib.import_module(f"certificate_{name}")


@pytest.fixture(scope="module")
def measured():
    return benchmark("coverage").measure("two joints", PLANTS, seed=1)


@pytest.fixture(scope="module")
def drawn(measured):
    """A plant, and the states that it was drawn for."""
    config, population = Config.load("two_link"), measured[1]
    reference = build_reference(population.robot, config.reference)
    states = np.stack(reference.sample(np.linspace(0.0, 6.0, 60)), axis=1)
    return benchmark("plants").DrawnPlant(population, np.random.default_rng(0), states), states


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize("delta", [0.1, 0.01])
def test_true_states_stay_in_their_tubes_and_leave_divided_ones(measured, delta, inside):
    harness = benchmark("coverage")
    ratios = harness.worst_ratios(measured[0], delta, inside=inside)
    assert len(ratios) >= PLANTS
    assert harness.covers(ratios, delta)
    assert not harness.covers(harness.POPULATIONS["two joints"][-1] * ratios, delta)


@pytest.mark.parametrize("name", ["two joints that stick", "two joints that stick, and stop"])
def test_plants_that_stick_get_tubes_and_stay_in_them(name):
    harness = benchmark("coverage")
    trials = harness.measure(name, 2, seed=1)[0]
    assert len(trials) <= 4
    assert 0.02 < harness.worst_ratios(trials, 0.1, inside=False).max() < 1


def test_the_envelope_holds_most_plants_from_the_prior(measured):
    broken = [fields for trial in measured[0] for fields in trial.broken]
    assert broken.count(set()) > 0.8 * len(broken)


@pytest.mark.parametrize("delayed", [False, True])
def test_the_learner_is_not_significantly_surer_than_it_should_be(measured, delayed):
    trials = [trial for trial in measured[0] if trial.delayed == delayed and len(trial.ratios)]
    errors = [trial.model_errors[:, 1].mean() for trial in trials]
    assert 0.1 < np.mean(errors) < 1 + 2 * stats.sem(errors)


def test_drawn_functions_have_the_covariance_of_the_prior(measured):
    population, plants, rng = measured[1], benchmark("plants"), np.random.default_rng(0)
    steps = [[0] * 6, [0.8, 0, 0, 0, 0, 0], [0, 0, 0.05, 0.05, 0, 0], [0, 0, 2, 0, 10, 0]]
    points = np.array(steps) + 0.3
    draws = (population.kernel_part(rng) for _ in range(2000))
    values = np.array([[plants.kernel_torque(waves, x) for x in points] for waves in draws])
    # Differences from the first point let the small, sharp term show.
    contrast = np.eye(4) - np.eye(4, 1, 0).T * (np.arange(4) > 0)[:, None]
    for j, kernel in enumerate(population.prior.kernels()):
        covariance = kernel(torch.as_tensor(points)).to_dense().detach().numpy()
        expected = (contrast @ covariance @ contrast.T).diagonal()
        assert np.mean((values[..., j] @ contrast.T) ** 2, axis=0) == pytest.approx(expected, 0.12)


def test_a_drawn_plant_needs_the_nominal_torque_plus_its_residual(drawn):
    plant, states = drawn
    for state in states[::6]:
        torque = plant.robot.inverse_dynamics(*state) + plant.residual(state[None])[0]
        plant.state[:2], plant.state[2] = state[:2], 0.0
        for _ in range(4):
            plant.step(torque, 1e-9)
        assert plant.state[2] == pytest.approx(state[2], abs=1e-3)


def test_a_drawn_plant_knows_its_own_slopes(drawn):
    plant, states = drawn
    state, robot = states[7], plant.robot
    nudges = 1e-6 * np.eye(state.size).reshape(-1, *state.shape)
    slopes = (plant.residual(state + nudges) - plant.residual(state - nudges)).T / 2e-6
    inertia = robot.inertia(state[0])
    root = np.linalg.inv(np.linalg.cholesky(inertia))
    friction = (plant.friction(state[1] + 1e-6) - plant.friction(state[1] - 1e-6)) / 2e-6
    ratios = np.linalg.eigvalsh(root @ (inertia + (slopes[:, 4:] + slopes[:, 4:].T) / 2) @ root.T)
    expected = {
        "stiffness": np.linalg.norm(root @ slopes[:, :2] @ root.T, 2),
        "damping": np.linalg.norm(root @ (slopes[:, 2:4] - np.diag(friction)) @ root.T, 2),
        "inertia_low": ratios[0],
        "inertia_high": ratios[-1],
    }
    found = plant.constants(state[None])
    assert {name: found[name][0] for name in expected} == pytest.approx(expected, rel=0.05)
