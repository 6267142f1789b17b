"""Hours on the exoskeleton, on a new path every 30 s, with a named model and a budget.

Times are processor times for a control step: of the loop with its plant, of storage, and of a fixed
piece of work that shows how fast the machine is just then. A certificate is asked for every second.
"""

import argparse
import os
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from timeit import timeit

import numpy as np
from storage_rig import Rig, rms

from gp_control.config import Config
from gp_control.storage.leaf_store import LeafStore

STRETCH, LAP = 30, 6
COLUMNS = "hours leaves kept resident MB loop_µs storage_µs fixed_µs error_µrad valid_% late"


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def fixed_work(robot, calls=200):
    state = np.ones((3, len(robot.joints)))
    return timeit(lambda: robot.inverse_dynamics(*state), timer=process_time, number=calls) / calls


def one_path(rig, seed):
    """The last lap's error, the share of valid certificates, and the time of `fixed_work`."""
    rig.change_path(seed)
    errors, valid = [], []
    for _ in range(STRETCH):
        errors.append(rig.run(1))
        valid.append(rig.controller.certify().valid)
    return rms(errors[-LAP:]), np.mean(valid), fixed_work(rig.learner.robot)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=8.0)
    parser.add_argument("--rows", type=int, default=32)
    arguments = parser.parse_args()
    config = Config.load("exoskeleton", ["storage.budget=4000", "storage.model=wearer"])
    paths, seeds = round(3600 * arguments.hours / arguments.rows / STRETCH), count(1)
    print(*(f"{name:>10}" for name in COLUMNS.split()))
    with TemporaryDirectory() as folder, LeafStore(Path(folder, "leaves")) as store:
        rig = Rig(config, store)
        for _ in range(arguments.rows):
            late = rig.residency.late
            rig.step_seconds = rig.residency_seconds = rig.most_samples = 0
            errors, valid, fixed = np.transpose([one_path(rig, next(seeds)) for _ in range(paths)])
            model, per_step = rig.learner.model, 1e6 / (paths * STRETCH * config.control.rate)
            row = (
                *(rig.plant.time / 3600, len(model.leaves), len(model), rig.most_samples),
                resident_megabytes(),
                *(rig.step_seconds * per_step, rig.residency_seconds * per_step),
                *(1e6 * fixed.mean(), 1e6 * rms(errors), 100 * valid.mean()),
                rig.residency.late - late,
            )
            print(*(f"{round(value, 2):10g}" for value in row), rig.controller.fault, flush=True)
        print(f"{rig.up.bytes / rig.plant.time / 1e3:.0f} kB/s sent, {rig.residency.lost} lost")
        print(*store.models(), sep="\n")


if __name__ == "__main__":
    main()
