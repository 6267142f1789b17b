"""What a section returns: plots, and rows with the thesis's value beside ours."""

from typing import Any, NamedTuple

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.tracking import Tube
from gp_control.errors import GpControlError


class Figure(NamedTuple):
    """One row of a comparison. `thesis` is its number, or its words where it prints none."""

    name: str
    thesis: str
    ours: float
    note: str = ""


class Plot(NamedTuple):
    """Curves by name, each (x, y). `log` names the logarithmic axes: "", "x", "y" or "xy"."""

    title: str
    x_label: str
    y_label: str
    curves: dict[str, Any]
    log: str = "y"


class Result(NamedTuple):
    """A section's plots, its rows of the table, and a few sentences on how it was set up."""

    plots: list[Plot]
    figures: list[Figure]
    setting: str = ""


def held(name: str, error: Array, bound: Array) -> Array:
    """Return `bound`, after checking that it is finite and that `error` never passes it."""
    if not (np.isfinite(bound).all() and (error <= bound).all()):
        raise GpControlError(f"The {name} does not hold in the simulation.")
    return bound


def held_tube(name: str, tube: Tube, times: Array, error: Array) -> Array:
    """The tube's radius at `times`. Raises unless it is valid and contains the norm `error`."""
    interval = np.searchsorted(tube.times, times, side="right") - 1
    radius = tube.radius[np.minimum(interval, len(tube.radius) - 1)]
    return held(name if tube.valid else f"{name} ({tube.reason})", error, radius)


def number(value: float) -> str:
    """A figure of ours as the table shows it. A bound that does not exist is infinite."""
    if np.isinf(value):
        return "none"
    return (f"{value:,.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.3g}").replace("-", "−")
