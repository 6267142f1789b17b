"""The controller node: one torque for each joint state. It never waits, nor imports torch."""

from dataclasses import replace
from math import inf
from time import monotonic
from typing import Any

import numpy as np
from gp_control_msgs.srv import Follow
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger

from gp_control.arrays import Array, finite
from gp_control.control.limits import checked_bandwidth
from gp_control.control.shadow import Shadow
from gp_control.control.signals import Compensation, Reference, Source
from gp_control.control.timing import Timing, TimingMeter
from gp_control.errors import GpControlError, InputError
from gp_control.simulation.references import build_reference
from gp_control_ros import topics
from gp_control_ros.baton import CONTROLLER, WATCHDOG
from gp_control_ros.commanding import CommandingNode
from gp_control_ros.conversion import to_nanoseconds, unpack_trajectory
from gp_control_ros.node import DIAGNOSTICS_PERIOD, OK, WARN, Health
from gp_control_ros.ros_parameters import declare
from gp_control_ros.topics import BATCH_RATE, is_due

LEARNER_GRACE = 0.25  # s without a plan that are normal after a start or a new trajectory
WATCHDOG_GRACE = 0.5  # s


class ControllerNode(CommandingNode):
    """Disabled, shadowing, active, or in a latched fault. Only `controller/enable` activates it."""

    def __init__(self) -> None:
        super().__init__("controller", CONTROLLER)
        config = self.config
        groups = config.robot, config.wearer, config.control, config.driver, self.settings
        declare(self, groups, {"control.bandwidth": self._set_bandwidth})
        if self.settings.follow_reference:
            self.controller.follow(build_reference(self.robot, config.reference))
        if np.any(config.control.torque_rate_limit):  # The driver's, and it starts from zero.
            self.controller.handover.command[:] = 0.0

        self._meter = TimingMeter(config.control)
        self._shadow: Shadow | None = None
        self._enabled = self._described = False
        self._announced: Reference | None = None
        self._pose: Array | None = None
        self._plan_id = 0
        self._batch_time = self._planned_at = self._enabled_at = -inf  # on the states' clock
        self._seen_at = -inf  # on the steady clock

        self._send_reference = self.sender(topics.REFERENCE)
        self.listen(topics.COMPENSATION, self._on_compensation)
        self.create_service(Follow, topics.FOLLOW, self._on_follow)
        self.serve(Trigger, topics.ENABLE, self._enable)
        self.serve(Trigger, topics.STOP, self._stop)
        self.serve(SetBool, topics.SHADOW, self._set_shadow)
        if config.driver.measure != "nothing":
            self.every(DIAGNOSTICS_PERIOD, self._watch_timing)

    def health(self) -> Health:
        controller, timing = self.controller, self.controller.settings
        state = "active" if self._enabled else "shadow" if self._shadow else "disabled"
        values = {"learned torque": controller.source.name.lower(), "skipped": self.skipped}
        values |= {"state": "fault" if controller.fault else state}
        values |= {"rate": timing.rate, "command delay": timing.command_delay}
        if controller.fault:
            return self.supporting(values)
        if not self._enabled:
            waiting = f"Sending no torque until {topics.ENABLE} is called. {self._readiness()}"
            return Health(WARN, waiting, values)
        if not self.commanding:
            return Health(WARN, f"Waiting for joint states. {self.last_skipped}".strip(), values)
        if self._unwatched():
            return Health(WARN, "Tracking, but the watchdog is dead.", values)
        if self.time - self._planned_at > LEARNER_GRACE:
            rest = "its last trend" if controller.source == Source.TREND else "the nominal model"
            return Health(WARN, f"The learner is late or dead. Tracking with {rest}.", values)
        return Health(OK, "Tracking.", values)

    def hear(self, state: JointState) -> None:
        q, v = self.states.read(state)
        stamp = to_nanoseconds(state.header.stamp)
        now, age = stamp / 1e9, self.age(stamp)
        self._meter.add(now, age)
        self._pose, self._seen_at = q, monotonic()
        if self._enabled:
            if not self.commanding:
                self._begin(now, q, v)
            self.check_baton()
            self.answer(stamp, age, q, v)
            self._announce(self.controller.reference)
        elif shadow := self._shadow:
            shadow.add(now, q, v, self.states.effort(state))
            self._announce(shadow.reference)
            if is_due(self._batch_time, now, BATCH_RATE):
                self._batch_time = now
                self.send_ticks(*shadow.take_ticks())

    def check_baton(self) -> None:
        if self.commanding and self.baton and self.baton.holder == WATCHDOG:
            self.controller.stop("It hung, and the watchdog took over.")
            self.baton.take()
            self.controller.take_over(self.baton.handover)

    def send_batch(self) -> None:
        controller = self.controller
        self._announce(controller.reference)
        self._batch_time = self.time
        if controller.source == Source.PLAN or controller.fault:
            self._planned_at = self.time
        super().send_batch()
        self._report()

    def _begin(self, now: float, q: Array, v: Array | None) -> None:
        """Take the robot, from nobody or from the watchdog, with a state that can be answered."""
        finite("The state", q if v is None else [q, v])
        self._planned_at = now
        baton, controller = self.baton, self.controller
        earlier = baton.handover if baton and baton.holder == WATCHDOG else controller.handover
        controller.take_over(earlier._replace(position=q))
        if baton:
            baton.write(controller.handover)
            baton.take()
        self.start_commanding()

    def _announce(self, reference: Reference | None) -> None:
        if reference is not self._announced and reference:
            self._announced = reference
            self._send_reference(reference)

    def _report(self) -> None:
        self.report_progress(self._batch_time, self._plan_id, fault=self.controller.fault)

    def _on_compensation(self, compensation: Compensation) -> None:
        self._plan_id = compensation.plan_id
        self._report()
        self.controller.accept(compensation)

    def _on_follow(self, request: Follow.Request, _: Follow.Response) -> Follow.Response:
        shift = self.time - request.asked if request.from_now else 0.0
        try:
            tracking = self.controller.reference and not self.controller.fault
            if not tracking or request.asked <= self._enabled_at:
                raise InputError(f"The controller is not tracking. Call {topics.ENABLE} first.")
            self.controller.follow(unpack_trajectory(request, shift))
        except GpControlError as error:
            return Follow.Response(message=str(error))
        return Follow.Response(success=True, shift=shift)

    def _enable(self, _: Trigger.Request) -> str:
        self.check_baton()
        if self._enabled and not self.controller.fault:
            return "It is enabled already."
        timing = self._fit_to_enable()
        self.controller.set_timing(*timing)
        self.controller.resume()
        self._enabled, self._enabled_at, self._shadow = True, self.time, None
        self.get_logger().info(message := f"Enabled. {self._describe(timing)}")
        return message

    def _stop(self, _: Trigger.Request) -> str:
        if not self.commanding:
            self._enabled = False
            return "Sending no torque."
        self.controller.stop(f"{topics.STOP} was called.")
        return f"Only supporting the robot, until {topics.ENABLE} is called."

    def _set_shadow(self, request: SetBool.Request) -> str:
        if self._enabled:
            raise InputError("It commands the robot, so it cannot shadow. Restart it.")
        effort = self.config.driver.effort
        self._shadow = Shadow(self.robot, effort, self._timing()) if request.data else None
        return "Learning from the measured effort." if request.data else "Disabled."

    def _set_bandwidth(self, bandwidth: Any) -> None:
        self.controller.set_bandwidth(replace(self.config.control, bandwidth=bandwidth).bandwidth)

    def _timing(self) -> Timing:
        if self.config.driver.measure == "nothing":
            return Timing(self.config.control.rate, self.config.control.command_delay)
        if monotonic() - self._seen_at > self.settings.state_timeout:
            topic = self.config.driver.states_topic
            raise InputError(f"No usable joint states come on {topic}. {self.last_skipped}".strip())
        return self._meter.timing()

    def _fit_to_enable(self) -> Timing:
        if self.stopping:
            raise InputError("It is shutting down.")
        if self.lost:
            raise InputError(f"The joint states are still lost. {self.last_skipped}".strip())
        timing = self._timing()
        settings = replace(self.config.control, **timing._asdict())
        checked_bandwidth(self.robot, settings, self.controller.handover.bandwidth.tolist())
        if self._unwatched():
            raise InputError("No watchdog runs on this host, in this namespace.")
        return timing

    def _unwatched(self) -> bool:
        patience = max(WATCHDOG_GRACE, self.settings.state_timeout)
        return self.baton is not None and self.baton.silence(WATCHDOG) > patience

    def _readiness(self) -> str:
        try:
            description = self._describe(self._fit_to_enable())
        except InputError as error:
            return f"Not ready: {error}"
        if not self._described and self._pose is not None:
            self._described = True
            self.get_logger().info(f"Ready to enable. {description}")
        return description

    def _describe(self, timing: Timing) -> str:
        text = f"Rate {timing.rate:g} Hz, delay {1e3 * timing.command_delay:g} ms."
        if self._pose is not None:
            text += f" {self.controller.describe_stiffness(self._pose)}"
        return text

    def _watch_timing(self) -> None:
        controller = self.controller
        if self.commanding and not controller.fault:
            timing = Timing(controller.settings.rate, controller.settings.command_delay)
            try:
                if (revised := self._meter.revise(timing)) != timing:
                    controller.set_timing(*revised)
            except InputError as error:
                controller.stop(str(error))
