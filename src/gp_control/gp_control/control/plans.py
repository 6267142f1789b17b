"""The learner's plans: the torque ahead for the controller, and its error for the monitor."""

from collections.abc import Iterator

import numpy as np

from gp_control.arrays import Array
from gp_control.control.learned import Learned
from gp_control.control.limits import Limits
from gp_control.control.loading import Fade
from gp_control.control.planner import Planner, knot_span
from gp_control.control.preflight import time_span
from gp_control.control.prior import Prior
from gp_control.control.reference import unblended
from gp_control.control.rest import Rest
from gp_control.control.robot import Robot
from gp_control.control.settings import ControlSettings
from gp_control.control.signals import KNOT_SPACING, Compensation, ModelError, Reference
from gp_control.control.trajectory import Trajectory
from gp_control.control.trend import OFFSET

REVISION_SLACK = 0.5  # Standard deviations by which a certified torque may still move.
FREE_SLACK = 3.0  # The same where the model is not well known, so that it learns at full speed.
WELL_KNOWN = 4.0  # times a sample's noise variance; such a knot is not evaluated again

Span = tuple[int, int]
"""The first knot, and the number of knots."""


class Plans:
    """Issues numbered plans from a model.

    Attributes:
        fade: The hand-over from the model before, while it lasts.
        rest: What holds the robot where it stands, if it does.
        stepless: (n,), the joints to plan for without a step of friction. Write into it.
        latest: The last `promise` since the last `restart`.
    """

    def __init__(self, robot: Robot, control: ControlSettings, prior: Prior) -> None:
        self._assistance, self._cap = control.assistance, Limits.of(robot, control).learned
        self._prior, self._count = prior, 0
        self.stepless = np.zeros(len(robot.joints), bool)
        self.rest = Rest()
        self.fade: Fade | None = None
        self.latest: ModelError | None = None

    def restart(self, learned: Learned, model_id: int, reference: Reference) -> None:
        """Plan for this model and reference from now on, free of earlier promises."""
        self._planner = Planner(
            learned.model, learned.trend, learned.root, reference, self.stepless
        )
        self._ids, self.latest = (reference.id, model_id), None
        self.rest.clear()

    def prepare(self, span: Span) -> Iterator[None]:
        """Do part of `compensation`'s work ahead of it, in short stages."""
        return self._planner.prepare(span)

    def compensation(self, learned: Learned, span: Span) -> Compensation:
        """The learned torque, within what has been promised."""
        return self._issue(learned, span, None)[0]

    def promise(
        self, learned: Learned, span: Span, noise: Array, doubt: str, *, learning: bool
    ) -> tuple[Compensation, ModelError]:
        """`compensation` with its error, and a band that later plans will keep to.

        `noise` (n,) is the variance of a sample on the reference.
        """
        mean, covariance, slope = self._planner.posterior(span, WELL_KNOWN * noise, self.rest)
        spread = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
        unknown = (spread**2 / noise).mean(axis=1, keepdims=True) > WELL_KNOWN
        slack = np.where(unknown, FREE_SLACK, REVISION_SLACK) * learning * spread
        slack += FREE_SLACK * self._planner.awaited(span)
        plan, lower, upper = self._issue(learned, span, slack)
        slopes = self._prior.slope_range(slope, spread)
        friction, covariance = learned.friction, covariance + self._unexplained(learned)
        known = mean, covariance, friction.parameters(), slopes, friction.step()
        self.latest = ModelError(*self._ids, plan.plan_id, doubt, span[0], lower, upper, *known)
        return plan, self.latest

    def preview(
        self, learned: Learned, model_id: int, trajectory: Trajectory, doubt: str
    ) -> ModelError:
        """The plan for a whole trajectory, were the model to stay as it is. Promises nothing."""
        first, count = knot_span(*time_span(trajectory))
        friction, reference = learned.friction, unblended(trajectory)
        planner = Planner(learned.model, learned.trend, learned.root, reference, friction.stepless)
        parts = [
            planner.evaluate((start, min(500, first + count - start)))
            for start in range(first, first + count, 500)
        ]
        torque, mean, covariance, slope = map(np.concatenate, zip(*parts, strict=True))
        torque = np.clip(self._assistance * learned.trust * torque, -self._cap, self._cap)
        slopes = self._prior.slope_range(slope, np.sqrt(covariance.diagonal(axis1=1, axis2=2)))
        covariance += self._unexplained(learned)
        plan = torque, torque, mean, covariance, friction.parameters(), slopes, friction.step()
        return ModelError(0, model_id, 0, doubt, first, *plan)

    def _unexplained(self, learned: Learned) -> Array:
        """The covariance (n, n) that a disturbance adds to a model's error.

        It acts on the robot, and has misled the model by as much at most.
        """
        fitted = np.square(learned.model.settings.noise_std) - self._prior.noise_std**2
        return np.diag(2 * (learned.disturbance + np.maximum(fitted, 0.0)))

    def _issue(
        self, learned: Learned, span: Span, slack: Array | None
    ) -> tuple[Compensation, Array, Array]:
        if self.fade and not self.fade.lasts(span[0] * KNOT_SPACING):
            self.fade = None
        torque, lower, upper = self._planner.torque(
            span, learned.trust, self._assistance, self._cap, slack, self.fade
        )
        self._count += 1
        # The fallback carries what the leaves hold of the load too, as it is now.
        trend = learned.parameters
        learned.trend.joint_terms(trend)[OFFSET] += learned.trust * self._planner.beyond_trend
        return Compensation(*self._ids, self._count, span[0], torque, trend), lower, upper
