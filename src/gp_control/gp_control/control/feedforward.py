"""The controller's copy of what has been learned: the latest plan, and the trend behind it."""

from collections.abc import Callable
from math import inf

import numpy as np

from gp_control.arrays import Array, finite
from gp_control.control.reference import knot_before, knot_times, sample
from gp_control.control.signals import KNOT_SPACING, Compensation, Reference, Source
from gp_control.control.trend import Trend
from gp_control.errors import InputError


class Feedforward:
    """Supplies the learned torque whether or not the learner keeps up.

    Attributes:
        torque: (knots, n), from the time `start` until `end`. After that, call `extend`.
        source: Where `torque` came from.
        parameters: The trend's, as last received.
        model_id, plan_id: Of the last plan that was taken; 0 if none.
    """

    def __init__(self, trend: Trend, assistance: float) -> None:
        self._trend, self._assistance = trend, assistance
        self.torque: Array = np.zeros((2, len(trend.robot.joints)))
        self.start, self.end, self.source = 0.0, -inf, Source.NONE
        self.parameters: Array = np.zeros(trend.size)
        self.model_id = self.plan_id = 0

    def check(self, plan: Compensation) -> None:
        """Refuse a plan that is malformed."""
        torque, trend = finite("plan", plan.torque), finite("trend", plan.trend)
        if torque.shape[1:] != self.torque.shape[1:] or trend.shape != self.parameters.shape:
            raise InputError("The learner's plan is for another robot.")

    def accept(
        self,
        plan: Compensation,
        reference: Reference | None,
        now: float,
        before_new_model: Callable[[], None],
    ) -> None:
        """Take a checked plan's trend, and its torque if that is for `reference` and has begun."""
        torque, trend = (np.array(part, float, order="C") for part in (plan.torque, plan.trend))
        if plan.model_id != self.model_id:
            if self.parameters.any() and not (trend.any() or torque.any()):
                return  # A restarted learner knows nothing yet: keep carrying the load.
            before_new_model()
            self.model_id, self.plan_id, self.end = plan.model_id, 0, -inf
        elif plan.plan_id <= self.plan_id:
            return
        self.parameters = trend
        current = reference and plan.reference_id == reference.id
        if current and len(torque) > 1 and plan.first_knot <= knot_before(now):
            self._use(plan.first_knot, torque, Source.PLAN)
            self.plan_id = plan.plan_id

    def extend(self, reference: Reference, t: float) -> None:
        """Cover the time `t` with the trend's torque along `reference`."""
        first = knot_before(t)
        load = self._trend.regressor(sample(reference, knot_times(first, 3))) @ self.parameters
        self._use(first, self._assistance * load, Source.TREND if self.model_id else Source.NONE)

    def load_at(self, position: Array) -> Array:
        """The whole learned torque (n,) that holds the robot at rest."""
        rest = np.zeros((1, 3, len(position)))
        rest[0, 0] = position
        return self._trend.regressor(rest)[0] @ self.parameters

    def _use(self, first_knot: int, torque: Array, source: Source) -> None:
        self.torque, self.source = torque, source
        self.start = first_knot * KNOT_SPACING
        self.end = (first_knot + len(torque) - 1) * KNOT_SPACING
