"""Learns the torque residual from control steps, and plans the compensation ahead."""

from collections import deque
from collections.abc import Iterator
from math import ceil
from time import time_ns
from typing import NamedTuple

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.calibration import CalibrationTest
from gp_control.control.limits import Limits
from gp_control.control.prior import Prior
from gp_control.control.promises import Promises
from gp_control.control.reference import (
    KnotCache,
    knot_before,
    knot_times,
    sample,
    tracking_errors,
)
from gp_control.control.robot import Robot
from gp_control.control.sampling import SensorNoise, Window, Windows
from gp_control.control.settings import ControlSettings, LearnerSettings
from gp_control.control.signals import KNOT_SPACING, Compensation, ModelError, Reference, Ticks
from gp_control.control.trend import Trend
from gp_control.regression.loggp import LoGGP

REVISION_SLACK = 0.5  # Standard deviations by which a certified torque may still move.
FROZEN_KNOTS = 3  # The knot before the last step's interval, and that interval's ends.
OUTLIER = 5.0  # Standard deviations. A sample further out is given less weight.
FALSE_ALARMS = 1e-3  # an hour
TRANSIENT_ERROR = 0.1  # Share of a transient's inertial torque that its sample may be off by.


class Sample(NamedTuple):
    """One observation of the residual."""

    inputs: Array  # (3n,): q, v, a
    residual: Array  # (n,)
    features: Array  # (n, weights)
    variance: Array  # (n,)


class Learner:
    """Owns the model of r(q, v, a) = τ − RNEA(q, v, a): a trend plus a LoG-GP.

    Attributes:
        model: The LoG-GP. It is replaced, along with `model_id`, when the plant has changed.
        enabled: Whether samples are learned. They are checked against the model either way.
        samples_seen: Samples learned so far, by this model and those before it.
    """

    def __init__(
        self,
        robot: Robot,
        control: ControlSettings | None = None,
        settings: LearnerSettings | None = None,
    ) -> None:
        self.robot = robot
        self.settings = settings = settings or LearnerSettings()
        control = control or ControlSettings()
        self.enabled = settings.enabled
        self.samples_seen = 0
        self._cap = Limits.of(robot, control).learned
        self._trend = Trend(robot)
        self._prior = Prior(self._trend, settings.prior_scale)
        self._kernels = self._prior.kernels()
        self._root = self._prior.trend_root
        self._windows = Windows(settings.window, control.rate)
        self._noise = SensorNoise(len(robot.joints))
        self._reference: Reference | None = None
        self._time: float | None = None
        self._plan_id = 0
        self.reset()

    def reset(self) -> None:
        """Forget everything that was learned."""
        n, settings = len(self.robot.joints), self.settings
        noise, weights = self._prior.noise_std, self._root.shape[1]
        self._adopt(
            LoGGP(self._kernels, noise, n, settings.leaf_size, settings.seed, trend_size=weights)
        )

    def state(self) -> dict[str, np.ndarray]:
        """The model as plain arrays."""
        return {**self.model.state(), "trend_root": self._root}

    def load_state(self, arrays: dict[str, np.ndarray]) -> None:
        """Go on from a `state`."""
        model = LoGGP.from_state({k: v for k, v in arrays.items() if k != "trend_root"})
        self._root = arrays["trend_root"]
        self._adopt(model)

    def follow(self, reference: Reference) -> None:
        """Take the controller's new reference."""
        if self._reference is None or reference.id != self._reference.id:
            self._reference, self._time = reference, None
            self._windows.clear()
            self._release_plan()

    def observe(self, ticks: Ticks) -> None:
        """Learn from control steps."""
        for _ in self.digest(ticks):
            pass

    def digest(self, ticks: Ticks) -> Iterator[None]:
        """`observe` in short stages, for a caller that has a control loop to run between them."""
        if self._reference is None or ticks.reference_id != self._reference.id:
            return
        self._time = float(ticks.times[-1])
        if ticks.fault:
            self._windows.clear()
            return
        self._noise.observe(tracking_errors(self._reference, ticks))
        self._windows.add(ticks)
        while window := self._windows.pop():
            yield
            observation = self._sample(window)
            yield
            variance = self._judge(observation)
            yield
            if self.enabled:
                self._learn(observation, variance)

    def compensation(self, horizon: float) -> Compensation | None:
        """The learned torque from the last step on; None before there is one."""
        if (span := self._span(horizon)) is None:
            return None
        inputs, features = self._knots.get(*span)
        slack = np.full((span[1], len(self._cap)), np.inf)
        return self._issue(span[0], inputs, features, slack)[0]

    def plan(self, horizon: float) -> tuple[Compensation, ModelError] | None:
        """`compensation`, with its error, and a promise to keep later plans close to it."""
        if (span := self._span(horizon)) is None:
            return None
        inputs, features = self._knots.get(*span)
        mean, covariance = self.model.predict_local(inputs, features)
        spread = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
        plan, lower, upper = self._issue(
            span[0], inputs, features, REVISION_SLACK * self.enabled * spread
        )
        suspect = self._test.suspect()
        doubt = (
            ""
            if suspect is None
            else f"The torque on {self.robot.joints[suspect]} is not what the model predicts: "
            "the robot is touched, or its load has changed."
        )
        ids = plan.reference_id, plan.model_id, plan.plan_id
        return plan, ModelError(*ids, doubt, span[0], lower, upper, mean, covariance, plan.trend)

    def reachable(self, duration: float) -> tuple[Array, Array] | None:
        """Boxes (lower, upper) that hold the model's inputs for the next `duration` seconds."""
        if self._reference is None or self._time is None:
            return None
        stride = 5
        first = knot_before(self._time - self.settings.window) // stride * stride
        count = stride * (ceil((duration + self.settings.window) / KNOT_SPACING / stride) + 1)
        states = sample(self._reference, knot_times(first, count + 1))
        inputs = states.reshape(len(states), -1)
        inner = inputs[:-1].reshape(-1, stride, inputs.shape[1])
        ends = inputs[stride::stride]
        margin = np.maximum(self._deviation.ravel(), 1e-3)
        lower, upper = np.minimum(inner.min(axis=1), ends), np.maximum(inner.max(axis=1), ends)
        return lower - margin, upper + margin

    def _adopt(self, model: LoGGP) -> None:
        n, window = len(self.robot.joints), self.settings.window
        self.model, self.model_id = model, time_ns()
        self._test = CalibrationTest(n, 3600 / window, FALSE_ALARMS)
        self._surprises: deque[Sample] = deque()
        self._deviation = np.zeros((3, n))
        self._release_plan()

    def _release_plan(self) -> None:
        self._promises = Promises(len(self.robot.joints))
        self._knots = KnotCache(self._knot_inputs)

    def _knot_inputs(self, times: Array) -> tuple[Array, Array]:
        assert self._reference is not None
        states = sample(self._reference, times)
        return states.reshape(len(times), -1), self._features(self._trend.regressor(states))

    def _features(self, regressor: Array) -> Array:
        flat = regressor.reshape(-1, len(self._root)) @ self._root
        return flat.reshape(*regressor.shape[:-1], -1)

    def _span(self, horizon: float) -> tuple[int, int] | None:
        """The first knot and the number of knots, with one to spare at each end."""
        if self._time is None:
            return None
        first = knot_before(self._time) - 1
        return first, knot_before(self._time + horizon) + 3 - first

    def _issue(
        self, first: int, inputs: Array, features: Array, slack: Array
    ) -> tuple[Compensation, Array, Array]:
        assert self._reference is not None
        wanted = np.minimum(
            np.maximum(self.model.predict_mean(inputs, features), -self._cap), self._cap
        )
        torque, lower, upper = self._promises.revise(first, FROZEN_KNOTS, wanted, slack)
        self._plan_id += 1
        ids = self._reference.id, self.model_id, self._plan_id
        return (
            Compensation(*ids, first, torque, self._root @ self.model.trend_weights),
            lower,
            upper,
        )

    def _sample(self, window: Window) -> Sample:
        """Turn a window into a sample whose input does not share the noise of its residual.

        The measured acceleration is needed in the residual. As an input too, its noise would
        teach the model that the robot has no inertia. So the input is the reference's
        acceleration, plus only as much of the deviation as stands out from the noise.
        """
        assert self._reference is not None
        q, v, measured = window.state
        target = sample(self._reference, np.array([window.time]))[0]
        noise = window.noise_gain * self._noise.variance[1]
        deviation = measured - target[2]
        trusted = deviation * np.maximum(1 - 9 * noise / (deviation**2 + 1e-300), 0.0)
        state = np.array([q, v, target[2] + trusted])
        self._deviation = np.maximum(0.9 * self._deviation, 3 * abs(state - target))

        # Noise is correlated across joints. Row sums give a diagonal that dominates it.
        inertia = self.robot.inertia(q)
        covariance = (inertia * (noise + (TRANSIENT_ERROR * trusted) ** 2)) @ inertia
        scale = np.sqrt(inertia.diagonal())
        variance = abs(covariance) @ (1 / scale) * scale
        residual = window.torque - self.robot.inverse_dynamics(q, v, measured)
        features = self._features(self._trend.regressor(state[None], window.friction))[0]
        return Sample(state.ravel(), residual, features, variance)

    def _judge(self, observation: Sample) -> Array:
        """Test the model on a sample, and return the noise variance to learn it with."""
        mean, variance = self.model.predict(observation.inputs, observation.features)
        variance = variance + observation.variance + self._prior.noise_std**2
        innovations = (observation.residual - mean) / np.sqrt(variance)
        self._test.observe(innovations)
        self.innovations = innovations
        excess = np.maximum((innovations / OUTLIER) ** 2 - 1, 0.0)
        if excess.any() and self.enabled:
            self._surprises.append(observation)
        else:
            self._surprises.clear()
        return observation.variance + excess * variance * OUTLIER**2

    def _learn(self, observation: Sample, variance: Array) -> None:
        self.samples_seen += 1
        if len(self._surprises) * self.settings.window < self.settings.relearn_after:
            self.model.add(*observation[:3], extra_variance=variance)
            return
        # The surprise has lasted, so the plant has changed. The first samples may straddle that.
        recent = list(self._surprises)[len(self._surprises) // 2 :]
        self.reset()
        for kept in recent:
            self.model.add(*kept[:3], extra_variance=kept.variance)
