"""The learner node: ticks in, plans out, and leaves to and from the data manager."""

from math import inf
from time import monotonic

from gp_control_msgs.msg import MemoryUse
from gp_control_msgs.srv import Exchange
from rclpy.client import Client
from rclpy.executors import Executor
from rclpy.task import Future

from gp_control.control.learner import Learner
from gp_control.control.signals import Ticks
from gp_control.storage.messages import Reply, Request
from gp_control.storage.residency import Residency
from gp_control_ros import topics
from gp_control_ros.conversion import from_message, to_message
from gp_control_ros.node import OK, WARN, Health, ReportingNode
from gp_control_ros.ros_parameters import declare
from gp_control_ros.topics import is_due

PLAN_MARGIN = 0.3  # s by which a plan outlasts a certificate, so that it may be that late
REPLY_TIMEOUT = 10.0  # s after which a request to the data manager is forgotten
MEMORY_RATE = 5.0


class LearnerNode(ReportingNode):
    """Learns from every batch of ticks, and plans once it has caught up with them."""

    def __init__(self) -> None:
        super().__init__("gp_learner")
        config = self.config
        robot = config.build_robot()
        declare(self, (config.robot, config.wearer, config.learner, config.storage))
        self._horizon = config.monitor.horizon + PLAN_MARGIN
        self._learner = Learner(robot, config.control, config.learner)
        self._residency = Residency(config.storage, self._horizon)
        self._time = self._done = -inf
        self._plan_id, self._doubt = 0, ""
        self._requests: dict[Future, float] = {}

        self._send_compensation = self.sender(topics.COMPENSATION)
        self._send_model_error = self.sender(topics.MODEL_ERROR)
        self._send_memory = self.sender(topics.MEMORY)
        self._store: Client = self.create_client(Exchange, topics.EXCHANGE)
        self.listen(topics.REFERENCE, self._learner.follow)
        self.listen(topics.TICKS, self._on_ticks)
        self.every(1.0, self._forget_requests)

    def run(self, executor: Executor) -> None:
        super().run(executor)
        if sent := self._ask(self._residency.finish(self._learner.model)):
            executor.spin_until_future_complete(sent, 1.0)

    def health(self) -> Health:
        memory = self._memory()
        values = {name: getattr(memory, name) for name in memory.get_fields_and_field_types()}
        values["leaves_late"] = self._residency.late
        if problem := self._doubt or self._residency.problem:
            return Health(WARN, problem, values)
        return Health(OK, "Learning." if self._learner.enabled else "Learning is off.", values)

    def _on_ticks(self, ticks: Ticks) -> None:
        self._learner.observe(ticks)
        self._time = float(ticks.times[-1])
        self.after_backlog(self._on_caught_up)

    def _on_caught_up(self) -> None:
        if is_due(self._done, self._time, self.config.monitor.rate):
            self._plan()
        if is_due(self._done, self._time, MEMORY_RATE):
            self._send_memory(self._memory())
        self._done = self._time
        self._report()

    def _plan(self) -> None:
        learner = self._learner
        self._ask(self._residency.step(self._time, learner.model, learner.reachable))
        if plan := learner.plan(self._horizon):
            compensation, model_error = plan
            self._send_model_error(model_error)  # First: the monitor must know what is applied.
            self._send_compensation(compensation)
            self._plan_id, self._doubt = compensation.plan_id, model_error.doubt

    def _ask(self, request: Request | None) -> Future | None:
        """Send and forget: the residency asks again for whatever stays unanswered."""
        if request is None or not self._store.service_is_ready():
            return None
        future = self._store.call_async(to_message(request, Exchange.Request))
        self._requests[future] = monotonic()
        future.add_done_callback(self._on_reply)
        return future

    def _on_reply(self, future: Future) -> None:
        self._requests.pop(future, None)
        self._residency.receive(from_message(Reply, future.result()))
        self._report()

    def _forget_requests(self) -> None:
        for future, sent_at in list(self._requests.items()):
            if monotonic() - sent_at > REPLY_TIMEOUT:
                self._store.remove_pending_request(future)
                del self._requests[future]
                self._report()

    def _report(self) -> None:
        self.report_progress(self._done, self._plan_id, waiting=bool(self._requests))

    def _memory(self) -> MemoryUse:
        model = self._learner.model
        return MemoryUse(
            time=self._time,
            samples_seen=self._learner.samples_seen,
            samples_kept=len(model),
            samples_in_memory=int(model.resident_samples),
            bytes_in_memory=int(model.resident_bytes),
            leaves_stored=self._residency.stores,
            leaves_fetched=self._residency.fetches,
        )
