"""The life of a node's process: start, run, and end without a traceback."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from gp_control.errors import GpControlError

EXECUTABLES = {
    "bound_monitor": "MonitorNode",
    "check": "CheckNode",
    "controller": "ControllerNode",
    "data_manager": "DataManagerNode",
    "gp_learner": "LearnerNode",
    "simulator": "SimulatorNode",
}
"""Each executable's class, in the module of the same name."""

REFUSED = 2
"""The exit status of a node that has told the user what is wrong."""


def main(executable: str = "") -> int:
    """Run the node named `executable`, by default the one that this program is named after."""
    _on_signal(lambda: os._exit(0))  # Nothing needs tidying before the node exists.
    for pool in ("OMP", "OPENBLAS", "MKL"):  # Before NumPy is loaded. Idle pool threads spin.
        os.environ[f"{pool}_NUM_THREADS"] = "1"
    import rclpy
    from rclpy.experimental import EventsExecutor
    from rclpy.signals import SignalHandlerOptions

    executable = executable or Path(sys.argv[0]).name
    node_type = getattr(import_module(f"gp_control_ros.{executable}"), EXECUTABLES[executable])
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        return _refuse(f"ROS cannot read the arguments: {error}")
    try:
        node = node_type()
        _on_signal(lambda: setattr(node, "stopping", True))
        executor = EventsExecutor()
        executor.add_node(node)
        gc.collect()
        gc.freeze()  # A full collection of what the imports left would take many ticks.
        if node.real_time and node.settings.realtime_priority:
            _prefer(node.settings.realtime_priority)
        node.run(executor)
        executor.shutdown()
        node.destroy_node()
    except GpControlError as error:
        return _refuse(str(error))
    finally:
        rclpy.shutdown()
    return 0


def _refuse(message: str) -> int:
    print(f"error: {message}", file=sys.stderr, flush=True)
    return REFUSED


def _on_signal(action: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())


def _prefer(priority: int) -> None:
    """Give all threads, those of DDS too, a real-time priority, if the user may."""
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            os.sched_setscheduler(int(thread.name), os.SCHED_FIFO, os.sched_param(priority))
