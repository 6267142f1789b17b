"""A model's settings, and the checks on them and on its samples."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.errors import InputError, UnknownNameError
from gp_control.regression.compiled.records import LARGEST

AGGREGATIONS = ("moe", "gpoe", "rbcm")


def whole(name: str, value: object, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; it must be a whole number, at least {least}.")
    return int(value)


def moderate(name: str, value: ArrayLike) -> Array:
    """As `finite`, and small enough to be squared."""
    array = finite(name, value)
    if array.size and np.abs(array).max() >= LARGEST:
        raise InputError(f"{name} reaches {np.abs(array).max():g}; it must stay below {LARGEST:g}.")
    return array


def per_output(name: str, value: ArrayLike, outputs: int) -> Array:
    array = finite(name, value)
    if array.shape not in ((), (1,), (outputs,)):
        raise InputError(f"{name} has shape {array.shape}. Give one number, or {outputs}.")
    return array * np.ones(outputs)


def checked_noise(noise_std: ArrayLike, outputs: int) -> list[float]:
    levels = per_output("noise_std", noise_std, outputs)
    if not (levels > 1e-150).all():
        raise InputError(f"noise_std is {levels.min()}; it must be positive.")
    return levels.tolist()


def shaped(name: str, value: ArrayLike, shape: tuple[int, ...], outputs_axis: int) -> Array:
    """Check an array's shape. With one output, the axis for outputs may be left out."""
    array = moderate(name, value)
    if array.shape != shape:
        without = shape[:outputs_axis] + shape[outputs_axis + 1 :]
        if shape[outputs_axis] != 1 or array.shape != without:
            raise InputError(f"{name} has shape {array.shape}; it must have shape {shape}.")
    return array


@dataclass
class Settings:
    """The arguments of `LoGGP`, which documents them."""

    noise_std: list[float]
    outputs: int
    leaf_size: int
    seed: int
    trend_size: int
    aggregation: str
    overlap: float
    redundancy: float
    memory: int | None
    recipe: bool

    def __post_init__(self) -> None:
        for name, least in (("outputs", 1), ("leaf_size", 2), ("seed", 0), ("trend_size", 0)):
            setattr(self, name, whole(name, getattr(self, name), least))
        self.memory = None if self.memory is None else whole("memory", self.memory, 0)
        self.recipe = bool(self.recipe)
        self.noise_std = checked_noise(self.noise_std, self.outputs)
        if self.aggregation not in AGGREGATIONS:
            raise UnknownNameError("aggregation", str(self.aggregation), AGGREGATIONS)
        for name in ("overlap", "redundancy"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
                raise InputError(f"{name} is {value!r}; it must be a number, zero or more.")
            setattr(self, name, float(value))

    def features(self, features: ArrayLike | None, lead: tuple[int, ...]) -> Array:
        """As (rows, outputs, trend_size). `lead` is () for one point and (rows,) for a batch."""
        shape = (self.outputs, self.trend_size)
        rows = lead[0] if lead else 1
        if features is None and self.trend_size:
            raise InputError(f"features is missing; this model's trend needs {shape} a point.")
        if features is None:
            return np.empty((rows, *shape))
        return shaped("features", features, lead + shape, len(lead)).reshape(rows, *shape)

    def targets(self, y: ArrayLike, lead: tuple[int, ...]) -> Array:
        return shaped("y", y, (*lead, self.outputs), len(lead)).reshape(-1, self.outputs)


def checked_extra(extra_variance: ArrayLike, lead: tuple[int, ...], groups: int) -> Array:
    """As an array that broadcasts to (rows, groups)."""
    extra = moderate("extra_variance", extra_variance)
    if extra.shape not in ((), lead, (*lead, groups)):
        raise InputError(
            f"extra_variance has shape {extra.shape}. Give one number a sample, or one an output "
            "if each output has its own kernel."
        )
    if extra.size and extra.min() < 0:
        raise InputError(f"extra_variance is {extra.min()}; it must not be negative.")
    return extra[..., None] if extra.shape == lead else extra
