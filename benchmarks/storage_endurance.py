"""Hours on the exoskeleton, on a new path every 30 s, with a named model and a budget."""

import argparse
import os
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from storage_rig import Rig, rms

from gp_control.config import Config
from gp_control.storage.leaf_store import LeafStore

STRETCH = 30.0


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=8.0)
    parser.add_argument("--rows", type=int, default=32)
    arguments = parser.parse_args()
    config = Config.load("exoskeleton", ["storage.budget=4000", "storage.model=wearer"])
    seconds, seeds = 3600 * arguments.hours / arguments.rows, count(1)
    print("hours  kept  leaves  most in memory  process MB  loop µs  storage µs  error µrad  late")
    with TemporaryDirectory() as folder, LeafStore(Path(folder, "leaves")) as store:
        rig = Rig(config, store)
        for _ in range(arguments.rows):
            errors, late = [], rig.residency.late
            rig.step_seconds = rig.residency_seconds = rig.most_samples = 0
            for _ in range(round(seconds / STRETCH)):
                rig.change_path(next(seeds))
                errors.append(rms(rig.run(STRETCH)[-150:]))
            model, per_step = rig.learner.model, 1e6 / (seconds * config.control.rate)
            print(
                f"{rig.plant.time / 3600:5.2f} {len(model):6} {len(model.leaves):6} "
                f"{rig.most_samples:12} {resident_megabytes():12.0f} "
                f"{rig.step_seconds * per_step:9.1f} {rig.residency_seconds * per_step:9.1f} "
                f"{1e6 * rms(errors):11.1f} {rig.residency.late - late:7}",
                rig.controller.fault,
                flush=True,
            )
        print(f"{rig.up.bytes / rig.plant.time / 1e3:.0f} kB/s sent, {rig.residency.lost} lost")
        print(*store.models(), sep="\n")


if __name__ == "__main__":
    main()
