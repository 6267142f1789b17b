"""A simulated link between the learner and the leaf store."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

LINKS = {
    "low bandwidth": (1500, 0.1),
    "medium bandwidth": (3000, 0.1),
    "high bandwidth": (10_000, 0.1),
    "large delay": (10_000, 1.0),
}
"""Table 6.2 of Lederer's thesis: samples a second, and the delay each way."""


class Wire:
    """One direction of a link: messages queue for `bandwidth` bytes a second, and then travel."""

    def __init__(self, delay: float, bandwidth: float) -> None:
        self.delay, self.bandwidth, self.bytes = delay, bandwidth, 0
        self._free = 0.0
        self._queue: deque[tuple[float, Any]] = deque()

    def send(self, now: float, message: Any, leaves: Iterable[Any]) -> None:
        size = len(message.outline) + sum(len(leaf.data) for leaf in leaves)
        self.bytes += size
        self._free = max(self._free, now) + size / self.bandwidth
        self._queue.append((self._free + self.delay, message))

    def arrived(self, now: float) -> Iterator[tuple[float, Any]]:
        """The messages that are through by now, each with its time of arrival."""
        while self._queue and self._queue[0][0] <= now:
            yield self._queue.popleft()
