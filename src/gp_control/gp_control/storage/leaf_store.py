"""The models of any number of robots, leaf by leaf, in one SQLite file."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from secrets import randbits

from gp_control.errors import GpControlError, InputError, UnknownNameError
from gp_control.storage.database import Database
from gp_control.storage.messages import LeafRecord, Reply, Request, StoredModel, check_name

IN_USE = 30.0
"""Seconds after its last request for which an unfinished run counts as running."""
ABANDONED = 24 * 3600.0
"""Seconds of silence after which a run's unnamed model is deleted."""


class ConflictError(InputError):
    """A request would overwrite or change a model that is not its own."""


class LeafStore(Database):
    """Serves learners. A named model changes only at a checkpoint, and then as a whole.

    Args:
        path: The SQLite file.
        clock: The date, in seconds since 1970.
    """

    def __init__(self, path: str | Path, *, clock: Callable[[], float] = time.time) -> None:
        super().__init__(path)
        self._clock = clock

    def exchange(self, request: Request) -> Reply:
        """Carry out a request. Failures go in the reply; a full disk can still be read."""
        reply = Reply(request.run, request.sequence)
        try:
            with self._writing():
                place = self._write(request)
            reply = replace(reply, place=place)
        except GpControlError as error:
            reply = replace(reply, refused=isinstance(error, ConflictError), error=str(error))
        try:
            with self._reading():
                version, outline = self._outline(request.robot, request.load)
                return replace(reply, leaves=self._read(request), outline=outline, version=version)
        except GpControlError as error:
            return replace(reply, error=str(error))

    def models(self) -> list[StoredModel]:
        """The named models, and the unnamed ones that have leaves, by robot and name."""
        with self._explained("read"):
            rows = self._db.execute(
                """SELECT robot, ifnull(name, ''), count(data), ifnull(sum(samples), 0),
                ifnull(sum(length(data)), 0) + ifnull(length(outline), 0), updated
                FROM models LEFT JOIN leaves ON model = models.id AND pending = (name IS NULL)
                GROUP BY models.id HAVING name IS NOT NULL OR count(data)
                ORDER BY robot, name, updated"""
            )
            return [StoredModel(*row) for row in rows]

    def delete(self, robot: str, name: str) -> None:
        """Delete a model, unless a learner is running with it."""
        with self._writing():
            self._remove(self._named(robot, name), f"{robot}/{name}")

    def read(self, robot: str, name: str) -> tuple[bytes, list[LeafRecord]]:
        """A model's outline and leaves, as at its last checkpoint."""
        with self._reading():
            rows = self._db.execute(
                "SELECT id, revision, samples, data FROM leaves WHERE model = ? AND NOT pending",
                (self._named(robot, name),),
            )
            return self._outline(robot, name)[1], [LeafRecord(*row) for row in rows]

    def add(self, robot: str, name: str, outline: bytes, leaves: Iterable[LeafRecord]) -> None:
        """Store a whole model under a name that is free."""
        check_name("The robot", robot)
        with self._writing():
            place = self._create(robot, None, None)
            self._put(place, leaves, pending=False)
            self._checkpoint(place, Request(robot, "", 0, 0, outline=outline, name=name))

    def _write(self, request: Request) -> int:
        """Apply the request and return its model's number; 0 if a later one has overtaken it."""
        check_name("The robot", request.robot)
        last = self._one("SELECT sequence FROM runs WHERE token = ?", request.run)
        if request.sequence <= last:
            return self._own(request) if request.sequence == last else 0
        self._db.execute(
            """INSERT INTO runs VALUES (?, ?, ?, ?) ON CONFLICT (token) DO UPDATE
            SET sequence = excluded.sequence, finished = excluded.finished,
            heard = excluded.heard""",
            (request.run, request.sequence, request.final, self._clock()),
        )
        place = self._own(request) or self._begin(request)
        if request.outline:
            self._checkpoint(place, request)
        self._put(place, request.put, pending=not request.outline)
        self._db.executemany(
            "DELETE FROM leaves WHERE model = ? AND pending = ? AND id = ?",
            [(place, not request.outline, leaf) for leaf in request.drop],
        )
        if request.final:
            self._db.execute("DELETE FROM models WHERE id = ? AND name IS NULL", (place,))
        return place

    def _begin(self, request: Request) -> int:
        """Let go of the run's last model, and take over the one to resume, or make an empty one."""
        self._db.execute(
            """DELETE FROM runs WHERE heard < ?
            AND NOT EXISTS (SELECT 1 FROM models WHERE run = token AND name IS NOT NULL)""",
            (self._clock() - ABANDONED,),
        )
        self._db.execute("UPDATE models SET run = NULL WHERE run = ?", (request.run,))
        self._db.execute("DELETE FROM models WHERE run IS NULL AND name IS NULL")
        if not request.resumes:
            return self._create(request.robot, request.run, request.generation)
        if not (place := self._resumed(request)):
            raise ConflictError("The stored model has changed since it was loaded.")
        self._db.execute("DELETE FROM leaves WHERE model = ? AND pending", (place,))
        self._db.execute(
            "UPDATE models SET run = ?, generation = ? WHERE id = ?",
            (request.run, request.generation, place),
        )
        return place

    def _create(self, robot: str, run: str | None, generation: int | None) -> int:
        place = _new_number()
        self._db.execute(
            "INSERT INTO models VALUES (?, ?, NULL, ?, ?, NULL, ?, NULL)",
            (place, robot, run, generation, self._clock()),
        )
        return place

    def _checkpoint(self, place: int, request: Request) -> None:
        check_name("The model", request.name)
        other, title = self._find(request.robot, request.name), f"{request.robot}/{request.name}"
        if other and other != place:
            if not request.replace:
                raise ConflictError(f"There is a model {title} already.")
            self._remove(other, title)
        if other != place:
            self._leave_copy(place)
        self._db.execute(
            "UPDATE OR REPLACE leaves SET pending = 0 WHERE model = ? AND pending = 1", (place,)
        )
        self._db.execute(
            "UPDATE models SET name = ?, version = ?, updated = ?, outline = ? WHERE id = ?",
            (request.name, _new_number(), self._clock(), request.outline, place),
        )

    def _leave_copy(self, place: int) -> None:
        """If a model that is about to be renamed has a name, keep its last checkpoint under it."""
        query = "SELECT robot, name, version, updated, outline FROM models WHERE id = ?"
        robot, name, *rest = self._db.execute(query, (place,)).fetchone()
        if name is None:
            return
        copy = _new_number()
        self._db.execute("UPDATE models SET name = NULL WHERE id = ?", (place,))
        self._db.execute(
            "INSERT INTO models VALUES (?, ?, ?, NULL, NULL, ?, ?, ?)", (copy, robot, name, *rest)
        )
        self._db.execute(
            """INSERT INTO leaves SELECT ?, 0, id, revision, samples, data FROM leaves
            WHERE model = ? AND pending = 0""",
            (copy, place),
        )

    def _put(self, place: int, leaves: Iterable[LeafRecord], *, pending: bool) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO leaves VALUES (?, ?, ?, ?, ?, ?)",
            ((place, pending, leaf.id, leaf.revision, leaf.samples, leaf.data) for leaf in leaves),
        )

    def _remove(self, place: int, title: str) -> None:
        running = """SELECT 1 FROM models JOIN runs ON run = token
            WHERE id = ? AND NOT finished AND heard > ?"""
        if self._one(running, place, self._clock() - IN_USE):
            raise ConflictError(
                f"The model {title} is in use. Stop its learner first; "
                f"if that has crashed, wait {IN_USE:g} s."
            )
        self._db.execute("DELETE FROM models WHERE id = ?", (place,))

    def _read(self, request: Request) -> tuple[LeafRecord, ...]:
        place = self._own(request) or self._resumed(request)
        query = """SELECT id, revision, samples, data FROM leaves
            WHERE model = ? AND pending IN (0, 1) AND id = ?"""
        return tuple(
            LeafRecord(*row) for id in request.fetch for row in self._db.execute(query, (place, id))
        )

    def _outline(self, robot: str, name: str) -> tuple[int, bytes]:
        query = "SELECT version, outline FROM models WHERE robot = ? AND name = ?"
        return self._db.execute(query, (robot, name)).fetchone() or (0, b"")

    def _own(self, request: Request) -> int:
        query = "SELECT id FROM models WHERE robot = ? AND run = ? AND generation = ?"
        return self._one(query, request.robot, request.run, request.generation)

    def _resumed(self, request: Request) -> int:
        query = "SELECT id FROM models WHERE robot = ? AND version = ?"
        return self._one(query, request.robot, request.resumes)

    def _find(self, robot: str, name: str) -> int:
        return self._one("SELECT id FROM models WHERE robot = ? AND name = ?", robot, name)

    def _named(self, robot: str, name: str) -> int:
        check_name("The robot", robot)
        check_name("The model", name)
        if place := self._find(robot, name):
            return place
        known = [f"{stored.robot}/{stored.model}" for stored in self.models() if stored.model]
        raise UnknownNameError("model", f"{robot}/{name}", known)

    def _one(self, query: str, *values: object) -> int:
        """The number that a query finds, or 0."""
        return (self._db.execute(query, values).fetchone() or (0,))[0]


def _new_number() -> int:
    """Random, so that it does not come again even in another file."""
    return 1 + randbits(62)
