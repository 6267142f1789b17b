"""The report's plots. Long series are drawn as ranges over short spans, so no peak is lost."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from gp_control.arrays import Array
from gp_control.report.coverage import Tube
from gp_control.simulation.run import PAUSE, Run

LEARNING, BASELINE, TUBE, WARNING, MUTED = "#1259a7", "#c96a11", "#a9d6b8", "#c22b2b", "#6b7280"
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.parse_math": False,  # Joint names are text, whatever they hold.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "grid.color": "#e8eaee",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "svg.hashsalt": "gp_control",
}
_WIDTH = 9.6  # inches
_SPANS = 500


def new_figure(height: float, rows: int = 1, columns: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure of the page's width, and its axes row by row."""
    figure = Figure((_WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def tracking_figure(run: Run, baseline: Run | None) -> Figure:
    """RMS error over time, with and without learning."""
    figure, (axes,) = new_figure(3.3)
    draw_tracking(axes, run, baseline)
    return figure


def tube_figure(run: Run, tube: Tube, sizes: Array) -> Figure:
    """For each joint and the hand: the error's size under the certified radius."""
    panels = len(run.robot.joints) + 1
    rows = (panels + 1) // 2
    figure, grid = new_figure(0.6 + 1.85 * rows, rows, 2)
    for column, axes in enumerate(grid[:panels]):
        draw_tube(axes, run, tube, sizes, column)
        if column < panels - 2:
            axes.set_xlabel("")
    for axes in grid[panels:]:
        axes.remove()
    # Ubuntu 24.04's Matplotlib cannot make room for a figure's legend by itself.
    figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - 0.35 / figure.get_figheight()))
    figure.legend(*grid[0].get_legend_handles_labels(), loc="upper center", ncols=3)
    return figure


def closeup_figure(run: Run, tube: Tube) -> Figure:
    """The signed error inside the tube in the last lap, on the joint that comes nearest to it."""
    figure, (axes,) = new_figure(2.8)
    last = run.times >= run.times[np.flatnonzero(tube.valid)[-1]] - run.lap
    errors, radius = run.errors[last], tube.radius[last, :-1]
    joint = int(np.nanmax(abs(errors) / radius, axis=0).argmax())
    times = run.times[last] - run.times[0]
    spans, least = _reduce(np.minimum, times, radius[:, joint] * 1e3)
    axes.fill_between(spans, -least, least, color=TUBE, linewidth=0, label="certified tube")
    low, high = (_reduce(f, times, errors[:, joint] * 1e3)[1] for f in (np.minimum, np.maximum))
    axes.fill_between(spans, low, high, color=LEARNING, linewidth=1.2, label=_error_name(run))
    axes.set(title=_label(run, joint), xlabel="time, s")
    axes.margins(x=0)
    legend_above(axes)
    return figure


def memory_figure(run: Run) -> Figure:
    """Samples seen, kept and in memory, and the bytes that they take."""
    figure, (samples, size) = new_figure(2.9, 1, 2)
    time, seen, kept, resident, nbytes, _ = np.array(run.memory, dtype=float).T
    time = time - run.times[0]
    samples.plot(time, seen, color=MUTED, linestyle="--", label="seen", zorder=3)
    samples.plot(time, kept, color=BASELINE, label="kept")
    samples.plot(time, resident, color=LEARNING, label="in memory")
    samples.set_title("samples")
    legend_above(samples)
    size.plot(time, nbytes / 1e6, color=LEARNING)
    size.set_title("leaves in memory, MB")
    for axes in (samples, size):
        _time_axis(axes, run)
        axes.set_ylim(bottom=0)
    return figure


def timing_figure(run: Run) -> Figure:
    """The time from a state to its command: over the run, and how often it exceeds a value."""
    figure, (course, tail) = new_figure(2.9, 1, 2)
    micros, tick = run.step_seconds * 1e6, 1e6 / run.rate
    times = run.times[: len(micros)] - run.times[0]
    course.plot(*_reduce(np.fmax, times, micros, 150), color=LEARNING, label="slowest")
    course.axhline(tick, color=MUTED, linestyle="--", label="one tick")
    if len(run.missed_ticks):
        missed = np.unique(np.round((run.missed_ticks - run.times[0]) / times[-1] * _SPANS))
        marks = missed * times[-1] / _SPANS, np.full(len(missed), 0.03)
        placed = course.get_xaxis_transform()
        course.plot(*marks, "|", color=WARNING, transform=placed, label="missed")
    course.set_title("µs")
    _log_scale(course)
    _time_axis(course, run)
    legend_above(course)

    ordered = np.sort(micros[np.isfinite(micros)])[::-1]
    ranks = np.unique(np.geomspace(1, len(ordered), 300).round().astype(int))
    tail.semilogx(ordered[ranks - 1], 100 * ranks / len(ordered), color=LEARNING)
    tail.axvline(tick, color=MUTED, linestyle="--")
    tail.set(title="% of ticks that took at least this long", xlabel="µs")
    tail.xaxis.set(major_formatter=_plain_numbers(), minor_formatter=NullFormatter())
    _log_scale(tail)
    return figure


def draw_tracking(axes: Axes, run: Run, baseline: Run | None) -> None:
    """Draw the RMS error over all joints."""
    for each, colour, label in ((baseline, BASELINE, "without"), (run, LEARNING, "with")):
        if each is not None:
            times = each.times - each.times[0]
            spans, squares = _reduce(np.add, times, np.mean(each.errors**2, axis=1), 300)
            rms = np.sqrt(squares / _reduce(np.add, times, np.ones(len(times)), 300)[1])
            name = _error_name(run) if run.measured else f"{label} learning"
            axes.plot(spans, _positive(rms * 1e3), color=colour, label=name)
    axes.set_title("RMS error over all joints, mrad")
    _log_scale(axes)
    _time_axis(axes, run)
    legend_above(axes)


def draw_tube(axes: Axes, run: Run, tube: Tube, sizes: Array, column: int) -> None:
    """Draw one column of `sizes` under its radius, each at its worst over a span."""
    times = run.times - run.times[0]
    spans, error = _reduce(np.maximum, times, sizes[:, column] * 1e3, 300)
    radius = _reduce(np.fmin, times, tube.radius[:, column] * 1e3, 300)[1]
    floor = max(min(np.nanpercentile(error, 2), np.nanmin(radius, initial=np.inf)) / 2, 1e-4)
    axes.fill_between(spans, floor, radius, color=TUBE, linewidth=0, label="certified radius")
    axes.plot(spans, _positive(error), color=LEARNING, linewidth=1.1, label=_error_name(run))
    lapsed = _reduce(np.maximum, times, 1.0 - tube.valid, 300)[1] > 0
    edges = np.flatnonzero(np.diff(np.r_[False, lapsed, False])).reshape(-1, 2)
    ends = np.r_[spans, times[-1]]
    axes.broken_barh(
        [(spans[start], ends[stop] - spans[start]) for start, stop in edges],
        (0, 1),
        transform=axes.get_xaxis_transform(),
        facecolor=WARNING,
        alpha=0.15,
        label="no valid certificate",
    )
    axes.set_title(_label(run, column))
    _log_scale(axes)
    axes.set_ylim(bottom=floor)
    _time_axis(axes, run)


def _reduce(how: np.ufunc, times: Array, values: Array, spans: int = _SPANS) -> tuple[Array, Array]:
    starts = np.linspace(0, len(times), min(spans, len(times)), endpoint=False).astype(int)
    resumed = np.flatnonzero(np.diff(times) > PAUSE) + 1
    starts = np.union1d(starts, resumed)
    breaks = np.searchsorted(starts, resumed)  # A NaN keeps lines from crossing a pause.
    reduced = np.insert(how.reduceat(values, starts), breaks, np.nan)
    return np.insert(times[starts], breaks, times[resumed - 1]), reduced


def _error_name(run: Run) -> str:
    return "measured error" if run.measured else "true error"


def _label(run: Run, column: int) -> str:
    if column == len(run.robot.joints):
        return "the hand, mm"
    return f"{run.robot.joints[column]}, {'mm' if run.robot.prismatic[column] else 'mrad'}"


def _positive(values: Array) -> Array:
    return np.maximum(values, 1e-4)


def _plain_numbers() -> FuncFormatter:
    return FuncFormatter(lambda value, _: f"{value:g}")


def _log_scale(axes: Axes) -> None:
    """A logarithmic y-axis that shows at least two numbers."""
    axes.set_yscale("log")
    axes.yaxis.set(major_formatter=_plain_numbers(), minor_formatter=NullFormatter())
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, high / 100), high * 1.3)


def _time_axis(axes: Axes, run: Run) -> None:
    duration = run.times[-1] - run.times[0] + 1 / run.rate
    if 2 <= duration / run.lap <= 12:
        axes.set_xticks(run.lap * np.arange(13))
    axes.set(xlim=(0, duration * (1 + 1e-9)), xlabel="time, s")


def legend_above(axes: Axes) -> None:
    """Put the legend in a row beside the title."""
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, columnspacing=1.2
    )
