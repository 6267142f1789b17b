"""The SQLite file of the leaf store: its schema, its transactions and its errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from gp_control.errors import FileError

APPLICATION_ID = int.from_bytes(b"GPLS")
SCHEMA_VERSION = 1
SCHEMA = (
    """CREATE TABLE runs (
        token TEXT PRIMARY KEY, sequence INTEGER NOT NULL, finished INTEGER NOT NULL,
        heard REAL NOT NULL)""",
    """CREATE TABLE models (
        id INTEGER PRIMARY KEY, robot TEXT NOT NULL, name TEXT,
        run TEXT REFERENCES runs ON DELETE SET NULL, generation INTEGER,
        version INTEGER, updated REAL NOT NULL, outline BLOB, UNIQUE (robot, name))""",
    # A leaf is pending from when it is put until the next checkpoint.
    """CREATE TABLE leaves (
        model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE, pending INTEGER NOT NULL,
        id INTEGER NOT NULL, revision INTEGER NOT NULL, samples INTEGER NOT NULL,
        data BLOB NOT NULL, PRIMARY KEY (model, pending, id))""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)


class Database:
    """Opens the file, or creates it and its directory.

    Several processes may share the file. Use an instance from one thread at a time.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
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

    def _prepare(self) -> None:
        # Unlike FULL, EXTRA also syncs the journal's removal, which is what commits.
        self._db.execute("PRAGMA synchronous = EXTRA")
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA secure_delete = FAST")  # Some builds write zeros over old leaves.
        if self._is_empty():
            self._db.execute("PRAGMA auto_vacuum = FULL")
            with self._writing():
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

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._explained("write to"), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._explained("read"), self._db:
            self._db.execute("BEGIN")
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
