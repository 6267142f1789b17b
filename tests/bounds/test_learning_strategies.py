"""The bounds of learning by the clock, on events and in episodes, against simulations."""

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp
from scipy.linalg import expm

from gp_control.bounds import requirements, triggered
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.control.prior import squared_exponential
from gp_control.errors import GpControlError, InputError
from gp_control.laws.example import CIRCLE, drift, linearised_plant
from gp_control.laws.law import ControlLaw
from gp_control.laws.simulation import simulate
from gp_control.laws.strategies import Episodes, OnlineLearning, exact_model
from gp_control.regression.kernels import covariance

KERNEL, DOMAIN = squared_exponential(1.5, np.array([1.0, 2.0]), range(2)), Box([-5, -5], [5, 5])
LOOP, START = LinearLoop.integrators([50.0, 15.0]), CIRCLE.at(0.0)[:-1]
RUN = {"duration": 2.0, "speed": 2.0, "reach": 3.0}


def confidence(noise=0.01, models=10**5):
    return requirements.Confidence(KERNEL, noise, DOMAIN, 0.01, models)


def equal_poles(gain):
    return LinearLoop.integrators([gain**2, 2 * gain])


def sensor(noise):
    random = np.random.default_rng(0)
    return lambda state: float(drift(state) + noise * random.normal())


def drive(control, duration=2.0):
    run = simulate(linearised_plant, control, START, duration)
    return run, np.linalg.norm(run.errors(CIRCLE), axis=1).max()


def learning(noise=0.01, **trigger):
    law = ControlLaw(LOOP, exact_model(KERNEL, noise, 300))
    return law, OnlineLearning(law, CIRCLE, sensor(noise), **trigger)


def test_the_confidence_covers_functions_from_the_prior():
    points = np.column_stack([np.linspace(-5, 5, 200), np.zeros(200)])
    gram, random = covariance(KERNEL, points, points), np.random.default_rng(0)
    functions = random.multivariate_normal(np.zeros(200), gram, 2000, method="eigh")
    weights = np.linalg.solve(gram[::9, ::9] + 0.01 * np.eye(23), gram[::9])
    means = (functions[:, ::9] + 0.1 * random.normal(size=(2000, 23))) @ weights
    deviations = np.sqrt(gram.diagonal() - (gram[::9] * weights).sum(axis=0))
    radii = np.array([*map(confidence(0.1, 1).radius, deviations)])
    assert 0.4 < (abs(functions - means) / radii).max() < 1


@pytest.mark.parametrize("loop", [LOOP, equal_poles(4.0)])
def test_the_loop_gain_is_the_integral_of_the_response(loop):
    true = quad(lambda t: np.linalg.norm(expm(loop.matrix * t)[:, 1]), 0, 10)[0]
    assert true <= requirements.loop_gain(loop) <= 1.01 * true


def test_the_needed_gain_and_density_just_meet_the_tolerance():
    sure = confidence()
    loop = equal_poles(requirements.needed_gain(sure, equal_poles, 0.01, 0.05))
    assert 0.00999 < requirements.ultimate_bound(sure, loop, 0.05) <= 0.01
    level = requirements.needed_density(sure, loop, 0.01)
    assert np.sqrt(2 / level) / 1.5 == pytest.approx(0.05, rel=1e-3)
    assert requirements.needed_density(sure, equal_poles(1.0), 0.01) == np.inf
    assert requirements.ultimate_bound(sure, equal_poles(1.0), 0.0) == np.inf


@pytest.mark.parametrize("bound", [0.003, 0.02, 0.1])
def test_the_sufficient_period_leaves_the_promised_deviation_even_at_a_runs_end(bound):
    sure = confidence(0.1)
    step = 2.0 * requirements.sufficient_period(sure, bound, 2.0)
    samples = np.column_stack([bound + step * np.arange(1, 300), np.zeros(299)])
    model = exact_model(KERNEL, 0.1, 300)
    model.add(samples, np.zeros(299))
    assert model.predict(np.zeros(2))[1] ** 0.5 <= 4 * sure.slope * bound


def test_sampling_by_the_clock_keeps_its_bound():
    guarantee, first = triggered.time_triggered_bound(confidence(), LOOP, 0.01, **RUN)
    law, control = learning(period=0.01)
    law.model.add(np.tile(START, (first, 1)), np.full(first, drift(START)))
    assert drive(control)[1] < guarantee.radius < 0.15
    assert np.diff(control.times) == pytest.approx(0.01)
    refused = triggered.time_triggered_bound(confidence(models=10), LOOP, 0.01, **RUN)[0]
    assert refused.radius == np.inf
    assert "models" in refused.reason


@pytest.mark.parametrize("factor", [1.0001, 1.5, 20.0])
def test_the_inter_event_time_is_when_the_worst_error_is_back(factor):
    sure = confidence()
    desired = factor * triggered.least_error(sure, LOOP)
    speed = 2.0 + 10.0 * desired + sure.radius(1.5)
    first, kappa = sure.radius(1.5 * 0.01 / np.hypot(1.5, 0.01)), LOOP.modal_size(np.eye(2)[1])

    def excess(t, x):
        return -5.0 * (x + desired) + kappa * (first + sure.beta * sure.slope * speed * t)

    time = triggered.inter_event_time(sure, LOOP, desired, 2.0)
    course = solve_ivp(excess, (0, 2 * time), [0.0], t_eval=[0.99 * time, 1.01 * time], rtol=1e-9)
    assert course.y[0, 0] < 0 < course.y[0, 1]


def test_events_keep_the_desired_error_and_their_distance():
    sure, (law, control) = confidence(), learning(desired_error=0.15)
    assert drive(control)[1] < triggered.event_triggered_bound(sure, LOOP, 0.15, **RUN).radius < 1
    assert 2 <= len(control.times) < 20

    def closed_loop(t, x):
        return linearised_plant(x, law.command(x, CIRCLE.at(t)))

    def crossing(t, x):
        return LOOP.modal_size(x - CIRCLE.at(t)[:-1]) - 0.15

    # A tick notices an event late. The theorem is about the crossings themselves.
    crossing.terminal, crossing.direction = True, 1
    law, measure, times, state = learning(period=1.0)[0], sensor(0.01), [0.0], START
    for _ in range(5):
        run = solve_ivp(closed_loop, (times[-1], 9), state, events=crossing, max_step=0.01)
        times.append(run.t_events[0][0])
        law.model.add(state := run.y[:, -1].copy(), measure(state))
    assert np.diff(times[1:]).min() > triggered.inter_event_time(sure, LOOP, 0.15, 2.0) > 0
    refused = triggered.event_triggered_bound(sure, LOOP, 0.01, **RUN)
    assert refused.radius == np.inf
    assert "one sample" in refused.reason
    with pytest.raises(InputError, match="either"):
        learning()


def test_episodes_contract_until_the_tolerance_or_say_why_not():
    errors = []

    def lap(law, duration=1.0):
        run, error = drive(lambda t, x: law.command(x, CIRCLE.at(t)), duration)
        errors.append(error)
        return run

    plan = Episodes(KERNEL, 0.1, DOMAIN, equal_poles, 0.01, contraction=0.5)
    episodes = plan.learn(CIRCLE, lap, sensor(0.1))
    lap(episodes[-1].law)
    bounds = np.array([episode.bound for episode in episodes])
    assert 2 < len(episodes) <= plan.most + 1
    assert np.all(errors <= bounds)
    assert np.all(bounds[1:] <= 0.5 * bounds[:-1])
    assert bounds[-1] <= 0.01
    hopeless = Episodes(KERNEL, 1.0, DOMAIN, equal_poles, 1e-3, contraction=0.5)
    with pytest.raises(GpControlError, match="needs more samples"):
        hopeless.learn(CIRCLE, lambda law: lap(law, 0.02), sensor(1.0))
