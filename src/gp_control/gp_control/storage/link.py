"""The learner's end of an unreliable connection to the store: numbering, delay and retries."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from uuid import uuid4

from gp_control.storage.messages import Reply

MAX_DELAY = 5.0
"""Seconds after which a request is forgotten, and with it any answer."""
HEARTBEAT = 5.0
"""Seconds between requests when there is nothing to move. They measure the delay, and tell
the store that the run is alive."""
PATIENCE = 1.0
"""Seconds between attempts that are not urgent."""


@dataclass(frozen=True)
class Sent:
    """What is remembered of a request. `put` and `fetch` map leaf ids to revisions."""

    time: float
    put: dict[int, int]
    drop: tuple[int, ...]
    fetch: dict[int, int]


class Link:
    """Keeps one request under way, and pairs answers with requests, however late they come.

    Attributes:
        run: The token that sets this learner's leaves apart in the store.
        now: Seconds since the start. It never runs backwards, though the caller's clock may.
        delay: Round trip, s. It follows a rise at once and a fall slowly.
        inbox: Replies not yet looked at. Any thread may append.
    """

    def __init__(self) -> None:
        self.run = uuid4().hex
        self.now = 0.0
        self.delay = 0.0
        self.inbox: deque[Reply] = deque()
        self._stamp = inf
        self._sequence = 0
        self._unanswered: dict[int, Sent] = {}
        self._last_sent = -inf
        self._waiting_since = inf
        self._error = ""

    @property
    def timeout(self) -> float:
        """Seconds after which a request is taken for lost."""
        return 1.5 * self.delay + 0.05

    @property
    def lead(self) -> float:
        """Seconds to fetch a leaf: wait for a request under way, lose one, then succeed."""
        return 2 * self.delay + self.timeout

    @property
    def ready(self) -> bool:
        """Whether the last request has been answered or has timed out."""
        return self._sequence not in self._unanswered or self.now >= self._last_sent + self.timeout

    @property
    def idle(self) -> bool:
        """Whether it is time for a request even if there is nothing to move."""
        interval = HEARTBEAT if self._waiting_since == inf else PATIENCE
        return self.now >= self._last_sent + interval

    @property
    def problem(self) -> str:
        """What is wrong with the store or the connection, if anything."""
        silence = self.now - self._waiting_since
        if silence > self.timeout + 2 * PATIENCE:
            return f"The data manager has not answered for {silence:.0f} s."
        return self._error

    def advance(self, stamp: float) -> None:
        """Follow the caller's clock."""
        self.now += max(0.0, stamp - self._stamp)
        self._stamp = stamp
        self._unanswered = {
            number: sent
            for number, sent in self._unanswered.items()
            if self.now - sent.time <= MAX_DELAY
        }

    def send(self, put: dict[int, int], drop: tuple[int, ...], fetch: dict[int, int]) -> int:
        """Note a request and return its sequence number."""
        self._sequence += 1
        self._unanswered[self._sequence] = Sent(self.now, put, drop, fetch)
        self._last_sent = self.now
        self._waiting_since = min(self._waiting_since, self.now)
        return self._sequence

    def answers(self) -> Iterator[tuple[Sent, Reply]]:
        """Empty the inbox, leaving out repeats and what was meant for others."""
        while self.inbox:
            reply = self.inbox.popleft()
            if reply.run == self.run and (sent := self._unanswered.pop(reply.sequence, None)):
                round_trip = self.now - sent.time
                self.delay = max(round_trip, 0.8 * self.delay + 0.2 * round_trip)
                self._waiting_since = inf
                self._error = reply.error
                yield sent, reply

    def abandon(self) -> None:
        """Ignore the answers to all requests so far."""
        self._unanswered.clear()
