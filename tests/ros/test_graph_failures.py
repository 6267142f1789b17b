"""Nodes that die, or stall, while the arm moves."""

import signal

import numpy as np
import pytest
from ros_probe import probed
from sensor_msgs.msg import JointState

from gp_control.control.reference import tracking_errors
from gp_control.control.signals import Source
from gp_control_ros import topics
from gp_control_ros.graph import simulation
from gp_control_ros.node import OK, WARN
from gp_control_ros.recording import load_recording

ALONE = {"config": "two_link", "simulator.wait_for": "[]", "nodes.realtime_priority": "0"}


def start(probe, parameters, *names):
    for process in simulation(parameters).nodes:
        if process.executable in names:
            probe.supervisor.start(process)


def test_the_arm_rides_out_killed_nodes_which_then_rejoin(tmp_path):
    parameters = {"simulator.lockstep": "true", "storage.database": f"{tmp_path}/leaves.sqlite"}
    with probed(tmp_path) as probe:
        references, ticks = probe.listen(topics.REFERENCE), probe.listen(topics.TICKS)
        certificates, memory = probe.listen(topics.CERTIFICATE), probe.listen(topics.MEMORY)
        probe.supervisor.launch(simulation(parameters))
        probe.until(lambda: certificates and certificates[-1].issued > 7.0)
        assert certificates[-1].valid
        old_model = certificates[-1].model_id

        probe.kill("gp_learner")
        probe.until_health("controller", WARN, "learner is late or dead")
        probe.until_health("bound_monitor", WARN, "plan")
        killed = len(ticks)
        probe.until(lambda: len(ticks) >= killed + 100)
        alone = ticks[killed:]
        errors = np.concatenate([tracking_errors(references[-1], batch)[:, 0] for batch in alone])
        assert ticks[-1].source == Source.TREND
        assert np.sqrt(np.mean(errors**2)) < 0.0074 / 3  # The load is still carried.
        assert not certificates[-1].valid
        assert "learner is late or dead" in probe.log.read_text()

        probe.kill("bound_monitor")
        probe.kill("data_manager")
        start(probe, parameters, "gp_learner")
        start(probe, parameters | {"nodes.state_timeout": "1.0"}, "bound_monitor")
        probe.until_health("controller", OK)
        start(probe, parameters, "data_manager")
        probe.until(lambda: certificates[-1].valid and certificates[-1].model_id != old_model)
        probe.until(
            lambda: memory[-1].time > certificates[-1].issued - 1 and memory[-1].leaves_stored
        )

        probe.kill("simulator")
        probe.until_health("bound_monitor", WARN, "No control step came")
        probe.until(lambda: "No control step came" in certificates[-1].reason)
        assert not certificates[-1].valid
        assert min(certificates[-1].widest_radius) == np.inf


def test_in_real_time_the_plant_goes_on_without_the_controller_and_counts_it(tmp_path):
    parameters = ALONE | {"simulator.laps": "0.25", "simulator.record": f"{tmp_path}/run"}
    with probed(tmp_path) as probe:
        commands = probe.listen(topics.COMMANDS)
        start(probe, parameters, "controller", "simulator")
        probe.until(lambda: len(commands) > 20)
        controller, simulator = probe.supervisor.processes.values()
        controller.send_signal(signal.SIGSTOP)
        probe.until(lambda: simulator.poll() == 0)
        controller.send_signal(signal.SIGCONT)
    run, _ = load_recording(tmp_path / "run")
    assert run.real_time
    assert len(run.times) == 1500
    late = run.times[~(run.step_seconds <= 0.001)]
    assert run.missed_ticks == pytest.approx(late)
    assert late[-1] == run.times[-1]


def test_the_simulator_enables_nothing_beside_another_robot(tmp_path):
    with probed(tmp_path) as probe:
        commands = probe.listen(topics.COMMANDS)
        start(probe, ALONE, "controller")
        robot = probe.publisher(topics.JOINT_STATES)
        start(probe, ALONE, "simulator")
        simulator = probe.supervisor.processes.pop("simulator")
        assert simulator.wait() == 2
        robot.publish(JointState(name=["joint1", "joint2"], position=[0.0, 0.0]))
        probe.until_health("controller", WARN, "Sending no torque")
        assert not commands
        assert "Something else publishes joint_states" in probe.log.read_text()
