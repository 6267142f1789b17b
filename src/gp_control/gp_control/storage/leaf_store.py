"""The leaves of any number of robots and models, in one SQLite file."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from gp_control.errors import FileError, GpControlError, InputError, UnknownNameError
from gp_control.storage.messages import LeafRecord, Reply, Request, StoredModel, check_names

APPLICATION_ID = int.from_bytes(b"GPLS")
SCHEMA_VERSION = 1
SCHEMA = (
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY, robot TEXT NOT NULL, model TEXT NOT NULL, token TEXT NOT NULL,
        generation INTEGER NOT NULL, sequence INTEGER NOT NULL, finished INTEGER NOT NULL,
        updated REAL NOT NULL, UNIQUE (robot, model, token))""",
    """CREATE TABLE leaves (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, id INTEGER NOT NULL,
        revision INTEGER NOT NULL, samples INTEGER NOT NULL, data BLOB NOT NULL,
        PRIMARY KEY (run, id))""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
IN_USE = 30.0
"""Seconds after its last request for which an unfinished run counts as running."""
ABANDONED = 24 * 3600.0
"""Seconds of silence after which an unnamed run is deleted."""


class LeafStore:
    """Opens the database, or creates it and its directory.

    Several processes may share the file. Use an instance from one thread at a time.

    Args:
        path: The SQLite file.
        clock: The date, in seconds since 1970.
    """

    def __init__(self, path: str | Path, *, clock: Callable[[], float] = time.time) -> None:
        self.path = Path(path).absolute()
        self._clock = clock
        with self._explained("open"):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the file. Everything acknowledged is on disk already."""
        self._db.close()

    def exchange(self, request: Request) -> Reply:
        """Carry out a request. Failures go in the reply; a full disk still serves `fetch`."""
        leaves: tuple[LeafRecord, ...] = ()
        written, problem = False, ""
        try:
            check_names(request.robot, request.model)
            with self._explained("write to"), self._transaction():
                written = self._write(request)
        except GpControlError as error:
            written, problem = False, str(error)
        try:
            with self._explained("read"):
                leaves = self._read(request)
        except GpControlError as error:
            problem = str(error)
        return Reply(request.run, request.sequence, written, leaves, problem)

    def models(self) -> list[StoredModel]:
        """One entry for each run that has leaves, by robot, model and age."""
        with self._explained("read"):
            rows = self._db.execute(
                """SELECT robot, model, count(*), sum(samples), sum(length(data)), updated
                FROM runs JOIN leaves ON run = runs.id
                GROUP BY runs.id ORDER BY robot, model, updated"""
            )
            return [StoredModel(*row) for row in rows]

    def delete(self, robot: str, model: str) -> None:
        """Delete every run of a model, unless one of them is still running."""
        check_names(robot, model)
        with self._explained("write to"), self._transaction():
            (running,) = self._db.execute(
                "SELECT max(NOT finished AND updated > ?) FROM runs WHERE robot = ? AND model = ?",
                (self._clock() - IN_USE, robot, model),
            ).fetchone()
            if running is None:
                names = {f"{stored.robot}/{stored.model}" for stored in self.models()}
                raise UnknownNameError("model", f"{robot}/{model}", sorted(names))
            if running:
                raise InputError(
                    f"The model {robot}/{model} is in use. Stop its learner first; "
                    f"if that has crashed, wait {IN_USE:g} s."
                )
            self._db.execute("DELETE FROM runs WHERE robot = ? AND model = ?", (robot, model))

    def _prepare(self) -> None:
        # Unlike FULL, EXTRA also syncs the journal's removal, which is what commits.
        self._db.execute("PRAGMA synchronous = EXTRA")
        self._db.execute("PRAGMA foreign_keys = ON")
        if self._is_empty():
            self._db.execute("PRAGMA auto_vacuum = FULL")
            with self._transaction():
                if self._is_empty():  # Another process may have been first.
                    for statement in SCHEMA:
                        self._db.execute(statement)
        if self._pragma("application_id") != APPLICATION_ID:
            raise FileError(f"{self.path} is not a leaf store. Set storage.database to a new file.")
        if self._pragma("user_version") > SCHEMA_VERSION:
            raise FileError(f"{self.path} was made by a newer release. Upgrade gp_control.")

    def _is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM sqlite_master").fetchall() == []

    def _pragma(self, name: str) -> int:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def _write(self, request: Request) -> bool:
        """Apply the request and return True, unless a later one has overtaken it."""
        run, generation, sequence = self._find(request) or self._begin(request)
        if request.sequence <= sequence:
            return request.sequence == sequence
        self._db.execute(
            "UPDATE runs SET generation = ?, sequence = ?, finished = ?, updated = ? WHERE id = ?",
            (request.generation, request.sequence, request.final, self._clock(), run),
        )
        if request.generation != generation or (request.final and not request.model):
            self._db.execute("DELETE FROM leaves WHERE run = ?", (run,))
        self._db.executemany(
            "DELETE FROM leaves WHERE run = ? AND id = ?", [(run, leaf) for leaf in request.drop]
        )
        self._db.executemany(
            """INSERT INTO leaves VALUES (?, ?, ?, ?, ?) ON CONFLICT (run, id) DO UPDATE
            SET revision = excluded.revision, samples = excluded.samples, data = excluded.data
            WHERE excluded.revision > revision""",
            [(run, leaf.id, leaf.revision, leaf.samples, leaf.data) for leaf in request.put],
        )
        return True

    def _find(self, request: Request) -> tuple[int, int, int] | None:
        return self._db.execute(
            "SELECT id, generation, sequence FROM runs WHERE robot = ? AND model = ? AND token = ?",
            (request.robot, request.model, request.run),
        ).fetchone()

    def _begin(self, request: Request) -> tuple[int, int, int]:
        """Register a new run, and clear away the unnamed ones that crashed long ago."""
        now = self._clock()
        self._db.execute("DELETE FROM runs WHERE model = '' AND updated < ?", (now - ABANDONED,))
        added = self._db.execute(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, -1, 0, ?)",
            (request.robot, request.model, request.run, request.generation, now),
        )
        assert added.lastrowid is not None
        return added.lastrowid, request.generation, -1

    def _read(self, request: Request) -> tuple[LeafRecord, ...]:
        query = """SELECT leaves.id, revision, samples, data FROM runs JOIN leaves ON run = runs.id
            WHERE robot = ? AND model = ? AND token = ? AND generation = ? AND leaves.id = ?"""
        key = (request.robot, request.model, request.run, request.generation)
        return tuple(
            LeafRecord(*row) for id in request.fetch for row in self._db.execute(query, (*key, id))
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            message = f"Cannot {action} the leaf store {self.path}: {error}."
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):
                message += " Free some disk space; what is already stored is intact."
            raise FileError(message) from error
