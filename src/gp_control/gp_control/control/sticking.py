"""How much each joint sticks, as far as the model knows, and what that makes of a sample."""

from collections.abc import Callable

import numpy as np

from gp_control.arrays import Array
from gp_control.control.friction import LEVEL_MARGIN
from gp_control.control.trend import FRICTION, STEP, Trend

UNSEEN_STEP = 1 / 3  # Of its prior deviation: the most that doubt adds to a joint's step.
NO_STEP = 0.1  # Share of a joint's friction that doubt may leave for a step that counts as none.
AT_REST = 0.9  # Share of a sample in which a joint has no direction.


class FrictionEstimate:
    """Samples show the sum of the step and the narrowest rounded step far better than either.

    So all of that sum is taken for a step, or more if there is one and it is clearly larger.

    Args:
        trend, parameters: The model's trend, and its mean.
        rows: (terms, n, weights): map the model's weights to the terms from `FRICTION` on.
        std: The posterior standard deviations of such rows.

    Attributes:
        stepless: (n,), the joints whose step comes out below zero, as it does when friction
            builds up slowly. It is left out: its uncertainty would widen the tube at each reversal.
    """

    def __init__(
        self, trend: Trend, parameters: Array, rows: Array, std: Callable[[Array], Array]
    ) -> None:
        self._trend, self._parameters = trend, parameters
        rows = rows[: STEP - FRICTION + 1].copy()
        rows[0] += rows[-1]
        self._std = std(rows.reshape(-1, rows.shape[2])).reshape(rows.shape[:2])
        self._prior_std = np.sqrt((rows[-1] ** 2).sum(axis=1))
        terms = trend.joint_terms(parameters)
        self._sum, clearly = terms[FRICTION] + terms[STEP], terms[STEP] - 2 * self._std[-1]
        self._step = np.where(self._sum > 0, np.maximum(clearly, self._sum), self._sum)
        level = terms[FRICTION : STEP + 1].sum(axis=0)
        self.stepless = (self._sum < 0) & (
            np.maximum(self._sum + self._std[0], 0) < NO_STEP * level
        )

    def step(self, unseen: Array | float = UNSEEN_STEP) -> Array:
        """The most (n,) that friction is taken to jump from rest, N·m.

        Two standard deviations are added, up to the share `unseen` of the prior's.
        """
        doubt = np.minimum(2 * self._std[0], unseen * self._prior_std)
        step = np.maximum(self._step + doubt, LEVEL_MARGIN * np.maximum(self._step, 0.0))
        return step * ~self.stepless

    def parameters(self) -> Array:
        """The trend with that step, and with no fall of friction that lies within its noise.

        The prior lets friction fall with speed as readily as rise, which real friction does not.
        """
        parameters = self._parameters.copy()
        terms = self._trend.joint_terms(parameters)
        terms[STEP] = np.maximum(self._step, 0.0) * ~self.stepless
        terms[FRICTION] = self._sum - terms[STEP]
        rounded, std = terms[FRICTION:STEP], self._std[:-1]
        rounded *= np.where(rounded < 0, 1 - (std / np.maximum(-rounded, std)) ** 2, 1.0)
        return parameters

    def hold_variance(self, resting: Array) -> Array:
        """What friction adds to a sample in which joints have no direction for a share (n,) of it.

        A joint that starts or stops shows nothing of its step, so more doubt counts. One that rests
        must still be surprised by a push.
        """
        unseen = np.where(resting < AT_REST, 1.0, UNSEEN_STEP)
        return (resting * self.step(unseen)) ** 2 / 3
