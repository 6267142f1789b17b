"""Consensus on any connected graph, against the matrix form and the true average."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from gp_control.bounds.tracking import ErrorProfile
from gp_control.cooperative.consensus import TRUST, Consensus, pooled_mean, step_size, to_share
from gp_control.cooperative.law import FollowerLaw
from gp_control.cooperative.network import Network
from gp_control.cooperative.prediction_bound import consensus_bound
from gp_control.cooperative.settings import FleetSettings
from gp_control.cooperative.signals import Motion
from gp_control.cooperative.simulation import integrate
from gp_control.cooperative.tubes import lyapunov_tube, mode_tube
from gp_control.errors import InputError

seeds = st.integers(0, 10**6)


def few(count):
    return settings(max_examples=count, derandomize=True, deadline=None)


def random_network(rng):
    """A random tree with some more links, and uneven weights."""
    size = rng.integers(1, 7)
    links = np.tril(rng.random((size, size)) < 0.3, -1)
    for agent in range(1, size):
        links[agent, rng.integers(agent)] = True
    weights = links * rng.uniform(0.3, 1.0, links.shape)
    return Network(weights + weights.T, rng.integers(size, size=2))


def run(network, signals, gain, delivered=lambda step: True, delays=0):
    """The estimates at 100 Hz. `delivered` and `delays` are by receiver and sender."""
    agents = [Consensus(network, m, gain, 100.0) for m in range(network.size)]
    estimates, offers = [], []
    delays = np.broadcast_to(delays, network.adjacency.shape)
    for step, row in enumerate(signals):
        estimates.append([agent.update(p) for agent, p in zip(agents, row, strict=True)])
        offers.append([agent.offers for agent in agents])
        arrives = (network.adjacency > 0) & delivered(step) & (delays <= step)
        for m, i in np.argwhere(arrives).tolist():
            agents[m].settle(i, offers[step - delays[m, i]][i][m])
    return np.array(estimates)


@few(25)
@given(seeds, st.floats(-1, 9))
def test_without_loss_it_is_eulers_step_and_within_its_bound_at_any_gain(seed, exponent):
    rng, gain = np.random.default_rng(seed), 10**exponent
    network = random_network(rng)
    signals = rng.normal(size=(40, network.size, 2)).cumsum(axis=0)
    estimates, lag = run(network, signals, gain), np.zeros_like(signals[0])
    for estimate, signal in zip(estimates, signals, strict=True):
        assert estimate == pytest.approx(signal - lag)
        lag += step_size(network, gain, 100.0) * network.laplacian @ (signal - lag)
    error = np.linalg.norm(estimates - signals.mean(axis=1, keepdims=True), axis=1)
    assert (error <= consensus_bound(network, signals, gain, 100.0) + 1e-12).all()


@pytest.mark.parametrize("continuous", [False, True])
def test_a_ramp_along_the_slowest_mode_attains_the_bound(continuous):
    network = Network.from_settings(FleetSettings(links=("0-1", "1-2", "2-3")))
    mode, times = np.linalg.eigh(network.laplacian)[1][:, 1], np.arange(50) / 100
    signals = np.outer(1 + 30 * times, mode)[..., None]
    estimates = run(network, signals, 20.0)[..., 0]
    if continuous:

        def rates(_, estimate):
            return 30 * mode - 20.0 * network.laplacian @ estimate

        estimates = solve_ivp(rates, (0, 1), mode, t_eval=times, rtol=1e-9, atol=1e-9).y.T
    bound = consensus_bound(network, signals, 20.0, 100.0, continuous=continuous)
    assert np.linalg.norm(estimates, axis=1) == pytest.approx(bound[:, 0])


@few(10)
@given(seeds)
def test_it_reaches_the_exact_average_while_messages_are_lost_and_late(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng)
    shape = network.adjacency.shape
    signals = rng.normal(size=(30, network.size, 1))[np.minimum(np.arange(1200), 29)]
    delays = rng.integers(3, size=shape)
    estimates = run(network, signals, 1e9, lambda _: rng.random(shape) > 0.3, delays)
    assert estimates[-1] == pytest.approx(signals[-1].mean(), abs=1e-4)


@pytest.mark.parametrize("estimate", [(5.0, 1e-12), (-5.0, 1e-12), (5.0, 0.0), (5.0, -1.0)])
def test_a_vanishing_precision_cannot_run_away_with_the_prediction(estimate):
    share = to_share(np.array(1.0), np.array(0.01))
    assert abs(pooled_mean(np.array(estimate), share) - 1.0) <= TRUST * 0.1 + 1e-12


@few(5)
@given(seeds)
def test_both_tubes_hold_on_any_graph_against_an_error_that_grows_with_the_state(seed):
    rng = np.random.default_rng(seed)
    network, states = random_network(rng), rng.integers(2, 4)
    least = np.linalg.eigvalsh(network.grounded)[0]
    law = FollowerLaw(60 / least**2, np.poly([-1.0] * (states - 1))[:0:-1])
    times, push = np.linspace(0, 2 * least, 101), rng.normal(size=network.size)

    def unknown(x):
        return push + 0.05 * x[..., 0]

    def leader(time):
        return Motion(time, np.zeros(states))

    result = integrate(network, law, lambda x: 0 * unknown(x), unknown, leader, times)
    profile = ErrorProfile(times[1], np.full(100, np.linalg.norm(push)), 0.05, 1e9)
    tight, loose = mode_tube(network, law, profile, 0), lyapunov_tube(network, law, profile, 0, 20)
    assert tight.valid and loose.valid, loose.reason
    assert (np.linalg.norm(result.states, axis=1)[1:] <= tight.state_radius).all()
    assert (result.tracking_error(leader)[1:] <= np.minimum(tight.radius, loose.radius)).all()


def test_the_tubes_cover_a_start_off_the_leader_and_refuse_a_weak_gain():
    network, law = Network.from_settings(FleetSettings()), FollowerLaw(100.0, [1.75])
    start, times = np.random.default_rng(0).normal(size=(4, 2)), np.arange(201) / 100
    loop = np.kron(np.eye(4), np.eye(2, k=1)) - np.kron(network.grounded, [[0, 0], law.gains])
    errors = (expm(times[:, None, None] * loop) @ start.ravel()).T
    profile, sizes = ErrorProfile(0.01, np.zeros(200), 0.0, 1e9), np.linalg.norm(errors, axis=0)
    assert (sizes[:-1] <= lyapunov_tube(network, law, profile, 0, 20, start).radius).all()
    ratio = mode_tube(network, law, profile, 0, start).radius / sizes[:-1]
    assert 1 <= ratio.min() <= np.median(ratio) < 1.05
    weak = lyapunov_tube(network, FollowerLaw(5.0, [1.75]), profile, 0, 20)
    assert "outweighs" in weak.reason and np.isinf(weak.radius).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"links": ("0-1", "2-3")}, r"not connected.*\[0, 1\] and \[2, 3\]"),
        ({"links": ("0-1", "1-2")}, r"not connected.*\[3\]"),
        ({"links": ("0-4",)}, "from 0 to 3"),
        ({"links": ("1-1",)}, "two different"),
        ({"links": ("a-b",)}, "like 0-1"),
        ({"leader_links": ()}, "at least one"),
        ({"leader_links": (0.5,)}, "by its number"),
    ],
)
def test_a_faulty_graph_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Network.from_settings(FleetSettings(**changes))


@pytest.mark.parametrize("adjacency", [[[0, 1], [0, 0]], [[0, -1], [-1, 0]], [[1]], [0, 1], []])
def test_a_matrix_that_is_no_undirected_graph_is_refused(adjacency):
    with pytest.raises(InputError, match="adjacency must"):
        Network(adjacency, [0])
