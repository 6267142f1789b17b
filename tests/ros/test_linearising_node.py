"""The controller node under feedback linearisation, against the library in one process."""

import re

import numpy as np
import pytest
from ros_probe import probed
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from gp_control.config import Config
from gp_control.laws.example import CIRCLE, plant
from gp_control.laws.joint import LinearisedJoint
from gp_control.laws.simulation import simulate
from gp_control_ros import topics
from gp_control_ros.linearisation_graph import linearisation
from gp_control_ros.node import ERROR, WARN


def library_error(*overrides):
    joint = LinearisedJoint(Config.load("linearisation", overrides))
    joint.resume()
    run = simulate(plant, joint.step, [0.0, 2.0], 1571 / 500, 500.0)
    return np.sqrt(np.mean(run.errors(CIRCLE)[:-1, 0] ** 2))


def test_it_waits_to_be_enabled_learns_in_lockstep_and_stops_at_its_limits(tmp_path):
    controller, simulator = linearisation(
        {"simulator.lockstep": "true", "simulator.laps": "0.5"}
    ).nodes
    with probed(tmp_path) as probe:
        commands = probe.listen(topics.COMMANDS)
        probe.supervisor.start(controller)
        states = probe.publisher(topics.JOINT_STATES)

        def send(second, position):
            state = JointState(name=["x"], position=[position], velocity=[0.0])
            state.header.stamp.sec = second
            states.publish(state)

        def answer(second, position):
            def came():
                send(second, position)
                return commands and commands[-1].layout.dim[0].label == str(second * 10**9)

            probe.until(came)
            return commands[-1].data[0]

        send(1, 0.0)
        probe.until_health("controller", WARN, "Sending no command")
        assert not commands

        probe.supervisor.start(simulator)
        probe.until(lambda: probe.supervisor.processes["linearisation_simulator"].poll() == 0)
        logged = float(re.findall(r"RMS error was (\S+)\.", probe.log.read_text())[0])
        assert logged == pytest.approx(library_error(), rel=1e-4)
        assert logged < library_error("learner.enabled=false") / 10

        assert answer(10, 2 * np.sin(10) + 0.4) == -5.0
        assert answer(11, 2 * np.sin(11) + 0.6) == answer(12, 2 * np.sin(12) + 0.1) == 0.0
        probe.until_health("controller", ERROR, "max_error")
        assert probe.call(Trigger, topics.ENABLE).success
        assert answer(13, 0.0) > 0
        assert probe.call(Trigger, topics.STOP).success
        assert answer(14, 2 * np.sin(1)) == 0.0
