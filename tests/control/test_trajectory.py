import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gp_control import Trajectory
from gp_control.errors import InputError


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 8), st.integers(1, 3))
def test_it_meets_its_points_and_its_derivatives_are_its_slopes(seed, points, given_fields):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.uniform(0.2, 1.0, points))
    fields = random.normal(size=(given_fields, points, 2))
    trajectory = Trajectory(times, *fields)
    np.testing.assert_allclose(trajectory.sample(times)[:given_fields], fields, atol=1e-9)

    at, h = random.uniform(times[0] + 1e-3, times[-1] - 1e-3, 20), 1e-6
    slopes = (np.array(trajectory.sample(at + h)) - trajectory.sample(at - h)) / (2 * h)
    np.testing.assert_allclose(slopes[:2], trajectory.sample(at)[1:], atol=1e-4)


def test_dense_positions_give_the_true_derivatives_up_to_the_ends():
    times = np.linspace(0, 3, 301)
    _, v, a = Trajectory(times, np.sin(times)[:, None]).sample(times)
    np.testing.assert_allclose(v[:, 0], np.cos(times), atol=1e-5)
    np.testing.assert_allclose(a[:, 0], -np.sin(times), atol=1e-3)


def test_waypoints_start_and_end_at_rest_and_the_ends_are_held():
    q, v, a = Trajectory([1, 2, 4], [[0], [1], [3]]).sample([-5, 1, 4, 9])
    np.testing.assert_allclose(q[:, 0], [0, 0, 3, 3], atol=1e-12)
    np.testing.assert_allclose([v, a], 0, atol=1e-12)


def test_a_periodic_trajectory_repeats():
    times = np.linspace(0, 2 * np.pi, 200)
    trajectory = Trajectory(times, np.sin(times)[:, None], periodic=True)
    np.testing.assert_allclose(trajectory.sample(100.0)[0], np.sin([100.0]), atol=1e-7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, 0], [[0], [1]]), "times must rise"),
        (([], []), "at least 1"),
        (([0, 1], [0, 1]), "positions has shape"),
        (([0, 1], [[0], [np.nan]]), r"positions\[1, 0\] is nan"),
        (([0, 1], [[0], [1]], [[0, 0], [0, 0]]), "velocities has shape"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Trajectory(*arguments)
