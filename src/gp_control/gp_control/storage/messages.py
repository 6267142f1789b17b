"""What a learner and the leaf store say to each other, by calls or over a network."""

import re
from dataclasses import dataclass

from gp_control.errors import InputError


@dataclass(frozen=True)
class LeafRecord:
    """One revision of a leaf, which owns `samples`. `data` is from `encode_leaf`."""

    id: int
    revision: int
    samples: int
    data: bytes


@dataclass(frozen=True)
class Request:
    """One transaction. It may be lost, repeated or overtaken.

    Attributes:
        robot: The robot's name.
        run: A random token of one learner, so that no other run changes its model.
        generation: Rises when the learner replaces its model. An unnamed one is then deleted.
        sequence: Rises with every request of the run.
        put: Leaves to store.
        drop: Ids of leaves that have split.
        fetch: Ids of leaves to send back.
        outline: The model without its leaves, encoded like a model file. It makes the request a
            checkpoint: the model `name` becomes this outline and all leaves put so far.
        name: For a checkpoint.
        replace: The checkpoint may replace another model of that name.
        load: The name of a model whose outline to send back.
        resumes: The `version` of the stored model that this generation goes on with, or 0.
        final: The run is over.
    """

    robot: str
    run: str
    generation: int
    sequence: int
    put: tuple[LeafRecord, ...] = ()
    drop: tuple[int, ...] = ()
    fetch: tuple[int, ...] = ()
    outline: bytes = b""
    name: str = ""
    replace: bool = False
    load: str = ""
    resumes: int = 0
    final: bool = False


@dataclass(frozen=True)
class Reply:
    """The answer to the request with this `run` and `sequence`.

    Attributes:
        place: If not 0, the request's changes are on disk, in the model with this number.
        leaves: Those of the request's `fetch` that the store has.
        outline: That of the model to `load`; empty if there is none.
        version: A number of that outline's own.
        refused: The checkpoint's name is taken, or the version to resume is no longer there.
        error: What went wrong, for the user; empty if nothing did.
    """

    run: str
    sequence: int
    place: int = 0
    leaves: tuple[LeafRecord, ...] = ()
    outline: bytes = b""
    version: int = 0
    refused: bool = False
    error: str = ""


@dataclass(frozen=True)
class StoredModel:
    """A model at its last checkpoint, or an unnamed one. `updated` is in seconds since 1970."""

    robot: str
    model: str
    leaves: int
    samples: int
    size_bytes: int
    updated: float


def check_name(kind: str, name: str) -> None:
    """Refuse anything but a plain name."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(
            f"{kind} is {name!r}; it must be a name, not a path: 1 to 64 letters, "
            "digits, '_', '-' or '.', starting with neither '-' nor '.'."
        )
