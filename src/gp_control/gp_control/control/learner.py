"""Learns the torque residual from control steps, and plans the compensation ahead."""

from collections.abc import Iterator
from math import ceil
from time import time_ns

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.bounds.calibration import CalibrationTest
from gp_control.control.change import ChangeDetector
from gp_control.control.data_map import data_ratios
from gp_control.control.disturbance import Disturbance
from gp_control.control.learned import Learned
from gp_control.control.limits import Limits
from gp_control.control.loading import Fade, LoadCheck, Trial
from gp_control.control.planner import SPEED_STEP, Planner, knot_span
from gp_control.control.preflight import time_span
from gp_control.control.prior import Prior
from gp_control.control.reference import (
    check_trajectory,
    knot_before,
    knot_times,
    sample,
    unblended,
)
from gp_control.control.robot import Robot
from gp_control.control.sampler import Sampler
from gp_control.control.sampling import Sample, SensorNoise
from gp_control.control.settings import ControlSettings, LearnerSettings
from gp_control.control.signals import (
    KNOT_SPACING,
    Compensation,
    ModelError,
    Reference,
    Source,
    Ticks,
)
from gp_control.control.trajectory import Trajectory
from gp_control.control.trend import OFFSET, Trend
from gp_control.control.triggers import TRIGGERS
from gp_control.regression.loggp import LoGGP

REVISION_SLACK = 0.5  # Standard deviations by which a certified torque may still move.
FREE_SLACK = 3.0  # The same where the model is not well known, so that it learns at full speed.
OUTLIER = 5.0  # Standard deviations. A sample further out is given less weight.
FALSE_ALARMS = 1e-3  # an hour
CONVINCED = 30.0  # Log odds that the URDF is wrong, at which the question is closed.
WELL_KNOWN = 4.0  # times a sample's noise variance; such a knot is not evaluated again
FIRST_TESTS = 3  # Samples that a new model must pass before it is certified.
BOX_KNOTS = 5


class Learner:
    """Owns the model of r(q, v, a) = τ − RNEA(q, v, a): a trend plus a LoG-GP.

    Attributes:
        model: The LoG-GP.
        model_id: Changes when the model is loaded or reset, or the plant has changed.
        enabled: Whether samples are learned. They are checked against the model either way.
        trigger: Decides which of them are kept, and when.
        samples_seen: Samples offered to the model so far, those before a reset included.
        refusal: Why the model last loaded was not taken, or empty.
        innovations: The last sample's distance from its prediction (n,), in `innovation_std`.
    """

    def __init__(
        self,
        robot: Robot,
        control: ControlSettings | None = None,
        settings: LearnerSettings | None = None,
    ) -> None:
        self.robot = robot
        self.settings = settings = settings or LearnerSettings()
        control, n = control or ControlSettings(), len(robot.joints)
        self.enabled = settings.enabled
        self.samples_seen = self._plan_id = 0
        self.innovations, self.innovation_std = np.zeros(n), np.full(n, np.inf)
        self._assistance = control.assistance
        self._cap = Limits.of(robot, control).learned
        self._trend = Trend(robot)
        self._prior = Prior(self._trend, settings.prior_scale)
        self._sampler = Sampler(self._trend, self._prior, control, settings.window)
        self.trigger = TRIGGERS[settings.trigger](robot, settings)
        self._reference: Reference | None = None
        self._time: float | None = None
        self._planned: ModelError | None = None
        self._stored_noise: Array | None = None
        self._check: LoadCheck | None = None
        self._fade: Fade | None = None
        self._shadowed = False
        self._trial: Trial | None = None
        self.reset()
        self._rehearse()

    @property
    def doubt(self) -> str:
        """Why the model is not to be trusted now, or empty."""
        if self._test.samples < FIRST_TESTS:
            return "The model has not been tested against this robot yet."
        if (suspect := self._test.suspect()) is None:
            return ""
        return (
            f"The torque on {self.robot.joints[suspect]} is not what the model predicts: "
            "the robot is touched, or its load has changed."
        )

    @property
    def noise_std(self) -> Array | None:
        """The sensors' noise (2, n) as measured, or else as a loaded model knew it."""
        noise = self._sampler.noise
        return noise.ceiling() if noise.settled else self._stored_noise

    @property
    def learned(self) -> Learned:
        """The model in use, with all that is saved beside it."""
        measured = self.noise_std, self._disturbance.variance
        return Learned(self._trend, self.model, self._root, self._log_odds, *measured)

    @property
    def candidate(self) -> Learned | None:
        """The loaded model that waits to be checked against the robot, if there is one."""
        return self._check.candidate if self._check else None

    @property
    def data_ratio(self) -> float:
        """The last `plan`'s `data_ratios` just ahead of the robot, or NaN."""
        if self._reference is None or self._planned is None:
            return np.nan
        plan = self.robot, self.settings, self._reference, self._planned
        return float(data_ratios(*plan, slice(2, 3))[0, 1])

    def reset(self) -> None:
        """Forget everything that was learned."""
        prior, settings, n = self._prior, self.settings, len(self.robot.joints)
        sizes = {"trend_size": prior.trend_root.shape[1], "inputs": 3 * n}
        model = LoGGP(
            prior.kernels(), prior.noise_std, n, settings.leaf_size, settings.seed, **sizes
        )
        self._adopt(model, prior.trend_root, 0.0)

    def state(self) -> dict[str, np.ndarray]:
        """The `candidate`, or else the model, as plain arrays. All its leaves must be in memory."""
        return (self.candidate or self.learned).state()

    def load_state(self, arrays: dict[str, np.ndarray]) -> None:
        """Go on from a `state`, once samples have shown that it fits the robot; see `LoadCheck`.

        Until then, and if it does not fit, the present model stays in use.
        """
        candidate = Learned.from_state(self._trend, arrays)
        self._check, self.refusal = LoadCheck(candidate, self._prior.torque_scale), ""
        self._stored_noise = candidate.noise_std

    def follow(self, reference: Reference) -> None:
        """Take the controller's new reference."""
        if self._reference is None or reference.id != self._reference.id:
            self._reference, self._time = reference, None
            self._sampler.follow(reference)
            self._replan()

    def observe(self, ticks: Ticks) -> None:
        """Learn from control steps."""
        for _ in self.digest(ticks):
            pass

    def digest(self, ticks: Ticks) -> Iterator[None]:
        """`observe` in short stages, for a caller that has a control loop to run between them."""
        if self._reference is None or ticks.reference_id != self._reference.id:
            return
        self._time = float(ticks.times[-1])
        if self._shadowed and ticks.source != Source.SHADOW:
            # A measured effort may lack the motor's friction, so it is only a guess at a command.
            self.model.forget()
            self._renew()
        self._shadowed = ticks.source == Source.SHADOW and (self._shadowed or self.enabled)
        if ticks.fault:
            self._sampler.windows.clear()
            return
        self._sampler.add(self._reference, ticks)
        while window := self._sampler.windows.pop():
            yield
            observation = self._sampler.sample(self._reference, window, self._root)
            yield
            observation.variance[:] += self._disturbance.variance
            mean, variance = self.model.predict(observation.inputs, observation.features)
            variance += observation.variance + self._noise_floor
            self.innovation_std = np.sqrt(variance)
            self.innovations = (observation.residual - mean) / self.innovation_std
            self._test.observe(self.innovations)
            miss = observation.residual - mean
            touched = self._changes.touched or not self._sampler.following
            quiet = self._sampler.quiet_variance + self._noise_floor
            self._disturbance.observe(miss, variance, quiet, touched=touched)
            if self.enabled and not (self._shadowed and self._sampler.implausible(observation)):
                yield
                self._learn(observation, variance)
            if self._check and self._check.observe(observation, window.friction):
                self._end_check(self._check)

    def end_episode(self) -> None:
        """Learn at once all samples that wait for the end of their episode."""
        self._keep(self.trigger.flush())

    def prepare(self, horizon: float) -> Iterator[None]:
        """Do part of `compensation`'s work ahead of it, in short stages."""
        if self._time is not None:
            yield from self._planner.prepare(knot_span(self._time, horizon))

    def compensation(self, horizon: float) -> Compensation | None:
        """The learned torque from the last step on; None before there is one."""
        if self._time is None:
            return None
        return self._issue(knot_span(self._time, horizon), None)[0]

    def plan(self, horizon: float) -> tuple[Compensation, ModelError] | None:
        """`compensation`, with its error, and a promise to keep later plans close to it."""
        if self._time is None:
            return None
        span = knot_span(self._time, horizon)
        noise = self._sampler.quiet_variance + self._noise_floor + self._disturbance.variance
        mean, covariance, slope = self._planner.posterior(span, WELL_KNOWN * noise)
        spread = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
        unknown = (spread**2 / noise).mean(axis=1, keepdims=True) > WELL_KNOWN
        slack = np.where(unknown, FREE_SLACK, REVISION_SLACK) * self.enabled * spread
        plan, lower, upper = self._issue(span, slack)
        ids = plan.reference_id, plan.model_id, plan.plan_id
        slopes = self._prior.slope_range(slope, spread)
        known = mean, covariance + self._unexplained(self.learned), plan.trend, slopes
        self._planned = ModelError(*ids, self.doubt, span[0], lower, upper, *known)
        return plan, self._planned

    def model_error(self, trajectory: Trajectory) -> ModelError:
        """The plan for a whole trajectory, were the model to stay as it is. Promises nothing."""
        check_trajectory(self.robot, trajectory)
        first, count = knot_span(*time_span(trajectory))
        learned = self.candidate or self.learned
        planner = Planner(learned.model, self._trend, learned.root, unblended(trajectory))
        parts = [
            planner.evaluate((start, min(500, first + count - start)))
            for start in range(first, first + count, 500)
        ]
        torque, mean, covariance, slope = map(np.concatenate, zip(*parts, strict=True))
        torque = np.clip(self._assistance * learned.trust * torque, -self._cap, self._cap)
        slopes = self._prior.slope_range(slope, np.sqrt(covariance.diagonal(axis1=1, axis2=2)))
        covariance += self._unexplained(learned)
        plan = torque, torque, mean, covariance, learned.parameters, slopes
        doubt = self.doubt
        if self.candidate:  # With no robot to check it against, the verdict assumes that it fits.
            doubt = "The loaded model has not passed its check yet." if self._reference else ""
        return ModelError(0, self.model_id, 0, doubt, first, *plan)

    def leaves_along(self, trajectory: Trajectory) -> set[int]:
        """The leaves that `model_error` reads."""
        check_trajectory(self.robot, trajectory)
        states = sample(unblended(trajectory), knot_times(*knot_span(*time_span(trajectory))))
        inputs = states.reshape(len(states), -1)
        return set(self.model.leaves_within(inputs - SPEED_STEP, inputs + SPEED_STEP).tolist())

    def reachable(self, duration: float) -> tuple[Array, Array] | None:
        """Boxes (lower, upper), in time order, around the model's inputs for `duration` seconds.

        Plans need the reference alone. Samples lie off it by the tracking error, for which the
        boxes allow three times the recent peak.
        """
        if self._reference is None or self._time is None:
            return None
        first = knot_before(self._time - self.settings.window) // BOX_KNOTS * BOX_KNOTS
        boxes = ceil((duration + self.settings.window) / KNOT_SPACING / BOX_KNOTS) + 1
        states = sample(self._reference, knot_times(first, boxes * BOX_KNOTS + 1))
        inputs = states.reshape(len(states), -1)
        inner, ends = inputs[:-1].reshape(boxes, BOX_KNOTS, -1), inputs[BOX_KNOTS::BOX_KNOTS]
        margin = np.maximum(3 * self._sampler.deviation.ravel(), 1e-3)
        lower, upper = np.minimum(inner.min(axis=1), ends), np.maximum(inner.max(axis=1), ends)
        return lower - margin, upper + margin

    def _rehearse(self) -> None:
        """Learn and plan on a robot at rest, so that nothing is left to compile; then forget it."""
        n, steps = len(self.robot.joints), self._sampler.windows.length
        self.follow(unblended(Trajectory.hold(np.zeros(n))))
        times = np.linspace(0.0, self.settings.window, steps)
        self.observe(Ticks(0, 0, 0, 0, "", True, times, *np.zeros((5, steps, n))))
        self.plan(KNOT_SPACING)
        self._reference, self._time, self.samples_seen = None, None, 0
        self._sampler.noise = SensorNoise(n)
        self.reset()

    def _end_check(self, check: LoadCheck) -> None:
        self._check, self.refusal = None, check.refusal
        if not check.refusal:
            self._adopt(check.candidate.model, check.candidate.root, check.candidate.log_odds)
            self._trial, level = Trial(self.model), self._disturbance.variance
            np.maximum(level, check.candidate.disturbance, out=level)

    def _adopt(self, model: LoGGP, root: Array, log_odds: float) -> None:
        self._fade = None if self._time is None else Fade(self._time, self.learned.parameters)
        self._check, self._trial, self.refusal = None, None, ""
        self.model, self._root, self._log_odds = model, root, log_odds
        self._noise_floor = np.square(model.settings.noise_std)
        least = per_joint("learner.disturbance", self.settings.disturbance, self.robot.joints)
        self._disturbance = Disturbance(least, self._prior.torque_scale)
        self._changes = ChangeDetector(self._trend, self.settings)
        self._renew()

    def _renew(self) -> None:
        """End all that was promised or doubted of the model as it was."""
        self.model_id = time_ns()
        self.trigger.restart()
        an_hour = 3600 / self.settings.window
        self._test = CalibrationTest(len(self.robot.joints), an_hour, FALSE_ALARMS)
        self._replan()

    def _unexplained(self, learned: Learned) -> Array:
        """The covariance (n, n) that a disturbance adds to a model's error.

        It acts on the robot, and has misled the model by as much at most.
        """
        fitted = np.square(learned.model.settings.noise_std) - self._prior.noise_std**2
        level = np.maximum(self._disturbance.variance, learned.disturbance)
        return np.diag(2 * (level + np.maximum(fitted, 0.0)))

    def _replan(self) -> None:
        self._planned = None
        if self._reference:
            self._planner = Planner(self.model, self._trend, self._root, self._reference)

    def _issue(
        self, span: tuple[int, int], slack: Array | None
    ) -> tuple[Compensation, Array, Array]:
        assert self._reference is not None
        if self._fade and not self._fade.lasts(span[0] * KNOT_SPACING):
            self._fade = None
        learned = Learned(self._trend, self.model, self._root, self._log_odds, None)
        torque, lower, upper = self._planner.torque(
            span, learned.trust, self._assistance, self._cap, slack, self._fade
        )
        self._plan_id += 1
        ids = self._reference.id, self.model_id, self._plan_id
        # The fallback carries what the leaves hold of the load too, as it is now.
        trend = learned.parameters
        self._trend.joint_terms(trend)[OFFSET] += learned.trust * self._planner.beyond_trend
        return Compensation(*ids, span[0], torque, trend), lower, upper

    def _learn(self, observation: Sample, variance: Array) -> None:
        """Add a sample whose prediction had `variance`, noise included."""
        self.samples_seen += 1
        squared = self.innovations**2
        if self._log_odds < CONVINCED:
            # Weigh the model against "the URDF is right", so that it adds no noise to a good one.
            noise = observation.variance + self._noise_floor
            gain = observation.residual**2 / noise - squared - np.log(variance / noise)
            self._log_odds = min(max(self._log_odds + gain.sum() / 2, -CONVINCED), CONVINCED)
        surprised, following = bool(squared.max() > OUTLIER**2), self._sampler.following
        if self._trial and self._trial.fails(observation.inputs, surprised=surprised):
            self.model.forget()  # Its trend is still the best start.
            self._adopt(self.model, self._root, self._log_odds)
        elif not surprised:
            self._changes.calm()
            if not self._changes.touched:
                self._add(observation)
        elif changed := self._changes.surprise(
            observation, self.innovations * self.innovation_std, variance, following=following
        ):
            self.model.forget()
            self._renew()
            self._keep(changed)
        elif following and not self._changes.touched:
            doubt = np.maximum(squared - OUTLIER**2, 0.0) * variance
            self._add(observation._replace(variance=observation.variance + doubt))

    def _add(self, observation: Sample) -> None:
        assert self._reference is not None and self._time is not None
        self._keep(self.trigger.offer(observation, self.model, self._reference, self._time))

    def _keep(self, samples: list[Sample]) -> None:
        for kept in samples:
            self.model.add(*kept[:3], extra_variance=kept.variance)
