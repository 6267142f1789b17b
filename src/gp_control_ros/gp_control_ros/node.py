"""What all nodes share: parameters, topics of library records, diagnostics and progress."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from gp_control_msgs.msg import Progress
from rclpy.clock import Clock, ClockType
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.task import Future
from rclpy.timer import Timer
from rclpy.wait_for_message import wait_for_message

from gp_control.control.robot import Robot
from gp_control.control.urdf import chains
from gp_control.errors import GpControlError, InputError
from gp_control_ros import topics
from gp_control_ros.conversion import from_message, to_message
from gp_control_ros.ros_parameters import read_settings
from gp_control_ros.scheduling import give_way, take_priority
from gp_control_ros.topics import Topic

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
DIAGNOSTICS_PERIOD = 0.5
DESCRIPTION_TIMEOUT = 30.0  # s


class Health(NamedTuple):
    """A node's entry in /diagnostics."""

    level: bytes
    message: str
    values: dict[str, Any]


class BaseNode(Node):
    """A node with checked settings. Its callbacks all run in one thread.

    Attributes:
        stopping: Set by a signal, or by the node itself, to end `run`.
    """

    real_time = False
    """Whether it is part of the control loop, and should run before other processes."""
    only_checks = False
    """Whether all is done once it has been made."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.config, self.settings, self.simulator_settings = read_settings(self)
        self.stopping = False
        if self.settings.realtime_priority and not self.real_time:
            give_way()  # Already now, so that the loop's nodes are the first to be up.
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)

    def take_priority(self) -> None:
        """Run before other processes, if it is part of the loop. Call it once all is compiled."""
        if self.real_time:
            priority = self.settings.realtime_priority
            taken = priority and take_priority(priority)
            # Not only news: rclpy's first log looks at every module, which takes 25 ms.
            self.get_logger().info(f"Up, with{'' if taken else 'out'} real-time priority.")

    def build_robot(self) -> Robot:
        """The nominal model, from `robot.urdf` or else from the driver's description topic."""
        config, topic, text = self.config, topics.DESCRIPTION, None
        if not config.robot.urdf:
            name = self.resolve_topic_name(config.driver.description_topic)
            _, message = wait_for_message(
                topic.message_type,
                self,
                name,
                qos_profile=topic.qos,
                time_to_wait=DESCRIPTION_TIMEOUT,
            )
            if message is None:
                raise InputError(f"robot.urdf is not set, and nothing publishes {name}.")
            text = message.data
        robot = config.build_robot(text)
        if not config.robot.joints and len(branches := chains(robot.model)) > 1:
            raise InputError(
                "The robot has several branches. Name the joints to command in robot.joints: "
                + " or ".join(f"[{', '.join(branch)}]" for branch in branches)
            )
        return robot

    def run(self, executor: Executor) -> None:
        """Serve callbacks until `stopping`. The executor's own `spin` would burn a core."""
        while not self.stopping:
            executor.spin_until_future_complete(Future(), 0.2)

    def every(self, period: float, callback: Callable[[], None]) -> Timer:
        """A timer that neither a simulated clock nor a jump of the system's can stop."""
        return self.create_timer(period, callback, clock=self._steady_clock)

    def after_backlog(self, callback: Callable[[], None]) -> None:
        """Call `callback` once the messages that have arrived by now are dealt with."""
        assert self.executor is not None
        self.executor.create_task(callback)

    def sender(self, topic: Topic) -> Callable[[Any], None]:
        """A function that publishes on `topic`."""
        publish = self.create_publisher(topic.message_type, topic.name, topic.qos).publish
        if topic.record is None:
            return publish
        return lambda record: publish(to_message(record, topic.message_type))

    def listen(self, topic: Topic, callback: Callable[[Any], None], **options: Any) -> None:
        """Subscribe to `topic`. A message that the library refuses is logged and skipped."""
        record = topic.record

        def receive(message: Any) -> None:
            try:
                callback(message if record is None else from_message(record, message))
            except GpControlError as error:
                self.refuse(topic, error)

        self.create_subscription(topic.message_type, topic.name, receive, topic.qos, **options)

    def serve(self, service_type: Any, name: str, action: Callable[[Any], str]) -> None:
        """Offer a service that answers with `success`, and what `action` returns or raises."""

        def answer(request: Any, _: Any) -> Any:
            try:
                return service_type.Response(success=True, message=action(request))
            except GpControlError as error:
                return service_type.Response(success=False, message=str(error))

        self.create_service(service_type, name, answer)

    def refuse(self, topic: Topic, error: GpControlError) -> None:
        """Say why a message was skipped."""
        self.get_logger().warning(
            f"Skipped a message on {topic.name}: {error}", throttle_duration_sec=1.0
        )


class ReportingNode(BaseNode, ABC):
    """A node that publishes its health and its progress."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._send_diagnostics = self.sender(topics.DIAGNOSTICS)
        self._send_progress = self.sender(topics.progress(name))
        self._logged = (OK, "")
        self.every(DIAGNOSTICS_PERIOD, self.report_health)

    def run(self, executor: Executor) -> None:
        self.report_progress(-inf)
        super().run(executor)

    @abstractmethod
    def health(self) -> Health:
        """How the node is now."""

    def report_health(self) -> None:
        """Publish `health`, and log it when its level or its opening words have changed."""
        level, message, values = self.health()
        gist = "" if level == OK else re.sub(r"\d", "", message.partition(".")[0])
        if (level, gist) != self._logged:
            self._logged = level, gist
            if level == OK:
                self.get_logger().info(message)
            elif level == WARN:
                self.get_logger().warning(message)
            else:
                self.get_logger().error(message)
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            hardware_id=self.config.storage.robot,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        diagnostics = DiagnosticArray(status=[status])
        diagnostics.header.stamp = self.get_clock().now().to_msg()
        self._send_diagnostics(diagnostics)

    def report_progress(self, time: float, plan_id: int = 0, **more: Any) -> None:
        """Say that all is done for the control steps up to `time`."""
        self._send_progress(Progress(time=float(time), plan_id=plan_id, **more))
