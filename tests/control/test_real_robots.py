"""What drivers, planners and other people's URDFs ask of the library."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gp_control import Robot, Trajectory
from gp_control.config import Config
from gp_control.control.controller import Controller
from gp_control.control.goal import Goal, GoalError, Outcome
from gp_control.control.monitor import Monitor
from gp_control.control.settings import ControlSettings
from gp_control.control.shadow import Shadow
from gp_control.control.signals import Source, Ticks
from gp_control.control.timing import Timing, TimingMeter
from gp_control.control.urdf import chains
from gp_control.control.waypoints import join
from gp_control.errors import InputError

POSE = np.array([0.0, -0.3, 0.0, -2.0, 0.0, 1.9, 0.8])
ARM = Config.load("arm").build_robot()


def test_a_robot_that_adds_gravity_feels_the_same_torque():
    control = ControlSettings(torque_rate_limit=1e6)
    whole, rest = Controller(ARM, control), Controller(ARM, control, adds_gravity=True)
    for tick, (q, v) in enumerate(np.random.default_rng(0).normal(0, 1e-3, (20, 2, 7))):
        if tick == 10:
            whole.stop("test")
            rest.stop("test")
        torque = whole.step(tick / 1000, POSE + q, v)
        command = rest.step(tick / 1000, POSE + q, v)
        np.testing.assert_allclose(command + ARM.gravity(POSE + q), torque, atol=1e-9)
    np.testing.assert_allclose(rest.take_ticks()[-1].torques, whole.take_ticks()[-1].torques)
    np.testing.assert_allclose(rest.support_torque(), 0.0, atol=1e-9)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.floats(-3, 3))
def test_limits_bind_the_command_and_its_sum_with_the_robots_gravity(seed, exponent):
    random, franka = np.random.default_rng(seed), Config.load("franka").control
    controller, commands = Controller(ARM, franka, adds_gravity=True), [np.zeros(7)]
    for t in np.cumsum(random.choice([0.001, 0.002, 0.03], 30)):  # Ticks are missed.
        q, v = random.uniform(-1, 1, (2, 7)) * 10**exponent
        commands.append(controller.step(t, POSE + q, v))
    speed = random.choice([-50.0, 50.0], 7)
    commands += [controller.step(1 + tick / 1000, POSE, speed) for tick in range(400)]
    assert np.all(np.abs(commands) <= ARM.effort_limit)
    assert np.abs(np.diff(commands, axis=0)).max() <= 0.5
    assert np.all(abs(commands[-1] + ARM.gravity(POSE)) <= ARM.effort_limit + 1e-9)


def test_the_stiffness_is_the_laws_and_a_missing_armature_is_named():
    text = ARM.description.replace('"joint7" type="revolute"', '"joint7" type="prismatic"')
    controller = Controller(Robot(text, effort_limit=1e3), ControlSettings(torque_rate_limit=1e6))
    pushed = POSE + np.array([0, 0, 0, 0, 0, 0, 1e-3])
    controller.step(0.0, POSE, np.zeros(7))
    force = controller.robot.gravity(pushed) - controller.step(0.001, pushed, np.zeros(7))
    words = controller.describe_stiffness(POSE)
    assert f"joint7 {force[6] / 1e-3:.4g} N/m. No robot.armature" in words


def meter_of(period, age, states=500):
    meter = TimingMeter(ControlSettings())
    for tick in range(states):
        meter.add(tick * period, age * (3 if tick % 200 == 0 else 1))
    return meter


def measured(*stream):
    return meter_of(*stream).timing()


@pytest.mark.parametrize(
    ("age", "before", "after"),
    [
        (0.0002, 0.003, 0.001),
        (0.0013, 0.001, 0.003),
        (0.0013, 0.003, 0.003),
        (0.0021, 0.004, 0.004),
    ],
)
def test_the_delay_follows_the_states_both_ways(age, before, after):
    assert meter_of(0.001, age).revise(Timing(1000.0, before)) == (1000, after)


def test_a_stall_neither_moves_the_delay_nor_raises():
    meter = meter_of(0.001, 0.0002)
    for tick in range(500, 510):
        meter.add(tick * 0.001, 0.08)
    for timing in Timing(1000.0, 0.001), Timing(1000.0, 0.003):
        assert meter.revise(timing) == timing


@pytest.mark.parametrize(
    ("period", "age", "timing"),
    [(0.001, 0.0002, (1000, 0.001)), (0.001, 0.0013, (1000, 0.003)), (0.004, 0.0, (250, 0.004))],
)
def test_the_delay_is_the_round_trip_in_whole_ticks(period, age, timing):
    assert measured(period, age) == timing


@pytest.mark.parametrize(
    ("period", "age", "states", "cause"),
    [
        (1 / 30, 0.0, 500, "franka/joint_states"),
        (0.0, 0.0, 500, "do not rise"),
        (0.001, -0.5, 500, "Synchronise"),
        (0.001, 0.0, 50, "Only 50"),
    ],
)
def test_states_that_cannot_carry_a_loop_are_named(period, age, states, cause):
    with pytest.raises(InputError, match=cause):
        measured(period, age, states)


def test_the_measured_timing_reaches_the_monitor_and_never_widens_a_torque_step():
    controller, monitor = Controller(ARM), Monitor(ARM)
    with pytest.raises(InputError, match="At 50 Hz"):
        controller.set_timing(50.0, 0.02)
    controller.set_timing(500.0, 0.003)
    first = controller.step(0.0, POSE, np.zeros(7))
    step = controller.step(0.002, POSE + 0.3, np.zeros(7)) - first
    np.testing.assert_allclose(abs(step), ARM.effort_limit / 20)
    monitor.follow(controller.reference)
    assert (monitor.control.rate, monitor.control.command_delay) == (500.0, 0.003)


def test_shadowing_restores_gravity_and_distrusts_a_robot_at_rest():
    shadow = Shadow(ARM, "without_gravity", Timing(1000.0, 0.001))
    for t, speed in (0.0, 0.0), (0.001, 0.1):
        shadow.add(t, POSE, np.full(7, speed), np.ones(7))
        (ticks,) = shadow.take_ticks()
        np.testing.assert_allclose(ticks.torques[0], ARM.gravity(POSE) + 1)
        assert bool(ticks.fault) == (speed == 0)
    for effort in None, np.zeros(7), np.full(7, np.nan), np.full(7, 900.0):
        with pytest.raises(InputError, match="effort"):
            shadow.add(1.0, POSE, np.zeros(7), effort)


def test_waypoints_are_joined_by_lines_cubics_or_quintics():
    times, q = np.array([0.0, 1.0, 2.0]), np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0]])
    x, y = join(times, q, None, None).sample(np.linspace(0, 2, 99))[0].T
    assert np.all((abs(y) < 1e-12) | (abs(x - 1) < 1e-12))
    assert 0 <= x.min() <= x.max() <= 1 + 1e-12
    s = np.linspace(0.0, 1.0, 41)
    cubic = join(times, q, 0 * q, None).sample(s)[0][:, 0]
    np.testing.assert_allclose(cubic, 3 * s**2 - 2 * s**3, atol=1e-12)
    quintic = join(times, q, 0 * q, 0 * q).sample(s)[0][:, 0]
    np.testing.assert_allclose(quintic, 10 * s**3 - 15 * s**4 + 6 * s**5, atol=1e-12)


@pytest.mark.parametrize(
    ("t", "position", "fault", "outcome"),
    [
        (0.5, 0.45, "", False),
        (0.5, 0.3, "", Outcome.PATH_TOLERANCE_VIOLATED),
        (0.5, 0.5, "stopped", Outcome.PATH_TOLERANCE_VIOLATED),
        (1.1, 0.95, "", False),
        (1.1, 0.995 - 2 * np.pi, "", True),
        (1.6, 0.95, "", Outcome.GOAL_TOLERANCE_VIOLATED),
    ],
)
def test_a_goal_is_judged_by_its_tolerances(t, position, fault, outcome):
    path, end = np.array([[[0.1], [np.inf]], [[0.01], [np.inf]]])
    goal = Goal(("wheel",), Trajectory([0, 1], [[0], [1]]), path, end, 0.5, np.array([True]))
    ticks = Ticks(1, 1, 1, Source.PLAN, fault, True, np.array([t]), *np.full((5, 1, 1), position))
    try:
        assert goal.reached(ticks) is outcome
    except GoalError as error:
        assert error.outcome is outcome


def test_a_gripper_is_locked_unless_it_is_named():
    finger = """<link name="{0}"><inertial><mass value="0.1"/>
    <inertia ixx="1e-5" iyy="1e-5" izz="1e-5" ixy="0" ixz="0" iyz="0"/></inertial></link>
    <joint name="{0}" type="prismatic"><parent link="link7"/><child link="{0}"/><axis xyz="0 1 0"/>
    <limit effort="20" velocity="1" lower="0" upper="0.04"/>{1}</joint>"""
    fingers = finger.format("a", "") + finger.format("b", '<mimic joint="a"/>')
    text = ARM.description.replace(
        "</robot>", fingers + finger.format("thumb_finger", "") + "</robot>"
    )
    assert Robot(text).joints == ARM.joints
    assert Robot(text).model.inertias[7].mass == pytest.approx(ARM.model.inertias[7].mass + 0.3)
    named = Robot(text, ["joint7", "a", "thumb_finger"])
    assert chains(named.model) == [["joint7", "a"], ["joint7", "thumb_finger"]]


@pytest.mark.skipif("GP_CONTROL_URDFS" not in os.environ, reason="GP_CONTROL_URDFS names no folder")
def test_other_peoples_urdfs_run_or_say_what_to_supply():
    folder = Path(os.environ["GP_CONTROL_URDFS"])
    with pytest.raises(InputError, match="Supply effort_limit"):
        Robot.from_urdf(folder / "rehab_arm_3dof.urdf")
    branches = chains(Robot.from_urdf(folder / "baxter.urdf").model)
    assert sorted(map(len, branches)) == [1, 7, 7]
    for robot, joints in (
        (Robot.from_urdf(folder / "kinova_gen3_2f85.urdf"), 7),
        (Robot.from_urdf(folder / "baxter.urdf", branches[-1]), 7),
        (Robot.from_urdf(folder / "rehab_arm_3dof.urdf", effort_limit=30.0), 4),
    ):
        pose = robot.sample_positions(1)[0]
        np.testing.assert_allclose(
            Controller(robot).step(0, pose, [0] * joints), robot.gravity(pose)
        )
