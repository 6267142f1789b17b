"""Makes certificates for one reference, from a plan and the situation at issue time."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.dissipation import Loop
from gp_control.control.envelope import Envelope, assume, normalise
from gp_control.control.nominal_path import NominalPath, centre_line, hand_curvature, nominal_path
from gp_control.control.reference import KnotCache, knot_before, knot_times
from gp_control.control.settings import MonitorSettings
from gp_control.control.signals import KNOT_SPACING, Certificate, ModelError, Reference
from gp_control.control.trend import Trend
from gp_control.control.tube import Plan, Start, Tube, compute_tube

AHEAD = 24  # Knots beyond the horizon that are evaluated in one go, and share an envelope.
RESTING = 1e-6  # rad/s


class NoTubeError(Exception):
    """There is no tube; the message says why."""


class _Assumed(NamedTuple):
    """An envelope, and the knots, model and age that it serves."""

    knots: range
    basis: tuple[int, float]
    envelope: Envelope
    loop: Loop
    statements: list[str]


def time_grid(now: float, horizon: float) -> Array:
    """Now, the knots in between, and the horizon's end."""
    first = knot_before(now)
    times = knot_times(first, knot_before(now + horizon - 1e-6) - first + 2)
    times[0], times[-1] = now, now + horizon
    return times


def no_certificate(times: Array, joints: int, delta: float, reason: str) -> Certificate:
    """One that is not valid, and knows no reference."""
    return Certificate(
        valid=False,
        reason=reason,
        delta=delta,
        assumptions=[],
        reference_id=0,
        model_id=0,
        issued=float(times[0]),
        expiry=float(times[-1]),
        times=times,
        reference_position=np.full((len(times), joints), np.nan),
        position_radius=np.full((len(times), joints), np.inf),
        hand_position=np.full((len(times), 3), np.nan),
        hand_radius=np.full(len(times), np.inf),
    )


class Certifier:
    """The arithmetic of a certificate. Whether one may be issued is the `Monitor`'s business."""

    def __init__(self, trend: Trend, reference: Reference, settings: MonitorSettings) -> None:
        self.reference = reference
        self._trend, self._robot, self._settings = trend, trend.robot, settings
        self._curvature = hand_curvature(trend.robot)
        self._path = KnotCache(partial(nominal_path, trend.robot, reference), AHEAD)
        self._centre = KnotCache(partial(centre_line, trend.robot, reference), AHEAD)
        self._assumed: _Assumed | None = None

    @property
    def envelope(self) -> Envelope | None:
        """What the last certificate assumed."""
        return self._assumed.envelope if self._assumed else None

    def certify(
        self, times: Array, model: ModelError, start: Start, age: float
    ) -> tuple[Certificate, Tube]:
        """The certificate over a `time_grid`, and its tube around the blended reference.

        `age` is the longest time from a state's stamp until the next torque replaces its own.
        """
        if age > KNOT_SPACING:
            raise NoTubeError("The loop is too slow: a torque may be at most 10 ms old.")
        first, count = knot_before(times[0]) - 1, len(times) + 2
        rows = slice(first - model.first_knot, first - model.first_knot + count)
        if rows.start < 0 or rows.stop > len(model.mean):
            raise NoTubeError("The learner's plan does not reach to the end of the horizon.")
        plan = Plan(model.lower[rows], model.upper[rows], model.mean[rows], model.covariance[rows])
        assumed = self._assume(first, count, model, age)
        path = NominalPath(*self._path.get(first, count))
        self._check_reference(times, path, plan)
        bandwidth, delta = self.reference.bandwidth, self._settings.delta
        envelope = assumed.envelope
        tube = compute_tube(
            times, path, plan, assumed.loop, envelope.friction, start, bandwidth, delta
        )
        radius, reason = tube.position_radius, ""
        if not np.isfinite(radius).all():
            raise NoTubeError(
                f"No tube exists at these gains for an inertia of {envelope.inertia_low:.2g} to "
                f"{envelope.inertia_high:.2g} times the nominal and friction slopes of "
                f"{-envelope.friction.fall.max():.2g} to {envelope.friction.rise.max():.3g}."
            )
        if radius.max() > self._settings.max_radius:
            point, joint = divmod(int(radius.argmax()), radius.shape[1])
            reason = (
                f"The tube of {self._robot.joints[joint]} is wider than monitor.max_radius, "
                f"mostly from {tube.dominant(point)}."
            )

        # The tube is around the blend; users are told the distance from their own trajectory.
        position, hand, blend, hand_blend = self._centre_line(times)
        hand_radius = tube.hand_radius + ((radius @ self._curvature) * radius).sum(axis=1) / 2
        position_noise, velocity_noise = start.noise_std.max(axis=1)
        assumptions = [
            "The model's prior fits the robot, and nothing else pushes it.",
            *assumed.statements,
            f"Sensor noise is white, Gaussian and independent, with standard deviations of at most "
            f"{position_noise:.2g} in position and {velocity_noise:.2g} in velocity.",
            "No torque or torque-rate limit acts, the learner's plans keep arriving, and "
            "reference, gains and model stay these.",
        ]
        certificate = Certificate(
            valid=not reason,
            reason=reason,
            delta=delta,
            assumptions=assumptions,
            reference_id=self.reference.id,
            model_id=model.model_id,
            issued=float(times[0]),
            expiry=float(times[-1]),
            times=times,
            reference_position=position,
            position_radius=radius + blend,
            hand_position=hand,
            hand_radius=hand_radius + hand_blend,
        )
        return certificate, tube

    def refusal(self, times: Array, reason: str) -> Certificate:
        """A certificate over a `time_grid` that promises nothing."""
        certificate = no_certificate(times, len(self._robot.joints), self._settings.delta, reason)
        certificate.reference_id = self.reference.id
        if len(times) > 1:
            certificate.reference_position, certificate.hand_position = self._centre_line(times)[:2]
        return certificate

    def _centre_line(self, times: Array) -> list[Array]:
        """`centre_line` over a `time_grid`."""
        ends = centre_line(self._robot, self.reference, times[[0, -1]])
        knots = self._centre.get(knot_before(times[0]), len(times))
        return [np.concatenate([e[:1], k[1:-1], e[1:]]) for e, k in zip(ends, knots, strict=True)]

    def _assume(self, first: int, count: int, model: ModelError, age: float) -> _Assumed:
        assumed, basis = self._assumed, (model.model_id, age)
        if assumed and assumed.basis == basis:
            shift = first - assumed.knots.start
            if 0 <= shift <= AHEAD and first + count <= assumed.knots.stop:
                return assumed
        knots = range(first, first + count + AHEAD)
        path = NominalPath(*self._path.get(first, len(knots)))
        bandwidth = self.reference.bandwidth
        envelope = assume(self._trend, model, path, self._settings, bandwidth, age)
        loop = normalise(envelope, path, bandwidth)
        self._assumed = _Assumed(knots, basis, envelope, loop, envelope.statements())
        return self._assumed

    def _check_reference(self, times: Array, path: NominalPath, plan: Plan) -> None:
        reference, robot = self.reference, self._robot
        for end in () if reference.periodic or len(reference.times) == 1 else (0, -1):
            since = max(times[0] - KNOT_SPACING, reference.blend_start)
            moving = abs(reference.states[end, 1]).max() > RESTING
            if moving and since < reference.times[end] <= times[-1]:
                raise NoTubeError(
                    f"The reference's velocity jumps at t = {reference.times[end]:.2f} s, "
                    "since the trajectory does not start and end at rest."
                )
        needed = np.maximum(abs(path.torque + plan.lower), abs(path.torque + plan.upper))
        for j in np.flatnonzero(needed.max(axis=0) > robot.effort_limit)[:1]:
            raise NoTubeError(f"The motion may need more torque than {robot.joints[j]} has.")
