"""Tell a new load, which must be learned, from a person, who must not be fought."""

from collections import deque

import numpy as np

from gp_control.arrays import Array
from gp_control.control.sampling import Sample
from gp_control.control.settings import LearnerSettings
from gp_control.control.trend import LINK_TERMS, Trend

UNEXPLAINED = 0.01  # Share of a surprise's energy that a payload may leave unexplained.
OFF_CENTRE = 0.2  # m that a payload's centre may be from the hand
BLIP = 3  # samples; a surprise that is no longer than this is the model's own fault
RECOVERY = 0.2  # s without surprise after which a contact is over
SETTLING = 1.0  # s without surprise after which a model has settled


class ChangeDetector:
    """Decides when a run of surprising samples means that the plant has changed.

    At rest a load cannot be told from a push, and a robot that is held would learn to push ever
    harder. So a surprise counts only while the robot moves along with its reference. Then torque
    that a constant mass in the hand explains is a change after `settings.new_payload_after`, and
    any other after `settings.new_plant_after`.

    Attributes:
        touched: Whether a model that had settled has met a lasting surprise. It learns nothing.
        settled: Whether the model has ever gone a second without a surprise.
    """

    def __init__(self, trend: Trend, settings: LearnerSettings) -> None:
        self._trend, self._window = trend, settings.window
        self._plant_after = settings.new_plant_after
        hand = trend.robot.model.frames[trend.robot.hand_frame]
        first = LINK_TERMS * (hand.parentJoint - 1)
        self._mass_terms = slice(first, first + 4)
        # From a mass at the hand, and its offsets in units of OFF_CENTRE, to those terms.
        self._payload = np.diag([1.0, OFF_CENTRE, OFF_CENTRE, OFF_CENTRE])
        self._payload[1:, 0] = hand.placement.translation
        length = max(4, round(settings.new_payload_after / settings.window))
        self._recent: deque[tuple[Sample, Array, Array]] = deque(maxlen=length)
        self._surprises, self._in_motion, self._calm = 0, 0.0, 0.0
        self.touched = self.settled = False

    def calm(self) -> None:
        """Note a sample that the model explains."""
        self._recent.clear()
        self._surprises, self._in_motion = 0, 0.0
        self._calm += self._window
        self.touched &= self._calm < RECOVERY
        self.settled |= self._calm >= SETTLING

    def surprise(
        self, sample: Sample, miss: Array, variance: Array, *, following: bool
    ) -> list[Sample]:
        """Note a sample that is off by `miss` (n,), far more than its `variance` (n,) allows.

        Returns:
            Samples of the new plant if it has changed, and otherwise none.
        """
        self._surprises, self._calm = self._surprises + 1, 0.0
        self.touched |= self.settled and self._surprises > BLIP
        if not following:
            return []
        self._recent.append((sample, miss, variance))
        self._in_motion += self._window
        if len(self._recent) != self._recent.maxlen:
            return []
        # The first of them may straddle the change.
        samples, misses, variances = zip(*list(self._recent)[len(self._recent) // 4 :], strict=True)
        states = np.array([kept.inputs.reshape(3, -1) for kept in samples])
        if self._in_motion < self._plant_after and not self._is_payload(states, misses, variances):
            return []
        self.calm()
        self.touched = False
        return list(samples)

    def _is_payload(
        self, states: Array, misses: tuple[Array, ...], variances: tuple[Array, ...]
    ) -> bool:
        scale = self._trend.robot.inertia(states[-1, 0]).diagonal() ** -0.5
        target, noise = (scale * misses).ravel(), np.sum(scale**2 * variances)
        effect = self._trend.regressor(states)[:, :, self._mass_terms] @ self._payload
        effect = (effect * scale[:, None]).reshape(len(target), -1)
        found = np.linalg.lstsq(effect, target, rcond=1e-3)[0]
        left = target - effect @ found
        explained = left @ left <= UNEXPLAINED * (target @ target) + 2 * noise
        return bool(explained and np.linalg.norm(found[1:]) <= abs(found[0]))
