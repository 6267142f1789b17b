"""What the simulator knows of the other nodes: who is alive, and how far each has got."""

from collections.abc import Iterable
from functools import partial
from math import inf
from typing import Any

from gp_control_msgs.msg import Progress
from rclpy.event_handler import SubscriptionEventCallbacks

from gp_control_ros import topics
from gp_control_ros.node import BaseNode


class Peers:
    """Follows the progress topics of the nodes called `names`."""

    def __init__(self, node: BaseNode, names: Iterable[str]) -> None:
        self._names = tuple(names)
        self._progress: dict[str, Progress] = {}
        self._lost: set[str] = set()
        self._restarted: set[str] = set()
        for name in self._names:
            events = SubscriptionEventCallbacks(liveliness=partial(self._on_liveliness, name))
            hear = partial(self._on_progress, name)
            node.listen(topics.progress(name), hear, event_callbacks=events)

    def absent(self) -> list[str]:
        """The nodes that are not up yet. A node speaks only once it has compiled everything."""
        return [name for name in self._names if name not in self._progress]

    @property
    def fault(self) -> str:
        """Why the controller has stopped tracking, or empty."""
        return self._progress["controller"].fault

    def behind(self, time: float) -> list[str]:
        """The living nodes that still have work from the ticks up to `time`.

        A restarted node counts from its first ticks on: it cannot finish those that it never got.
        """
        excused = self._lost | self._restarted
        living = {name: report for name, report in self._progress.items() if name not in excused}
        late = [name for name in living if name != "data_manager" and living[name].time < time]
        if late or not (learner := living.get("gp_learner")):
            return late
        if learner.waiting and "data_manager" in self._progress.keys() - self._lost:
            return ["data_manager"]
        readers = living.keys() & {"controller", "bound_monitor"}
        return [name for name in readers if learner.plan_id not in (0, living[name].plan_id)]

    def give_up(self, time: float) -> list[str]:
        """Wait no more for those that are behind, until they speak again. Returns their names."""
        names = self.behind(time)
        self._lost.update(names)
        return names

    def _on_progress(self, name: str, report: Progress) -> None:
        self._lost.discard(name)
        if report.time > -inf:
            self._restarted.discard(name)
        elif name in self._progress and self._progress[name].time > -inf:
            self._restarted.add(name)
        self._progress[name] = report

    def _on_liveliness(self, name: str, status: Any) -> None:
        if not status.alive_count:
            self._lost.add(name)
        elif status.alive_count_change > 0:
            self._lost.discard(name)
