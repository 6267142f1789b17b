"""A node graph as the storage benchmarks see it: through the tests' probe."""

import sys
from pathlib import Path

import numpy as np

from gp_control.control.trajectory import Trajectory
from gp_control.simulation.references import build_reference
from gp_control_ros.recording import load_recording

sys.path.append(str(Path(__file__).parents[1] / "tests" / "ros"))
from ros_probe import probed

__all__ = ["laps_of", "learner_values", "probed", "until_simulated"]


def laps_of(config, laps):
    """The configured motion as a planner sends it, with an end."""
    times = np.arange(0, laps * config.reference.lap, 0.02)
    return Trajectory(times, *build_reference(config.build_robot(), config.reference).sample(times))


def learner_values(probe):
    """The learner's latest diagnostics, by key."""
    probe.until(lambda: "gp_learner" in probe.health)
    return {pair.key: pair.value for pair in probe.health["gp_learner"].values}


def until_simulated(probe, record):
    """The run that the simulator writes to `record` when it ends. The other nodes stay."""
    probe.until(lambda: probe.supervisor.processes["simulator"].poll() == 0)
    return load_recording(record)[0]
