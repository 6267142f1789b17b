import numpy as np
import pytest

from gp_control import Robot, Trajectory
from gp_control.control.controller import Controller
from gp_control.control.nominal_path import hand_curvature
from gp_control.control.trend import FRICTION, FRICTION_WIDTHS, HELD, STEP_ROUNDING, Trend
from gp_control.errors import FileError, InputError, UnknownNameError

PENDULUM = """<robot name="p"><link name="base"/>
<link name="bob"><inertial><origin xyz="0 0 -0.5"/><mass value="{mass}"/>
<inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="pivot" type="{kind}"><parent link="base"/><child link="bob"/><axis xyz="0 1 0"/>
<limit effort="{effort}" velocity="9" lower="-3" upper="3"/></joint></robot>"""


def pendulum(kind="revolute", mass=2, effort=50, **options):
    return Robot(PENDULUM.format(kind=kind, mass=mass, effort=effort), **options)


@pytest.mark.parametrize("kind", ["revolute", "continuous"])
def test_a_pendulum_has_its_textbook_dynamics(kind):
    torque = pendulum(kind, armature=0.1).inverse_dynamics([0.7], [1.0], [3.0])
    assert torque == pytest.approx([(2 * 0.5**2 + 0.1) * 3 + 2 * 9.81 * 0.5 * np.sin(0.7)])


def test_a_link_and_a_joint_may_share_a_name(arm):
    namesake = Robot(arm.description.replace('"link7"', '"joint7"'), arm.joints[:6], hand="joint7")
    expected = Robot(arm.description, arm.joints[:6], hand="link7").hand_position(np.ones(6))
    np.testing.assert_allclose(namesake.hand_position(np.ones(6)), expected)


def test_a_wrapped_angle_is_no_error():
    torques = []
    for turns in (0, 1):
        controller = Controller(pendulum("continuous"))
        controller.follow(Trajectory.hold([3.14]))
        controller.step(0.0, [3.14], [0.0])
        torques.append(controller.step(0.001, [3.1416 - 2 * np.pi * turns], [0.0]))
    assert torques[1] == pytest.approx(torques[0])


def test_the_order_of_joints_is_the_users(arm):
    order = [3, 0, 6, 2, 5, 1, 4]
    shuffled = Robot(arm.description, [arm.joints[j] for j in order], arm.armature[order])
    state = np.random.default_rng(0).normal(size=(3, 7))
    expected = arm.inverse_dynamics(*state)[order]
    np.testing.assert_allclose(shuffled.inverse_dynamics(*state[:, order]), expected)
    np.testing.assert_allclose(shuffled.effort_limit, arm.effort_limit[order])


def test_other_joints_are_locked_at_zero(arm):
    short = Robot(arm.description, arm.joints[:3])
    q = np.array([0.1, 0.5, -0.3, 0, 0, 0, 0])
    np.testing.assert_allclose(short.gravity(q[:3]), arm.gravity(q)[:3], atol=1e-12)


def test_the_trend_is_the_change_in_inverse_dynamics(arm):
    shuffled = Robot(arm.description, arm.joints[::-1], arm.armature[::-1])
    trend, random = Trend(shuffled), np.random.default_rng(1)
    parameters = 0.01 * random.normal(size=trend.size)
    q, v, a = state = random.normal(size=(3, 7))
    nominal = shuffled.inverse_dynamics(*state)
    predicted = trend.regressor(state[None])[0] @ parameters

    shuffled.model = trend.corrected_model(parameters)
    _, viscous, offset, spring = trend.joint_terms(parameters)[:FRICTION]
    shapes = np.vstack([v / np.hypot(v, FRICTION_WIDTHS[:, None]), np.tanh(v / STEP_ROUNDING)])
    friction = (trend.joint_terms(parameters)[FRICTION:HELD] * shapes).sum(axis=0)
    expected = shuffled.inverse_dynamics(q, v, a) - nominal + viscous * v + offset + spring * q
    np.testing.assert_allclose(predicted, expected + friction, atol=1e-10)


def test_the_hands_curvature_is_bounded(arm):
    random, bound = np.random.default_rng(2), hand_curvature(arm)
    shares = []
    for q, step in zip(arm.sample_positions(300), random.normal(0, 0.1, (300, 7)), strict=True):
        ahead, here, behind = arm.hand_position([q + step, q, q - step])
        shares.append(np.linalg.norm(ahead - 2 * here + behind) / (abs(step) @ bound @ abs(step)))
    assert 0.2 < max(shares) <= 1


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"joints": ["pivto"]}, UnknownNameError, "Did you mean 'pivot'"),
        ({"joints": ["pivot", "pivot"]}, InputError, "listed twice"),
        ({"armature": [1, 2]}, InputError, "one for each of: pivot"),
        ({"hand": "tool"}, UnknownNameError, "base, bob"),
        ({"effort": 0}, InputError, "no effort limit for pivot"),
        ({"mass": 0}, InputError, "no inertia to move with pivot"),
        ({"mass": "2,5"}, FileError, "no valid URDF"),
        ({"kind": "hinge"}, FileError, "no valid URDF"),
    ],
)
def test_bad_input_gives_one_message(options, error, cause, capfd):
    with pytest.raises(error, match=cause):
        pendulum(**options)
    assert capfd.readouterr().err == ""
