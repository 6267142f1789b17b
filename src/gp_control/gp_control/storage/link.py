"""The learner's end of an unreliable connection to the store: numbering, delay and retries."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf
from uuid import uuid4

from gp_control.storage.messages import Reply, Request

MAX_DELAY = 30.0
"""Seconds after which a request is forgotten, and with it any answer."""
MAX_LEAD = 15.0
"""Seconds ahead beyond which no leaf is fetched, however slow the link."""
HEARTBEAT = 5.0
"""Seconds between requests when there is nothing to move. They measure the delay, and tell
the store that the run is alive."""
PATIENCE = 1.0
"""Seconds between attempts that are not urgent."""
SMALLEST_BATCH, LARGEST_BATCH = 8, 32
"""Leaves that a request may move each way. They bound the message and the work of a step."""
LEAST_LEAF_TIME = 0.01
"""Seconds that a leaf is taken to cost on any link, so that a nearby store gets small batches."""


@dataclass(frozen=True)
class Sent:
    """What is remembered of a request. `put` and `fetch` map leaf ids to revisions."""

    time: float
    request: Request
    put: dict[int, int]
    fetch: dict[int, int]

    @property
    def load(self) -> int:
        """How much it moves, in leaves. An outline counts as two."""
        return len(self.put) + len(self.fetch) + 2 * bool(self.request.name or self.request.load)


class Link:
    """Keeps one request under way, and pairs answers with requests, however late they come.

    Attributes:
        run: The token that sets this learner's leaves apart in the store.
        now: Seconds since the start. It never runs backwards, though the caller's clock may.
        delay: Round trip, s. It follows a rise at once and a fall slowly.
        leaf_time: What each leaf adds to the shortest round trip, s: the inverse of the bandwidth.
        inbox: Replies not yet looked at. Any thread may append.
    """

    def __init__(self) -> None:
        self.run = uuid4().hex
        self.now = 0.0
        self.delay = self.leaf_time = 0.0
        self.sequence = 0
        self.inbox: deque[Reply] = deque()
        self._stamp = inf
        self._round_trips: deque[float] = deque(maxlen=64)
        self._unanswered: dict[int, Sent] = {}
        self._last_sent = -inf
        self._waiting_since = inf
        self._error = ""

    def round_trip(self, load: int = 0) -> float:
        """The seconds to expect for a request that moves `load` leaves."""
        transfer = min(self._round_trips, default=0.0) + load * self.leaf_time
        return min(max(self.delay, transfer), MAX_DELAY)

    def timeout(self, load: int = 0) -> float:
        """Seconds after which such a request is taken for lost."""
        return 1.5 * self.round_trip(load) + 0.05

    def lead(self, load: int) -> float:
        """Seconds to fetch `load` leaves: wait for a request under way, lose one, then succeed."""
        return min(2 * self.round_trip(load) + self.timeout(load), MAX_LEAD)

    @property
    def batch(self) -> int:
        """How many leaves a request may move each way: as many as the link holds in flight."""
        in_flight = min(self._round_trips, default=0.0) / max(self.leaf_time, LEAST_LEAF_TIME)
        return min(max(int(in_flight), SMALLEST_BATCH), LARGEST_BATCH)

    @property
    def ready(self) -> bool:
        """Whether the last request has been answered or has timed out.

        In a silence it asks ever more rarely, so that repeats do not choke a slow link.
        """
        if (last := self._unanswered.get(self.sequence)) is None:
            return True
        silence = min(last.time - self._waiting_since, PATIENCE)
        return self.now >= last.time + max(self.timeout(last.load), silence)

    @property
    def answering(self) -> bool:
        """Whether the store has been heard, and no answer is overdue."""
        return bool(self._round_trips) and self.now - self._waiting_since <= self.timeout()

    @property
    def idle(self) -> bool:
        """Whether it is time for a request even if there is nothing to move."""
        interval = HEARTBEAT if self._waiting_since == inf else PATIENCE
        return self.now >= self._last_sent + interval

    @property
    def problem(self) -> str:
        """What is wrong with the store or the connection, if anything."""
        silence = self.now - self._waiting_since
        if silence > self.timeout() + 2 * PATIENCE:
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

    def send(self, request: Request, fetch: dict[int, int]) -> None:
        """Note the request that follows number `sequence`."""
        self.sequence = request.sequence
        put = {leaf.id: leaf.revision for leaf in request.put}
        light = replace(request, put=(), outline=b"")
        self._unanswered[self.sequence] = Sent(self.now, light, put, fetch)
        self._last_sent = self.now
        self._waiting_since = min(self._waiting_since, self.now)

    def answers(self) -> Iterator[tuple[Sent, Reply]]:
        """Empty the inbox, leaving out repeats and what was meant for others."""
        while self.inbox:
            reply = self.inbox.popleft()
            if reply.run == self.run and (sent := self._unanswered.pop(reply.sequence, None)):
                round_trip = self.now - sent.time
                self.delay = max(round_trip, 0.8 * self.delay + 0.2 * round_trip)
                self._round_trips.append(round_trip)
                if sent.load:
                    each = (round_trip - min(self._round_trips)) / sent.load
                    self.leaf_time += 0.2 * (each - self.leaf_time)
                self._waiting_since = inf
                self._error = "" if reply.refused else reply.error
                yield sent, reply

    def abandon(self) -> None:
        """Ignore the answers to all requests so far."""
        self._unanswered.clear()
