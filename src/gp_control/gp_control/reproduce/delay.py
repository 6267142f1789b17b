"""Section 6.2.3: the learner's computing time, inside the feedback loop and beside it."""

from typing import NamedTuple

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.online_tube import SampleError
from gp_control.bounds.rkhs import rkhs_bound
from gp_control.bounds.smoothness import smoothness
from gp_control.laws.example import CIRCLE, DRIFT_SLOPE, LAP, drift, linearised_plant
from gp_control.laws.simulation import simulate
from gp_control.regression.loggp import LoGGP
from gp_control.reproduce import online
from gp_control.reproduce.offline import DELTA, DOMAIN, NOISE_STD
from gp_control.reproduce.result import Figure, Plot, Result, held_tube

DELAYS = (1e-4, 1e-3, 1e-2, 3e-2, 1e-1)
RUNS = 10
SETTING = f"""{online.SETTING} The noise is that of 3.1.4, and means are of {RUNS} runs. The bound
is the self-normalised one for each run's own samples, so it is a check and no certificate."""


class Lap(NamedTuple):
    times: Array
    error: Array
    model: LoGGP


def run(seed: int = 0, runs: int = RUNS) -> Result:
    beside, inside, bounds, laps = {}, {}, {}, {}
    seeds = range(seed * runs, (seed + 1) * runs)
    for delay in DELAYS:
        laps[delay] = [lap(delay, each, synchronous=False) for each in seeds]
        beside[delay] = np.mean([one.error.max() for one in laps[delay]])
        inside[delay] = np.mean([lap(delay, each, True).error.max() for each in seeds])
        if np.isfinite(radius := np.mean([checked_radius(one, delay) for one in laps[delay]])):
            bounds[delay] = float(radius)
    curves = {"asynchronous": beside, "synchronous": inside, "Proposition 6.2": bounds}
    plots = [
        Plot("Figure 6.9: a delay of 1 ms", "time, s", "‖e‖", {"error": laps[1e-3][0][:2]}, log=""),
        Plot(
            "Figure 6.10: largest error",
            "computing time, s",
            "‖e‖",
            {name: (list(curve), list(curve.values())) for name, curve in curves.items()},
            log="xy",
        ),
    ]
    least = DELAYS[0]
    late = np.mean([lap(0.01, each, True, reference_ahead=0.01).error.max() for each in seeds])
    figures = [
        Figure("asynchronous error, 1 ms / 0.1 ms", "almost 1", beside[1e-3] / beside[least]),
        Figure("asynchronous error, 100 ms / 0.1 ms", "about 10", beside[0.1] / beside[least]),
        Figure("synchronous / asynchronous, 0.1 ms", "almost 1", inside[least] / beside[least]),
        Figure(
            "synchronous / asynchronous, 10 ms",
            "well above 1",
            inside[0.01] / beside[0.01],
            "Here state and reference are equally late, which only costs phase. The thesis does "
            "not say which reference its late feedback uses.",
        ),
        Figure(
            "the same, late state against the present reference",
            "well above 1",
            late / beside[0.01],
            "That adds speed × delay to the error, and gives what the thesis describes.",
        ),
        Figure("largest error at 100 ms, asynchronous", "stable", beside[0.1]),
        Figure("largest error at 100 ms, synchronous", "unstable", inside[0.1]),
        Figure("Proposition 6.2, 1 ms", "conservative", bounds[1e-3]),
        Figure(
            "longest delay with a bound, s",
            "plotted",
            max(bounds),
            "Beyond it the error between samples feeds back with a gain above 1.",
        ),
    ]
    return Result(plots, figures, SETTING)


def checked_radius(one: Lap, delay: float) -> float:
    """Proposition 6.2. β only grows with the samples, and at each one σ is at most the noise."""
    slope = rkhs_bound(one.model, DOMAIN, DELTA, norm=online.norm_estimate()).slope[0]
    size = NOISE_STD * slope / smoothness(online.KERNEL, DOMAIN).slope
    tube = online.lap_tube(SampleError(size, slope, DRIFT_SLOPE, online.SAMPLES), delay)
    if tube.valid:
        held_tube(f"Proposition 6.2 for the delay {delay:g}", tube, one.times, one.error)
    return tube.radius.max()


def lap(delay: float, seed: int, synchronous: bool, reference_ahead: float = 0.0) -> Lap:
    """Each computation takes `delay`, and learns the newest sample that is due.

    It compares the state with the reference of `reference_ahead` seconds later.
    """
    law, random = online.new_law(NOISE_STD), np.random.default_rng(seed)
    rate = max(1000.0, 1 / delay)
    computing, sampling = round(delay * rate), round(max(online.SAMPLE_PERIOD, delay) * rate)
    ready = pending = 0.0

    def control(t: float, state: Array) -> float:
        nonlocal ready, pending
        tick, target = round(t * rate), CIRCLE.at(t + reference_ahead)
        feedback = target[2] - law.loop.gains @ (state - target[:2])
        if tick % sampling == 0:
            law.model.add(state, drift(state) + NOISE_STD * random.normal())
        if tick % computing == 0:
            result = synchronous * feedback - law.estimate(state)[0]
            ready, pending = pending if tick else result, result
        return ready if synchronous else feedback + ready

    run = simulate(linearised_plant, control, online.START, LAP, rate)
    return Lap(run.times, np.linalg.norm(run.errors(CIRCLE), axis=1), law.model)
