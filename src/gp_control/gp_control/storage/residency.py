"""Moves leaves between the learner's memory and the store, and saves a named model as it grows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from sys import maxsize

from gp_control.errors import FileError, GpControlError
from gp_control.storage.link import LARGEST_BATCH, PATIENCE, Link, Sent
from gp_control.storage.messages import LeafRecord, Reply, Request
from gp_control.storage.model_file import decode_leaf, encode, encode_leaf
from gp_control.storage.naming import Naming
from gp_control.storage.protocols import Learner
from gp_control.storage.reach import Reach, check_budget
from gp_control.storage.settings import StorageSettings

OUTLINE_RATE = 100_000
"""Bytes a second for outlines. They grow with the tree, so a large model is saved less often."""
LOADING = "A stored model is being loaded. Hold still, in a pose in which the load can be weighed."


class Residency:
    """Keeps in memory the leaves that the tube reaches within `horizon + margin + lead` seconds.

    The lead follows the measured delay and bandwidth. A leaf is evicted only on the store's word
    that the revision in memory is on disk. Nothing here waits or does I/O: the caller carries each
    request to a `LeafStore` and hands back whatever replies arrive.

    Args:
        settings: Names, margin and budget.
        horizon: How far ahead the model is asked for predictions, s.
        learner: Whose model to look after.

    Attributes:
        naming: Loads and saves by name.
        pinned: Leaves to have in memory beside the tube's, as far as the budget allows.
        stores: Times that a leaf was acknowledged by the store.
        fetches: Times that a leaf came back.
        late: Times that a leaf was within the horizon before it was back.
        lost: Leaves that the store no longer had, and that started again empty.
    """

    def __init__(self, settings: StorageSettings, horizon: float, learner: Learner) -> None:
        self.settings, self.horizon, self._learner = settings, horizon, learner
        self.naming = Naming(settings.model, learner)
        self.stores = self.fetches = self.late = self.lost = self._generation = 0
        self._link = Link()
        self._active = settings.enabled
        self._behind = 0  # Leaves that were missing at the last step.
        self._spare: list[int] = []  # Resident leaves that were out of reach at the last step.
        self._overdue: set[int] = set()
        self.pinned: set[int] = set()
        check_budget(settings, learner)
        if self._active:
            self._begin()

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
            return f"{len(self._overdue)} needed leaves are late or do not fit the budget."
        if self.lost:
            return f"The store has lost {self.lost} leaves."
        loading = self.naming.loading or self._learner.loading
        return self.naming.notice or (LOADING if loading else "")

    def any_away(self, leaves: set[int]) -> bool:
        """Whether one of these is only in the store."""
        return self._active and not leaves.isdisjoint(self._away)

    def receive(self, reply: Reply) -> None:
        """Take a reply, from any thread. The next `step` acts on it."""
        self._link.inbox.append(reply)

    def step(self, now: float) -> Request | None:
        """Evict and restore as the replies allow, and return the next request, if one is due.

        Call it before each plan, with `now` on the reference's clock, s.
        """
        if not self._active:
            return None
        link = self._link
        link.advance(now)
        self._catch_up()
        wanted = self._reach.wanted(self.horizon + self.settings.margin + link.lead(self._behind))
        self._reach.limit_growth(link.now, wanted)
        wanted = [*wanted, *self.pinned.difference(wanted)][: self._reach.capacity]
        self._spare = self._reach.spare(link.now, wanted)
        self._evict_spare()
        missing = [leaf for leaf in wanted if leaf in self._away]
        self._behind = min(len(missing), link.batch)
        self._count_late(possible=bool(missing) or len(wanted) == self._reach.capacity)
        if not link.ready:
            return None

        put, checkpoint = self._to_put() if link.now >= self._next_put else ([], False)
        # The reply frees the places of the spare leaves that it acknowledges.
        room = self._room() + len(set(put).intersection(self._spare))
        urgent_first = sorted(missing, key=lambda leaf: leaf not in self._overdue)
        fetch = urgent_first[: min(link.batch, room)]
        if put or fetch or checkpoint or link.idle or (self.naming.wanted and link.answering):
            return self._request(put, fetch, checkpoint=checkpoint)
        return None

    def finish(self) -> Request | None:
        """End the run. The request deletes an unnamed model, or is a named one's checkpoint."""
        if not self._active:
            return None
        self._catch_up()
        self._active, named = False, bool(self.naming.name)
        put = self._changed(self._model.resident_ids()) if named else []
        return replace(self._request(put, [], checkpoint=named), final=True)

    def recall(self, exchange: Callable[[Request], Reply]) -> None:
        """Fetch every leaf now, whatever the budget, as for saving a model file. It waits."""
        if not self._active:
            return
        self._catch_up()
        capacity, self._reach.capacity = self._reach.capacity, maxsize
        try:
            while fetch := list(self._away)[:LARGEST_BATCH]:
                self.receive(reply := exchange(self._request([], fetch, checkpoint=False)))
                self._catch_up()
                if fetch[0] in self._away:
                    raise FileError(reply.error or "The leaf store does not answer.")
        finally:
            self._reach.capacity = capacity

    def _begin(self) -> None:
        """Start afresh with the learner's present model."""
        model = self._model = self._learner.model
        self._reach = Reach(self.settings, self._learner)
        self._first_id, self._place = model.first_id, 0
        self._generation += 1
        self._link.abandon()
        self._next_put: float = 0.0
        self._next_checkpoint = self._link.now + self.settings.checkpoint
        self._saved_samples, self._sent_checkpoint = -1, (-1, 0.0)
        # Evicted leaves, and the revision that the store has.
        self._away: dict[int, int] = {
            leaf.id: leaf.revision for leaf in model.leaves if not leaf.resident
        }
        self._stored: dict[int, int] = {}  # The same for resident leaves.
        self._fresh: set[int] = set()  # Leaves stored since the last checkpoint.
        self._copied: set[int] = set()  # Leaves not evicted, of which the store may have a copy.
        self._spare, self._overdue = [], set()

    def _catch_up(self) -> None:
        model = self._learner.model
        replaced = model is not self._model or model.first_id != self._first_id
        if replaced:
            # Whatever these say of the old model's name still matters.
            for sent, reply in self._link.answers():
                self.naming.take(sent.request, reply)
            self._begin()
        self.naming.watch(replaced=replaced)
        for sent, reply in self._link.answers():
            if reply.place:
                self._take_written(sent, reply.place)
            if len(sent.fetch) > self._room():
                self._evict_spare()
            self._take_fetched(sent, reply)
            self.naming.take(sent.request, reply)

    def _room(self) -> int:
        return max(0, self._reach.capacity - len(self._model.resident_ids()))

    def _changed(self, leaves: list[int]) -> list[int]:
        return [
            leaf for leaf in leaves if self._stored.get(leaf) != self._model.leaf(leaf).revision
        ]

    def _evict_spare(self) -> None:
        """Evict those that are safe in the store. The others stay spare."""
        resident = set(self._model.resident_ids())  # One may have split.
        spare = [leaf for leaf in self._spare if leaf in resident]
        self._spare = self._changed(spare)
        if self._link.answering:
            for leaf in set(spare).difference(self._spare):
                self._model.evict(leaf)
                self._away[leaf] = self._stored.pop(leaf)
                self._copied.discard(leaf)

    def _to_put(self) -> tuple[list[int], bool]:
        """The leaves to send, and whether they complete a checkpoint."""
        naming, batch = self.naming, self._link.batch
        learned = self._learner.samples_seen != self._saved_samples
        due = naming.saving or (learned and self._link.now >= self._next_checkpoint)
        if not (naming.name and due) or naming.reloading:
            return self._spare[:batch], False
        changed = self._changed(self._model.resident_ids())
        unsent = [leaf for leaf in changed if leaf not in self._fresh]
        return (unsent[:batch], False) if len(unsent) > batch else (changed, True)

    def _take_written(self, sent: Sent, place: int) -> None:
        if self._place not in (0, place):  # The store has lost the model, or given it to another.
            self._stored.clear()
        self._place, self._next_put = place, self._link.now
        self.stores += len(sent.put)
        for leaf, revision in sent.put.items():
            if leaf in self._copied and revision >= self._stored.get(leaf, 0):
                self._stored[leaf] = revision
                self._fresh.add(leaf)
        if sent.request.name:
            self._fresh.clear()
            self._saved_samples, interval = self._sent_checkpoint
            self._next_checkpoint = sent.time + interval
        for leaf in sent.request.drop:
            self._copied.discard(leaf)
            self._stored.pop(leaf, None)

    def _take_fetched(self, sent: Sent, reply: Reply) -> None:
        records = {(record.id, record.revision): record for record in reply.leaves}
        for leaf, revision in sent.fetch.items():
            if self._away.get(leaf) != revision or not self._room():
                continue
            with suppress(KeyError, GpControlError):
                self._learner.learned.restore(leaf, decode_leaf(records[leaf, revision].data))
                self._stored[leaf] = revision
            if leaf in self._stored:
                self.fetches += 1
            elif reply.error:
                continue
            else:
                self._model.reset_leaf(leaf)
                self.lost += 1
            del self._away[leaf]
            self._copied.add(leaf)

    def _count_late(self, *, possible: bool) -> None:
        boxes = self._learner.reachable(self.horizon) if possible else None
        needed = () if boxes is None else self._model.leaves_within(*boxes)
        overdue = {int(leaf) for leaf in needed if leaf in self._away}
        self.late += len(overdue - self._overdue)
        self._overdue = overdue

    def _request(self, put: Sequence[int], fetch: Sequence[int], *, checkpoint: bool) -> Request:
        link, naming, learner = self._link, self.naming, self._learner
        # A named model's last checkpoint needs the leaves that have split since.
        settled = checkpoint or not naming.name
        split = self._copied.difference(self._model.resident_ids()) if settled else ()
        self._copied.update(put)
        request = Request(
            *(self.settings.robot, link.run, self._generation, link.sequence + 1),
            put=tuple(map(self._record, put)),
            drop=tuple(split),
            fetch=tuple(fetch),
            load=naming.wanted,
            resumes=naming.resumes,
        )
        if checkpoint:
            outline = encode(learner.learned.outline(), learner.robot)
            request = replace(request, outline=outline, name=naming.name, replace=naming.replace)
            interval = max(self.settings.checkpoint, len(outline) / OUTLINE_RATE)
            naming.note_checkpoint(request.sequence)
            self._sent_checkpoint = learner.samples_seen, interval
        if put or checkpoint:
            self._next_put = link.now + PATIENCE  # Until the store acknowledges these.
        link.send(request, {leaf: self._away[leaf] for leaf in fetch})
        return request

    def _record(self, id: int) -> LeafRecord:
        leaf, arrays = self._model.leaf(id), self._learner.learned.export_leaf(id)
        return LeafRecord(int(id), int(leaf.revision), int(leaf.owned.sum()), encode_leaf(arrays))
