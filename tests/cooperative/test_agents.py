"""Whole agents in closed loop, on the example of the thesis's section 5.2.4."""

from dataclasses import replace

import numpy as np
import pytest

from gp_control.cooperative.agent import LEADER, Agent, checked_law
from gp_control.cooperative.consensus import pooled_mean, to_share
from gp_control.cooperative.example import leader, sector_model, unknown
from gp_control.cooperative.network import Network
from gp_control.cooperative.prediction_bound import prediction_bound
from gp_control.cooperative.settings import FleetSettings
from gp_control.cooperative.signals import Motion
from gp_control.cooperative.simulation import Pooling, integrate, shares, simulate, step_plants
from gp_control.errors import InputError
from gp_control.reproduce.fleet import run_experiment

SETTINGS = FleetSettings()
RING = Network.from_settings(SETTINGS)
QUICK = FleetSettings(rate=100.0, control_gain=30.0, error_filter=(5.0,), timeout=0.1)


@pytest.fixture(scope="module")
def models():
    return [sector_model(agent) for agent in range(4)]


def fleet(models, settings):
    return [Agent(index, model, settings) for index, model in enumerate(models)]


def ticks(duration, settings):
    return np.arange(round(duration * settings.rate) + 1) / settings.rate


def rms(values):
    return np.sqrt(np.mean(values**2, axis=0))


def test_the_thesis_gains_and_the_nodes_meet_both_targets_and_every_bound():
    _, curves, figures = run_experiment()
    assert rms(curves["tracking error, pooled"]) <= 1.05 * rms(curves["tracking error, exact"])
    assert (
        10 * rms(curves["prediction error, pooled"]) <= rms(curves["prediction error, own"])
    ).all()
    assert (curves["prediction error, pooled"] <= curves["prediction bound, pooled"]).all()
    for model in ("exact", "pooled", "own", "none"):
        assert (curves[f"tracking error, {model}"] <= curves[f"mode tube, {model}"]).all()
        assert (curves[f"mode tube, {model}"] < curves[f"Theorem 5.5, {model}"]).all()
    ours = {figure.name: figure.ours for figure in figures}
    assert ours["consensus error / its term in (5.49)"] > 1
    assert ours["nodes: RMS tracking error, pooled / exact"] <= 1.05
    assert ours["nodes: own / pooled RMS error, least"] >= 10
    assert ours["nodes: pooled bound, median"] < 0.3


class KnownRadius:
    def __init__(self, radius):
        self.radius = radius

    def predict(self, states):
        return None, self.radius[:, None]


def test_the_prediction_bound_holds_and_is_nearly_attained_by_the_worst_errors():
    rng, shape = np.random.default_rng(0), (20_000, 2)
    states, deviations = 0.1 * rng.normal(size=(*shape, 1)), 10 ** rng.uniform(-2, 0, shape)
    radii, truth = deviations * rng.uniform(0, 12, shape), 3 + 2 * states[..., 0]
    own = to_share(truth + radii * rng.choice([-1, 1], shape), deviations**2)
    average = own.mean(axis=1)
    lag = abs(average) * 10 ** rng.uniform(-3, 0.5, shape)
    estimates = average[:, None] + lag[:, None] * rng.choice([-1, 1], (*shape, 2))
    bound = prediction_bound([KnownRadius(r) for r in radii.T], states, own, lag, 2.0)
    ratio = abs(pooled_mean(estimates, own) - truth) / bound
    assert ratio.max() <= 1 + 1e-9 and np.mean(ratio > 0.99) > 0.05


def test_at_a_high_rate_the_agents_follow_the_continuous_equations(models):
    settings = FleetSettings(rate=10_000.0, consensus_gain=50.0, control_gain=20.0)
    times = ticks(0.04, settings)
    sampled = simulate(fleet(models, settings), unknown, leader, times)
    law, pooling = checked_law(settings, RING), Pooling(models, 50.0)
    continuous = integrate(RING, law, pooling, unknown, leader, times)
    assert sampled.states == pytest.approx(continuous.states, abs=2e-5)
    assert sampled.predictions == pytest.approx(continuous.predictions, abs=2e-3)


FAULTS = {
    "half of all messages": lambda rng, sender, receiver: rng.random() < 0.5,
    "one way of a link": lambda rng, sender, receiver: (sender, receiver) == (0, 1),
    "an agent": lambda rng, sender, receiver: 0 in (sender, receiver),
    "the leader": lambda rng, sender, receiver: sender == LEADER,
}


@pytest.fixture(scope="module")
def undisturbed(models):
    return simulate(fleet(models, QUICK), unknown, leader, ticks(4, QUICK))


@pytest.mark.parametrize("lost", FAULTS.values(), ids=FAULTS)
def test_no_offset_lasts_after_losing(lost, models, undisturbed):
    rng = np.random.default_rng(0)

    def delivered(time, *ends):
        return not (0.3 < time < 1 and lost(rng, *ends))

    run = simulate(fleet(models, QUICK), unknown, leader, undisturbed.times, delivered)
    assert abs(run.predictions - undisturbed.predictions).max() > 1e-3
    assert run.states[-1] == pytest.approx(undisturbed.states[-1], abs=1e-5)
    assert run.predictions[-1] == pytest.approx(undisturbed.predictions[-1], abs=1e-5)


def standing(time):
    return Motion(time, np.array([0.05, 0.0]))


def central(models, run, members):
    weighted, precision = shares(models, run.states[-1])[members].sum(axis=0)
    return weighted / precision


def test_the_others_go_on_without_an_agent_and_take_it_back_when_it_restarts(models):
    agents, times = fleet(models, QUICK), ticks(5, QUICK)
    run = simulate(agents, unknown, standing, times[:250], lambda t, *ends: t < 1 or 0 not in ends)
    assert [agent.silent for agent in agents] == [[1, 3, LEADER], [0], [], [0]]
    assert run.predictions[-1, 1:] == pytest.approx(central(models, run, [1, 2, 3]), abs=1e-6)
    agents[0] = Agent(0, models[0], QUICK)
    run = simulate(agents, unknown, standing, times[250:])
    assert run.predictions[-1] == pytest.approx(central(models, run, [0, 1, 2, 3]), abs=1e-6)


def test_a_link_that_stays_one_way_leaves_no_offset(models):
    agents = fleet(models, QUICK)
    run = simulate(agents, unknown, standing, ticks(3, QUICK), lambda t, *ends: ends != (0, 1))
    assert run.predictions[-1] == pytest.approx(central(models, run, [0, 1, 2, 3]), abs=1e-6)


def test_a_fleet_without_its_leader_stops_instead_of_coasting(models):
    agents = fleet(models, QUICK)
    run = simulate(agents, unknown, leader, ticks(2, QUICK), lambda t, i, _: t < 0.2 or i != LEADER)
    assert all(agent.holding for agent in agents)
    assert run.states[-1] == pytest.approx(np.tile([np.sin(0.34), 0], (4, 1)), abs=0.02)


@pytest.mark.parametrize("rate", [20, 100])
def test_states_that_come_slower_than_configured_do_not_make_it_unstable(models, rate):
    times = np.arange(3 * rate) / rate
    run = simulate(fleet(models, SETTINGS), unknown, leader, times)
    assert run.tracking_error(leader).max() < 0.03 * SETTINGS.rate / rate


def test_known_dynamics_are_cancelled(models):
    alone = FleetSettings(size=1, leader_links=(0,))
    plain = Agent(0, models[0], alone)
    known = Agent(0, models[0], alone, drift=lambda x: 3 * x[1], input_gain=lambda x: 2 + x[0])
    state = np.array([0.5, 0.2])
    assert 0.6 + 2.5 * known.step(0, state).input == pytest.approx(plain.step(0, state).input)


def test_a_plant_step_is_the_oscillators_and_a_brake_holds():
    moved = step_plants(np.array([[0, 1.0]] * 2), np.array([0, np.nan]), lambda x: -x[:, 0], 0.01)
    assert moved == pytest.approx(np.array([[np.sin(0.01), np.cos(0.01)], [0, 0]]), abs=1e-11)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"control_gain": 1000.0}, "Keep the gain below 151"),
        ({"error_filter": (-1.0,)}, "not stable"),
        ({"error_filter": (1.0, 2.0)}, "map 3 states"),
        ({"timeout": 0.004}, "two steps"),
    ],
)
def test_unworkable_settings_are_refused(models, changes, message):
    with pytest.raises(InputError, match=message):
        Agent(0, models[0], replace(SETTINGS, **changes))


def test_the_gain_that_the_refusal_names_is_the_limit():
    checked_law(replace(SETTINGS, control_gain=150.5), RING)
    with pytest.raises(InputError):
        checked_law(replace(SETTINGS, control_gain=151.5), RING)


def test_bad_input_changes_nothing(models):
    agents, twins = fleet(models, QUICK), fleet(models, QUICK)
    for each in (agents, twins):
        simulate(each, unknown, leader, ticks(0.05, QUICK))
    agent, gossip = agents[0], agents[1].gossip[0]
    for refused in (
        lambda: agent.step(0.06, [np.nan, 0]),
        lambda: agent.step(0.05, [0, 1]),
        lambda: agent.step(np.nan, [0, 1]),
        lambda: agent.hear(2, gossip),
        lambda: agent.hear(1, leader(0.055)),
        lambda: agent.hear(1, replace(gossip, time=0.055, offer=np.array([np.inf, 1]))),
        lambda: agent.hear(LEADER, Motion(0.055, np.zeros(3))),
    ):
        with pytest.raises(InputError):
            refused()
    assert agent.step(0.06, [0, 1]) == twins[0].step(0.06, [0, 1])
