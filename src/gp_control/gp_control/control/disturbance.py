"""The part of the torque that no model of the state explains: gear ripple, a wearer's tremor."""

import numpy as np
from numba import njit

from gp_control.arrays import Array

PACE = 0.01  # a sample
LARGEST_STEP = 9.0  # A sample counts as at most this many predicted variances.
LARGEST_SHARE = 0.05  # of a joint's torque scale


@njit(cache=True)
def _adapt(
    level: Array, bounds: Array, misses: Array, variance: Array, quiet: Array, touched: bool
) -> None:
    for j in range(len(level)):
        squared = misses[0, j] ** 2
        if touched:
            squared = (misses[0, j] - 2 * misses[1, j] + misses[2, j]) ** 2 / 6
        level[j] += PACE * (min(squared / variance[j], LARGEST_STEP) - 1) * (level[j] + quiet[j])
        level[j] = min(max(level[j], bounds[0, j]), bounds[1, j])
        misses[2, j], misses[1, j] = misses[1, j], misses[0, j]


class Disturbance:
    """Tracks the variance that predictions lack. It is zero while they are calibrated.

    Args:
        least: Standard deviation (n,) that is assumed in any case, N·m.
        torque_scale: The size of torque (n,) that each joint is built for.

    Attributes:
        variance: (n,), N²·m².
    """

    def __init__(self, least: Array, torque_scale: Array) -> None:
        self._bounds = np.array([least, np.maximum(least, LARGEST_SHARE * torque_scale)]) ** 2
        self._misses = np.zeros((3, len(least)))
        self.variance = self._bounds[0].copy()

    def observe(self, miss: Array, variance: Array, quiet: Array, *, touched: bool) -> None:
        """Take a prediction's error (n,) and its predicted variance, this one included.

        The level moves in proportion to itself plus `quiet`, the variance of the sensors' noise.
        While the robot may be `touched`, only second differences count, so that a steady or
        steadily growing contact is not taken for noise.
        """
        self._misses[0] = miss
        _adapt(self.variance, self._bounds, self._misses, variance, quiet, touched)
