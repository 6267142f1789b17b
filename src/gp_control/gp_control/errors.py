"""The errors that users can cause, and fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class GpControlError(Exception):
    """Base class. The message is written for the user and needs no traceback."""


class InputError(GpControlError, ValueError):
    """An argument, sample or parameter has the wrong shape, type or value."""


class FileError(GpControlError):
    """A file or database is missing, damaged, or not what it should be."""


class UnknownNameError(InputError):
    """A joint, frame, parameter or option that does not exist."""

    def __init__(self, kind: str, name: str, choices: Iterable[str]) -> None:
        self.name = name
        self.choices = list(choices)
        closest = get_close_matches(name, self.choices, n=1)
        hint = f" Did you mean {closest[0]!r}?" if closest else ""
        super().__init__(
            f"Unknown {kind} {name!r}.{hint} Valid choices: {', '.join(self.choices)}."
        )
