"""Issues certificates, and withdraws them when the robot or the loop breaks an assumption."""

from collections import deque
from dataclasses import replace
from functools import partial

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.envelope import assume
from gp_control.control.nominal_path import NominalPath, centre_line, hand_curvature, nominal_path
from gp_control.control.reference import (
    KnotCache,
    blend_into,
    knot_before,
    knot_times,
    tracking_errors,
)
from gp_control.control.robot import Robot
from gp_control.control.sampling import SensorNoise
from gp_control.control.settings import ControlSettings, MonitorSettings
from gp_control.control.signals import (
    KNOT_SPACING,
    Certificate,
    ModelError,
    Reference,
    Source,
    Ticks,
)
from gp_control.control.trajectory import Trajectory
from gp_control.control.trend import Trend
from gp_control.control.tube import Plan, Start, compute_tube
from gp_control.control.watch import Watch

NOISE_STEPS = 500  # Steps before the noise is known to within the margin.
NOISE_MARGIN = 1.15
MAX_AGE = 0.1  # over the bandwidth. A later torque ends a certificate instead of widening it.
RESTING = 1e-6  # rad/s


class _RefusedError(Exception):
    """There is no tube; the message says why."""


class Monitor:
    """Turns the learner's model error into a tube ahead of the robot; see docs/certificate.md."""

    def __init__(
        self,
        robot: Robot,
        control: ControlSettings | None = None,
        settings: MonitorSettings | None = None,
    ) -> None:
        self.robot = robot
        self.control = control or ControlSettings()
        self.settings = settings or MonitorSettings()
        per_joint("monitor.friction_slope", self.settings.friction_slope, robot.joints)
        self._trend = Trend(robot)
        self._curvature = hand_curvature(robot)
        self._forget()
        self._rehearse()
        self._forget()

    def _forget(self) -> None:
        n = len(self.robot.joints)
        self._noise = SensorNoise(n)
        self._watch = Watch(self.robot.joints, self.control.rate)
        self._plans: deque[ModelError] = deque(maxlen=16)
        self._reference: Reference | None = None
        self._ticks: Ticks | None = None
        self._recent = np.empty((0, 3, n))  # Position error, velocity error, learned torque.

    def follow(self, reference: Reference) -> None:
        """Take the controller's new reference."""
        if self._reference is None or reference.id != self._reference.id:
            self._reference = reference
            self._path = KnotCache(partial(nominal_path, self.robot, reference))
            self._centre = KnotCache(partial(centre_line, self.robot, reference))

    def update(self, model_error: ModelError, *, in_force: bool = False) -> None:
        """Take a plan. It counts once the controller's steps name it, or now if `in_force`."""
        self._plans.append(model_error)
        if in_force and self._ticks:
            ids = {"model_id": model_error.model_id, "plan_id": model_error.plan_id}
            if self._ticks.model_id != model_error.model_id:
                self._watch.release()
            self._ticks = replace(self._ticks, **ids, source=Source.PLAN)

    def observe(self, ticks: Ticks) -> Certificate | None:
        """Check control steps. If they end a live certificate, return its withdrawal."""
        earlier, self._ticks = self._ticks, ticks
        live, reason = self._watch.expiry >= ticks.times[0], ""
        if earlier and earlier.reference_id != ticks.reference_id:
            reason = "The reference or the gains have changed."
        elif earlier and earlier.model_id != ticks.model_id:
            reason = "The model has been replaced."
        if reason:
            self._watch.release()
            self._recent = self._recent[:0]
        if self._reference and self._reference.id == ticks.reference_id:
            errors = tracking_errors(self._reference, ticks)
            self._noise.observe(errors)
            latest = np.concatenate([errors, ticks.learned[:, None]], axis=1)
            self._recent = np.concatenate([self._recent[-int(self.control.rate / 25) :], latest])
            found = self._watch.check(ticks, errors[:, 0])
            reason = reason or found or (self._plans[-1].doubt if self._plans else "")
        else:
            reason = "The reference or the gains have changed."
        return self._refusal(reason, 0.0) if reason and live else None

    def certify(self, horizon: float | None = None) -> Certificate:
        """The certificate from the last step on, for `horizon` seconds. Look at `valid` first."""
        if horizon is not None and horizon != self.settings.horizon:
            horizon = replace(self.settings, horizon=horizon).horizon
        horizon = horizon or self.settings.horizon
        try:
            return self._certificate(horizon)
        except _RefusedError as refusal:
            return self._refusal(str(refusal), horizon)

    def _certificate(self, horizon: float) -> Certificate:
        reference, ticks, model = self._inputs()
        times = _grid(ticks.times[-1], horizon)
        first, count = knot_before(times[0]) - 1, len(times) + 2
        start = first - model.first_knot
        if start < 0 or start + count > len(model.mean):
            raise _RefusedError("The learner's plan does not reach to the end of the horizon.")
        rows = slice(start, start + count)
        plan = Plan(model.lower[rows], model.upper[rows], model.mean[rows], model.covariance[rows])
        path = NominalPath(*self._path.get(first, count))
        self._check_reference(reference, times, path, plan)

        delay = self.control.command_delay
        hold = self._watch.longest_hold(MAX_AGE / reference.bandwidth.max() - delay)
        if hold + delay > KNOT_SPACING:
            raise _RefusedError("The loop is too slow: a torque may be at most 10 ms old.")
        envelope = assume(self._trend, model.trend, path, self.settings, hold + delay)
        noise_std = NOISE_MARGIN * np.sqrt(self._noise.variance)
        steps = 2 + int(envelope.age * self.control.rate)
        if len(self._recent) < steps:
            raise _RefusedError("Waiting for the controller's steps.")
        begin = Start(self._recent[-steps:, :2], self._recent[-steps:, 2], noise_std)
        delta = self.settings.delta
        tube = compute_tube(times, path, plan, envelope, begin, reference.bandwidth, delta)
        assumptions = [
            "The model's prior fits the robot, and nothing else pushes it.",
            *envelope.statements(),
            f"Sensor noise is white and Gaussian, with standard deviations of at most "
            f"{noise_std[0].max():.2g} in position and {noise_std[1].max():.2g} in velocity.",
            "No torque or torque-rate limit acts, and reference, gains and model stay these.",
        ]
        radius = tube.position_radius
        if not np.isfinite(radius).all():
            raise _RefusedError(
                "At these gains the assumptions admit an error that grows without bound. "
                + " ".join(envelope.statements())
            )

        reason = ""
        if radius.max() > self.settings.max_radius:
            reason = (
                f"The tube of {self.robot.joints[radius.max(axis=0).argmax()]} is wider than "
                f"monitor.max_radius, mostly from {tube.dominant}."
            )
            self._watch.release()
        else:
            self._watch.promise(times, radius, hold)

        # The tube is around the blend; users are told the distance from their own trajectory.
        ends = centre_line(self.robot, reference, times[[0, -1]])
        position, hand, blend, hand_blend = (
            np.concatenate([end[:1], knots[2:-2], end[1:]])
            for end, knots in zip(ends, self._centre.get(first, count), strict=True)
        )
        hand_radius = tube.hand_radius + ((radius @ self._curvature) * radius).sum(axis=1) / 2
        return Certificate(
            *(not reason, reason, delta, assumptions, reference.id, model.model_id),
            *(float(times[0]), float(times[-1]), times),
            *(position, radius + blend, hand, hand_radius + hand_blend),
        )

    def _inputs(self) -> tuple[Reference, Ticks, ModelError]:
        """The last steps, their reference, and the latest plan that the controller has taken."""
        reference, ticks = self._reference, self._ticks
        if not (reference and ticks and reference.id == ticks.reference_id):
            raise _RefusedError("Waiting for the controller's steps.")
        if objection := self._watch.objection():
            raise _RefusedError(objection)
        if self._noise.steps < NOISE_STEPS:
            raise _RefusedError("The sensors' noise is still being measured.")
        if self._plans and self._plans[-1].doubt:
            raise _RefusedError(self._plans[-1].doubt)
        for model in reversed(self._plans):
            same = (model.reference_id, model.model_id) == (reference.id, ticks.model_id)
            if same and model.plan_id <= ticks.plan_id:
                return reference, ticks, model
        raise _RefusedError("Waiting for the learner's plan.")

    def _check_reference(
        self, reference: Reference, times: Array, path: NominalPath, plan: Plan
    ) -> None:
        for end in () if reference.periodic or len(reference.times) == 1 else (0, -1):
            near = times[0] - KNOT_SPACING <= reference.times[end] <= times[-1]
            if near and abs(reference.states[end, 1]).max() > RESTING:
                raise _RefusedError(
                    f"The reference's velocity jumps at t = {reference.times[end]:.2f} s, "
                    "since the trajectory does not start and end at rest."
                )
        needed = np.maximum(abs(path.torque + plan.lower), abs(path.torque + plan.upper))
        for j in np.flatnonzero(needed.max(axis=0) > self.robot.effort_limit)[:1]:
            raise _RefusedError(f"The motion may need more torque than {self.robot.joints[j]} has.")

    def _refusal(self, reason: str, horizon: float) -> Certificate:
        self._watch.release()
        ticks, reference = self._ticks, self._reference
        times = _grid(ticks.times[-1] if ticks else 0.0, horizon)
        position = np.full((len(times), len(self.robot.joints)), np.nan)
        hand = np.full((len(times), 3), np.nan)
        if reference:
            position, hand, _, _ = centre_line(self.robot, reference, times)
        ids = (ticks.reference_id, ticks.model_id) if ticks else (0, 0)
        return Certificate(
            *(
                False,
                reason,
                self.settings.delta,
                [],
                *ids,
                float(times[0]),
                float(times[-1]),
                times,
            ),
            *(position, np.full_like(position, np.inf), hand, np.full(len(times), np.inf)),
        )

    def _rehearse(self) -> None:
        """Certify a robot at rest, so that nothing is left to compile."""
        robot, n, steps = self.robot, len(self.robot.joints), NOISE_STEPS
        state = np.zeros((3, n))
        self.follow(blend_into(robot, Trajectory.hold(state[0]), 0.0, state, np.full(n, 25.0), 1))
        path = NominalPath(*self._path.get(0, 5))
        self.observe(Ticks(1, 1, 1, 1, "", True, knot_times(0, steps), *np.zeros((5, steps, n))))
        plan = Plan(*np.zeros((3, 5, n)), np.zeros((5, n, n)))
        envelope = assume(self._trend, np.zeros(self._trend.size), path, self.settings, 1e-3)
        begin = Start(self._recent[:, :2], self._recent[:, 2], state[:2])
        compute_tube(knot_times(1, 3), path, plan, envelope, begin, np.full(n, 25.0), 0.5)
        self._refusal("", 0.0)


def _grid(now: float, horizon: float) -> Array:
    """Now, the knots in between, and the horizon's end."""
    first = knot_before(now)
    times = knot_times(first, knot_before(now + horizon - 1e-6) - first + 2)
    times[0], times[-1] = now, now + horizon
    return times
