"""A path of the hand from a CSV file."""

from pathlib import Path

import numpy as np

from gp_control.control.trajectory import Trajectory
from gp_control.errors import FileError, InputError
from gp_control.files.table import read_table
from gp_control.files.trajectory_csv import UNLABELLED_DURATION

UNITS = {"time": "s", "hand/x": "m", "hand/y": "m", "hand/z": "m"}


def read_hand_path(path: str | Path) -> Trajectory:
    """Read `time`, `hand/x`, `hand/y` and `hand/z`, in the root frame. It starts at time zero."""
    table = read_table(path, UNITS.__contains__)
    for name, unit in UNITS.items():
        if table.units.get(name) not in ("", unit):
            raise FileError(f"{path} needs a column {name}, in {unit}.")
    times, *axes = (table.columns[name] for name in UNITS)
    if np.ptp(times) > UNLABELLED_DURATION:
        raise FileError(f"{path} takes over {UNLABELLED_DURATION:g} s. Are its times seconds?")
    try:
        return Trajectory(times - times[0], np.stack(axes, axis=1))
    except InputError as error:
        raise FileError(f"{path}: {error}") from None
