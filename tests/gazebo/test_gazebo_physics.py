"""Gazebo against Pinocchio, and the life of its process."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

from gp_control.config import Config
from gp_control.errors import GpControlError
from gp_control.gazebo.world import GazeboError
from gp_control.simulation.loop import Scenario

SMOOTH = ["plant.coulomb_friction=0", "plant.viscous_friction=0"]
NO_SPRINGS = ["plant.cable_torque=0", "plant.stiffness=0"]


@pytest.fixture
def plant_of(in_gazebo):
    return lambda name, *more: Scenario(Config.load(name, [*in_gazebo, *more]), 1).plant


def acceleration(plant, torque):
    before = plant.velocity.copy()
    plant.step(torque)
    return (plant.velocity - before) * plant.rate


def servers():
    """The Gazebo processes that this one has started."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return {
        int(pid) for pid in children if b"server.py" in Path(f"/proc/{pid}/cmdline").read_bytes()
    }


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("arm", []),
        ("exoskeleton", []),
        ("two_link", []),
        ("arm", ["robot.joints=[joint7, joint2, joint1, joint4, joint3, joint6, joint5]"]),
    ],
)
def test_it_accelerates_as_pinocchio_says_with_payload_and_flywheels(plant_of, name, more):
    hold = ["reference.centre=[0, 0, 0, -1, 0, 1, 0]"] if more else []
    plant = plant_of(name, *SMOOTH, *NO_SPRINGS, "plant.payload=1.2", *more, *hold)
    random, start = np.random.default_rng(0), plant.position.copy()
    for _ in range(100):
        wanted = random.normal(1.0, 3.0, len(start))
        torque = plant.body.inverse_dynamics(plant.position, plant.velocity, wanted)
        assert acceleration(plant, torque) == pytest.approx(wanted, abs=5e-3)
    assert np.linalg.norm(plant.position - start) > 1e-3


def test_its_friction_sticks_below_the_level_and_takes_that_much_above(plant_of):
    friction = np.array([0.6, 0.4])
    level = f"plant.coulomb_friction={friction.tolist()}"
    plant = plant_of("two_link", *SMOOTH, *NO_SPRINGS, level, "reference.shape=hold")
    for _ in range(50):
        plant.step(plant.body.gravity(plant.position) + 0.9 * friction)
    assert abs(plant.velocity).max() < 1e-6
    for _ in range(50):
        torque = plant.body.inverse_dynamics(plant.position, plant.velocity, [2.0, 2.0])
        assert acceleration(plant, torque + friction) == pytest.approx([2.0, 2.0], abs=0.01)


def test_its_server_keeps_to_loopback_and_a_partition_and_ends_with_the_plant(plant_of):
    others = servers()
    plants = [plant_of("two_link"), plant_of("two_link")]
    partitions = set()
    for pid in servers() - others:
        entries = Path(f"/proc/{pid}/environ").read_text().split("\0")
        assert "GZ_IP=127.0.0.1" in entries
        partitions |= {entry for entry in entries if entry.startswith("GZ_PARTITION=")}
    assert len(partitions) == 2
    plants.clear()
    assert servers() <= others


def test_a_dead_server_is_an_error_and_no_robot_that_stands_still(plant_of):
    others = servers()
    plant = plant_of("two_link")
    plant.step([0.0, 0.0])
    os.kill((servers() - others).pop(), signal.SIGKILL)
    with pytest.raises(GazeboError, match="stopped answering"):
        plant.step([0.0, 0.0])


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["gazebo.folder=nowhere"], "make gazebo"),
        (["gazebo.window=true"], "DISPLAY"),
        (["plant.breakaway=0.5"], "plant.breakaway"),
        (["plant.payload_times=[1]", "plant.payload_masses=[2]"], "plant.payload_times"),
    ],
)
def test_what_it_cannot_do_is_refused(plant_of, monkeypatch, overrides, words):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(GpControlError, match=words):
        plant_of("arm", *overrides)
