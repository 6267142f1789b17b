"""Learning control for plants with one input that are no robot arms.

Names are imported on first use, so that reading the parameters needs no torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "bounds.domain": ("Box",),
    "bounds.linear_loop": ("LinearLoop",),
    "laws.beliefs": ("BoundedNorm", "PriorSample"),
    "laws.controller": ("PlantController",),
    "laws.law": ("ControlLaw", "KnownGain", "LearnedGain", "affine_kernel"),
    "laws.reference": ("StateReference",),
    "laws.simulation": ("simulate",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"gp_control.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
