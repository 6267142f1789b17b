"""The controller node alone, with the test as the robot's driver and as the planner."""

from math import nan
from pathlib import Path
from time import monotonic

import numpy as np
import pytest
from rcl_interfaces.srv import DescribeParameters
from ros_probe import probed
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from gp_control.config import Config
from gp_control.control.controller import Controller
from gp_control_ros import topics
from gp_control_ros.conversion import to_stamp
from gp_control_ros.graph import Process, ros_arguments
from gp_control_ros.joint_messages import answered_stamp
from gp_control_ros.node import ERROR, WARN

POSE = np.array([0.1, -0.3, 0.2, -2.0, 0.3, 1.9, 0.8])
JOINTS = [f"joint{j}" for j in range(1, 8)]
NAMES = ["finger", *JOINTS[3:], "wheel", *reversed(JOINTS[:3])]


class Driver:
    """Publishes states with shuffled and extra joints, on a clock that counts from 1970."""

    def __init__(self, probe, timeout):
        parameters = {"config": "arm", "nodes.realtime_priority": "0", "nodes.watchdog": "false"}
        parameters |= {"driver.gravity": "commanded", "driver.measure": "nothing"}
        arguments = ros_arguments(parameters | {"nodes.state_timeout": timeout})
        self.process = probe.supervisor.start(Process("controller", arguments))
        self.probe, self.time = probe, 1.8e9
        self.commands = probe.listen(topics.COMMANDS)
        self.states = probe.publisher(topics.JOINT_STATES)

    def state(self, q=POSE, v=0 * POSE):
        self.time += 0.001
        position, velocity = (
            [dict(zip(JOINTS, x, strict=True)).get(n, nan) for n in NAMES] for x in (q, v)
        )
        state = JointState(name=NAMES, position=position, velocity=velocity)
        state.header.stamp = to_stamp(self.time)
        return state

    def step(self, q=POSE, v=0 * POSE):
        """The torque that answers the state. The topic is best effort, so it may need repeating."""
        state = self.state(q, v)

        def answered():
            return self.commands and answered_stamp(self.commands[-1]) == stamp

        stamp = state.header.stamp.sec * 10**9 + state.header.stamp.nanosec
        while not answered():
            self.states.publish(state)
            repeat = monotonic() + 2.0
            self.probe.until(lambda repeat=repeat: answered() or monotonic() > repeat)
        return np.array(self.commands[-1].data)

    def call(self, service):
        return self.probe.call(Trigger, service)


@pytest.fixture
def driver(tmp_path):
    with probed(tmp_path) as probe:
        yield Driver(probe, "600")


def test_no_torque_until_enabled_then_the_librarys_for_each_good_state(driver, arm):
    probe = driver.probe
    for _ in range(2):
        driver.states.publish(driver.state())
        probe.until_health("controller", WARN, "Sending no torque")
    assert not driver.commands
    assert "torch" not in Path(f"/proc/{driver.process.pid}/maps").read_text()
    names = ["control.bandwidth"]
    (about,) = probe.call(
        DescribeParameters, "controller/describe_parameters", names=names
    ).descriptors
    assert "rad/s" in about.additional_constraints

    assert driver.call(topics.ENABLE).success
    library = Controller(arm, Config.load("arm").control)
    np.testing.assert_allclose(driver.step(), arm.gravity(POSE), atol=1e-9)
    library.step(driver.time, POSE, 0 * POSE)

    short, unnamed, old = driver.state(), driver.state(), driver.state()
    short.position.pop()
    unnamed.name = [name.replace("joint2", "elbow") for name in NAMES]
    old.header.stamp.sec -= 5
    for bad in (driver.state(POSE * [1, 1, nan, 1, 1, 1, 1]), short, unnamed, old):
        before = int(probe.health["controller"].values[1].value)
        driver.states.publish(bad)
        probe.until(lambda before=before: int(probe.health["controller"].values[1].value) > before)
    assert len(driver.commands) == 1

    for q, v in np.random.default_rng(0).normal(0.0, 1e-3, (30, 2, 7)):
        torque = driver.step(POSE + q, v)
        np.testing.assert_allclose(torque, library.step(driver.time, POSE + q, v), atol=1e-6)


def test_stopping_latches_a_support_that_yields(driver, arm):
    driver.call(topics.ENABLE)
    driver.step()
    assert driver.call(topics.STOP).success
    pushed = POSE + 0.05
    for _ in range(150):
        torque = driver.step(pushed)
    np.testing.assert_allclose(torque, arm.gravity(pushed), atol=1e-9)
    driver.probe.until_health("controller", ERROR, "controller/stop")

    driver.call(topics.ENABLE)
    driver.step(pushed)
    for _ in range(20):
        torque = driver.step(POSE)
    assert abs(torque - arm.gravity(POSE)).max() > 1.0
    driver.process.terminate()
    driver.probe.until(lambda: driver.process.poll() == 0)
    driver.probe.until(lambda: np.allclose(driver.commands[-1].data, arm.gravity(POSE), atol=1e-9))
