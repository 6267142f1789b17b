"""Section 5.2.4: four agents, each with data from one quadrant."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box
from gp_control.bounds.error_bound import ErrorBound
from gp_control.bounds.tracking import ErrorProfile
from gp_control.cooperative.agent import Agent
from gp_control.cooperative.example import FUNCTION_SLOPE, LAP, leader, sector_model, unknown
from gp_control.cooperative.law import FollowerLaw
from gp_control.cooperative.network import Network
from gp_control.cooperative.prediction_bound import consensus_bound, prediction_bound
from gp_control.cooperative.settings import FleetSettings
from gp_control.cooperative.simulation import Field, FleetRun, Pooling, integrate, shares, simulate
from gp_control.cooperative.tubes import lyapunov_tube, mode_tube
from gp_control.regression.loggp import LoGGP
from gp_control.reproduce.result import Figure, Plot, Result, held

DELTA = 0.1
DOMAIN = Box([-1.1, -1.1], [1.1, 1.1])
RECORD_RATE = 500.0
SETTLED = 0.1  # s after which the first agreement no longer counts in a figure
PANELS = {
    "Figure 5.10: the first agent's prediction": ("|f − μ|", ("prediction",)),
    "Figure 5.11: tracking": ("‖e‖", ("tracking", "Theorem 5.5, pooled", "mode tube, pooled")),
}


class Experiment(NamedTuple):
    """Each curve has one row for each of `times`, and one column an agent if it has columns."""

    times: Array
    curves: dict[str, Array]
    figures: list[Figure]


def run(seed: int = 0) -> Result:
    times, curves, figures = run_experiment(seed)
    first = {name: (times, curve.reshape(len(times), -1)[:, 0]) for name, curve in curves.items()}
    plots = [
        Plot(title, "time, s", label, {n: xy for n, xy in first.items() if n.startswith(starts)})
        for title, (label, starts) in PANELS.items()
    ]
    return Result(plots, figures, "One lap, with the agents starting on the leader.")


def run_experiment(seed: int = 0) -> Experiment:
    """Pool four quadrants' models along the leader's path, then follow it with them.

    The thesis does not say where its agents start. Here they start on the leader, and run one lap.
    Raises if any error passes its bound.
    """
    times = np.arange(round(LAP * RECORD_RATE) + 1, dtype=np.float64) / RECORD_RATE
    fleet = _Fleet([sector_model(agent, seed=seed) for agent in range(4)], times)
    result = Experiment(times, {}, [])
    _predict(fleet, result)
    _track(fleet, result)
    _sample(fleet, result)
    return result


class _Fleet:
    def __init__(self, models: Sequence[LoGGP], times: Array) -> None:
        self.models, self.times = models, times
        self.network = Network.from_settings(FleetSettings())
        self.bounds: list[ErrorBound] = [
            bayesian_bound(model, DOMAIN, DELTA / len(models), function_slope=FUNCTION_SLOPE)
            for model in models
        ]

    def run(self, law: FollowerLaw | None, compensation: Pooling | Field) -> FleetRun:
        return integrate(self.network, law, compensation, unknown, leader, self.times)

    def own_means(self, states: Array) -> Array:
        own = shares(self.models, states)
        return own[..., 0] / own[..., 1]

    def own_radii(self, states: Array) -> Array:
        return np.hstack([bound.predict(states[:, m])[1] for m, bound in enumerate(self.bounds)])

    def pooled_radii(self, states: Array, gain: float) -> Array:
        own = shares(self.models, states)
        lag = consensus_bound(self.network, own, gain, RECORD_RATE, continuous=True)
        return prediction_bound(self.bounds, states, own, lag, FUNCTION_SLOPE)


def _rms(values: Array) -> Any:
    return np.sqrt(np.mean(values**2, axis=0))


def _predict(fleet: _Fleet, result: Experiment, gain: float = 1000.0) -> None:
    """Figure 5.10."""
    run, settled = fleet.run(None, Pooling(fleet.models, gain)), fleet.times >= SETTLED
    truth = unknown(run.states)
    pooled, own = abs(run.predictions - truth), abs(fleet.own_means(run.states) - truth)
    radii = held("pooled prediction's bound", pooled, fleet.pooled_radii(run.states, gain))
    own_radii = held("own prediction's bound", own, fleet.own_radii(run.states))
    result.curves.update(
        {
            "prediction error, pooled": pooled,
            "prediction bound, pooled": radii,
            "prediction error, own": own,
            "prediction bound, own": own_radii,
        }
    )
    average = shares(fleet.models, run.states).mean(axis=1)
    central = average[:, 0] / average[:, 1]
    printed = abs(np.diff(central)).max() * RECORD_RATE / (fleet.network.connectivity * gain)
    surest = own[np.arange(len(own)), own_radii.argmin(axis=1)]
    result.figures.extend(
        [
            Figure("RMS prediction error, pooled", "small all along", _rms(pooled).max()),
            Figure("own / pooled RMS error, least", "large", (_rms(own) / _rms(pooled)).min()),
            Figure(
                "pooled / surest agent's RMS error",
                "almost 1",
                _rms(pooled[settled]).max() / _rms(surest[settled]),
                "Where two quadrants meet, pooling averages two agents' noise.",
            ),
            Figure("pooled bound, least", "almost constant", radii[settled].min()),
            Figure(
                "pooled bound, largest",
                "almost constant",
                radii[settled].max(),
                "It peaks on the axes, where the path touches the corners of two quadrants.",
            ),
            Figure("own bound, largest", "varies strongly", own_radii.max()),
            Figure(
                "consensus error / its term in (5.49)",
                "at most 1",
                abs(run.predictions - central[:, None])[settled].max() / printed,
                "The printed term has the pooled mean's slope; the shares move faster than that.",
            ),
        ]
    )


def _track(fleet: _Fleet, result: Experiment, gain: float = 50_000.0) -> None:
    """Figure 5.11. The model error is bounded at the states that each run has visited."""
    law, curves = FollowerLaw(1000.0, [1.75]), result.curves
    cases: dict[str, tuple[Pooling | Field, Field]] = {
        "exact": (unknown, lambda states: 0 * unknown(states)),
        "pooled": (Pooling(fleet.models, gain), lambda states: fleet.pooled_radii(states, gain)),
        "own": (fleet.own_means, fleet.own_radii),
        "none": (lambda states: 0 * unknown(states), lambda states: abs(unknown(states))),
    }
    drive = abs(np.array([leader(time).drive for time in fleet.times]))
    drive = np.maximum(drive[:-1], drive[1:]) + 0.5 / RECORD_RATE
    for name, (compensation, radii) in cases.items():
        run = fleet.run(law, compensation)
        curves[f"tracking error, {name}"] = error = run.tracking_error(leader)
        size = np.linalg.norm(radii(run.states), axis=1)
        size = np.maximum(size[:-1], size[1:])
        profile = ErrorProfile(1 / RECORD_RATE, size, 0.0, np.finfo(float).max, DELTA)
        tubes = {
            "Theorem 5.5": lyapunov_tube(fleet.network, law, profile, drive, weight=600.0),
            "mode tube": mode_tube(fleet.network, law, profile, drive),
        }
        for kind, tube in tubes.items():
            radius = np.append(tube.radius, tube.radius[-1])
            curves[f"{kind}, {name}"] = held(f"{kind} for the model {name!r}", error, radius)
    exact, settled = _rms(curves["tracking error, exact"]), fleet.times >= SETTLED
    told = {"pooled": "almost 1", "own": "significantly above 1", "none": "above the own model's"}
    note = "The law has no feedforward, so the leader's acceleration leaves this error."
    result.figures.append(Figure("RMS tracking error, exact model", "plotted", exact, note))
    for name, thesis in told.items():
        ratio = _rms(curves[f"tracking error, {name}"]) / exact
        result.figures.append(Figure(f"RMS tracking error, {name} / exact", thesis, ratio))
    notes = {
        "Theorem 5.5": ("conservative", "The thesis plots the heuristic (5.89), not the bound."),
        "mode tube": ("not given", "The same assumptions, with each mode's exact response."),
    }
    for kind, (thesis, note) in notes.items():
        ratio = curves[f"{kind}, pooled"][settled].max() / curves["tracking error, pooled"].max()
        result.figures.append(Figure(f"{kind} / largest error, pooled", thesis, ratio, note))


def _sample(fleet: _Fleet, result: Experiment) -> None:
    """The same task as the nodes do it: in steps, at their default rate and gains."""
    settings, network = FleetSettings(), fleet.network
    times = np.arange(0.0, fleet.times[-1], 1 / settings.rate)
    agents = [Agent(index, model, settings) for index, model in enumerate(fleet.models)]
    run = simulate(agents, unknown, leader, times)
    exact = integrate(network, agents[0].law, unknown, unknown, leader, times)
    own, truth = shares(fleet.models, run.states), unknown(run.states)
    lag = consensus_bound(network, own, settings.consensus_gain, settings.rate)
    error = abs(run.predictions - truth)
    radii = prediction_bound(fleet.bounds, run.states, own, lag, FUNCTION_SLOPE)
    held("sampled prediction's bound", error, radii)
    tracking = _rms(run.tracking_error(leader))
    values = {
        "RMS tracking error": tracking,
        "RMS tracking error, pooled / exact": tracking / _rms(exact.tracking_error(leader)),
        "own / pooled RMS error, least": min(_rms(own[..., 0] / own[..., 1] - truth) / _rms(error)),
        "pooled bound, median": np.median(radii),
    }
    result.figures.extend(Figure(f"nodes: {name}", "not run", x) for name, x in values.items())
