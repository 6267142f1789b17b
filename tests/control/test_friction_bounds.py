"""What is assumed and learned of friction that sticks, against the true friction."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gp_control import Trajectory
from gp_control.config import Config
from gp_control.control.friction import assume_friction
from gp_control.control.trend import FRICTION, HELD, STEP, VISCOUS, Trend
from gp_control.simulation.integrator import subtract_springs

TREND = Trend(Config.load("two_link").build_robot())


def torque(parameters, speeds, step=None):
    """The trend's friction at `speeds` (points, 2): as on a reference, or with a true `step`."""
    states = np.zeros((len(speeds), 3, 2))
    states[:, 1] = speeds
    if step is None:
        return TREND.regressor(states) @ parameters
    smooth = parameters.copy()
    TREND.joint_terms(smooth)[STEP:] = 0.0
    return TREND.regressor(states) @ smooth + step


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10**6))
def test_no_pair_of_speeds_passes_the_tables(seed):
    random, parameters = np.random.default_rng(seed), np.zeros(TREND.size)
    terms = TREND.joint_terms(parameters)
    terms[VISCOUS], terms[STEP] = random.uniform(-0.3, 1.0, 2), random.uniform(0.0, 1.0, 2)
    terms[FRICTION:STEP] = random.uniform(-0.2, 0.5, (3, 2)) * (random.random((3, 2)) < 0.5)
    terms[HELD] = terms[STEP] * random.choice([-1.0, 1.0], 2)
    known = {"friction_step": 1.2 * terms[STEP], "friction_slopes": np.zeros((2, 2))}
    model = SimpleNamespace(trend=parameters, **known)
    friction = assume_friction(TREND, model, np.zeros(2), np.array([10.0, 1.0]))

    shape = (2, 3000, 2)
    wanted, speed = random.choice([-1, 1], shape) * 10 ** random.uniform(-4, 0.5, shape)
    speed[:1000] = 0.0
    direction = np.where(speed == 0, random.choice([-1, 1], speed.shape), np.sign(speed))
    change = torque(parameters, speed, terms[STEP] * direction) - torque(parameters, wanted)
    lag = speed - wanted
    beyond = change - change.clip(*np.sort([-friction.fall * lag, friction.rise * lag], axis=0))
    excess, power, grip = friction.along(wanted, wanted)
    assert not grip.any()
    assert np.all(abs(beyond) <= excess + 1e-9)
    assert np.all(-beyond * lag <= power + 1e-9)
    assert abs(beyond).max() > 0.5 * excess.max()


@pytest.mark.parametrize("seed", [0, 2])
def test_rests_of_stuck_joints_do_not_make_the_model_too_sure(loop, seed):
    run = loop(Config.load("two_link", ["plant.stiction=true", "reference.shape=hold"]))
    plant, joints, random = run.plant, run.plant.joint_table, np.random.default_rng(seed)
    poses = plant.position + np.vstack([np.zeros(2), random.uniform(-0.4, 0.4, (5, 2))])

    def move(k):
        return Trajectory(plant.time + np.array([0, 1.2]), poses[k : k + 2], *np.zeros((2, 2, 2)))

    run.run(3.0)
    for k in range(4):
        run.follow(move(k))
        run.run(4.2)
    assert run.controller.certify().valid

    model = run.controller.learner.model_error(move(4))
    states = np.stack(move(4).sample(0.01 * (model.first_knot + np.arange(len(model.mean)))), 1)
    squares = []
    for k in np.flatnonzero(abs(states[:, 1]).min(axis=1) > 0.02):
        q, v, _ = states[k]
        miss = model.mean[k] - joints["viscous"] * v - joints["coulomb"] * np.sign(v)
        miss -= plant.body.inverse_dynamics(*states[k]) - run.robot.inverse_dynamics(*states[k])
        subtract_springs(joints, q.copy(), miss)
        squares.append(miss**2 / model.covariance[k].diagonal())
    assert 0.01 < np.mean(squares, axis=0).max() <= 1
