"""Section 5.2.4: four agents, each with data from one quadrant."""

from gp_control.cooperative.experiment import run_experiment
from gp_control.reproduce.result import Plot, Result

PANELS = {
    "Figure 5.10: the first agent's prediction": ("|f − μ|", ("prediction",)),
    "Figure 5.11: tracking": ("‖e‖", ("tracking", "Theorem 5.5, pooled", "mode tube, pooled")),
}


def run() -> Result:
    times, curves, figures = run_experiment(seed=0)
    first = {name: (times, curve.reshape(len(times), -1)[:, 0]) for name, curve in curves.items()}
    plots = [
        Plot(title, "time, s", label, {n: xy for n, xy in first.items() if n.startswith(starts)})
        for title, (label, starts) in PANELS.items()
    ]
    return Result(plots, figures, "One lap, with the agents starting on the leader.")
