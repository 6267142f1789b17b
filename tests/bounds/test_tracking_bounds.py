"""Tubes against the worst disturbances that their assumptions allow."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.linear_tubes import cascade_tube, constant_tube, exact_tube, modal_tube
from gp_control.bounds.lyapunov_tubes import (
    ExponentialDecay,
    Quadratic,
    affine_profile,
    decay_tube,
    level_set_tube,
)
from gp_control.bounds.online_tube import SampleError, online_tube
from gp_control.bounds.tracking import ErrorProfile, comparison
from gp_control.errors import InputError

THESIS = LinearLoop.integrators([1000, 70])
UNIT = ErrorProfile(step=0.01, size=np.ones(150), slope=0.0, reach=10.0)
PARTS = 8


def hostile_errors(loop, profile, start, rng, runs=120):
    """Errors (intervals, PARTS, runs, states) under the largest disturbances that are allowed.

    Each run's signs drive the error furthest in a direction, and at a time, of its own.
    """
    n, ticks = loop.states, PARTS * len(profile.size)
    block = np.block([[loop.matrix, loop.input_vector[:, None]], [np.zeros((1, n + 1))]])
    advance, push = np.split(expm(block * profile.step / PARTS)[:n], [n], axis=1)
    responses = [push[:, 0]]
    for _ in range(ticks):
        responses.append(advance @ responses[-1])
    directions = np.vstack([np.eye(n), rng.normal(size=(runs - n, n))])
    ends = np.append([ticks - 1] * n, rng.integers(ticks, size=runs - n))
    effects, errors = np.array(responses) @ directions.T, [np.tile(start, (runs, 1))]
    for tick in range(ticks):
        size = profile.size[tick // PARTS] + 0.98 * profile.slope * np.hypot.reduce(errors[-1].T)
        signs = np.sign(effects[np.maximum(ends - tick, 0), np.arange(runs)])
        errors.append(errors[-1] @ advance.T + np.outer(signs * size, push))
    return np.reshape(errors[1:], (-1, PARTS, runs, n))


def assert_inside(tube, errors):
    assert (np.linalg.norm(errors, axis=3).max(axis=(1, 2)) <= tube.radius * (1 + 1e-9)).all()
    assert (abs(errors).max(axis=(1, 2)) <= tube.state_radius * (1 + 1e-9)).all()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 2), st.booleans())
def test_no_disturbance_leaves_a_tube(seed, order, on_reference):
    rng = np.random.default_rng(seed)
    coefficients = np.poly(-rng.uniform(0.5, 1.5, order) * 3.0 ** np.arange(order))[:0:-1]
    gain = rng.uniform(15, 30)
    loop = LinearLoop.integrators(gain * np.append(coefficients, 1) + np.append(0, coefficients))
    start = rng.normal(size=loop.states) * (0.0 if on_reference else 0.05)
    steepest = min(loop.decay / loop.modal_size(loop.input_vector), 1 / Quadratic(loop).gradient)
    sizes = np.repeat(rng.uniform(0, 1, 10) ** 3, 5)
    profile = ErrorProfile(0.04, sizes, rng.uniform(0, 0.3) * steepest, reach=1e4)
    errors = hostile_errors(loop, profile, start, rng)
    tubes = [tube(loop, profile, start) for tube in (exact_tube, modal_tube, constant_tube)]
    tubes += [tube(Quadratic(loop), [profile], start) for tube in (level_set_tube, decay_tube)]
    for tube in [*tubes, cascade_tube(gain, coefficients, profile, start)]:
        assert tube.valid, tube.reason
        assert_inside(tube, errors)


@pytest.mark.parametrize("gains", [[625, 50], [1000, 70], [400, 8], [1000, 300, 30]])
def test_the_exact_tube_is_attained_with_repeated_distinct_and_complex_poles(gains):
    loop = LinearLoop.integrators(gains)
    errors = hostile_errors(loop, UNIT, np.zeros(loop.states), np.random.default_rng(0))
    tube = exact_tube(loop, UNIT)
    assert_inside(tube, errors)
    assert tube.state_radius[-1] == pytest.approx(abs(errors[-1]).max(axis=(0, 1)), rel=0.01)


def test_every_tube_of_a_first_order_loop_settles_where_its_worst_error_does():
    loop, profile = LinearLoop([[1.0]], [0.5], [42.0]), replace(UNIT, slope=10.0)
    tubes = [tube(loop, profile) for tube in (exact_tube, modal_tube, constant_tube)]
    tubes += [tube(Quadratic(loop), [profile]) for tube in (level_set_tube, decay_tube)]
    for tube in tubes:
        assert 1 - 1e-6 < tube.radius[-1] / (0.5 / (20 - 0.5 * 10)) < 1.02


def test_the_exact_tube_is_127_times_tighter_on_the_thesis_example():
    exact, modal = exact_tube(THESIS, UNIT), modal_tube(THESIS, UNIT)
    assert modal.radius[-1] / exact.state_radius[-1, 0] == pytest.approx(127, abs=0.5)
    assert modal.radius[-1] / exact.radius[-1] == pytest.approx(5.8, abs=0.05)


def test_the_cascade_tube_holds_the_start_that_the_printed_formula_misses():
    assert cascade_tube(50, [1], UNIT, start=[-1, 3]).radius[0] >= np.hypot(1, 3)


def test_the_comparison_system_is_bounded_between_its_knots():
    matrix, start = np.array([[-30.0, 0.0], [30.0, -5.0]]), np.array([1.0, 0.0])
    path = solve_ivp(lambda _, x: matrix @ x, (0, 0.5), start, max_step=0.002).y
    assert path[1].max() > 5 * path[1, -1]
    assert (path.max(axis=1) <= comparison(matrix, np.zeros((1, 2)), start, 0.5)[0]).all()


def test_the_level_set_search_meets_the_closed_form_from_above():
    function, angles = Quadratic(THESIS), np.linspace(0, np.pi, 20_000)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    edge = rays * 2 * abs(rays @ function.matrix @ THESIS.input_vector)[:, None]
    expected = function.radius(((edge @ function.matrix) * edge).sum(axis=1).max())
    assert expected <= level_set_tube(function, [UNIT]).radius[0] <= 1.02 * expected


class Cubic:
    """V = ‖e‖² for ė = −‖e‖² e + model error, in two states."""

    states = 2

    def on_boxes(self, centres, half_widths):
        far, near = abs(centres) + half_widths, np.maximum(abs(centres) - half_widths, 0)
        return (far**2).sum(axis=1), -2 * (near**2).sum(axis=1) ** 2, 2 * far

    def radius(self, level):
        return np.sqrt(level)


def test_several_errors_and_a_control_in_the_input():
    profiles = [replace(UNIT, size=size * UNIT.size, delta=0.01) for size in (3, 4)]
    tube = level_set_tube(Cubic(), profiles)
    assert 5 ** (1 / 3) <= tube.radius[0] <= 1.02 * 5 ** (1 / 3)
    assert tube.delta == 0.02
    # ė = −20 e + error, and the error's input (x, u) moves twice as far as x.
    sloped = [replace(profile, slope=profile.size[0]) for profile in profiles]
    tube = decay_tube(ExponentialDecay(2, 1, 1, 40, 2), sloped, control_slope=1.0)
    assert tube.radius[-1] == pytest.approx(5 / (20 - 2 * 5), rel=1e-4)
    assert not level_set_tube(Cubic(), profiles, control_slope=5.0).valid


def test_the_affine_profile_is_attained_by_the_worst_errors():
    loop, ones = LinearLoop.integrators([4.0]), np.ones((2, 150))
    drift, gain = replace(UNIT, mean_range=-3 * ones), replace(UNIT, mean_range=-2 * ones)
    profile = affine_profile(loop, drift, gain, feedforward=2.0, nominal_gain=10.0)
    wanted = 2.0 + 4.0 * 0.5
    disturbance = (-3 + 1) + (8 + 1) * (wanted + 3) / 8 - wanted
    assert profile.size[0] + 0.5 * profile.slope == pytest.approx(disturbance)
    assert "input gain" in exact_tube(loop, affine_profile(loop, drift, gain, 2.0)).reason


RUN = {"duration": 2.0, "sample_period": 0.01, "speed": 1.0, "reach": 5.0}


def test_a_sensor_offset_moves_the_state_by_itself_however_small_the_input_vector():
    loop = LinearLoop([[0.0]], [0.01], [2000.0])
    error = SampleError(0.0, 0.0, 0.0, 200, state_noise=0.1)
    assert online_tube(loop, error, **RUN, tube=constant_tube).radius[0] == pytest.approx(0.1)


def test_a_late_prediction_of_a_steep_function_stays_in_the_online_tube():
    """f = 8x is known exactly, and the reference is x = t."""
    loop, tick, late = LinearLoop.integrators([20.0]), 1e-4, 50
    states = [0.0]
    for i in range(5000):
        stale = states[max(i // late - 1, 0) * late]
        states.append(
            states[i] + tick * (1 - 20 * (states[i] - i * tick) + 8 * (states[i] - stale))
        )
    worst = abs(np.array(states) - tick * np.arange(5001)).max()
    tube = online_tube(loop, SampleError(0.0, 0.0, 8.0, 200), **RUN, computing_time=late * tick)
    assert worst <= tube.radius.max() <= 1.7 * worst


STEEP, SLOW = replace(UNIT, slope=100.0), SampleError(0.1, 100.0, 0.0, 200)


@pytest.mark.parametrize(
    ("tube", "words"),
    [
        (modal_tube(THESIS, STEEP), "κL < λ: 253.9 is not below 20"),
        (constant_tube(THESIS, STEEP), "κL < λ: 253.9 is not below 20"),
        (exact_tube(THESIS, STEEP), "2.178 is not below 1"),
        (cascade_tube(50, [20], STEEP), "growth rate"),
        (decay_tube(Quadratic(THESIS), [STEEP]), "1.433 is not below 1"),
        (level_set_tube(Quadratic(THESIS), [STEEP]), "is not below 10"),
        (modal_tube(LinearLoop.integrators([625, 50]), UNIT), "poles are distinct"),
        (exact_tube(LinearLoop.integrators([-1, 0]), UNIT), "real parts: 1 is not below 0"),
        (modal_tube(THESIS, replace(UNIT, reach=0.1)), "0.127 is not below 0.1"),
        (online_tube(THESIS, SLOW, **RUN), "keep up"),
        (online_tube(THESIS, SampleError(0.1, 0.0, 0.0, 199), **RUN), "room"),
    ],
)
def test_a_failed_condition_is_reported_and_leaves_no_radius(tube, words):
    assert not tube.valid
    assert words in tube.reason
    assert np.isinf(tube.radius).all()
    assert np.isinf(tube.state_radius).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda: replace(UNIT, size=[1.0, -1.0]),
        lambda: replace(UNIT, size=[np.nan]),
        lambda: replace(UNIT, slope=-1.0),
        lambda: LinearLoop(np.eye(2), [0, 1], [1, 2, 3]),
        lambda: exact_tube(THESIS, UNIT, start=[0.0]),
        lambda: Quadratic(LinearLoop.integrators([-1.0])),
        lambda: ExponentialDecay(2, 2.0, 1.0, 1.0, 1.0),
        lambda: level_set_tube(Cubic(), [UNIT]),
        lambda: decay_tube(Quadratic(THESIS), [UNIT, replace(UNIT, step=0.5)]),
        lambda: affine_profile(THESIS, UNIT, UNIT, 1.0),
        lambda: online_tube(THESIS, SLOW, **RUN, computing_time=-1.0),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(InputError):
        call()
