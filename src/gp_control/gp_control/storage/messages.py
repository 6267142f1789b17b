"""What a learner and the leaf store say to each other, by calls or over a network."""

import re
from dataclasses import dataclass

from gp_control.errors import InputError


@dataclass(frozen=True)
class LeafRecord:
    """One revision of a leaf. `data` is its arrays, encoded like a model file."""

    id: int
    revision: int
    samples: int
    data: bytes


@dataclass(frozen=True)
class Request:
    """One transaction. It may be lost, repeated or overtaken.

    Attributes:
        robot: The robot's name.
        model: The model's name; empty for an unnamed run.
        run: A random token of one learner, so that no other run sees or changes its leaves.
        generation: Rises when the learner replaces its model, whose leaves are then deleted.
        sequence: Rises with every request of the run.
        put: Leaves to store.
        drop: Ids of leaves that have split.
        fetch: Ids of leaves to send back.
        final: The run is over.
    """

    robot: str
    model: str
    run: str
    generation: int
    sequence: int
    put: tuple[LeafRecord, ...] = ()
    drop: tuple[int, ...] = ()
    fetch: tuple[int, ...] = ()
    final: bool = False


@dataclass(frozen=True)
class Reply:
    """The answer to the request with this `run` and `sequence`.

    Attributes:
        written: The request's `put` and `drop` are on disk.
        leaves: Those of the request's `fetch` that the store has.
        error: What went wrong, for the user; empty if nothing did.
    """

    run: str
    sequence: int
    written: bool = False
    leaves: tuple[LeafRecord, ...] = ()
    error: str = ""


@dataclass(frozen=True)
class StoredModel:
    """What one run has in the store. `updated` is in seconds since 1970."""

    robot: str
    model: str
    leaves: int
    samples: int
    size_bytes: int
    updated: float


def check_names(robot: str, model: str) -> None:
    """Refuse anything but plain names. The model's may be empty."""
    for kind, name in (("robot", robot), ("model", model or "unnamed")):
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise InputError(
                f"storage.{kind} is {name!r}; it must be a name, not a path: 1 to 64 letters, "
                "digits, '_', '-' or '.', starting with neither '-' nor '.'."
            )
