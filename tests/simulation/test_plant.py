"""The plant against SciPy's integrator, conservation laws and statistics."""

import numpy as np
import pinocchio as pin
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from gp_control import Robot, Trajectory
from gp_control.config import Config
from gp_control.errors import InputError
from gp_control.simulation.plant import Plant
from gp_control.simulation.references import build_reference
from gp_control.simulation.settings import PlantSettings

TURNTABLE = """<robot name="turntable"><link name="base"/>
<link name="disc"><inertial><mass value="1"/>
<inertia ixx="0.3" iyy="0.3" izz="0.5" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="spin" type="continuous"><parent link="base"/><child link="disc"/><axis xyz="0 0 1"/>
<limit effort="10" velocity="10"/></joint></robot>"""


def plant_of(config, rate=1000.0):
    robot = config.build_robot()
    return Plant(robot, config.plant, build_reference(robot, config.reference), rate)


def turntable(rate=1000.0, **values):
    return Plant(Robot(TURNTABLE), PlantSettings(**values), Trajectory.hold([0.0]), rate)


def drive(plant, torque, ticks):
    for _ in range(ticks):
        plant.step(torque)
    return plant.position.copy()


def exact_motion(plant, torque, duration):
    """The documented equations, through Pinocchio's forward dynamics and SciPy."""
    body, given, phase = plant.body, plant.settings, plant.joint_table["cable_phase"]

    def slope(_, state):
        q, v = np.split(state, 2)
        dip = 1 + given.breakaway * np.exp(-((v / given.breakaway_speed) ** 2))
        loss = np.multiply(given.coulomb_friction, dip * np.tanh(v / given.friction_speed))
        loss += np.multiply(given.viscous_friction, v) + given.cable_torque * np.sin(3 * q + phase)
        loss += np.multiply(given.stiffness, q - given.rest_position)
        across = given.cable_coupling * np.sin(3 * (q[1:] + q[:-1]) + phase[1:])
        loss += np.r_[across, 0] + np.r_[0, across]
        return np.r_[v, pin.aba(body.model, body.data, q, v, torque - loss)]

    start = np.r_[plant.position, plant.velocity]
    end = solve_ivp(slope, (0, duration), start, "DOP853", rtol=1e-11, atol=1e-12).y[:, -1]
    return np.split(end, 2)[0]


@pytest.mark.parametrize("name", ["arm", "exoskeleton"])
def test_the_integrator_is_accurate_and_of_second_order(name):
    config = Config.load(name, ["plant.breakaway=0.5", "plant.cable_coupling=0.2"])
    plant = plant_of(config)
    torque = plant.body.gravity(plant.position) + 0.5
    exact = exact_motion(plant, torque, 0.4)
    coarse, fine = (
        abs(drive(plant_of(config, rate), torque, round(0.4 * rate)) - exact).max()
        for rate in (1000, 2000)
    )
    assert abs(exact - plant.position).max() > 0.05
    assert coarse < 3e-6
    assert coarse / fine == pytest.approx(4, rel=0.15)


def test_a_slow_controller_does_not_make_the_physics_coarse(two_link_config):
    slow, fast = plant_of(two_link_config, 100.0), plant_of(two_link_config)
    np.testing.assert_allclose(drive(slow, [1, 1], 30), drive(fast, [1, 1], 300), atol=1e-12)


def test_joint_order_changes_nothing(two_link_config):
    rigid = two_link_config.updated({"plant.cable_torque": 0})
    lists = {k: v[::-1] for k, v in rigid.flat().items() if isinstance(v, tuple) and len(v) == 2}
    still = {"reference.shape": "hold"}
    forward = drive(plant_of(rigid.updated(still)), [3.0, 1.0], 300)
    backward = drive(plant_of(rigid.updated(lists | still)), [1.0, 3.0], 300)
    np.testing.assert_allclose(forward, backward[::-1], atol=1e-9)


def test_a_perfect_plant_is_the_urdf_and_keeps_its_energy(two_link_config, two_link):
    plant = plant_of(two_link_config.updated({"plant.perfect": True}))

    def energy():
        q, v = plant.position, plant.velocity
        potential = pin.computePotentialEnergy(two_link.model, two_link.data, q)
        return v @ two_link.inertia(q) @ v / 2 + potential

    before = energy()
    drive(plant, [0, 0], 3000)
    assert energy() == pytest.approx(before, abs=1e-3)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(friction=st.floats(0.01, 1e4), speed=st.floats(1e-4, 1), stiction=st.booleans())
def test_friction_of_any_steepness_only_takes_energy(friction, speed, stiction):
    plant = turntable(coulomb_friction=friction, friction_speed=speed, stiction=stiction)
    plant.velocity[:] = 1.0
    for _ in range(50):
        before = abs(plant.velocity[0])
        plant.step([0.0])
        assert abs(plant.velocity[0]) <= before


def test_stiction_holds_until_breakaway_and_then_slides_with_less():
    plant = turntable(coulomb_friction=1.0, breakaway=0.5, stiction=True)
    assert drive(plant, [1.49], 200) == 0.0
    drive(plant, [1.6], 1500)
    speed = plant.velocity[0]
    drive(plant, [1.6], 100)
    assert plant.velocity[0] - speed == pytest.approx(0.1 * (1.6 - 1.0) / 0.5)
    stopped = drive(plant, [0.0], 2000)
    assert plant.velocity == 0.0
    assert drive(plant, [-1.0], 100) == stopped


def test_coupled_joints_stick_while_another_slides(arm_config):
    plant = plant_of(
        arm_config.updated(
            {"plant.stiction": True, "plant.cable_torque": 0, "reference.shape": "hold"}
        )
    )
    start = plant.position.copy()
    for _ in range(200):
        plant.step(plant.body.gravity(plant.position) + np.r_[np.full(6, 0.1), 0.4])
    np.testing.assert_array_equal(plant.position[:6], start[:6])
    assert plant.position[6] - start[6] > 0.01


@pytest.mark.parametrize("delay", [0.0, 0.0004, 0.002, 0.0025])
def test_a_command_acts_after_the_delay(delay):
    plant = turntable(delay=delay)
    drive(plant, [0.0], 5)
    drive(plant, [1.0], 10)
    assert plant.velocity[0] == pytest.approx((0.01 - delay) / 0.5)


def test_noise_is_white_as_stated_and_seeded():
    def readings(seed):
        plant = turntable(seed=seed, position_noise=2e-5, velocity_noise=5e-3)
        return np.array([(plant.step([0.0]), np.ravel(plant.measure()))[1] for _ in range(4000)])

    noise = readings(1)
    np.testing.assert_allclose(noise.std(axis=0), [2e-5, 5e-3], rtol=0.05)
    assert len(np.unique(noise)) == noise.size
    assert abs(np.corrcoef(noise[1:, 1], noise[:-1, 1])[0, 1]) < 0.06
    np.testing.assert_array_equal(noise, readings(1))
    assert not np.array_equal(noise, readings(2))
    assert turntable(measures_velocity=False).measure()[1] is None


def test_payloads_change_on_time(two_link_config):
    changes = {"plant.payload_times": [0.02, 0.01], "plant.payload_masses": [0.0, 1.5]}
    plant = plant_of(two_link_config.updated(changes | {"plant.mass_error": 0}))
    masses = []
    for _ in range(3):
        drive(plant, [0, 0], 10)
        masses.append(pin.computeTotalMass(plant.body.model))
    assert masses == pytest.approx([5.5, 6.5, 5.0])


def test_a_push_gives_the_hand_its_impulse(two_link_config):
    push = {
        "plant.push_times": [0.005],
        "plant.push_duration": 0.002,
        "plant.push_force": [9, 0, 0],
    }
    rest = {"plant.perfect": True, "reference.shape": "hold", "reference.centre": [0, 0]}
    plant = plant_of(two_link_config.updated(push | rest))
    assert not drive(plant, [0, 0], 5).any()
    drive(plant, [0, 0], 4)
    momentum = plant.body.inertia(plant.position) @ plant.velocity
    np.testing.assert_allclose(momentum, 9 * 0.002 * np.array([0.75, 0.35]), rtol=1e-3)


def test_the_plant_keeps_rotor_inertias_that_the_controller_is_not_told(arm_config):
    untold = arm_config.updated({"robot.armature": 0})
    assert not untold.build_robot().armature.any()
    np.testing.assert_array_equal(plant_of(untold).body.armature, arm_config.robot.armature)


@pytest.mark.parametrize("torque", [[np.nan], [np.inf], [1.0, 2.0], 1.0])
def test_a_bad_torque_is_refused_and_changes_nothing(torque):
    plant = turntable()
    with pytest.raises(InputError, match="torque"):
        plant.step(torque)
    assert (plant.time, plant.position[0]) == (0, 0)
