"""Section 3.2.4: Lyapunov bounds for feedback linearisation, with the gain learned and known."""

from dataclasses import replace

import numpy as np
from gpytorch.kernels import Kernel

from gp_control.arrays import Array
from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box
from gp_control.bounds.error_bound import ErrorBound
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.lyapunov_tubes import Quadratic, affine_profile, decay_tube, level_set_tube
from gp_control.laws.example import CIRCLE, LEAST_GAIN, cascade_gains, drift, input_gain
from gp_control.laws.law import ControlLaw, LearnedGain, affine_kernel
from gp_control.regression.loggp import LoGGP
from gp_control.reproduce import offline
from gp_control.reproduce.offline import DELTA, GAIN, PATH, STEP
from gp_control.reproduce.result import Figure, Plot, Result, held, held_tube

NOMINAL_GAIN = 20.0
AXIS = np.linspace(-2.5, 2.5, 7)
SETTING = """98 samples with a learned gain, then 49 on half of the states with a known one. The
noise is that of 3.1.4. The kernels are fitted to the samples, so these are no certificates."""


def run() -> Result:
    result = Result([], [], SETTING)
    _learned_gain(result)
    _known_gain(result)
    return result


def _kernel(logs: Array) -> Kernel:
    return affine_kernel(offline.state_kernel(logs[:3]), offline.state_kernel(logs[3:]), 2)


def grid_model() -> LoGGP:
    """f and g − `NOMINAL_GAIN`, fitted to 49 states with two commands each."""
    inputs = offline.grid(AXIS, AXIS, np.array([0.0, 5.0]))
    values = drift(inputs) + (input_gain(inputs) - NOMINAL_GAIN) * inputs[:, 2]
    return offline.likeliest_model(inputs, values, _kernel, 6)


def _component_bounds(model: LoGGP) -> list[ErrorBound]:
    domain = Box([-2.5, -2.5, 1], [2.5, 2.5, 1])
    return [bayesian_bound(model, domain, DELTA / 2, component=term) for term in (0, 1)]


def grid_level(model: LoGGP, loop: LinearLoop, offsets: Array | None = None) -> float:
    """The highest V that meets (3.62) at 100 times, on the thesis's grid of 10,000 states.

    With `offsets` (n, 2), the states are those around the reference instead.
    """
    axis, matrix, level = np.linspace(-2.5, 2.5, 100), Quadratic(loop).matrix, 0.0
    bounds, states = _component_bounds(model), offline.grid(axis, axis)
    for time in np.linspace(0, 2 * np.pi, 100):
        target = CIRCLE.at(time)
        if offsets is not None or time == 0:
            states = states if offsets is None else target[:2] + offsets
            points = np.column_stack([states, np.ones(len(states))])
            (mean, radius), (gain, spread) = (np.squeeze(b.predict(points)) for b in bounds)
        errors = states - target[:2]
        commands = (target[2] - errors @ loop.gains - mean) / (NOMINAL_GAIN + gain)
        slopes = errors @ matrix
        push = 2 * abs(slopes[:, 1]) * (radius + spread * abs(commands))
        grows = push >= (errors**2).sum(axis=1)
        level = (slopes * errors).sum(axis=1).max(where=grows, initial=level)
    return level


def _learned_gain(result: Result) -> None:
    model, loop = grid_model(), LinearLoop.integrators(cascade_gains(30, 5))
    law = ControlLaw(loop, model, LearnedGain(NOMINAL_GAIN, LEAST_GAIN))
    times, errors = offline.follow_circle(law)
    error, function = np.linalg.norm(errors, axis=1), Quadratic(loop)
    level, path = grid_level(model, loop), np.column_stack([PATH, np.ones(len(PATH))])
    f, g = (bound.along(path, STEP, CIRCLE.speed)[0] for bound in _component_bounds(model))
    proved = level_set_tube(function, [affine_profile(loop, f, g, CIRCLE.drive, NOMINAL_GAIN)])
    if proved.valid:
        held_tube("level-set tube", proved, times, error)
    on_grid = held("grid's level", error, np.full_like(error, function.radius(level)))
    curves = {"error": (times, error), "Corollary 3.1, on the grid": (times, on_grid)}
    result.plots.append(Plot("Figure 3.7, top: learned gain", "time, s", "‖e‖", dict(curves)))
    reached = ((errors @ function.matrix) * errors).sum(axis=1).max()
    finer = function.radius(
        grid_level(model, loop, offline.grid(*[np.linspace(-0.05, 0.05, 41)] * 2))
    )
    held("finer grid's level", error, np.array(finer))
    result.figures.extend(
        [
            Figure("learned gain: largest error", "plotted", error.max()),
            Figure("Corollary 3.1, on the grid", "conservative", function.radius(level)),
            Figure(
                "Corollary 3.1, on a grid 20 times finer",
                "not given",
                finer,
                "V can grow only within about 0.02 of the reference, and the thesis's grid has "
                "cells of 0.05.",
            ),
            Figure(
                "largest V / its bound on the grid",
                "close to 1",
                reached / level,
                "V goes with the square of the model's error, and that is bounded at "
                "about seven deviations for each of f and g.",
            ),
            Figure(
                "Corollary 3.1, proved",
                "not given",
                proved.radius.max(),
                "A grid can miss the highest level. A proof needs slopes between its points, "
                "and with those the level leaves the domain.",
            ),
        ]
    )


def _known_gain(result: Result) -> None:
    inputs = offline.grid(np.linspace(0, 2.5, 7), AXIS)
    model, loop = (
        offline.likeliest_model(inputs, drift(inputs)),
        LinearLoop.integrators(cascade_gains(100, 1)),
    )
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
