"""Decides which leaves stay in the learner's memory, and moves the others to the store and back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from math import ceil
from sys import maxsize
from typing import TYPE_CHECKING

import numpy as np

from gp_control.arrays import Array
from gp_control.errors import FileError
from gp_control.storage.link import PATIENCE, Link, Sent
from gp_control.storage.messages import LeafRecord, Reply, Request
from gp_control.storage.model_file import decode, encode
from gp_control.storage.settings import StorageSettings

if TYPE_CHECKING:
    from gp_control.regression.loggp import LoGGP

Reachable = Callable[[float], tuple[Array, Array] | None]
"""Boxes (k, inputs), in time order, that cover the tube for the given number of seconds."""

BATCH = 8
"""Most leaves that one request moves each way. It bounds the message and the work of a step."""
GROWTH = 0.6
"""Share of the budget up to which leaves split. The rest is room for those coming back."""


class Residency:
    """Keeps in memory the leaves that the tube reaches within `horizon + margin + lead` seconds.

    The lead follows the measured delay. A leaf is evicted only on the store's word that the
    revision in memory is on disk. Nothing here waits or does I/O: the caller carries each
    request to a `LeafStore` and hands back whatever replies arrive.

    Args:
        settings: Names, margin and budget.
        horizon: How far ahead the model is asked for predictions, s.

    Attributes:
        keep_all: Set it to fetch every leaf and evict none, whatever the budget.
        stores: Times that a leaf was acknowledged by the store.
        fetches: Times that a leaf came back.
        late: Times that a leaf was within the horizon before it was back.
        lost: Leaves that the store no longer had, and that started again empty.
    """

    def __init__(self, settings: StorageSettings, horizon: float) -> None:
        self.settings = settings
        self.horizon = horizon
        self.keep_all = False
        self.stores = self.fetches = self.late = self.lost = 0
        self._link = Link()
        self._active = settings.enabled
        self._model: LoGGP | None = None
        self._first_id = self._generation = 0
        self._next_put = 0.0
        self._away: dict[int, int] = {}  # Evicted leaves, and the revision that the store has.
        self._copied: set[int] = set()  # Leaves not evicted, of which the store may have a copy.
        self._last_wanted: dict[int, float] = {}  # For every resident leaf.
        self._overdue: set[int] = set()

    @property
    def away(self) -> int:
        """The number of leaves that are only in the store."""
        return len(self._away)

    @property
    def delay(self) -> float:
        """The measured time from a request until its reply is used, s."""
        return self._link.delay

    @property
    def problem(self) -> str:
        """What the user should know, or an empty string."""
        if self._link.problem:
            return self._link.problem
        if self._overdue:
            return f"{len(self._overdue)} needed leaves are late or do not fit storage.budget."
        return f"The store has lost {self.lost} leaves." if self.lost else ""

    def receive(self, reply: Reply) -> None:
        """Take a reply, from any thread. The next `step` acts on it."""
        self._link.inbox.append(reply)

    def step(self, now: float, model: LoGGP, reachable: Reachable) -> Request | None:
        """Evict and restore as the replies allow, and return the next request, if one is due.

        Call it before each plan, with `now` on the reference's clock, s.
        """
        if not self._active:
            return None
        self._link.advance(now)
        self._adopt(model)
        answers = list(self._link.answers())
        wanted = self._wanted(model, reachable)
        for sent, reply in answers:
            self._take_fetched(model, sent, reply)
        spare = self._spare(model, wanted)
        for sent, reply in answers:
            if reply.written:
                self._take_written(model, sent, spare)
        missing = [leaf for leaf in wanted if leaf in self._away]
        self._count_late(model, reachable, missing)
        if not self._link.ready:
            return None

        put = list(spare)[:BATCH] if self._link.now >= self._next_put else []
        urgent_first = sorted(missing, key=lambda leaf: leaf not in self._overdue)
        fetch = urgent_first[: min(BATCH, self._room(model))]
        return self._request(model, put, fetch) if put or fetch or self._link.idle else None

    def finish(self, model: LoGGP) -> Request | None:
        """End the run. The request deletes an unnamed model's leaves, or completes a named one."""
        if not self._active:
            return None
        self._active = False
        self._adopt(model)
        put = model.resident_ids() if self.settings.model else ()
        return self._request(model, put, (), final=True)

    def _adopt(self, model: LoGGP) -> None:
        """Start afresh if the model has been replaced or has forgotten its leaves."""
        if model is self._model and model.first_id == self._first_id:
            return
        self._model, self._first_id = model, model.first_id
        self._generation += 1
        self._link.abandon()
        self._away, self._copied, self._last_wanted = {}, set(), {}
        if self.settings.budget:
            model.leaf_limit = ceil(GROWTH * (self.settings.budget // model.leaf_size))

    def _capacity(self, model: LoGGP) -> int:
        """How many leaves may be resident. Each counts as full, for so it may become."""
        if self.keep_all or not self.settings.budget:
            return maxsize
        return max(1, self.settings.budget // model.leaf_size)

    def _room(self, model: LoGGP) -> int:
        return max(0, self._capacity(model) - len(model.resident_ids()))

    def _wanted(self, model: LoGGP, reachable: Reachable) -> list[int]:
        """The leaves to have in memory: all that are reachable, or the soonest that fit."""
        if self.keep_all:
            return [*model.resident_ids(), *self._away]
        boxes = reachable(self.horizon + self.settings.margin + self._link.lead)
        capacity = self._capacity(model)
        if boxes is None:
            return model.resident_ids()[:capacity]
        # Twice the size, so that a leaf just beside the tube is here when the tube widens.
        slack = (boxes[1] - boxes[0]) / 2
        lower, upper = boxes[0] - slack, boxes[1] + slack
        leaves = model.leaves_within(lower, upper).tolist()
        if len(leaves) > capacity:
            stretches = zip(np.array_split(lower, 8), np.array_split(upper, 8), strict=True)
            in_turn = np.concatenate([model.leaves_within(*stretch) for stretch in stretches])
            leaves = list(dict.fromkeys(in_turn.tolist()))
        return leaves[:capacity]

    def _spare(self, model: LoGGP, wanted: list[int]) -> dict[int, None]:
        """The resident leaves that may go.

        If there is room they stay for the margin, since samples are learned after the fact.
        """
        now, keep = self._link.now, set(wanted)
        self._last_wanted = {
            leaf: now if leaf in keep else self._last_wanted.get(leaf, now)
            for leaf in model.resident_ids()
        }
        crowded = len(keep.union(self._last_wanted)) > self._capacity(model)
        return {
            leaf: None
            for leaf, last in self._last_wanted.items()
            if leaf not in keep and (crowded or now - last >= self.settings.margin)
        }

    def _take_written(self, model: LoGGP, sent: Sent, spare: dict[int, None]) -> None:
        self._copied.difference_update(sent.drop)
        self._next_put = self._link.now
        self.stores += len(sent.put)
        for leaf, revision in sent.put.items():
            if leaf in spare and model.leaf(leaf).revision == revision:
                model.evict(leaf)
                self._away[leaf] = revision
                self._copied.discard(leaf)
                del spare[leaf], self._last_wanted[leaf]

    def _take_fetched(self, model: LoGGP, sent: Sent, reply: Reply) -> None:
        records = {(record.id, record.revision): record for record in reply.leaves}
        for leaf, revision in sent.fetch.items():
            if self._away.get(leaf) != revision or not self._room(model):
                continue
            arrays = None
            with suppress(KeyError, FileError):
                arrays = decode(records[leaf, revision].data, f"Leaf {leaf}")
            if arrays is not None:
                model.restore(leaf, arrays)
                self.fetches += 1
            elif reply.error:
                continue
            else:
                model.reset_leaf(leaf)
                self.lost += 1
            del self._away[leaf]
            self._copied.add(leaf)

    def _count_late(self, model: LoGGP, reachable: Reachable, missing: list[int]) -> None:
        suspect = missing or (self.settings.budget and self._away)
        boxes = reachable(self.horizon) if suspect else None
        needed = () if boxes is None else model.leaves_within(*boxes)
        overdue = {int(leaf) for leaf in needed if leaf in self._away}
        self.late += len(overdue - self._overdue)
        self._overdue = overdue

    def _request(
        self, model: LoGGP, put: Iterable[int], fetch: Iterable[int], final: bool = False
    ) -> Request:
        records = tuple(_record(model, leaf) for leaf in put)
        if records:
            self._next_put = self._link.now + PATIENCE  # Until the store acknowledges these.
        split = tuple(self._copied.difference(model.resident_ids()))
        self._copied.update(record.id for record in records)
        revisions = {leaf: self._away[leaf] for leaf in fetch}
        sequence = self._link.send({r.id: r.revision for r in records}, split, revisions)
        key = (self.settings.robot, self.settings.model, self._link.run, self._generation)
        return Request(*key, sequence, records, split, tuple(revisions), final)


def _record(model: LoGGP, id: int) -> LeafRecord:
    leaf = model.leaf(id)
    return LeafRecord(int(id), int(leaf.revision), int(leaf.size), encode(model.export_leaf(id)))
