"""The array type, and the checks that turn users' numbers into it."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gp_control.errors import InputError

Array = NDArray[np.float64]


def finite(name: str, value: ArrayLike) -> Array:
    """Return `value` as a new C-ordered float array, or say which entry is no finite number."""
    try:
        array = np.array(value, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from None
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        where = str(list(index)) if index else ""
        raise InputError(f"{name}{where} is {array[index]}; it must be finite.")
    return array


def per_joint(name: str, value: ArrayLike, joints: tuple[str, ...]) -> Array:
    """Expand one number for all joints, or one for each, to shape (joints,)."""
    array = finite(name, value)
    if array.ndim == 0:
        return np.full(len(joints), array)
    if array.shape != (len(joints),):
        raise InputError(
            f"{name} has {array.size} values. Give one number, or {len(joints)}, "
            f"one for each of: {', '.join(joints)}."
        )
    return array
