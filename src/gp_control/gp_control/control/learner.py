"""Learns the torque residual from control steps, and decides which model is in use."""

from collections.abc import Iterator
from dataclasses import replace
from time import time_ns

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.bounds.calibration import CalibrationTest
from gp_control.control.change import ChangeDetector
from gp_control.control.data_map import data_ratios
from gp_control.control.disturbance import Disturbance
from gp_control.control.footprint import boxes_along, leaves_along
from gp_control.control.learned import Learned
from gp_control.control.loading import Fade, LoadCheck, Trial
from gp_control.control.planner import knot_span
from gp_control.control.plans import Plans
from gp_control.control.prior import Prior
from gp_control.control.reference import check_trajectory, unblended
from gp_control.control.robot import Robot
from gp_control.control.sampler import Sampler
from gp_control.control.sampling import Sample, SensorNoise, Window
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
from gp_control.control.trend import Trend
from gp_control.control.triggers import TRIGGERS
from gp_control.regression.loggp import LoGGP

OUTLIER = 5.0  # Standard deviations. A sample further out is given less weight.
FALSE_ALARMS = 1e-3  # an hour
CONVINCED = 30.0  # Log odds that the URDF is wrong, at which the question is closed.
FRICTION_SAMPLES = 4  # between two looks at how much the joints stick
FIRST_TESTS = 3  # Samples that a new model must pass before it is certified.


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
        self.samples_seen = 0
        self.innovations, self.innovation_std = np.zeros(n), np.full(n, np.inf)
        self._trend = Trend(robot)
        self._prior = Prior(self._trend, settings.prior_scale)
        self._sampler = Sampler(self._trend, self._prior, control, settings.window)
        self._plans = Plans(robot, control, self._prior)
        self.trigger = TRIGGERS[settings.trigger](robot, settings, self._lengthen)
        self._reference: Reference | None = None
        self._time: float | None = None
        self._stored_noise: Array | None = None
        self._check: LoadCheck | None = None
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
        return replace(self._in_use, noise_std=self.noise_std)

    @property
    def _in_use(self) -> Learned:
        """`learned` without the sensors' noise, which takes time and which no plan needs."""
        disturbance = self._disturbance.variance
        return Learned(self._trend, self.model, self._root, self._log_odds, None, disturbance)

    @property
    def candidate(self) -> Learned | None:
        """The loaded model that waits to be checked against the robot, if there is one."""
        return self._check.candidate if self._check else None

    @property
    def loading(self) -> bool:
        """Whether a loaded model waits for its check, or is still fading in."""
        return bool(self._check or (self._trial and self._plans.fade))

    @property
    def data_ratio(self) -> float:
        """The last `plan`'s `data_ratios` just ahead of the robot, or NaN."""
        if self._reference is None or self._plans.latest is None:
            return np.nan
        plan = self.robot, self.settings, self._reference, self._plans.latest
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
            if self._test.samples % FRICTION_SAMPLES == 0:
                self._review_friction()
            observation = self._sampler.sample(self._reference, window, self._root)
            yield
            mean, variance = self.model.predict(observation.inputs, observation.features)
            miss = observation.residual - mean
            noise = observation.variance + self._noise_floor
            observation.variance[:] += self._unknowable(window)
            variance += observation.variance + self._noise_floor
            self.innovation_std = np.sqrt(variance)
            self.innovations = miss / self.innovation_std
            self._test.observe(self.innovations)
            self._plans.rest.observe(
                observation, noise, self._sampler.target, self._sampler.inertia
            )
            if abs(self.innovations).max() > OUTLIER:
                self._plans.rest.clear()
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
            yield from self._plans.prepare(knot_span(self._time, horizon))

    def compensation(self, horizon: float) -> Compensation | None:
        """The learned torque from the last step on; None before there is one."""
        if self._time is None:
            return None
        return self._plans.compensation(self._in_use, knot_span(self._time, horizon))

    def plan(self, horizon: float) -> tuple[Compensation, ModelError] | None:
        """`compensation`, with its error, and a promise to keep later plans close to it."""
        if self._time is None:
            return None
        span = knot_span(self._time, horizon)
        noise = self._sampler.quiet_variance + self._noise_floor + self._disturbance.variance
        return self._plans.promise(self._in_use, span, noise, self.doubt, learning=self.enabled)

    def model_error(self, trajectory: Trajectory) -> ModelError:
        """The plan for a whole trajectory, were the model to stay as it is. Promises nothing."""
        check_trajectory(self.robot, trajectory)
        learned, doubt = self._in_use, self.doubt
        if candidate := self.candidate:
            disturbance = np.maximum(learned.disturbance, candidate.disturbance)
            learned = replace(candidate, disturbance=disturbance)
            # With no robot to check it against, the verdict assumes that it fits.
            doubt = "The loaded model has not passed its check yet." if self._reference else ""
        return self._plans.preview(learned, self.model_id, trajectory, doubt)

    def leaves_along(self, trajectory: Trajectory) -> set[int]:
        """The leaves that `model_error` reads."""
        check_trajectory(self.robot, trajectory)
        return leaves_along(self.model, trajectory)

    def reachable(self, duration: float) -> tuple[Array, Array] | None:
        """Boxes around the model's inputs for the next `duration` seconds; see `boxes_along`."""
        if self._reference is None or self._time is None:
            return None
        window, deviation = self.settings.window, self._sampler.deviation
        return boxes_along(self._reference, self._time - window, duration + window, deviation)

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
        self._plans.fade = None if self._time is None else Fade(self._time, self._in_use.parameters)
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
        self._review_friction()
        self.trigger.restart()
        an_hour = 3600 / self.settings.window
        self._test = CalibrationTest(len(self.robot.joints), an_hour, FALSE_ALARMS)
        self._replan()

    def _review_friction(self) -> None:
        self._friction = self._in_use.friction
        self._plans.stepless[:] = self._sampler.stepless = self._friction.stepless

    def _replan(self) -> None:
        if self._reference:
            self._plans.restart(self._in_use, self.model_id, self._reference)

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
            if not self._may_be_touched(observation):
                self._add(observation)
        elif changed := self._changes.surprise(
            observation, self.innovations * self.innovation_std, variance, following=following
        ):
            self.model.forget()
            self._renew()
            self._keep(changed)
        elif following and not self._may_be_touched(observation):
            doubt = np.maximum(squared - OUTLIER**2, 0.0) * variance
            self._add(observation._replace(variance=observation.variance + doubt, window=None))

    def _may_be_touched(self, observation: Sample) -> bool:
        """A person's torque can creep in, or pass for friction, without any lasting surprise."""
        lagging, window = self._sampler.lagging, observation.window
        if self._changes.touched or (lagging and window and window.resting.any()):
            return True
        return self._changes.settled and (lagging or self._test.suspect() is not None)

    def _add(self, observation: Sample) -> None:
        assert self._reference is not None and self._time is not None
        self._keep(self.trigger.offer(observation, self.model, self._reference, self._time))

    def _lengthen(self, windows: list[Window]) -> Sample:
        assert self._reference is not None
        longer = self._sampler.longer_sample(self._reference, windows, self._root)
        assert longer.window is not None
        return longer._replace(variance=longer.variance + self._unknowable(longer.window))

    def _unknowable(self, window: Window) -> Array:
        """The variance (n,) of what no state shows: the disturbance, and what friction holds."""
        if not window.resting.any():
            return self._disturbance.variance
        return self._disturbance.variance + self._friction.hold_variance(window.resting)

    def _keep(self, samples: list[Sample]) -> None:
        for kept in samples:
            self.model.add(*kept[:3], extra_variance=kept.variance)
