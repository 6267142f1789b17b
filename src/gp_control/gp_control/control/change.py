"""Tell a new load, which must be learned, from a person, who must not be fought."""

from collections import deque

import numpy as np

from gp_control.arrays import Array
from gp_control.control.sampling import Sample
from gp_control.control.settings import LearnerSettings
from gp_control.control.trend import LINK_TERMS, Trend

UNEXPLAINED = 0.02  # Share of a surprise's energy that a payload may leave unexplained.
BLIP = 3  # samples; a surprise that is no longer than this is the model's own fault
RECOVERY = 0.2  # s without surprise after which a contact is over
SETTLING = 1.0  # s without surprise after which a change counts as understood


class ChangeDetector:
    """Decides when a run of surprising samples means that the plant has changed.

    Torque that a mass in the hand explains is a change after `settings.new_payload_after`, and
    any other after `settings.new_plant_after`. A robot that is blocked would pass that test
    again and again, pushing harder each time. So until the last change has settled, only a
    surprise that undoes it counts.

    Attributes:
        touched: Whether a model that had settled has met a lasting surprise. It learns nothing.
    """

    def __init__(self, trend: Trend, settings: LearnerSettings) -> None:
        self._trend, self._window = trend, settings.window
        self._plant_after = settings.new_plant_after
        link = trend.robot.model.frames[trend.robot.hand_frame].parentJoint - 1
        self._mass_terms = slice(LINK_TERMS * link, LINK_TERMS * link + 4)
        length = max(4, round(settings.new_payload_after / settings.window))
        self._recent: deque[tuple[Sample, Array, Array]] = deque(maxlen=length)
        self._surprised = self._calm = 0.0
        self._unsettled: Array | None = None
        self.touched = self._settled = False

    def calm(self) -> None:
        """Note a sample that the model explains."""
        self._recent.clear()
        self._surprised = 0.0
        self._calm += self._window
        if self._calm >= RECOVERY:
            self.touched = False
        if self._calm >= SETTLING:
            self._unsettled, self._settled = None, True

    def surprise(self, sample: Sample, miss: Array, variance: Array) -> list[Sample]:
        """Note a sample that is off by `miss` (n,), far more than its `variance` (n,) allows.

        Returns:
            Samples of the new plant if it has changed, and otherwise none.
        """
        self._recent.append((sample, miss, variance))
        self._surprised += self._window
        self._calm = 0.0
        self.touched |= self._settled and len(self._recent) > BLIP
        if len(self._recent) != self._recent.maxlen:
            return []
        # The earlier half may straddle the change.
        samples, misses, variances = zip(*list(self._recent)[len(self._recent) // 2 :], strict=True)
        states = np.array([kept.inputs.reshape(3, -1) for kept in samples])
        scale = self._trend.robot.inertia(states[-1, 0]).diagonal() ** -0.5
        shift = scale * np.array(misses)
        if self._unsettled is not None and self._unsettled @ shift.mean(axis=0) > 0:
            return []
        noise = float(np.sum(scale**2 * variances))
        if self._surprised < self._plant_after and not self._is_payload(
            states, scale, shift, noise
        ):
            return []
        self.calm()
        self.touched = False
        self._unsettled = shift.mean(axis=0)
        return list(samples)

    def _is_payload(self, states: Array, scale: Array, shift: Array, noise: float) -> bool:
        effect = self._trend.regressor(states)[:, :, self._mass_terms] * scale[:, None]
        effect, target = effect.reshape(shift.size, -1), shift.ravel()
        left = target - effect @ np.linalg.lstsq(effect, target, rcond=1e-2)[0]
        return bool(left @ left <= UNEXPLAINED * (target @ target) + 2 * noise)
