"""The setting that sections 4.2.4 and 4.3.5 share."""

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.control.prior import squared_exponential
from gp_control.laws.example import CIRCLE, LAP, cascade_gains, drift, linearised_plant
from gp_control.laws.law import ControlLaw
from gp_control.laws.simulation import Run, simulate
from gp_control.laws.strategies import Measure
from gp_control.reproduce.offline import NOISE_STD

LARGEST_DRIFT, REACH = 3.0, 3.0
KERNEL = squared_exponential(1.7, np.array([2.04, 0.86]), range(2))
PRIOR = (
    "The prior has the lengthscales that 4.3.5 prints, though f would fit them better exchanged. "
    "Its deviation is not printed; we take 1.7, the RMS of f."
)


def sensor(seed: int, noise_std: float = NOISE_STD) -> Measure:
    random = np.random.default_rng(seed)
    return lambda state: float(drift(state) + noise_std * random.normal())


def equal_poles(gain: float) -> LinearLoop:
    return LinearLoop.integrators(cascade_gains(gain, gain))


def lap(law: ControlLaw) -> Run:
    """One lap from a start on the reference, with the model as it is."""
    start = CIRCLE.at(0.0)[:-1]
    return simulate(linearised_plant, lambda t, x: law.command(x, CIRCLE.at(t)), start, LAP)


def error_norms(run: Run) -> Array:
    return np.linalg.norm(run.errors(CIRCLE), axis=1)


def exponent(x: Array, y: Array) -> float:
    """The p of the best y = c·xᵖ."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])
