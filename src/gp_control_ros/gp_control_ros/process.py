"""The life of a node's process: start, run, and end without a traceback."""

import ctypes
import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from gp_control.errors import GpControlError
from gp_control_ros.dds import remove_own_segment, use_profile
from gp_control_ros.graph import EXECUTABLES

REFUSED = 2
"""The exit status of a node that has told the user what is wrong."""
SUPERVISOR = "GP_CONTROL_SUPERVISOR"
"""The environment variable that holds the id of a parent which the node must not outlive."""
_PR_SET_PDEATHSIG = 1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main(executable: str = "") -> int:
    """Run the node named `executable`, by default the one that this program is named after."""
    _on_signal(lambda: os._exit(0))  # Nothing needs tidying before the node exists.
    if parent := os.environ.get(SUPERVISOR):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if os.getppid() != int(parent):
            return 0
    for pool in ("OMP", "OPENBLAS", "MKL"):  # Before NumPy is loaded. Idle pool threads spin.
        os.environ[f"{pool}_NUM_THREADS"] = "1"
    use_profile()
    import rclpy
    from rclpy.experimental import EventsExecutor
    from rclpy.signals import SignalHandlerOptions

    from gp_control_ros.control_law import make_controller

    executable = executable or Path(sys.argv[0]).name
    node_type = getattr(import_module(f"gp_control_ros.{executable}"), EXECUTABLES[executable])
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        return _refuse(f"ROS cannot read the arguments: {error}")
    try:
        node = make_controller() if executable == "controller" else node_type()
    except GpControlError as error:
        _leave(_refuse(str(error)))
    if node.only_checks:
        _leave(0)
    try:
        _on_signal(lambda: setattr(node, "stopping", True))
        executor = EventsExecutor()
        executor.add_node(node)
        gc.collect()
        gc.freeze()  # A full collection of what the imports left would take many ticks.
        node.take_priority()
        node.run(executor)
        executor.shutdown()
        node.destroy_node()
    except GpControlError as error:
        return _refuse(str(error))
    finally:
        for number in _SIGNALS:  # `ros2 launch` repeats a Ctrl-C that the terminal has sent.
            signal.signal(number, signal.SIG_IGN)
        rclpy.shutdown()
    return 0


def _leave(status: int) -> NoReturn:
    """End a young process without taking DDS down.

    Fast DDS 3.2 can crash or hang if its last node goes while it is still discovering others.
    """
    remove_own_segment()
    sys.stdout.flush()
    os._exit(status)


def _refuse(message: str) -> int:
    print(f"error: {message}", file=sys.stderr, flush=True)
    return REFUSED


def _on_signal(action: Callable[[], None]) -> None:
    for number in _SIGNALS:
        signal.signal(number, lambda *_: action())
