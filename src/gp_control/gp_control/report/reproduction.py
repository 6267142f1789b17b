"""The page of `gp-control reproduce`, in the report's style."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context

from gp_control import __version__
from gp_control.errors import FileError
from gp_control.report import page, plots
from gp_control.reproduce import SECTIONS
from gp_control.reproduce.result import Plot, Result, number

DECADES = 7  # of a logarithmic axis. An error that passes through zero would take all the room.


def write_page(results: Mapping[str, Result], path: Path) -> None:
    """One table for all sections, and then each one's plots."""
    ours, theirs = (
        Path(__file__).with_name(name).read_text(encoding="utf-8")
        for name in ("reproduction.html", "page.html")
    )
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters.update(number=number, picture=_picture)
    text = environment.from_string(ours).render(
        style=re.findall("<style>.*</style>", theirs, re.DOTALL)[0],
        results=results,
        sections=SECTIONS,
        version=__version__,
    )
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise FileError(f"The page cannot be written to {path}: {error.strerror}.") from None


def _picture(plot: Plot) -> str:
    with rc_context(plots.STYLE):
        figure, (axes,) = plots.new_figure(3.0)
        for name, (x, y) in plot.curves.items():
            x, y = plots._reduce(np.fmax, np.asarray(x, float), np.asarray(y, float), 1500)
            axes.plot(x, y, ".-" if len(x) < 40 else "-", label=name)
        axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
        for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
            if name in plot.log:
                axes.set(**{f"{name}scale": "log"})
                axis.set(major_formatter="{x:g}", minor_formatter="")
        if "y" in plot.log and "x" not in plot.log:
            low, high = axes.get_ylim()
            axes.set_ylim(max(low, high / 10**DECADES), high)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        return page._data_url(figure)
