"""What sections 6.1.3 and 6.2.3 share: one lap of time-triggered learning, and its bound."""

from dataclasses import replace
from functools import cache

import numpy as np

from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.online_tube import SampleError, online_tube
from gp_control.bounds.tracking import Tube
from gp_control.control.prior import squared_exponential
from gp_control.laws.example import CIRCLE, DRIFT_SLOPE, LAP, cascade_gains, drift
from gp_control.laws.law import ControlLaw
from gp_control.regression.kernels import covariance
from gp_control.regression.loggp import LoGGP
from gp_control.reproduce.offline import grid

SAMPLE_PERIOD, SAMPLES = 0.01, 630
LOOP = LinearLoop.integrators(cascade_gains(10, 5))
START = CIRCLE.at(0.0)[:2]
KERNEL = squared_exponential(1.0, np.array([0.86, 2.04]), range(2))
SETTING = """Poles at −10 and −5, one lap, a sample every 10 ms. The kernel has σ_f = 1 and the
lengthscales of 4.3.5, exchanged: as printed, f's norm is 17 times larger.
As in the thesis, Γ is 1.5 times an estimate."""


@cache
def norm_estimate() -> float:
    """Γ: 1.5 times the norm of the function that meets f on a grid around the circle."""
    points = grid(*[np.linspace(-2.5, 2.5, 20)] * 2)
    gram = covariance(KERNEL, points, points) + 1e-6 * np.eye(len(points))
    return 1.5 * float(np.sqrt(drift(points) @ np.linalg.solve(gram, drift(points))))


def new_law(noise_std: float) -> ControlLaw:
    """With an exact GP that has room for the lap."""
    return ControlLaw(LOOP, LoGGP(KERNEL, noise_std, leaf_size=SAMPLES, inputs=2, redundancy=0.0))


def lap_tube(error: SampleError, delay: float = 0.0) -> Tube:
    """Propositions 6.1 and 6.2, with the loop's exact response in place of κ/λ."""
    return online_tube(
        LOOP,
        replace(error, function_slope=DRIFT_SLOPE),
        duration=LAP,
        sample_period=max(SAMPLE_PERIOD, delay),
        speed=CIRCLE.speed,
        reach=3.0,
        computing_time=delay,
    )
