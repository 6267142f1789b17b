"""The simulator node: a plant that publishes joint states and takes efforts, like a driver."""

from collections.abc import Callable
from contextlib import closing
from math import inf, isnan, nan
from pathlib import Path
from time import monotonic, sleep

import numpy as np
from gp_control_msgs import msg
from rclpy.client import Client
from rclpy.executors import Executor
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from gp_control.arrays import finite
from gp_control.cli.progress import Progress
from gp_control.control.signals import Certificate
from gp_control.errors import GpControlError, InputError
from gp_control.simulation.loop import PROGRESS_PERIOD, Scenario
from gp_control_ros import topics
from gp_control_ros.conversion import doubles, from_message
from gp_control_ros.joint_messages import answered_stamp
from gp_control_ros.node import BaseNode
from gp_control_ros.peers import Peers
from gp_control_ros.recording import Recorder
from gp_control_ros.ros_parameters import declare
from gp_control_ros.topics import BATCH_RATE, is_due

SETTLE = 0.5  # s for DDS to match the other nodes with each other
REPEAT_AFTER = 1.0  # s. Joint states are best effort, so in lockstep one may need sending again.
PEER_TIMEOUT = 30.0  # s after which a node that lives but does nothing is given up on
MAX_BACKLOG = 0.02  # s of lost wall time that are made up for


class SimulatorNode(BaseNode):
    """Starts once the graph is ready, enables the controller, and steps the plant.

    In real time a state goes out every period of the wall clock. If its command has not come one
    period later, the tick is missed and the newest torque acts on. In lockstep the plant waits
    for every command, and after each batch of ticks for all that the living nodes make of it.
    """

    real_time = True

    def __init__(self) -> None:
        super().__init__("simulator")
        config, options = self.config, self.simulator_settings
        declare(self, (config.plant, config.reference, options))
        self._scenario = scenario = Scenario(config, options.laps or 1)
        self._plant, self._period = scenario.plant, 1 / config.control.rate
        self._ticks = len(scenario.run.times) if options.laps else inf
        self._recorder = Recorder(scenario.run, Path(options.record)) if options.record else None
        self._state = JointState(name=list(scenario.robot.joints))
        self._torque = self._newest_torque = np.zeros(len(scenario.robot.joints))
        self._stamp, self._sent_at, self._step_seconds = 0, 0.0, nan
        self._missed = 0
        self._certificate = b""

        self._peers = Peers(self, ("controller", *options.wait_for))
        self._enable: Client = self.create_client(Trigger, topics.ENABLE)
        self._send_state = self.sender(topics.JOINT_STATES)
        self.listen(topics.COMMANDS, self._on_command)
        self.listen(topics.CERTIFICATE, self._on_certificate, raw=True)
        if self._recorder:
            self.listen(topics.MEMORY, self._recorder.memory, raw=True)

    def run(self, executor: Executor) -> None:
        self._spin_once = executor.spin_once
        self._start()
        options, started = self.simulator_settings, monotonic()
        with closing(Progress(self._ticks * self._period)) as progress:
            self._drive(progress)
        wall_seconds, ticks = monotonic() - started, self._plant.ticks
        if ticks and self._recorder:
            self._recorder.save(
                wall_seconds, real_time=not options.lockstep, fault=self._peers.fault
            )
        if ticks:
            self.get_logger().info(
                f"{self._missed} of {ticks} commands took longer than a tick; "
                f"the real-time factor was {self._plant.time / wall_seconds:.3f}."
            )

    def _start(self) -> None:
        while not self._wait(lambda: not self._peers.absent(), 20.0) and not self.stopping:
            self.get_logger().info(f"Waiting for {', '.join(self._peers.absent())}.")
        self._wait(self._enable.service_is_ready, inf)
        self._wait(lambda: False, SETTLE)
        if self.count_publishers(topics.JOINT_STATES.name) > 1:
            raise GpControlError(
                f"Something else publishes {topics.JOINT_STATES.name}, perhaps a real robot, so "
                "the controller stays disabled. Give the simulation another ROS_DOMAIN_ID."
            )
        while not self.stopping:
            if self._wait(self._enable.call_async(Trigger.Request()).done, REPEAT_AFTER):
                break

    def _drive(self, progress: Progress) -> None:
        plant, period, lockstep = self._plant, self._period, self.simulator_settings.lockstep
        due = monotonic()
        while plant.ticks < self._ticks and not self.stopping:
            time = plant.time
            self._publish_state()
            if self._waits():
                while not self._wait(self._answered, REPEAT_AFTER) and not self.stopping:
                    self._send_state(self._state)
            else:
                self._wait(self._answered, self._sent_at + period - monotonic())
            if lockstep and plant.ticks and is_due(time - period, time, BATCH_RATE):
                self._wait_for_peers(time)
            self._step()
            if is_due(time, plant.time, 1 / PROGRESS_PERIOD):
                self._show(progress)
            if not lockstep:
                now = monotonic()
                due = max(due + period, now - MAX_BACKLOG)
                if due > now:
                    sleep(due - now)

    def _publish_state(self) -> None:
        state, (position, velocity) = self._state, self._plant.measure()
        self._stamp = round(self._plant.time * 1e9)
        state.header.stamp.sec, state.header.stamp.nanosec = divmod(self._stamp, 10**9)
        state.position = doubles(position)
        if velocity is not None:
            state.velocity = doubles(velocity)
        self._step_seconds, self._sent_at = nan, monotonic()
        self._send_state(state)

    def _step(self) -> None:
        missed = not self._step_seconds <= self._period
        self._missed += missed
        if self._recorder:
            self._recorder.tick(self._plant.position, self._step_seconds, missed)
        self._plant.step(self._torque)
        self._torque = self._newest_torque

    def _waits(self) -> bool:
        """Whether this tick waits for its command. Before the first there is no torque to hold."""
        return self.simulator_settings.lockstep or not self._plant.ticks

    def _answered(self) -> bool:
        return not isnan(self._step_seconds)

    def _wait(self, condition: Callable[[], bool], timeout: float) -> bool:
        """Serve callbacks until `condition` holds; false if time runs out or the node stops."""
        deadline = monotonic() + timeout
        while not condition():
            left = deadline - monotonic()
            self._spin_once(min(max(left, 0.0), 0.1))
            if left <= 0 or self.stopping:
                return condition()
        return True

    def _wait_for_peers(self, time: float) -> None:
        time -= self._period / 2
        if not self._wait(lambda: not self._peers.behind(time), PEER_TIMEOUT) and not self.stopping:
            names = self._peers.give_up(time)
            self.get_logger().warning(f"Going on without {', '.join(names)}, which is stuck.")

    def _on_command(self, command: Float64MultiArray) -> None:
        arrived, stamp = monotonic(), answered_stamp(command)
        if len(command.data) != len(self._torque):
            raise InputError(f"It needs one effort for each of: {', '.join(self._state.name)}.")
        torque = finite("effort", command.data)
        if stamp == self._stamp:
            self._step_seconds = arrived - self._sent_at
        self._newest_torque = torque
        if self._waits() or arrived - self._sent_at <= self._period:
            self._torque = torque

    def _on_certificate(self, serialised: bytes) -> None:
        self._certificate = serialised
        if self._recorder:
            self._recorder.certificate(serialised)

    def _show(self, progress: Progress) -> None:
        plant, certificate = self._plant, None
        if self._certificate:
            message = deserialize_message(self._certificate, msg.Certificate)
            certificate = from_message(Certificate, message)
        error = plant.position - self._scenario.reference.sample(plant.time)[0]
        progress.show(plant.time, float(np.sqrt(np.mean(error**2))), certificate)
