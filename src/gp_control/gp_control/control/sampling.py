"""Average control steps into samples, and measure the sensors' noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from gp_control.arrays import Array
from gp_control.control.signals import Ticks
from gp_control.control.trend import FRICTION_WIDTHS, friction_shape

# Steps skipped between two windows, on average. Being irrational, it keeps the samples of a
# periodic motion from falling on the same few points in every lap.
DITHER = (3 - 5**0.5) / 2
LONGEST_GAP = 5.5  # ticks; over a longer one the torque in force is not known well enough
TRANSIENT_ERROR = 0.1  # Share of a transient's inertial torque that its sample may be off by.
LEAST_SPEED = 1e-3  # rad/s. A slower joint may be at rest, however good its sensor.
NOISE_MEMORY = 4000  # steps
_STRIDES = (1, 8)
_USUAL_NOISE = (1e-10, 1e-6)  # Variances of position and velocity, to start from.
_JOLT = 16.0
_ORDER = 3  # Order of the differences that remove the motion from a signal.


class Window(NamedTuple):
    """Averages over a stretch of motion."""

    time: float  # Its middle.
    state: Array  # (3, n): position, velocity, acceleration
    torque: Array  # (n,)
    friction: Array  # (widths + 2, n): the trend's friction shapes, its step, and its rest
    noise_gain: float  # Variance of the acceleration for unit variance of the velocity, 1/s²
    torque_rate: Array  # (n,), N·m/s
    times: Array  # (points,), of the steps that were averaged
    steps: Array  # (3, points, n): their positions, velocities and torques
    rest_speed: Array  # (n,): a measured speed up to this may be noise

    @classmethod
    def of(cls, times: Array, steps: Array, rest_speed: Array) -> "Window":
        """The averages of some steps."""
        steps, middle = steps.copy(), (times[0] + times[-1]) / 2
        return cls(middle, *_average(times, steps, rest_speed), times, steps, rest_speed)

    @classmethod
    def joined(cls, windows: Sequence["Window"]) -> "Window":
        """One window over several, each of which `follows` the one before."""
        times, rows = np.unique(np.concatenate([w.times for w in windows]), return_index=True)
        steps = np.concatenate([w.steps for w in windows], axis=1)[:, rows]
        return cls.of(times, steps, windows[-1].rest_speed)

    @property
    def resting(self) -> Array:
        """The share (n,) of it in which a joint's direction is not known."""
        return self.friction[-1]

    def follows(self, earlier: "Window") -> bool:
        """Whether it starts with the last step of `earlier`, or with the next."""
        tick = np.diff(self.times).mean()
        return bool(0 <= self.times[0] - earlier.times[-1] < 1.5 * tick)


class Sample(NamedTuple):
    """One observation of the torque residual."""

    inputs: Array  # (3n,): q, v, a
    residual: Array  # (n,)
    features: Array  # (n, weights)
    variance: Array  # (n,), of its noise
    window: Window | None = None  # What it was made of, if that may go into a longer sample.


@njit(cache=True)
def _average(
    times: Array, steps: Array, rest_speed: Array
) -> tuple[Array, Array, Array, float, Array]:
    """Average positions, velocities and torques `steps` (3, points, n) with parabolic weights.

    Each torque acts until the next step, so it is paired with the change in velocity over
    that interval and the state at its middle. The weights vanish at both ends, which keeps
    the noise of the end velocities out of the acceleration. A joint has a direction only over
    an interval that it begins and ends beyond `rest_speed`.
    """
    q, v, torques = steps[0], steps[1], steps[2]
    n, spans = q.shape[1], times[1:] - times[:-1]
    middles = times[:-1] + spans / 2
    density = (middles - times[0]) * (times[-1] - middles)
    density /= (density * spans).sum()
    state, friction = np.zeros((3, n)), np.zeros((len(FRICTION_WIDTHS) + 2, n))
    torque, torque_rate = np.zeros(n), np.zeros(n)
    for k in range(len(spans)):
        weight = density[k] * spans[k]
        for j in range(n):
            speed = (v[k, j] + v[k + 1, j]) / 2
            state[0, j] += weight * (q[k, j] + q[k + 1, j]) / 2
            state[1, j] += weight * speed
            state[2, j] += density[k] * (v[k + 1, j] - v[k, j])
            torque[j] += weight * torques[k, j]
            torque_rate[j] += density[k] * (torques[k + 1, j] - torques[k, j])
            for w in range(len(FRICTION_WIDTHS)):
                friction[w, j] += weight * friction_shape(speed, FRICTION_WIDTHS[w])
            direction = np.sign(speed)
            if min(direction * v[k, j], direction * v[k + 1, j]) > rest_speed[j]:
                friction[-2, j] += weight * direction
            else:
                friction[-1, j] += weight
    gain = density[0] ** 2 + density[-1] ** 2 + ((density[1:] - density[:-1]) ** 2).sum()
    return state, torque, friction, gain, torque_rate


@njit(cache=True)
def choose_acceleration(measured: Array, reference: Array, noise: Array) -> tuple[Array, Array]:
    """The acceleration to use as a sample's input, and the variance to allow for it; each (n,).

    The measured acceleration is needed in the residual. As an input too, its noise would teach
    the model that the robot has no inertia. So the input is the reference's acceleration, plus
    only as much of the deviation as stands out from the noise.
    """
    deviation = measured - reference
    trusted = deviation * np.maximum(1 - 16 * noise / (deviation**2 + 1e-300), 0.0)
    # Where the input follows the measurement, the noise passes through the true inertia instead.
    return reference + trusted, noise * (1 + 3 * (trusted != 0)) + (TRANSIENT_ERROR * trusted) ** 2


@njit(cache=True)
def torque_variance(inertia: Array, variance: Array) -> Array:
    """A diagonal that dominates the covariance M diag(`variance`) M, by its scaled row sums."""
    n = len(variance)
    bound = np.zeros(n)
    for i in range(n):
        for j in range(n):
            covariance = 0.0
            for k in range(n):
                covariance += inertia[i, k] * variance[k] * inertia[j, k]
            bound[i] += abs(covariance) * np.sqrt(inertia[i, i] / inertia[j, j])
    return bound


class Windows:
    """Cuts a stream of steps into windows of `duration` seconds.

    Attributes:
        speed_noise: The standard deviation of measured velocities, where it is known.
    """

    def __init__(self, duration: float, rate: float) -> None:
        self.length = max(round(duration * rate), _ORDER) + 1
        self.speed_noise: Array | float = 0.0
        self._phase = 0.0
        self._steps: Array = np.empty(0)
        self._longest_gap = LONGEST_GAP / rate
        self.clear()

    def clear(self) -> None:
        """Drop the steps that wait for a window."""
        self._times = np.empty(0)

    def add(self, ticks: Ticks) -> None:
        """Append steps."""
        times, steps = ticks.times, np.array([ticks.positions, ticks.velocities, ticks.torques])
        if len(self._times):
            times = np.concatenate([self._times, times])
            steps = np.concatenate([self._steps, steps], axis=1)
        self._times, self._steps = times, steps

    def pop(self) -> Window | None:
        """The next whole window, if there is one."""
        while len(self._times) >= self.length:
            times, steps = self._times[: self.length], self._steps[:, : self.length]
            gaps = times[1:] - times[:-1]
            whole = gaps.min() > 0 and gaps.max() < self._longest_gap
            skipped, self._phase = divmod(self._phase + DITHER * whole, 1.0)
            used = self.length - 1 + int(skipped) if whole else 1
            self._times, self._steps = self._times[used:], self._steps[:, used:]
            if whole:
                least = np.full(steps.shape[2], LEAST_SPEED)
                return Window.of(times, steps, np.maximum(3 * self.speed_noise, least))
        return None


@njit(cache=True)
def _track_noise(errors: Array, seen: int, stride: int, memory: Array, variance: Array) -> None:
    """Update the `variance` (2, n) of white noise that would explain sums of `stride` steps.

    `memory` (2, n, 4) holds the sum in progress, and the three before it.
    """
    for k in range(len(errors)):
        sums, remainder = divmod(seen + k + 1, stride)
        share = 1.0 / min(max(sums - _ORDER, 1), NOISE_MEMORY / stride)
        for kind in range(2):
            for j in range(errors.shape[2]):
                past = memory[kind, j]
                past[0] += errors[k, kind, j]
                if remainder:
                    continue
                if sums > _ORDER:
                    latest = (past[0] - 3 * past[1] + 3 * past[2] - past[3]) ** 2 / (20 * stride)
                    if stride > 1:  # At this scale a jolt shows too, and is no noise.
                        latest = min(latest, _JOLT * max(variance[kind, j], _USUAL_NOISE[kind]))
                    variance[kind, j] += share * (latest - variance[kind, j])
                past[0], past[1], past[2], past[3] = 0.0, past[0], past[1], past[2]


class SensorNoise:
    """Estimates the sensors' noise from third differences of the tracking error.

    A third difference of white noise has 20 times its variance, and of smooth motion almost none.
    Drivers filter their velocities, which hides noise from one step to the next but not from the
    loop. So the same is done with sums of eight steps, and a clearly larger result counts.

    Attributes:
        steps: How many steps the estimate has seen.
    """

    def __init__(self, joints: int) -> None:
        self.steps = 0
        self._variances = np.zeros((len(_STRIDES), 2, joints))
        self._memories = np.zeros((len(_STRIDES), 2, joints, _ORDER + 1))

    def observe(self, errors: Array) -> None:
        """Take consecutive position and velocity errors (steps, 2, n)."""
        for scale, stride in enumerate(_STRIDES):
            _track_noise(errors, self.steps, stride, self._memories[scale], self._variances[scale])
        self.steps += len(errors)

    @property
    def settled(self) -> bool:
        """Whether it has seen enough steps to certify with."""
        return self.steps >= 500

    @property
    def variance(self) -> Array:
        """(2, n), of position and of velocity."""
        return np.maximum(self._variances[0], self._variances[1] / self._doubt(_STRIDES[1]))

    def ceiling(self) -> Array:
        """Standard deviations (2, n) that the true ones are unlikely to pass."""
        errors = np.array([self._doubt(_STRIDES[0]), 1.0])
        return np.sqrt((self._variances * errors[:, None, None]).max(axis=0))

    def _doubt(self, stride: int) -> float:
        """One plus three standard errors of an estimate, whose differences overlap."""
        return 1 + 3 * (4.6 * stride / min(max(self.steps, 1), 2 * NOISE_MEMORY)) ** 0.5
