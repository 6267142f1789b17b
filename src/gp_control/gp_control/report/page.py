"""The report: one HTML page with its plots inside, and no script."""

import re
from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from jinja2 import Environment, StrictUndefined

from gp_control import __version__
from gp_control.errors import FileError
from gp_control.report.coverage import Tube, error_sizes, tube_in_force
from gp_control.report.data import data_figure, lacking_in_last_lap, recorded_ratios
from gp_control.report.summary import Summary, percent, summarise
from gp_control.simulation.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TEMPLATE = Path(__file__).with_name("page.html")


@dataclass
class _Lapse:
    """All the time without a valid certificate for one kind of reason, in its first wording."""

    headline: str
    details: str
    first: float
    seconds: float = 0.0


def check_writable(path: str | Path) -> None:
    """Make the report's folder. Call it before a run, so that none is lost to a wrong path."""
    path = Path(path)
    if path.is_dir():
        raise FileError(f"{path} is a folder. Name the report's file: {path / 'report.html'}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise FileError(f"The report cannot be written to {path}: {error.strerror}.") from None


def write_report(run: Run, baseline: Run | None, path: str | Path) -> Summary:
    """Write the page, and return its figures. `baseline` is the same scenario without learning."""
    check_writable(path)
    summary, tube = summarise(run, baseline), tube_in_force(run)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["milli"] = lambda value: "–" if value is None else _digits(value * 1e3)
    environment.filters["digits"] = lambda value: "–" if value is None else _digits(value)
    environment.filters["percent"] = percent
    page = environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        run=run,
        summary=summary,
        plots=_plots(run, baseline, tube, summary),
        lapses=_lapses(run, tube),
        lacking=lacking_in_last_lap(run),
        certificate=next((c for c in reversed(run.certificates) if c.valid), None),
        version=__version__,
    )
    try:
        Path(path).write_text(page, encoding="utf-8")
    except OSError as error:
        raise FileError(f"The report cannot be written to {path}: {error.strerror}.") from None
    return summary


def _lapses(run: Run, tube: Tube) -> list[_Lapse]:
    """Reasons are of one kind if their first sentences differ only in their numbers."""
    kinds: dict[str, _Lapse] = {}
    for start, end, reason in tube.gaps:
        headline, *details = re.split(r"(?<=\.) ", reason, maxsplit=1)
        kind = re.sub(r"\b\d[\d.]*(e[-+]\d+)?", "", headline)
        lapse = kinds.setdefault(kind, _Lapse(headline, "".join(details), start - run.times[0]))
        lapse.seconds += end - start
    return list(kinds.values())


def _plots(run: Run, baseline: Run | None, tube: Tube, summary: Summary) -> dict[str, str]:
    """The plots for which there is data, as data URLs."""
    from matplotlib import rc_context  # Half a second, which a start-up error need not wait for.

    from gp_control.report import plots

    with rc_context(plots.STYLE):
        figures = {"tracking": plots.tracking_figure(run, baseline)}
        if run.certificates:
            figures["tube"] = plots.tube_figure(run, tube, error_sizes(run))
        if tube.valid.any():
            figures["closeup"] = plots.closeup_figure(run, tube)
        if run.memory:
            figures["memory"] = plots.memory_figure(run)
        if len(recorded_ratios(run)):
            figures["data"] = data_figure(run)
        if summary.timing:
            figures["timing"] = plots.timing_figure(run)
        return {name: _data_url(figure) for name, figure in figures.items()}


def _data_url(figure: "Figure") -> str:
    image = BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()


def _digits(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"
