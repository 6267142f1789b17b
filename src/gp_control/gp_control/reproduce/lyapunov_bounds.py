"""Section 3.2.4: Lyapunov bounds for feedback linearisation, with the gain learned and known."""

from dataclasses import replace

import numpy as np

from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.lyapunov_tubes import Quadratic, affine_profile, decay_tube, level_set_tube
from gp_control.laws.example import CIRCLE, cascade_gains, drift
from gp_control.laws.law import ControlLaw
from gp_control.reproduce import level_search as search
from gp_control.reproduce import offline
from gp_control.reproduce.offline import DELTA, GAIN, PATH, STEP
from gp_control.reproduce.result import Figure, Plot, Result, held, held_tube

SETTING = """98 samples with a learned gain, then 49 on half of the states with a known one. The
noise is that of 3.1.4. The kernels are fitted to the samples, so these are no certificates."""
COARSE = "V can grow only on a sliver about the reference, which the thesis's cells of 0.05 miss."
FAR = """V goes with the square of the model's error, which is bounded at 13 deviations. From a
start on the reference, the thesis's own bound of 0.274 takes a steady model error of 3.3, as large
as f. It prints neither its start nor the plot's scale."""
UNPROVED = """A search can miss the highest level. A proof needs slopes between the points, and with
those the level leaves the domain."""


def run(seed: int = 0) -> Result:
    result = Result([], [], SETTING)
    _learned_gain(result, seed)
    _known_gain(result, seed)
    return result


def _learned_gain(result: Result, seed: int) -> None:
    model, function = search.grid_model(seed), Quadratic(search.LOOP)
    times, errors = offline.follow_circle(search.learned_law(model))
    error, path = np.linalg.norm(errors, axis=1), np.column_stack([PATH, np.ones(len(PATH))])
    f, g = (bound.along(path, STEP, CIRCLE.speed)[0] for bound in search.component_bounds(model))
    profile = affine_profile(search.LOOP, f, g, CIRCLE.drive, search.NOMINAL_GAIN)
    if (proved := level_set_tube(function, [profile])).valid:
        held_tube("level-set tube", proved, times, error)
    printed = search.printed_errors(model)
    cases = {
        "as printed": (search.highest_level(printed, rings=False), "conservative", ""),
        "on rings": (search.highest_level(printed, rings=True), "not given", COARSE),
        "on rings, our β": (
            search.highest_level(search.library_errors(model), rings=True),
            "not given",
            "",
        ),
    }
    curves = {"error": (times, error)}
    result.figures.append(Figure("learned gain: largest error", "plotted", error.max()))
    for case, (level, thesis, note) in cases.items():
        name, radius = f"Corollary 3.1, {case}", function.radius(level)
        curves[name] = times, held(name, error, np.full_like(error, radius))
        result.figures.append(Figure(name, thesis, radius, note))
    result.plots.append(Plot("Figure 3.7, top: learned gain", "time, s", "‖e‖", dict(curves)))
    reached = ((errors @ function.matrix) * errors).sum(axis=1).max() / cases["as printed"][0]
    result.figures.append(
        Figure("largest V / its bound as printed", "quite close to 1", reached, FAR)
    )
    result.figures.append(
        Figure("Corollary 3.1, proved", "not given", proved.radius.max(), UNPROVED)
    )


def _known_gain(result: Result, seed: int) -> None:
    inputs = offline.grid(np.linspace(0, 2.5, 7), search.SAMPLE_AXIS)
    model = offline.likeliest_model(inputs, drift(inputs), seed)
    loop = LinearLoop.integrators(cascade_gains(100, 1))
    times, errors = offline.follow_circle(ControlLaw(loop, model, GAIN))
    error, function = np.linalg.norm(errors, axis=1), Quadratic(loop)
    (profile,) = bayesian_bound(model, Box([-10, -10], [10, 10]), DELTA).along(
        PATH, STEP, CIRCLE.speed
    )
    curves, ticks = {"error": (times, error)}, (len(times) - 1) // len(profile.size)
    for length in (0.25, 2.5):
        steps, pieces = round(length / STEP), []
        for first in range(0, len(profile.size), steps):
            part = replace(profile, size=profile.size[first : first + steps])
            rows = slice(first * ticks, (first + steps) * ticks)
            tube = decay_tube(function, [part], errors[rows.start])
            pieces.append(
                held_tube("Corollary 3.2", tube, times[rows] - times[rows.start], error[rows])
            )
        curves[f"Corollary 3.2, anew every {length:g} s"] = times[:-1], np.concatenate(pieces)
    _, short, long = (curve for _, curve in curves.values())
    result.plots.append(Plot("Figure 3.9: known gain", "time, s", "‖e‖", dict(curves)))
    result.figures.extend(
        [
            Figure("known gain: largest error", "plotted", error.max()),
            Figure("2‖Pb‖L in (3.78)", "below 1", function.gradient * profile.slope),
            Figure("Corollary 3.2, largest", "above Corollary 3.1", long.max()),
            Figure(
                "Corollary 3.2, mean for 2.5 s / for 0.25 s", "above 1", long.mean() / short.mean()
            ),
        ]
    )
