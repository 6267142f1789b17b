"""Section 6.1.3: synchronous learning from states with bounded noise."""

from dataclasses import replace

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.rkhs import sample_error
from gp_control.laws.example import CIRCLE, DRIFT_SLOPE, LAP, drift, linearised_plant
from gp_control.laws.simulation import simulate
from gp_control.reproduce import online
from gp_control.reproduce.offline import DOMAIN
from gp_control.reproduce.perturbed_loop import exponent
from gp_control.reproduce.result import Figure, Plot, Result, held_tube

LEVELS = np.array([1e-4, 3e-4, 1e-3, 3e-3, 1e-2])
RATE, RUNS = 1000.0, 10


def run(seed: int = 0, runs: int = RUNS) -> Result:
    errors, bounds = [], []
    for level in LEVELS:
        noise_std = level * (DRIFT_SLOPE + 1) * np.sqrt(online.SAMPLES)
        state_noise, model = np.sqrt(2) * level, online.new_law(noise_std).model
        off_by = level + DRIFT_SLOPE * state_noise
        near = sample_error(model, DOMAIN, norm=online.norm_estimate(), noise_bound=off_by)
        tube = online.lap_tube(replace(near, state_noise=state_noise))
        laps = [_lap(level, noise_std, seed * runs + run) for run in range(runs)]
        for times, error in laps:
            held_tube(f"Proposition 6.1 for the noise {level:g}", tube, times, error)
        errors.append(np.mean([error.max() for _, error in laps]))
        bounds.append(tube.radius.max())
    by_level = {"largest error": (LEVELS, errors), "Proposition 6.1": (LEVELS, bounds)}
    plots = [
        Plot("Figure 6.2: noise up to 0.01", "time, s", "‖e‖", {"error": laps[0]}, log=""),
        Plot(f"Figure 6.3: mean of {runs} runs", "noise bound", "‖e‖", dict(by_level), log="xy"),
    ]
    figures = [
        Figure("largest error, noise up to 0.0001", "almost negligible", errors[0]),
        Figure("largest error, noise up to 0.01", "plotted", errors[-1]),
        Figure(
            "exponent of its growth with the noise", "about 1", exponent(LEVELS, np.array(errors))
        ),
        Figure("Proposition 6.1, noise up to 0.01", "conservative", bounds[-1]),
    ]
    return Result(plots, figures, online.SETTING)


def _lap(level: float, noise_std: float, seed: int) -> tuple[Array, Array]:
    law, random = online.new_law(noise_std), np.random.default_rng(seed)

    def control(t: float, state: Array) -> float:
        measured = state + random.uniform(-level, level, 2)
        if round(t * RATE) % round(online.SAMPLE_PERIOD * RATE) == 0:
            law.model.add(measured, drift(state) + random.uniform(-level, level))
        return law.command(measured, CIRCLE.at(t))

    lap = simulate(linearised_plant, control, online.START, LAP, RATE)
    return lap.times, np.linalg.norm(lap.errors(CIRCLE), axis=1)
