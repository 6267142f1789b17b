"""Declare a parameter once; validation, ROS parameters and the reference page follow from it."""

from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields
from math import inf
from typing import Any, Self, get_type_hints

import numpy as np

from gp_control.arrays import finite
from gp_control.errors import InputError, UnknownNameError

Names = tuple[str, ...]
Numbers = tuple[float, ...]
PerJoint = float | tuple[float, ...]
"""One number for all joints, or one for each."""

KINDS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Names: "a list of names",
    Numbers: "a list of numbers",
    PerJoint: "a number, or one for each joint",
}


def parameter(
    default: Any,
    description: str,
    *,
    unit: str = "",
    low: float = -inf,
    high: float = inf,
    choices: Names = (),
) -> Any:
    """Declare a field of a `Group`. The range includes both ends."""
    details = {"description": description, "unit": unit, "range": (low, high), "choices": choices}
    return field(default=default, metadata=details)


@dataclass(frozen=True)
class Group:
    """Related parameters. A subclass sets `prefix`, their namespace in configuration files."""

    prefix = ""

    def __post_init__(self) -> None:
        for name, kind, declaration in self.declarations():
            value = _checked(name, kind, declaration, getattr(self, declaration.name))
            object.__setattr__(self, declaration.name, value)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From those of `values`, by dotted name, that are this group's."""
        return cls(**{d.name: values[name] for name, _, d in cls.declarations() if name in values})

    @classmethod
    def declarations(cls) -> Iterator[tuple[str, Any, Field]]:
        """Yield each parameter's dotted name, type and declaration."""
        kinds = get_type_hints(cls)
        for declaration in fields(cls):
            name = f"{cls.prefix}.{declaration.name}".removeprefix(".")
            yield name, kinds[declaration.name], declaration


def _checked(name: str, kind: Any, declaration: Field, value: Any) -> Any:
    wrong_type = InputError(f"{name} must be {KINDS[kind]}, not {value!r}.")
    if kind in (bool, str):
        if not isinstance(value, kind):
            raise wrong_type
        choices = declaration.metadata["choices"]
        if choices and value not in choices:
            raise UnknownNameError(name, value, choices)
        return value
    if kind == Names:
        if not isinstance(value, list | tuple) or not all(isinstance(v, str) for v in value):
            raise wrong_type
        return tuple(value)

    numbers = finite(name, value)
    dimensions = {Numbers: (1,), PerJoint: (0, 1)}.get(kind, (0,))
    if isinstance(value, bool) or numbers.ndim not in dimensions or (kind is int and numbers % 1):
        raise wrong_type
    low, high = declaration.metadata["range"]
    if np.any((numbers < low) | (numbers > high)):
        unit = f" {declaration.metadata['unit']}".rstrip()
        raise InputError(f"{name} is {value}; it must be from {low:g} to {high:g}{unit}.")
    if numbers.ndim:
        return tuple(numbers.tolist())
    return int(numbers) if kind is int else float(numbers)
