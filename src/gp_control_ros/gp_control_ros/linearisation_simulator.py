"""The plant of section 3.1.4 of Lederer's thesis, as a driver of one joint."""

from math import inf
from time import monotonic, sleep

import numpy as np
from rclpy.client import Client
from rclpy.executors import Executor
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from gp_control.errors import InputError
from gp_control.laws.example import plant
from gp_control.laws.reference import StateReference
from gp_control.laws.simulation import advance
from gp_control_ros import topics
from gp_control_ros.joint_messages import answered_stamp
from gp_control_ros.node import BaseNode

REPEAT_AFTER = 1.0  # s. States are best effort, so one that is waited on may need sending again.


class LinearisationSimulatorNode(BaseNode):
    """Enables the controller, and waits for each command. Out of lockstep also for the clock."""

    def __init__(self) -> None:
        super().__init__("linearisation_simulator")
        if self.simulator_settings.record or not self.config.linearisation.frequency:
            raise InputError("This simulator keeps no record, and needs a frequency above 0.")
        self._answer = Float64MultiArray()
        self._send = self.sender(topics.JOINT_STATES)
        self.listen(topics.COMMANDS, lambda command: setattr(self, "_answer", command))
        self._enable: Client = self.create_client(Trigger, topics.ENABLE)

    def run(self, executor: Executor) -> None:
        settings, rate, options = (
            self.config.linearisation,
            self.config.control.rate,
            self.simulator_settings,
        )
        reference = StateReference.sine(settings.amplitude, settings.frequency)
        lap = round(2 * np.pi / settings.frequency * rate)
        ticks, state, tick, squares = round(options.laps * lap) or inf, reference.at(0.0)[:2], 0, []
        while not self.stopping and not self._enabled(executor):
            pass
        while tick < ticks and not self.stopping:
            due, stamp = monotonic() + 1 / rate, round(1e9 * tick / rate)
            message = JointState(name=[settings.joint], position=[state[0]], velocity=[state[1]])
            message.header.stamp = Time(nanoseconds=stamp).to_msg()
            while answered_stamp(self._answer) != stamp:
                if self.stopping:
                    return
                self._ask(executor, message, stamp)
            squares.append((state[0] - reference.at(tick / rate)[0]) ** 2)
            state, tick = advance(plant, state, self._answer.data[0], 1 / rate), tick + 1
            if len(squares) == lap or tick == ticks:
                self.get_logger().info(f"The lap's RMS error was {np.sqrt(np.mean(squares)):.6e}.")
                squares = []
            if not options.lockstep:
                sleep(max(due - monotonic(), 0.0))

    def _enabled(self, executor: Executor) -> bool:
        if not self._enable.wait_for_service(0.2):
            return False
        call = self._enable.call_async(Trigger.Request())
        executor.spin_until_future_complete(call, REPEAT_AFTER)
        return call.done()

    def _ask(self, executor: Executor, message: JointState, stamp: int) -> None:
        deadline = monotonic() + REPEAT_AFTER
        self._send(message)
        while answered_stamp(self._answer) != stamp and (left := deadline - monotonic()) > 0:
            executor.spin_once(left)
