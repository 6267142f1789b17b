"""An anytime-valid test of a model's predictions against what then happens."""

import numpy as np

from gp_control.arrays import Array

ALTERNATIVE = 3.0  # The test is tuned to errors this many times the predicted.


class CalibrationTest:
    """Detects that innovations z = (y − μ)/σ have become larger than the model predicts.

    If z given the past is normal with a variance of at most one, then
    exp(z²(1 − 1/s²)/2)/s has a mean of at most one, and its running product from any start is a
    supermartingale. By Ville's inequality it passes 1/α with probability at most α, however long
    it runs. `evidence` is the logarithm of the largest such product over all starts (CUSUM); a
    union bound over starts and outputs gives the threshold.

    Args:
        outputs: Number of innovations a sample. They may be correlated.
        samples: The test errs with probability `false_alarm` at most in any so many samples.
        false_alarm: That probability.
    """

    def __init__(self, outputs: int, samples: float, false_alarm: float) -> None:
        self.threshold = float(np.log(outputs * samples / false_alarm))
        self.evidence = np.zeros(outputs)
        self.samples = 0

    def observe(self, innovations: Array) -> None:
        """Take one sample's innovations (outputs,)."""
        self.samples += 1
        gain = innovations**2 * ((1 - ALTERNATIVE**-2) / 2) - np.log(ALTERNATIVE)
        # The cap lets the alarm end within a score of good samples, however large the fault was.
        self.evidence = np.minimum(np.maximum(self.evidence + gain, 0.0), 1.5 * self.threshold)

    def suspect(self) -> int | None:
        """The output with the most evidence against the model, if that is over the threshold."""
        worst = int(self.evidence.argmax())
        return worst if self.evidence[worst] > self.threshold else None
