"""What the controller and its watchdog share: answering states, and failing safely."""

from abc import abstractmethod
from math import inf
from time import monotonic, sleep, time
from typing import Any

from rclpy.client import Client
from rclpy.executors import Executor
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from gp_control.arrays import Array
from gp_control.control.controller import Controller
from gp_control.errors import GpControlError, InputError
from gp_control_ros import topics
from gp_control_ros.baton import Baton
from gp_control_ros.joint_messages import CommandWriter, StateReader
from gp_control_ros.node import ERROR, Health, ReportingNode
from gp_control_ros.topics import BATCH_RATE, Topic, is_due

BRAKING = 2.0  # s for which a shutdown damps a robot that still moves
RESTING = 0.01  # rad/s
SHUTDOWN_RAMP = 0.2  # s in which the last torques move to the one that supports the robot
_SHUTDOWN = "It is shutting down."


class CommandingNode(ReportingNode):
    """Steps a `Controller`, and supports the robot when the states stop or the node does.

    Attributes:
        commanding: Whether the driver's torque is this node's.
        lost: Whether the states have stopped while it is.
        time: The last step's, on the states' clock.
    """

    real_time = True

    def __init__(self, name: str, role: int, **options: bool) -> None:
        super().__init__(name)
        config, driver = self.config, self.config.driver
        self.robot = robot = self.build_robot()
        self.controller = Controller(robot, config.control, adds_gravity=driver.adds_gravity)
        self.baton: Baton | None = None
        if self.settings.watchdog:
            place = f"namespace {self.get_namespace()} of domain {self.context.get_domain_id()}"
            self.baton = Baton(place, role, self.controller.handover)
        self.states, self._commands = StateReader(robot.joints), CommandWriter(len(robot.joints))
        self.commanding = self.lost = False
        self.time = self._last_stamp = -inf
        self.skipped, self.last_skipped = 0, ""
        self._role, self._heard_at, self._announced_fault = role, inf, ""
        self._velocity: Array | None = None
        self._same_clock = driver.measure == "rate_and_delay"

        self._send_command = self.sender(topics.COMMANDS._replace(name=driver.commands_topic))
        self.send_ticks = self.sender(topics.KEPT_TICKS)
        self.listen(topics.JOINT_STATES._replace(name=driver.states_topic), self.hear, **options)
        self._stop_driver: Client | None = None
        if driver.stop_service:
            self._stop_driver = self.create_client(Trigger, driver.stop_service)
        self.every(self.settings.state_timeout / 4, self._watch_states)
        self._lateness = 0.0
        self._support_timer = self.every(1 / config.control.rate, self.support)
        self._support_timer.cancel()

    def run(self, executor: Executor) -> None:
        """However it ends, leave the driver, which keeps the last torque, one that holds still."""
        try:
            super().run(executor)
            self.controller.stop(_SHUTDOWN)
            deadline = monotonic() + BRAKING
            while self.commanding and self._moving() and monotonic() < deadline:
                executor.spin_once(0.01)
        finally:
            rate = self.config.control.rate
            for _ in range(round(SHUTDOWN_RAMP * rate) * self.commanding):
                self.support()
                sleep(1 / rate)

    def supporting(self, values: dict[str, Any]) -> Health:
        """The health after a stop. Its value `fault` is the cause, or empty in a shutdown."""
        cause = self.controller.fault
        fault = {"fault": "" if cause == _SHUTDOWN else cause}
        return Health(ERROR, f"Only supporting the robot. {cause}", values | fault)

    @abstractmethod
    def hear(self, state: JointState) -> None:
        """Take a joint state."""

    @abstractmethod
    def check_baton(self) -> None:
        """Act on a baton that the other role holds."""

    def refuse(self, topic: Topic, error: GpControlError) -> None:
        self.skipped += 1
        self.last_skipped = f"The last message skipped was on {topic.name}: {error}"
        super().refuse(topic, error)

    def age(self, stamp: int) -> float:
        """How old a stamp in nanoseconds is, s; zero if it is from another clock."""
        return time() - stamp / 1e9 if self._same_clock else 0.0

    def answer(self, stamp: int, age: float, q: Array, v: Array | None) -> None:
        """Send the torque for a state."""
        if abs(age) > self.settings.state_timeout:
            raise InputError(f"It is {age:.3g} s old, beyond nodes.state_timeout.")
        now, controller = stamp / 1e9, self.controller
        if self.lost and self._last_stamp < now <= self.time:
            controller.rewind()
        self._last_stamp = now
        self.send(controller.step(now, q, v), stamp)
        self._lateness = max(self._lateness, age - controller.settings.command_delay)

        before, self.time, self._heard_at, self._velocity = self.time, now, monotonic(), v
        if self.lost:
            self.lost = False
            self._support_timer.cancel()
        if is_due(before, now, BATCH_RATE) or controller.fault != self._announced_fault:
            self.send_batch()

    def send(self, torque: Array, stamp: int | None = None) -> None:
        """Publish the controller's latest torque, unless the other role has taken the baton."""
        if baton := self.baton:
            if baton.holder != self._role:
                return
            baton.write(self.controller.handover)
        self._send_command(self._commands.write(torque, stamp))

    def send_batch(self) -> None:
        """Publish the steps since the last batch."""
        for ticks in self.controller.take_ticks():
            ticks.lateness, self._lateness = self._lateness, 0.0
            self.send_ticks(ticks)
        if self.controller.fault != self._announced_fault:
            self._announced_fault = self.controller.fault
            self.report_health()

    def support(self) -> None:
        """One tick towards the torque that holds the last pose."""
        self.check_baton()
        if self.commanding:
            self.send(self.controller.support_torque())

    def start_commanding(self) -> None:
        """Expect states from now on."""
        self.commanding, self._heard_at = True, monotonic()

    def stop_commanding(self) -> None:
        """Fall silent."""
        self.commanding = self.lost = False
        self._support_timer.cancel()

    def _moving(self) -> bool:
        fresh = monotonic() - self._heard_at < min(self.settings.state_timeout, 0.1)
        return fresh and (self._velocity is None or abs(self._velocity).max() > RESTING)

    def _watch_states(self) -> None:
        if self.baton:
            self.baton.beat()
        self.check_baton()
        timeout = self.settings.state_timeout
        if self.commanding and not self.lost and monotonic() - self._heard_at > timeout:
            self.controller.stop(f"No usable joint state came for {timeout:g} s.")
            self.lost = True
            self._support_timer.reset()
            self.support()
            self.send_batch()
            if self._stop_driver:
                self._stop_driver.call_async(Trigger.Request())
