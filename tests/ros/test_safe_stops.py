"""A controller and its watchdog on an arm that would fall, beside a second arm's controller."""

import signal

import numpy as np
import pytest
from ros_driver import Driver
from ros_probe import probed
from std_srvs.srv import SetBool, Trigger

from gp_control.config import Config
from gp_control.errors import InputError
from gp_control_ros import graph, topics
from gp_control_ros.node import ERROR, OK, WARN

DRIVER = {"driver.gravity": "commanded", "driver.measure": "rate", "driver.stop_service": "brake"}
NODES = {"config": "arm", "nodes.state_timeout": "1.0", "nodes.realtime_priority": "0"}


def start(probe, name, namespace, **changes):
    described = graph.robot(DRIVER | NODES | {"namespace": namespace} | changes)
    (process,) = [process for process in described.nodes if process.executable == name]
    started = probe.supervisor.start(process)
    probe.supervisor.processes[f"{namespace}/{name}"] = probe.supervisor.processes.pop(name)
    return started


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    with probed(tmp_path_factory.mktemp("stops")) as probe:
        controller = start(probe, "controller", "right")
        start(probe, "controller", "other", **{"driver.measure": "rate_and_delay"})
        driver = Driver(
            probe, Config.load("arm").updated(DRIVER | {"plant.perfect": True}), "right"
        )
        driver.controller = controller
        yield driver


def until_supported(right):
    gravity = right.robot.gravity(right.plant.position)
    right.probe.until(lambda: np.allclose(right.commands[-1].data, gravity, atol=0.05))


def test_a_slow_or_late_driver_and_a_missing_watchdog_are_refused(right):
    other = Driver(right.probe, right.config, "other")
    other.enable("after their stamps")
    right.period = 1 / 30
    right.enable("30 Hz, too slowly")
    right.period = 0.01
    right.enable("At 100 Hz with a command delay of 0.01 s it must be above 0 and at most 16.7")
    assert "a current" in right.call(topics.SHADOW, SetBool, data=True).message
    right.period = 0.002
    right.enable("No watchdog")
    start(right.probe, "watchdog", "right")
    right.until_health("watchdog", OK)
    assert not right.commands

    references = right.listen(topics.REFERENCE)
    right.enable()
    np.testing.assert_allclose(right.ask(), right.robot.gravity(right.pose), atol=0.2)
    right.probe.until(lambda: references)
    assert (references[0].rate, references[0].command_delay) == (500.0, 0.002)
    right.period = 0.001
    assert not other.commands


def test_lost_states_latch_support_and_stop_the_driver_even_if_its_clock_restarts(right):
    calls = []
    right.probe.node.create_service(Trigger, "right/brake", lambda _, r: calls.append(1) or r)
    right.run(0.5)
    right.ask(right.pose, np.full(7, 0.1))
    right.until_health("controller", ERROR, "No usable joint state")
    assert not right.call(topics.ENABLE).success
    until_supported(right)
    right.probe.until(lambda: calls)
    right.time = 5.0
    right.stream(20)
    right.run(0.01)
    assert right.probe.health["right/controller"].level == ERROR
    assert right.probe.health["right/watchdog"].level == OK
    right.enable()
    right.run(0.02)


def test_a_hung_controller_is_relieved_and_comes_back_in_a_fault(right):
    right.controller.send_signal(signal.SIGSTOP)
    right.until_health("watchdog", ERROR, "hung")
    right.run(0.05)
    right.controller.send_signal(signal.SIGCONT)
    right.until_health("controller", ERROR)
    right.until_health("watchdog", OK)
    right.stream(5)
    right.run(0.01)
    known = len(right.commands)
    right.run(0.05)
    assert sum(bool(command.layout.dim[0].label) for command in right.commands[known:]) == 50


def test_a_shutdown_brakes_and_leaves_the_torque_that_holds_the_arm(right):
    right.enable()
    right.run(0.02)
    right.probe.kill("right/watchdog")
    pose, speed = right.plant.position, np.full(7, 0.1)
    right.controller.terminate()
    while right.controller.poll() is None:
        right.stream(1, q=pose, v=speed)
    assert right.controller.returncode == 0
    answer = next(command for command in right.commands[::-1] if command.layout.dim[0].label)
    assert (answer.data - right.robot.gravity(pose)) @ speed < -0.1
    until_supported(right)
    right.check_limits(right.robot.effort_limit / 20)


def test_a_new_watchdog_ignores_an_earlier_run_and_gravity_has_no_default(right):
    right.pause(0.1)
    known = len(right.commands)
    start(right.probe, "watchdog", "right")
    right.until_health("watchdog", OK)
    with pytest.raises(InputError, match="Say who compensates gravity"):
        right.probe.supervisor.check(graph.robot({"config": "ros2_control"}))
    assert len(right.commands) == known
    right.probe.until_health("other/controller", WARN, "Sending no torque")
