"""The graph of robot.launch.py against a driver in real time: its start, latency and watchdog.

Usage: python benchmarks/robot_latency.py [SECONDS [KILLS]] [NAME=VALUE ...]

The driver asks the controller at each tick and a bare rclpy echo node half a tick later. The echo
node has the same messages, executor and priority.
"""

import gc
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep, time

import numpy as np
import rclpy
from rclpy.experimental import EventsExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from gp_control.config import Config
from gp_control.simulation.loop import Scenario
from gp_control_ros import graph, topics
from gp_control_ros.conversion import doubles, to_nanoseconds, to_stamp
from gp_control_ros.joint_messages import answered_stamp
from gp_control_ros.scheduling import take_priority
from gp_control_ros.supervisor import Supervisor

PERIOD, PRIORITY = 0.001, 50


def make_node(name):
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node, executor = rclpy.create_node(name), EventsExecutor()
    executor.add_node(node)
    gc.freeze()
    return node, executor


def echo():
    node, executor = make_node("echo")
    publish = node.create_publisher(Float64MultiArray, "echo/out", topics.COMMANDS.qos).publish

    def answer(state):
        publish(Float64MultiArray(data=state.position))

    node.create_subscription(JointState, "echo/in", answer, topics.JOINT_STATES.qos)
    take_priority(PRIORITY)
    parent = os.getppid()
    while os.getppid() == parent:
        executor.spin_until_future_complete(Future(), 0.2)


class Driver:
    """Keeps its brakes on until the first torque."""

    def __init__(self):
        self.plant = (scenario := Scenario(Config.load("arm"), 1)).plant
        self.state = JointState(name=list(scenario.robot.joints))
        node, self.executor = make_node("driver")
        qos = topics.JOINT_STATES.qos
        self.send = node.create_publisher(JointState, topics.JOINT_STATES.name, qos).publish
        self.send_echo = node.create_publisher(JointState, "echo/in", qos).publish
        self.torque, self.answered, self.echoed, self.heard = None, 0.0, 0.0, []
        self.valid, self.memory = [], []
        self.enable = node.create_client(Trigger, topics.ENABLE)
        for topic, callback in (
            (topics.COMMANDS, self.on_command),
            (topics.COMMANDS._replace(name="echo/out"), self.on_echo),
            (topics.CERTIFICATE, lambda certificate: self.valid.append(certificate.valid)),
            (topics.MEMORY, self.memory.append),
        ):
            node.create_subscription(topic.message_type, topic.name, callback, topic.qos)
        self.real_time = take_priority(PRIORITY)
        self.due = time()
        self.plant.velocity[:] = 0.0

    def on_command(self, command):
        now = monotonic()
        self.heard.append(now)
        self.torque = command.data
        if answered_stamp(command) == to_nanoseconds(self.state.header.stamp):
            self.answered = now

    def on_echo(self, _):
        self.echoed = monotonic()

    def round_trip(self, due, send, reply):
        """Seconds until the reply, or a whole period if it takes longer."""
        sleep(max(0.0, due - time()))
        start = monotonic()
        send(self.state)
        while getattr(self, reply) < start and (left := start + PERIOD - monotonic()) > 0:
            self.executor.spin_once(left)
        return min(PERIOD, getattr(self, reply) - start) if getattr(self, reply) > start else PERIOD

    def tick(self, echoing=False):
        """The plant moves on through ticks that this process has missed."""
        for _ in range(max(1, int((time() - self.due) / PERIOD))):
            self.due += PERIOD
            if self.torque is not None:
                self.plant.step(self.torque)
        self.state.header.stamp = to_stamp(self.due)
        self.state.position, self.state.velocity = map(doubles, self.plant.measure())
        ours = self.round_trip(self.due, self.send, "answered")
        return ours, echoing and self.round_trip(self.due + PERIOD / 2, self.send_echo, "echoed")

    def until_enabled(self):
        calls = []
        for _ in range(3000):
            if self.enable.service_is_ready():
                calls.append(self.enable.call_async(Trigger.Request()))
            for _ in range(50):
                self.tick()
            if any(call.done() and call.result().success for call in calls):
                return
        sys.exit("The controller could not be enabled.")


def measure(supervisor, parameters, seconds, kills):
    described, driver = graph.robot(parameters), Driver()
    ordinary = {"preexec_fn": lambda: os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))}
    supervisor.processes["echo"] = subprocess.Popen([sys.executable, __file__, "echo"], **ordinary)
    while not driver.echoed:
        driver.tick(echoing=True)
    launched = monotonic()
    assert supervisor.start(described.check, **ordinary).wait() == 0
    for process in described.nodes:
        supervisor.start(process, **ordinary)
    driver.until_enabled()
    while not driver.heard:
        driver.tick()
    print(f"Launch to first torque  {driver.heard[0] - launched:.2f} s")

    while not driver.memory:
        driver.tick()
    for _ in range(6000):
        driver.tick(echoing=True)
    driver.valid.clear()
    trips = [driver.tick(echoing=True) for _ in range(round(seconds / PERIOD))]
    if not driver.memory[-1].samples_seen or not any(driver.valid):
        sys.exit("It was not learning and certifying, so the figures would say nothing.")
    for share in 50, 99:
        ours, plain = 1e6 * np.percentile(trips, share, axis=0)
        print(
            f"Round trip p{share}          {ours:.0f} µs, echo {plain:.0f} µs: {ours / plain:.2f}x"
        )
    memory = driver.memory[-1]
    print(
        f"Meanwhile               {np.mean(driver.valid):.0%} of {len(driver.valid)} certificates "
        f"valid, {memory.samples_seen} samples, {memory.leaves_stored} leaves stored, "
        f"SCHED_FIFO {'on' if driver.real_time else 'not allowed'}"
    )

    gaps = []
    for kill in range(kills):
        if kill:
            supervisor.start(described.nodes[0], **ordinary)
            driver.until_enabled()
        for _ in range(300):
            driver.tick()
        driver.heard = [monotonic()]
        (controller := supervisor.processes["controller"]).kill()
        for _ in range(300):
            driver.tick()
        gaps.append(1e3 * np.diff([*driver.heard, monotonic()]).max())
        controller.wait()
    print(f"No torque after kill -9 {np.round(gaps, 1).tolist()} ms")


def main():
    numbers = [float(word) for word in sys.argv[1:] if "=" not in word]
    seconds, kills = [*numbers, *[20, 5][len(numbers) :]]
    print(f"Load before             {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    with TemporaryDirectory() as folder, Supervisor(sys.stderr) as supervisor:
        os.environ.update(supervisor.environment)
        parameters = {
            "config": "arm",
            "driver.gravity": "commanded",
            "nodes.follow_reference": "true",
            "storage.database": str(Path(folder, "leaves.sqlite")),
        }
        parameters |= dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
        measure(supervisor, parameters, seconds, int(kills))


if __name__ == "__main__":
    echo() if sys.argv[1:] == ["echo"] else main()
