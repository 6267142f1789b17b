"""The learner node's verdicts on its episodes, for `learner.tolerance`."""

from gp_control.control.episodes import Practice
from gp_control.control.learner import Learner
from gp_control.control.monitor import Monitor
from gp_control.control.preflight import Verdict
from gp_control.control.signals import Ticks
from gp_control.errors import GpControlError
from gp_control.storage.residency import Residency
from gp_control_ros import topics
from gp_control_ros.judging import compute_along
from gp_control_ros.node import BaseNode
from gp_control_ros.waiting import Waiter


class EpisodeJudge:
    """Judges each learned episode in a child process, while the robot and the learner go on.

    Its `Monitor` sees the same steps as the monitor node's, and so allows for the same noise and
    timing. It issues no certificate.
    """

    def __init__(self, node: BaseNode, learner: Learner, residency: Residency) -> None:
        self._node, self._learner, self._residency = node, learner, residency
        self._monitor = Monitor(learner.robot, node.config.control, node.config.monitor)
        self._waiter, self._busy = Waiter(node), False
        node.listen(topics.REFERENCE, self._monitor.follow)
        node.listen(topics.TICKS, self._on_ticks)

    def _on_ticks(self, ticks: Ticks) -> None:
        self._monitor.observe(ticks)
        if self._busy or self._learner.doubt:
            return
        if practice := self._learner.trigger.take_due():
            assert self._node.executor
            self._busy = True
            self._node.executor.create_task(self._judge, practice)

    async def _judge(self, practice: Practice) -> None:
        learner, trajectory, log = self._learner, practice.trajectory, self._node.get_logger()

        def assess() -> Verdict:
            model = learner.model_error(trajectory)
            return self._monitor.assess(trajectory, model, practice.tolerance)

        try:
            verdict, remark = await compute_along(
                trajectory, assess, self._waiter, learner, self._residency
            )
        except GpControlError as error:
            log.warning(f"Episode {practice.episodes} could not be judged: {error}")
        else:
            verdict.explanation = f"{verdict.explanation} {remark}".strip()
            practice.judge(verdict)
            if practice.met or not practice.explanation:  # The node's health logs the rest.
                progress = f"Episode {practice.episodes}: {verdict.explanation}"
                log.info(practice.explanation or progress)
        self._busy = False
