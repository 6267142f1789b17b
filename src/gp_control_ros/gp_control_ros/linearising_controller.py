"""The controller node for one joint under feedback linearisation. It learns in its own process."""

from math import inf
from time import monotonic, time

import numpy as np
from rclpy.executors import Executor
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from gp_control.arrays import finite
from gp_control.control.timing import TimingMeter
from gp_control.errors import InputError
from gp_control.laws.joint import LinearisedJoint
from gp_control_ros import topics
from gp_control_ros.conversion import to_nanoseconds
from gp_control_ros.joint_messages import CommandWriter, StateReader
from gp_control_ros.node import ERROR, OK, WARN, Health, ReportingNode
from gp_control_ros.ros_parameters import declare


class LinearisingNode(ReportingNode):
    """Sends nothing until `controller/enable`. After a fault, and as it ends, it commands zero."""

    real_time = True

    def __init__(self) -> None:
        super().__init__("controller")
        config, driver = self.config, self.config.driver
        if self.settings.watchdog:
            raise InputError(
                "No watchdog can stand in for feedback linearisation. If the driver stops when "
                "commands do, set nodes.watchdog to false."
            )
        declare(self, (config.linearisation, config.control, driver, self.settings))
        self._joint, self._meter = LinearisedJoint(config), TimingMeter(config.control)
        self._states, self._commands = StateReader([config.linearisation.joint]), CommandWriter(1)
        self._enabled, self._heard_at, self._stamp, self._command = False, -inf, -1, 0.0
        self._send = self.sender(topics.COMMANDS._replace(name=driver.commands_topic))
        self.listen(topics.JOINT_STATES._replace(name=driver.states_topic), self._on_state)
        self.serve(Trigger, topics.ENABLE, self._enable)
        self.serve(Trigger, topics.STOP, self._stop)
        self.every(self.settings.state_timeout / 4, self._watch_states)

    def run(self, executor: Executor) -> None:
        try:
            super().run(executor)
        finally:
            self._halt("It is shutting down.")

    def health(self) -> Health:
        values = {"samples": self._joint.law.samples}
        if not self._enabled:
            return Health(WARN, f"Sending no command until {topics.ENABLE} is called.", values)
        if self._joint.fault:
            return Health(ERROR, f"Commanding zero. {self._joint.fault}", values)
        return Health(OK, "Tracking.", values)

    def _on_state(self, message: JointState) -> None:
        position, velocity = self._states.read(message)
        if velocity is None:
            raise InputError("It has no velocity, which feedback linearisation needs.")
        state, stamp = (
            finite("The state", [*position, *velocity]),
            to_nanoseconds(message.header.stamp),
        )
        age = time() - stamp / 1e9 if self.config.driver.measure == "rate_and_delay" else 0.0
        self._meter.add(stamp / 1e9, age)
        if abs(age) > self.settings.state_timeout:
            raise InputError(f"It is {age:.3g} s old, beyond nodes.state_timeout.")
        if stamp != self._stamp:  # A repeated state gets its answer again, and is no sign of life.
            self._command = self._joint.step(stamp / 1e9, state)
            self._stamp, self._heard_at = stamp, monotonic()
        if self._enabled:
            self._send(self._commands.write(np.array([self._command]), stamp))

    def _enable(self, _: Trigger.Request) -> str:
        if not self._joint.fault:
            return "It is enabled already."
        if self.config.driver.measure != "nothing":
            if self._silent():
                raise InputError(
                    f"No usable joint states come on {self.config.driver.states_topic}."
                )
            self._joint.check_timing(*self._meter.timing())
        self._joint.resume()
        self._enabled, self._heard_at = True, monotonic()
        return "Enabled."

    def _stop(self, _: Trigger.Request) -> str:
        self._halt(f"{topics.STOP} was called.")
        return self.health().message

    def _halt(self, reason: str) -> None:
        self._joint.stop(reason)
        self._command = 0.0
        if self._enabled:
            self._send(self._commands.write(np.zeros(1)))

    def _silent(self) -> bool:
        return monotonic() - self._heard_at > self.settings.state_timeout

    def _watch_states(self) -> None:
        if self._silent():
            self._halt(f"No usable joint state came for {self.settings.state_timeout:g} s.")
