import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from gp_control.control.promises import Promises
from gp_control.control.sampling import SensorNoise, Windows
from gp_control.control.signals import Ticks


def windows_of(times, q, v, torques):
    windows = Windows(0.04, 1000.0)
    windows.add(Ticks(1, 1, 1, 1, "", True, times, q, v, torques, 0 * q, 0 * q))
    return list(iter(windows.pop, None))


def test_a_window_obeys_the_dynamics_exactly_despite_missed_ticks():
    random = np.random.default_rng(0)
    times = np.cumsum(random.choice([0.001, 0.001, 0.003], 400))
    torques = random.normal(size=(400, 1))
    v = np.cumsum(np.append(0, (torques[:-1, 0] - 0.3) / 2.0 * np.diff(times)))[:, None]
    windows = windows_of(times, 0 * v, v, torques)
    assert len(windows) == 9
    np.testing.assert_allclose([w.torque - 2.0 * w.state[2] for w in windows], 0.3)


def test_no_window_spans_a_long_gap():
    times = np.r_[0:60, 70:130] / 1000
    windows = windows_of(times, *np.zeros((3, 120, 1)))
    np.testing.assert_allclose([w.time for w in windows], [0.02, 0.09])


def test_the_stated_noise_is_the_actual_noise():
    noise = np.random.default_rng(1).normal(0, 1e-3, (8001, 10))
    windows = windows_of(np.arange(8001) / 1000, noise, noise, noise)
    actual = np.var([w.state[2] for w in windows])
    assert abs(actual / (windows[0].noise_gain * 1e-6) - 1) < 0.1


def test_sensor_noise_is_told_from_motion():
    motion = np.sin(0.02 * np.arange(6000))[:, None, None] * [[1e-3], [2e-2]]
    errors = motion + np.random.default_rng(2).normal(size=(6000, 2, 3)) * [[1e-5], [1e-3]]
    estimate = SensorNoise(3)
    for batch in np.array_split(errors, 700):
        estimate.observe(batch)
    np.testing.assert_allclose(np.sqrt(estimate.variance) / [[1e-5], [1e-3]], 1, atol=0.06)


def test_a_drivers_filter_hides_little_of_its_noise():
    white = np.random.default_rng(3).normal(0, 1e-3, (8000, 2, 3))
    estimate = SensorNoise(3)
    estimate.observe(np.ascontiguousarray(lfilter([0.5], [1, -0.5], white, axis=0)))
    assert estimate.ceiling()[1].min() > 0.7e-3  # Single steps alone would give 0.35e-3.


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 10**6))
def test_no_later_plan_breaks_an_earlier_promise(seed):
    random, promises, made, first = np.random.default_rng(seed), Promises(2), [], 2030
    for _ in range(15):
        first += random.integers(4)
        wanted, slack = random.normal(size=(2, random.integers(3, 20), 2))
        torque, lower, upper = promises.revise(first, 3, wanted, abs(slack))
        made += [(first + row, *ends) for row, ends in enumerate(zip(lower, upper, strict=True))]
        for knot, low, high in made:
            if 0 <= knot - first < len(torque):
                assert np.all((low <= torque[knot - first]) & (torque[knot - first] <= high))
