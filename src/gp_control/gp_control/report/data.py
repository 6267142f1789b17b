"""The report's part on where along the path data was lacking."""

from typing import TYPE_CHECKING

import numpy as np

from gp_control.arrays import Array
from gp_control.control.data_map import stretches
from gp_control.simulation.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def recorded_ratios(run: Run) -> Array:
    """Times since the start and log-ratios, (count, 2)."""
    rows = np.reshape([(use.time - run.times[0], use.data_ratio) for use in run.memory], (-1, 2))
    return rows[np.isfinite(rows[:, 1]) & (rows[:, 0] >= 0)]


def _laps(run: Run) -> dict[int, Array]:
    """Those rows lap by lap, with times since the lap's start."""
    rows = recorded_ratios(run)
    rows = rows[rows[:, 0] <= run.times[-1] - run.times[0]]
    laps, rows[:, 0] = np.divmod(rows[:, 0], run.lap)
    return {int(lap) + 1: rows[laps == lap] for lap in np.unique(laps)}


def lacking_in_last_lap(run: Run) -> list[tuple[float, float]]:
    """The first and last time of each stretch that lacked data, since that lap's start."""
    last = list(_laps(run).values())[-1:]
    return [(times[0], times[-1]) for rows in last for times in stretches(rows)]


def data_figure(run: Run) -> "Figure":
    """The density of data over that needed, along the first two laps and the last."""
    from gp_control.report import plots

    figure, (axes,) = plots.new_figure(2.9)
    laps = _laps(run)
    shown = sorted({*list(laps)[:2], *list(laps)[-1:]}, reverse=True)
    for lap, colour in zip(shown, (plots.LEARNING, plots.BASELINE, plots.MUTED), strict=False):
        axes.semilogy(laps[lap][:, 0], np.exp(laps[lap][:, 1]), color=colour, label=f"lap {lap}")
    limits = axes.get_ylim()
    axes.axhspan(1e-30, 1, color=plots.WARNING, alpha=0.08, linewidth=0)
    axes.set(title="data there over data needed", xlabel="time in the lap, s", xlim=(0, run.lap))
    axes.set_ylim(max(min(limits[0], 0.3), 1e-4), max(limits[1], 3))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelleft=False)
    plots.legend_above(axes)
    return figure
