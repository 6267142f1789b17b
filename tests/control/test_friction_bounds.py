"""Assumption A3's tables against friction that is evaluated point by point."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gp_control.config import Config
from gp_control.control.friction import assume_friction
from gp_control.control.trend import FRICTION, HELD, STEP, VISCOUS, Trend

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
