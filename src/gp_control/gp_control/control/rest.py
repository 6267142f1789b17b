"""The torque that holds a robot which stands still, measured there and then."""

from collections import deque

import numpy as np

from gp_control.arrays import Array
from gp_control.control.friction import ROUNDING
from gp_control.control.sampling import Sample, torque_variance
from gp_control.control.sticking import AT_REST

FEWEST, MOST = 3, 25  # samples
POSE_SLOPE = 60.0  # 1/s², by which the residual may differ between the reference and the robot


class Rest:
    """Averages the latest samples in which the robot and its reference rest in one pose.

    Each is the residual there, plus what friction held, plus noise. An average of holds is a hold
    too, so the mean is a residual in the sense of docs/certificate.md, with no error but the
    noise's. The model cannot say that: to it, what friction holds is noise.
    """

    def __init__(self) -> None:
        self._state = np.empty(0)
        self._rows: deque[Array] = deque(maxlen=MOST)

    def observe(self, sample: Sample, noise: Array, target: Array, inertia: Array) -> None:
        """Take a sample with its sensors' `noise` (n,), and the reference's state (3, n) for it."""
        assert sample.window is not None
        if sample.window.resting.min() < AT_REST or abs(target[1:]).max() > ROUNDING:
            self.clear()
            return
        if not self.covers(target.reshape(1, -1))[0]:
            self.clear()
        self._state = target.ravel()
        offset = POSE_SLOPE * (sample.window.state[0] - target[0])
        self._rows.append(np.array([sample.residual, noise, torque_variance(inertia, offset**2)]))

    def clear(self) -> None:
        """Forget the samples."""
        self._rows.clear()

    @property
    def known(self) -> bool:
        """Whether there are enough samples for an `estimate`."""
        return len(self._rows) >= FEWEST

    def covers(self, inputs: Array) -> np.ndarray:
        """Which of the reference's states (knots, 3n) are this rest."""
        if not self._rows:
            return np.zeros(len(inputs), bool)
        return abs(inputs - self._state).max(axis=1) <= ROUNDING

    def estimate(self) -> tuple[Array, Array]:
        """The residual (n,), and the covariance (n, n) of its error."""
        residual, noise, off_pose = np.mean(self._rows, axis=0)
        return residual, np.diag(noise / len(self._rows) + off_pose)
