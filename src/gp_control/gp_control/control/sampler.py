"""Turns control steps into samples of the torque residual, each with its noise."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from gp_control.arrays import Array
from gp_control.control.prior import Prior
from gp_control.control.reference import sample, tracking_errors
from gp_control.control.sampling import (
    Sample,
    SensorNoise,
    Window,
    Windows,
    choose_acceleration,
    torque_variance,
)
from gp_control.control.settings import ControlSettings
from gp_control.control.signals import Reference, Ticks
from gp_control.control.trend import Trend

MOVING, CREEPING = 0.03, 0.003  # rad/s
FOLLOWING = 0.3  # Share of the reference's velocity by which the robot's may differ.

PLAUSIBLE_WEIGHT, PLAUSIBLE_FRICTION = 0.6, 0.04  # Shares of gravity, and of the torque scale.


class Sampler:
    """Collects steps into windows of `duration` seconds.

    Attributes:
        windows: Those that wait to be made samples.
        noise: Of the sensors.
        quiet_variance: (n,), of a sample at the last pose, were it on the reference.
        deviation: (3, n), the recent peak of the samples' distance from the reference.
        following: Whether in the last sample the robot moved, and as its reference did.
        stepless: (n,), the joints whose friction is known to have no step.
        target, inertia: For the last sample, the reference's state (3, n) and the inertia (n, n).
        lagging: Whether its reference moved, and it did otherwise.
    """

    def __init__(
        self, trend: Trend, prior: Prior, control: ControlSettings, duration: float
    ) -> None:
        self._trend, self._prior, self._duration = trend, prior, duration
        self._delay, n = control.command_delay, len(trend.robot.joints)
        self.windows = Windows(duration, control.rate)
        self.noise = SensorNoise(n)
        self.following = self.lagging = False
        self.target, self.inertia = np.zeros((3, n)), np.eye(n)
        self.stepless = np.zeros(n, bool)
        self.quiet_variance, self.deviation = np.zeros(n), np.zeros((3, n))

    def follow(self, reference: Reference) -> None:
        """Start a new window, with the timing that the controller goes by."""
        self.windows.clear()
        if reference.rate:
            self.windows = Windows(self._duration, reference.rate)
            self._delay = reference.command_delay

    def add(self, reference: Reference, ticks: Ticks) -> None:
        """Take steps that were made on `reference`."""
        self.noise.observe(tracking_errors(reference, ticks))
        self.windows.speed_noise = np.sqrt(self.noise.variance[1])
        self.windows.add(ticks)

    def sample(self, reference: Reference, window: Window, root: Array) -> Sample:
        """The sample of a window, with features for the trend's basis `root`."""
        robot, (q, v, measured) = self._trend.robot, window.state
        self.target = target = sample(reference, np.array([window.time]))[0]
        noise = window.noise_gain * self.noise.variance[1]
        acceleration, uncertainty = choose_acceleration(measured, target[2], noise)
        state = np.array([q, v, acceleration])
        self.deviation = np.maximum(0.9 * self.deviation, abs(state - target))
        self.inertia = inertia = robot.inertia(q)
        speed, lag = target[1], v - target[1]
        along = lag @ inertia @ lag < FOLLOWING**2 * (speed @ inertia @ speed)
        self.following = bool(along and abs(speed).max() > MOVING)
        self.lagging = bool(not along and abs(speed).max() > CREEPING)
        self.quiet_variance = torque_variance(inertia, noise)
        variance = torque_variance(inertia, uncertainty)
        variance += self._prior.blur(acceleration, self._duration)
        variance += (self._delay / 2 * window.torque_rate) ** 2  # Torques act later than logged.
        residual = window.torque - robot.inverse_dynamics(q, v, measured)
        features = self._trend.features(state[None], root, window.friction, self.stepless)[0]
        return Sample(state.ravel(), residual, features, variance, window)

    def longer_sample(self, reference: Reference, windows: Sequence[Window], root: Array) -> Sample:
        """One sample over consecutive windows. The attributes stay as they are.

        Over a long time the torque at the mean state is not the mean torque. That difference, as
        the nominal model gives it for the windows' states, counts as noise.
        """
        scratch, dynamics = copy(self), self._trend.robot.inverse_dynamics
        scratch._duration *= len(windows)
        longer = scratch.sample(reference, Window.joined(windows), root)
        states = np.array([window.state for window in windows])
        bend = np.mean([dynamics(*state) for state in states], axis=0) - dynamics(*states.mean(0))
        return longer._replace(variance=longer.variance + bend**2)

    def implausible(self, observation: Sample) -> bool:
        """Whether a residual is so large that the driver's effort cannot be the torque.

        The opposite sign, a current, or gravity wrongly in or out all miss by the robot's weight.
        """
        n = len(observation.residual)
        weight = np.linalg.norm(self._trend.robot.gravity(observation.inputs[:n]))
        friction = np.linalg.norm(self._prior.torque_scale)
        allowed = PLAUSIBLE_WEIGHT * weight + PLAUSIBLE_FRICTION * friction
        return bool(np.linalg.norm(observation.residual) > allowed)
