"""Decides which leaves stay in the learner's memory, and moves the others to the store and back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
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

BATCH = 32
"""Most leaves that one request moves each way."""
FILL = 0.9
"""Share of the budget that is planned for. The rest takes new samples while leaves move."""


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
        self._generation = 0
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
        fetch = self._fitting(model, urgent_first[:BATCH], model.resident_samples)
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
        """Start afresh if the learner has replaced its model, whose ids mean other leaves."""
        if model is not self._model:
            self._model = model
            self._generation += 1
            self._link.abandon()
            self._away, self._copied, self._last_wanted = {}, set(), {}

    def _wanted(self, model: LoGGP, reachable: Reachable) -> list[int]:
        """The leaves to have in memory: all that are reachable, or the soonest that fit."""
        if self.keep_all:
            return [*model.resident_ids(), *self._away]
        boxes = reachable(self.horizon + self.settings.margin + self._link.lead)
        if boxes is None:
            return self._fitting(model, model.resident_ids())
        leaves = [int(leaf) for leaf in model.leaves_within(*boxes)]
        if len(self._fitting(model, leaves)) == len(leaves):
            return leaves
        stretches = zip(*(np.array_split(corners, 8) for corners in boxes), strict=True)
        in_turn = (int(leaf) for stretch in stretches for leaf in model.leaves_within(*stretch))
        return self._fitting(model, dict.fromkeys(in_turn))

    def _fitting(self, model: LoGGP, leaves: Iterable[int], taken: int = 0) -> list[int]:
        """The first of `leaves` that fit the budget beside `taken` samples."""
        if self.keep_all or not self.settings.budget:
            return list(leaves)
        chosen = []
        for leaf in leaves:
            taken += model.leaf(leaf).size
            if taken > FILL * self.settings.budget:
                break
            chosen.append(leaf)
        return chosen

    def _spare(self, model: LoGGP, wanted: list[int]) -> dict[int, None]:
        """The resident leaves that may go. They stay for the margin, if there is room: samples
        are learned a little after the robot has passed."""
        now, keep = self._link.now, set(wanted)
        self._last_wanted = {
            leaf: now if leaf in keep else self._last_wanted.get(leaf, now)
            for leaf in model.resident_ids()
        }
        missing = [leaf for leaf in wanted if leaf in self._away]
        room = self._fitting(model, [*self._last_wanted, *missing])
        crowded = len(room) < len(self._last_wanted) + len(missing)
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
            if self._away.get(leaf) != revision:
                continue
            if not self._fitting(model, [leaf], model.resident_samples):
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
                model.forget(leaf)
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
