"""The controller node: one torque for each joint state. It never waits, nor imports torch."""

from math import inf
from time import monotonic, sleep

import numpy as np
from rclpy.executors import Executor
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from gp_control.control.controller import Controller
from gp_control.control.reference import sample
from gp_control.control.signals import Compensation, Reference, Source
from gp_control.control.trajectory import Trajectory
from gp_control.errors import GpControlError, InputError
from gp_control.simulation.references import build_reference
from gp_control_ros import topics
from gp_control_ros.conversion import to_nanoseconds
from gp_control_ros.joint_messages import CommandWriter, StateReader, read_trajectory
from gp_control_ros.node import ERROR, OK, WARN, Health, ReportingNode
from gp_control_ros.ros_parameters import declare
from gp_control_ros.topics import BATCH_RATE, Topic, is_due

LEARNER_GRACE = 0.25  # s without a plan that are normal after a start or a new trajectory
SHUTDOWN_RAMP = 0.2  # s in which the last torques move to the one that supports the robot


class ControllerNode(ReportingNode):
    """Sends nothing until `controller/enable` is called."""

    real_time = True

    def __init__(self) -> None:
        super().__init__("controller")
        config = self.config
        self._robot = robot = config.build_robot()
        self._controller = Controller(robot, config.control)
        declare(self, (config.robot, config.wearer, config.control, self.settings))
        if self.settings.follow_reference:
            self._controller.follow(build_reference(robot, config.reference))
        Trajectory([0.0, 1.0], np.zeros((2, 1)))  # Loads SciPy now, and not between two ticks.

        self._states, self._commands = StateReader(robot.joints), CommandWriter(len(robot.joints))
        self._enabled = False
        self._announced: Reference | None = None
        self._announced_fault = ""
        self._plan_id = self._skipped = 0
        self._last_skipped = ""
        self._time = self._batch_time = self._planned_at = -inf  # on the states' clock
        self._heard_at = inf  # on the steady clock

        self._send_command = self.sender(topics.COMMANDS)
        self._send_reference = self.sender(topics.REFERENCE)
        self._send_ticks = self.sender(topics.TICKS)
        self.listen(topics.JOINT_STATES, self._on_state)
        self.listen(topics.COMPENSATION, self._on_compensation)
        self.listen(topics.TRAJECTORY, self._on_trajectory)
        self.create_service(Trigger, topics.ENABLE, self._on_enable)
        self.create_service(Trigger, topics.STOP, self._on_stop)
        self.every(self.settings.state_timeout / 4, self._watch_states)
        self._support_timer = self.every(1 / config.control.rate, self._support)
        self._support_timer.cancel()
        self._supporting = False

    def run(self, executor: Executor) -> None:
        """However it ends, leave the driver, which keeps the last torque, one that holds still."""
        try:
            super().run(executor)
        finally:
            if self._time > -inf:
                rate = self.config.control.rate
                for _ in range(round(SHUTDOWN_RAMP * rate)):
                    self._support()
                    sleep(1 / rate)

    def health(self) -> Health:
        controller = self._controller
        values = {"learned torque": controller.source.name.lower(), "skipped": self._skipped}
        if controller.fault:
            return Health(ERROR, f"Only supporting the robot. {controller.fault}", values)
        if not self._enabled:
            return Health(WARN, f"Sending no torque until {topics.ENABLE} is called.", values)
        if self._time == -inf:
            return Health(WARN, f"Waiting for joint states. {self._last_skipped}".strip(), values)
        if self._time - self._planned_at > LEARNER_GRACE:
            rest = "its last trend" if controller.source == Source.TREND else "the nominal model"
            return Health(WARN, f"The learner is late or dead. Tracking with {rest}.", values)
        return Health(OK, "Tracking.", values)

    def refuse(self, topic: Topic, error: GpControlError) -> None:
        self._skipped += 1
        self._last_skipped = f"The last message skipped was on {topic.name}: {error}"
        if topic is topics.TRAJECTORY:  # Each is somebody's request, so none is throttled away.
            self.get_logger().error(f"Rejected a trajectory: {error}")
        else:
            super().refuse(topic, error)

    def _on_state(self, state: JointState) -> None:
        q, v = self._states.read(state)
        if not self._enabled:
            return
        stamp, controller = to_nanoseconds(state.header.stamp), self._controller
        time = stamp / 1e9
        self._send_command(self._commands.write(controller.step(time, q, v), stamp))

        before, self._time, self._heard_at = self._time, time, monotonic()
        if self._supporting:
            self._supporting = False
            self._support_timer.cancel()
        if controller.reference is not self._announced:
            if self._announced is None:
                before = self._planned_at = time
            self._announced = controller.reference
            self._send_reference(controller.reference)
        if is_due(before, time, BATCH_RATE) or controller.fault != self._announced_fault:
            self._send_batch()

    def _send_batch(self) -> None:
        controller = self._controller
        for ticks in controller.take_ticks():
            self._send_ticks(ticks)
        self._batch_time = self._time
        if controller.source == Source.PLAN or controller.fault:
            self._planned_at = self._time
        self._report()
        if controller.fault != self._announced_fault:
            self._announced_fault = controller.fault
            self.report_health()

    def _report(self) -> None:
        self.report_progress(self._batch_time, self._plan_id, fault=self._controller.fault)

    def _on_compensation(self, compensation: Compensation) -> None:
        self._plan_id = compensation.plan_id
        self._report()
        self._controller.accept(compensation)

    def _on_trajectory(self, message: JointTrajectory) -> None:
        reference = self._controller.reference
        if reference is None or self._controller.fault:
            raise InputError(f"The controller is not tracking. Call {topics.ENABLE} first.")
        present = sample(reference, np.array([self._time]))[0, 0]
        self._controller.follow(read_trajectory(message, self._robot.joints, self._time, present))

    def _on_enable(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._supporting:
            response.message = f"The joint states are still lost. {self._last_skipped}".strip()
            return response
        self._enabled = response.success = True
        self._controller.resume()
        response.message = "Enabled."
        return response

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = True
        if self._time == -inf:
            self._enabled = False
            response.message = "Sending no torque."
        else:
            self._controller.stop(f"{topics.STOP} was called.")
            response.message = f"Only supporting the robot, until {topics.ENABLE} is called."
        return response

    def _watch_states(self) -> None:
        timeout = self.settings.state_timeout
        if not self._supporting and monotonic() - self._heard_at > timeout:
            self._controller.stop(f"No usable joint state came for {timeout:g} s.")
            self._supporting = True
            self._support_timer.reset()
            self._support()
            self._send_batch()

    def _support(self) -> None:
        self._send_command(self._commands.write(self._controller.support_torque()))
