"""Checks on the numbers that a bound is given. A wrong one must not pass as a small radius."""

from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.errors import InputError


def shaped(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = finite(name, value)
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}; it must have shape {shape}.")
    return array


def not_negative(name: str, value: ArrayLike) -> float:
    number = float(shaped(name, value, ()))
    if number < 0:
        raise InputError(f"{name} is {number}; it must be zero or more.")
    return number


def positive(name: str, value: ArrayLike) -> float:
    if not (number := not_negative(name, value)):
        raise InputError(f"{name} is 0; it must be positive.")
    return number


def probability(name: str, value: ArrayLike) -> float:
    if (number := positive(name, value)) >= 1:
        raise InputError(f"{name} is {number}; it must lie between 0 and 1.")
    return number
