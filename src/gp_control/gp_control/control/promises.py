"""Let learning go on under a certificate, by bounding how far a planned torque may still move."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gp_control.arrays import Array

CAPACITY = 2048  # knots; about twice the longest horizon
_ISSUED, _LOWER, _UPPER = range(3)


@njit(cache=True)
def _revise(
    knots: NDArray[np.int64], slots: Array, first: int, frozen: int, wanted: Array, slack: Array
) -> Array:
    plan = np.empty((3, *wanted.shape))
    for row in range(len(wanted)):
        index = (first + row) % CAPACITY
        slot, known = slots[index], knots[index] == first + row
        knots[index] = first + row
        for j in range(wanted.shape[1]):
            low, high = (slot[_LOWER, j], slot[_UPPER, j]) if known else (-np.inf, np.inf)
            if known and row < frozen:
                low = high = slot[_ISSUED, j]
            torque = min(max(wanted[row, j], low), high)
            slot[_ISSUED, j] = plan[_ISSUED, row, j] = torque
            slot[_LOWER, j] = plan[_LOWER, row, j] = max(low, torque - slack[row, j])
            slot[_UPPER, j] = plan[_UPPER, row, j] = min(high, torque + slack[row, j])
    return plan


class Promises:
    """For each coming knot and joint, an interval that only ever shrinks."""

    def __init__(self, joints: int) -> None:
        self._knots = np.full(CAPACITY, np.iinfo(np.int64).min)
        self._slots = np.empty((CAPACITY, 3, joints))

    def revise(self, first: int, frozen: int, wanted: Array, slack: Array) -> Array:
        """Issue the torques closest to `wanted` (knots, n) that keep all promises.

        The first `frozen` knots are in use and keep their values. From now on each torque
        stays within `slack` (knots, n) of the one issued here.

        Returns:
            The torques, and the lower and upper ends of their intervals: (3, knots, n).
        """
        return _revise(self._knots, self._slots, first, frozen, wanted, slack)
