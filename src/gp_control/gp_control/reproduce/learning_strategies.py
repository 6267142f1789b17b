"""Section 4.3.5: learning by the clock, on events, and in episodes."""

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.requirements import Confidence, gain_against, sufficient_period
from gp_control.bounds.triggered import (
    event_triggered_bound,
    inter_event_time,
    least_error,
    time_triggered_bound,
)
from gp_control.laws.example import CIRCLE, LAP, cascade_gains, linearised_plant
from gp_control.laws.law import ControlLaw
from gp_control.laws.simulation import Run, simulate
from gp_control.laws.strategies import Episodes, OnlineLearning, exact_model
from gp_control.reproduce import perturbed_loop as setting
from gp_control.reproduce.offline import DELTA, DOMAIN, NOISE_STD
from gp_control.reproduce.perturbed_loop import KERNEL, error_norms, sensor
from gp_control.reproduce.result import Figure, Plot, Result, held

LOOP, START = LinearLoop.integrators(cascade_gains(10, 5)), CIRCLE.at(0.0)[:-1]
RUN = {"duration": LAP, "speed": CIRCLE.speed, "reach": setting.REACH}
RUNS, ROOM = 3, 1400
PERIODS = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2])
DESIRED = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8])
TOLERANCE, CONTRACTION = 0.004, 0.95


def run(seed: int = 0) -> Result:
    seeds = range(seed * RUNS, (seed + 1) * RUNS)
    parts = [by_the_clock(seeds), on_events(seeds), in_episodes(seed)]
    return Result(
        [plot for part in parts for plot in part.plots],
        [figure for part in parts for figure in part.figures],
        f"{setting.PRIOR} The loop runs at 1 kHz for one lap. Curves are means of {RUNS} "
        "runs, where the thesis has 10 and 100, and bounds are checked on each.",
    )


def _online(seed: int, first: int, **trigger: float) -> tuple[Run, Array]:
    """A lap after `first` samples at the start, and the times of its samples."""
    law, measure = ControlLaw(LOOP, exact_model(KERNEL, NOISE_STD, ROOM)), sensor(seed)
    for _ in range(first):
        law.model.add(START, measure(START))
    learning = OnlineLearning(law, CIRCLE, measure, **trigger)
    return simulate(linearised_plant, learning, START, LAP), np.array(learning.times)


def by_the_clock(seeds: range) -> Result:
    """Figures 4.8 and 4.9."""
    bounds, peaks, courses = [], [], {}
    for period in PERIODS:
        confidence = Confidence(KERNEL, NOISE_STD, DOMAIN, DELTA, int(LAP / period) + 1)
        guarantee, first = time_triggered_bound(confidence, LOOP, period, **RUN)
        runs = [_online(seed, first - 1, period=period)[0] for seed in seeds]
        errors = np.array([error_norms(one) for one in runs])
        bounds.append(held("time-triggered bound", errors, np.array(guarantee.radius)))
        peaks.append(errors.max(axis=1).mean())
        if period in (0.01, 0.1):
            courses[f"every {period:g} s"] = runs[0].times[1:], errors[0, 1:]
    curves = {"Theorem 4.4": (PERIODS, bounds), "largest error": (PERIODS, peaks)}
    rates = [setting.exponent(PERIODS[:3], np.array(values[:3])) for values in (bounds, peaks)]
    return Result(
        [
            Plot("Time-triggered learning", "time, s", "‖e‖", courses, ""),
            Plot("Error and sampling period", "period, s", "‖e‖", curves, "xy"),
        ],
        [
            Figure(
                "Time-triggered: p in bound ∝ periodᵖ, up to 20 ms",
                "falls with the period",
                rates[0],
                "Steeper than the error, since the speed that the bound allows for grows with the "
                "bound. From 50 ms on it is the prior's.",
            ),
            Figure("Time-triggered: p in error ∝ periodᵖ", "at a similar rate", rates[1]),
            Figure("Time-triggered: bound over error at 10 ms", "above 1", bounds[1] / peaks[1]),
        ],
    )


def on_events(seeds: range) -> Result:
    """Figures 4.10 to 4.12."""
    confidence = Confidence(KERNEL, NOISE_STD, DOMAIN, DELTA, 100_000)
    rows, covered = [], 0
    for desired in DESIRED:
        runs, events = zip(*(_online(s, 0, desired_error=desired) for s in seeds), strict=True)
        errors = np.array([error_norms(one) for one in runs])
        gaps = np.array([np.diff(times).min(initial=LAP) for times in events])
        radius = event_triggered_bound(confidence, LOOP, desired, **RUN).radius
        if np.isfinite(radius):
            covered += 1
            held("event-triggered bound", errors, np.array(radius))
            least = inter_event_time(confidence, LOOP, desired, CIRCLE.speed)
            held("inter-event time", np.array(least), gaps)
        rows.append((errors.max(axis=1).mean(), np.mean([*map(len, events)]), gaps.mean()))
        if desired == 0.1:
            times, samples, worst = runs[0].times, events[0], errors.max()
            modal = np.array([LOOP.modal_size(error) for error in runs[0].errors(CIRCLE)])
            course = {"‖e‖": (times, errors[0]), "‖U‖‖U⁻¹e‖": (times, modal)}
    peaks, counts, gaps = np.transpose(rows)
    curves = {"largest error": (DESIRED, peaks), "desired error": (DESIRED, DESIRED)}
    effort = {"events": (DESIRED, counts), "least time between two, s": (DESIRED, gaps)}
    threshold = 0.1 / np.linalg.norm(np.linalg.eig(LOOP.matrix)[1], 2)
    return Result(
        [
            Plot("Event-triggered learning for an error of 0.1", "time, s", "", course, ""),
            Plot("Error with events", "desired error", "‖e‖", curves, "xy"),
            Plot("Events", "desired error", "", effort, "xy"),
        ],
        [
            Figure(
                "Events: threshold on ‖U⁻¹e‖ for an error of 0.1",
                "0.074",
                threshold,
                "The printed poles, −10 and −5, give ‖U‖ = 1.41. Poles at −5 and −1 give 1.35 and "
                "0.0739, so the thesis's figure may be for other gains than its text.",
            ),
            Figure("Events: largest error for that threshold", "under 0.1", worst),
            Figure("Events: samples for that threshold", "few", len(samples)),
            Figure(
                "Events: least error that Theorem 4.5 guarantees",
                "conservative",
                least_error(confidence, LOOP),
                f"It covers {covered} of the {len(DESIRED)} desired errors; the others are "
                "results of the simulation alone.",
            ),
        ],
    )


def in_episodes(seed: int) -> Result:
    """Figures 4.14 and 4.15."""
    plan = Episodes(
        KERNEL, NOISE_STD, DOMAIN, setting.equal_poles, TOLERANCE, contraction=CONTRACTION
    )
    errors, speeds = [], []

    def drive(law: ControlLaw) -> Run:
        lap = setting.lap(law)
        errors.append(error_norms(lap).max())
        speeds.append(np.linalg.norm(np.diff(lap.states, axis=0), axis=1).max() / lap.times[1])
        return lap

    episodes = plan.learn(CIRCLE, drive, sensor(seed))
    drive(episodes[-1].law)
    bounds, periods = np.array([(episode.bound, episode.period) for episode in episodes]).T
    numbers = np.arange(len(episodes))
    promised = bounds[0] * CONTRACTION**numbers
    held("episodic bound", np.array(errors), bounds)
    held("episodes' contraction", bounds, promised)
    least = np.array([sufficient_period(plan.confidence, v, max(speeds)) for v in bounds[:-1]])
    held("sufficient period", least, periods[1:])
    curves = {"bound": (numbers, bounds), "Theorem 4.6": (numbers, promised)}
    sampling = {"used": (bounds[1:], periods[1:]), "Proposition 4.4": (bounds[1:], least)}
    unaided = gain_against(setting.equal_poles, setting.LARGEST_DRIFT, TOLERANCE)
    return Result(
        [
            Plot("Episodic learning", "episode", "‖e‖", curves | {"error": (numbers, errors)}),
            Plot("Sampling period of the episodes", "bound", "period, s", sampling, "xy"),
        ],
        [
            Figure(
                f"Episodes until the bound is {TOLERANCE:g}",
                f"at most {plan.most} (Theorem 4.6)",
                len(episodes) - 1,
                "Early samples gain more than they must, and our line search has steps of 5 %.",
            ),
            Figure("Episodes: last bound over error", "above 1", bounds[-1] / errors[-1]),
            Figure(
                "Episodes: gain without a model over gain with one",
                "far above 1",
                unaided / plan.gain,
                "The thesis's k_c = θ̃ makes a double pole, for which its eigenvector bound does "
                "not exist. We use the exact response.",
            ),
            Figure(
                "Episodes: last period over Proposition 4.4's",
                "far above 1",
                periods[-1] / least[-1],
            ),
        ],
    )
