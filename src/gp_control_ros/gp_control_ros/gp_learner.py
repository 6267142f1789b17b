"""The learner node: ticks in, plans out, and leaves to and from the data manager."""

from math import inf

from gp_control_msgs.msg import MemoryUse
from rclpy.executors import Executor
from std_srvs.srv import SetBool, Trigger

from gp_control.control.learner import Learner
from gp_control.control.signals import Ticks
from gp_control_ros import topics
from gp_control_ros.judging import serve_model_error
from gp_control_ros.node import OK, WARN, Health, ReportingNode
from gp_control_ros.practising import EpisodeJudge
from gp_control_ros.ros_parameters import declare
from gp_control_ros.store_client import StoreClient
from gp_control_ros.topics import is_due

PLAN_MARGIN = 0.3  # s by which a plan outlasts a certificate, so that it may be that late
MEMORY_RATE = 5.0


class LearnerNode(ReportingNode):
    """Learns from every batch of ticks, and plans once it has caught up with them."""

    def __init__(self) -> None:
        super().__init__("gp_learner")
        config = self.config
        robot = self.build_robot()
        declare(self, (config.robot, config.wearer, config.learner, config.storage))
        self._horizon = config.monitor.horizon + PLAN_MARGIN
        self._learner = Learner(robot, config.control, config.learner)
        self._store = StoreClient(self, self._learner, self._horizon, self._report)
        self._residency = self._store.residency
        self._time = self._done = -inf
        self._plan_id, self._doubt = 0, ""

        self._send_compensation = self.sender(topics.COMPENSATION)
        self._send_model_error = self.sender(topics.MODEL_ERROR)
        self._send_memory = self.sender(topics.MEMORY)
        self.listen(topics.REFERENCE, self._learner.follow)
        self.listen(topics.TICKS, self._on_ticks)
        serve_model_error(self, self._learner, self._residency)
        if config.learner.tolerance:
            EpisodeJudge(self, self._learner, self._residency)
        self.serve(Trigger, topics.RESET_MODEL, self._reset)
        self.serve(SetBool, topics.PAUSE_LEARNING, self._pause)

    def run(self, executor: Executor) -> None:
        super().run(executor)
        self._store.finish(executor)

    def health(self) -> Health:
        memory = self._memory()
        values = {name: getattr(memory, name) for name in memory.get_fields_and_field_types()}
        values |= self._learner.trigger.status()
        residency = self._residency
        values |= {"leaves_late": residency.late, "leaves_lost": residency.lost}
        values |= {"saved_as": residency.naming.saved, "store_delay": round(residency.delay, 3)}
        if problem := " ".join(filter(None, (self._doubt, residency.problem))):
            return Health(WARN, problem, values)
        if (practice := self._learner.trigger.practice) and practice.explanation:
            return Health(OK if practice.met else WARN, practice.explanation, values)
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
        self._store.step(self._time)
        if plan := self._learner.plan(self._horizon):
            compensation, model_error = plan
            self._send_model_error(model_error)  # First: the monitor must know what is applied.
            self._send_compensation(compensation)
            self._plan_id, self._doubt = compensation.plan_id, model_error.doubt

    def _reset(self, _: Trigger.Request) -> str:
        self._learner.reset()
        return "Learning starts afresh. Stored models stay as they are."

    def _pause(self, request: SetBool.Request) -> str:
        self._learner.enabled = not request.data
        return "Learning is paused, and the model stays in use." if request.data else "Learning."

    def _report(self) -> None:
        self.report_progress(self._done, self._plan_id, waiting=self._store.waiting)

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
            data_ratio=self._learner.data_ratio,
        )
