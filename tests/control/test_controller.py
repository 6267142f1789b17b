import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gp_control import Trajectory
from gp_control.config import Config
from gp_control.control.controller import Controller
from gp_control.control.settings import ControlSettings
from gp_control.control.signals import Compensation, Source
from gp_control.control.trend import OFFSET, Trend
from gp_control.errors import InputError

POSE = np.array([0.0, -0.3, 0.0, -2.0, 0.0, 1.9, 0.8])
ARM = Config.load("arm").build_robot()


def holding(control=None):
    controller = Controller(ARM, control)
    controller.step(0.0, POSE, np.zeros(7))
    return controller


def plan(controller, torque, plan_id=1):
    trend = np.zeros(Trend(ARM).size)
    return Compensation(controller.reference.id, 1, plan_id, 0, np.full((9, 7), torque), trend)


def test_the_law_is_computed_torque():
    controller = holding(ControlSettings(torque_rate_limit=1e6))
    error, speed = 1e-4 * np.random.default_rng(0).normal(size=(2, 7))
    expected = ARM.inverse_dynamics(POSE + error, speed, -50 * speed - 625 * error)
    np.testing.assert_allclose(controller.step(0.001, POSE + error, speed), expected, atol=1e-4)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.floats(-6, 8), st.booleans())
def test_no_state_or_plan_breaks_a_limit(seed, exponent, has_velocity):
    random, controller = np.random.default_rng(seed), Controller(ARM)
    t, torques = 0.0, [controller.step(0.0, POSE, np.zeros(7))]
    for tick in range(40):
        controller.accept(
            plan(controller, random.normal() * 10.0 ** random.integers(300), tick + 1)
        )
        t += random.choice([1e-9, 1e-3, 1e-3, 0.02, 1e6])
        t = np.nextafter(t, np.inf)
        q, v = random.uniform(-1, 1, (2, 7)) * 10**exponent
        torques.append(controller.step(t, POSE + q, v if has_velocity else None))
    torques += [controller.support_torque() for _ in range(3)]
    assert np.all(np.abs(torques) <= ARM.effort_limit)
    assert np.all(np.abs(np.diff(torques, axis=0)) <= ARM.effort_limit / 20 + 1e-12)


@pytest.mark.parametrize(
    ("t", "q", "v", "cause"),
    [
        (0.001, [np.nan, *POSE[1:]], np.zeros(7), r"q\[0\] is nan"),
        (0.001, POSE, np.full(7, np.inf), r"v\[0\] is inf"),
        (0.001, POSE[:6], np.zeros(7), "one value for each"),
        (0.001, POSE, 0.0, "one value for each"),
        (0.001, POSE[:, None], None, "one value for each"),
        (0.0, POSE, np.zeros(7), "after the last step"),
        (np.nan, POSE, np.zeros(7), "must be finite"),
    ],
)
def test_a_bad_state_is_refused_and_changes_nothing(t, q, v, cause):
    controller, twin = holding(), holding()
    with pytest.raises(InputError, match=cause):
        controller.step(t, q, v)
    state = 0.001, POSE + 1e-4, np.zeros(7)
    np.testing.assert_array_equal(controller.step(*state), twin.step(*state))


def test_a_plan_with_nan_is_refused():
    controller = holding()
    with pytest.raises(InputError, match="nan"):
        controller.accept(plan(controller, np.nan))
    assert controller.source == Source.NONE


def test_a_restarted_learner_that_knows_nothing_does_not_drop_the_load():
    controller, loaded = holding(), np.zeros(Trend(ARM).size)
    Trend(ARM).joint_terms(loaded)[OFFSET] = 0.1
    controller.accept(replace(plan(controller, 0.1), trend=loaded))
    controller.accept(replace(plan(controller, 0.0), model_id=2))
    for tick in range(1, 200):
        torque = controller.step(tick / 1000, POSE, np.zeros(7))
    np.testing.assert_allclose(torque - ARM.gravity(POSE), 0.1, atol=1e-9)


def test_the_learned_torque_has_its_own_cap():
    controller = holding(ControlSettings(learned_torque_limit=0.05))
    controller.accept(plan(controller, 100.0))
    torque = controller.step(0.001, POSE, np.zeros(7))
    np.testing.assert_allclose(torque - ARM.gravity(POSE), 0.05, atol=1e-9)


def test_a_far_reference_is_reached_gently(loop, arm_config):
    run = loop(arm_config.updated({"plant.perfect": True}), learning=False)
    run.run(1.0)
    run.follow(Trajectory.hold(POSE + 0.8))
    errors = run.run(4.0)
    assert abs(errors[-1]).max() < 1e-3
    assert abs(np.diff(errors, axis=0)).max() < 1.6e-3
    assert not any(ticks.limited.any() for ticks in run.controller.take_ticks())


def test_a_reference_beyond_the_limits_is_refused():
    controller = holding()
    with pytest.raises(InputError, match=r"takes joint\d to .* Its range is"):
        controller.follow(Trajectory.hold(np.degrees(POSE)))
    with pytest.raises(InputError, match=r"a second at .* Its limit is"):
        controller.follow(Trajectory([0, 0.1], [POSE, POSE + 0.5]))
    with pytest.raises(InputError, match="It needs 7"):
        controller.follow(Trajectory.hold([0, 0]))


def test_gains_that_the_rate_cannot_carry_are_refused():
    with pytest.raises(InputError, match=r"At 50 Hz .* at most 22.7 rad/s"):
        Controller(ARM, ControlSettings(rate=50))


def test_a_large_error_latches_a_fault_that_yields():
    controller, away = holding(), POSE + np.array([0.6, 0, 0, 0, 0, 0, 0])
    for tick in range(1, 300):
        torque = controller.step(tick / 1000, away if tick < 150 else POSE + 0.1, np.zeros(7))
    assert "joint1" in controller.fault
    np.testing.assert_allclose(torque, ARM.gravity(POSE + 0.1), atol=1e-9)
    controller.resume()
    controller.step(0.3, away, np.zeros(7))
    assert not controller.fault
    np.testing.assert_array_equal(controller.reference.states[0, 0], away)


@pytest.mark.parametrize(
    ("limit", "offset", "speed", "refused"),
    [
        ({"max_speed": 0.5}, 0.0, 0.6, Trajectory([0, 1], [POSE, POSE + 0.5])),
        ({"highest_position": tuple(POSE + 0.1)}, 0.11, 0.0, Trajectory.hold(POSE + 0.2)),
        ({"lowest_position": tuple(POSE - 0.1)}, -0.11, 0.0, Trajectory.hold(POSE - 0.2)),
    ],
)
def test_a_wearers_own_limits_bind_references_and_states(limit, offset, speed, refused):
    controller = holding(ControlSettings(**limit))
    with pytest.raises(InputError, match="The trajectory"):
        controller.follow(refused)
    controller.step(0.001, POSE + offset, np.full(7, speed))
    assert f"control.{next(iter(limit))}" in controller.fault


def test_a_jump_in_time_does_not_yank_the_robot():
    controller = holding()
    controller.follow(Trajectory([0, 5], [POSE, POSE + 0.4]))
    torques = [controller.step(t, POSE, np.zeros(7)) for t in [0.001, *np.arange(9.0, 9.02, 0.001)]]
    assert abs(torques - ARM.gravity(POSE)).max() < 5  # Tracking the jump would take all 87.
    assert not controller.fault


@pytest.mark.parametrize("centre", [-2.0, -2.45])
def test_no_blend_leaves_the_range(loop, two_link_config, centre):
    run = loop(two_link_config.updated({"reference.shape": "hold", "plant.perfect": True}), False)
    lowest, times = run.robot.lower_limit[1], np.linspace(0, 2 * np.pi / 5, 200)
    swing = centre - lowest - 0.01
    times *= swing / 0.5
    phase = np.linspace(0, 2 * np.pi, 200)
    positions = np.column_stack([0 * phase + 0.6, centre + swing * np.sin(phase)])
    run.plant.position[:] = positions[0]
    run.follow(Trajectory(times, positions, periodic=True))
    elbow = run.run(3.0)[:, 1] + run.reference.sample(run.times)[0][:, 1]
    assert elbow.min() > lowest - 0.01
    assert not run.controller.fault


def test_a_robot_that_cannot_stop_inside_its_range_faults():
    controller, pose = Controller(ARM), np.append(ARM.upper_limit[0] - 0.001, POSE[1:])
    controller.step(0.0, pose, np.eye(7)[0])
    assert "Joining the trajectory takes joint1" in controller.fault


def test_a_trajectory_that_has_ended_is_refused():
    controller = holding()
    controller.step(10.0, POSE, np.zeros(7))
    with pytest.raises(InputError, match="same clock"):
        controller.follow(Trajectory([0, 3], [POSE, POSE + 0.3]))


def test_controller_and_monitor_do_not_import_torch():
    modules = "gp_control.control.controller, gp_control.control.monitor, gp_control.config"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
