"""Learning control for robots whose model is wrong, with tracking-error certificates.

Names are imported on first use, so that a process pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gp_control.control.learning_controller import LearningController
    from gp_control.control.robot import Robot
    from gp_control.control.trajectory import Trajectory
    from gp_control.errors import GpControlError
    from gp_control.regression.loggp import LoGGP

__version__ = "0.1.0"
__all__ = ["GpControlError", "LearningController", "LoGGP", "Robot", "Trajectory"]

_HOMES = {
    "GpControlError": "errors",
    "LearningController": "control.learning_controller",
    "LoGGP": "regression.loggp",
    "Robot": "control.robot",
    "Trajectory": "control.trajectory",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
