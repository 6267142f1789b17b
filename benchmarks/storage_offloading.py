"""The four links of the thesis's Table 6.2 on the exoskeleton, against unlimited memory.

Five paths take turns, 30 s each. With --arm: the loaded arm on its own path, with no budget.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from storage_rig import Rig, rms

from gp_control.config import Config
from gp_control.simulation.wire import LINKS
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.model_file import encode_leaf

PATHS, STRETCH, LAP_ROWS = 5, 30, 150


def changing_paths(rig, minutes):
    """The errors on each stretch, and how many samples in memory are from the last one."""
    errors = []
    for stretch in range(round(60 * minutes / STRETCH)):
        rig.change_path(1 + stretch % PATHS)
        errors.append(rig.run(STRETCH))
    model = rig.learner.model
    leaves = map(model.leaf, model.resident_ids())
    serials = np.concatenate([leaf.serials[leaf.owned] for leaf in leaves])
    recent = rig.learner.samples_seen - STRETCH / rig.learner.settings.window
    return np.array(errors), np.count_nonzero(serials >= recent)


def table(store, minutes, links):
    config = Config.load("exoskeleton")
    rig = Rig(config.updated({"storage.enabled": False}), store)
    best, _ = changing_paths(rig, minutes)
    print(
        f"unlimited: {rig.most_samples} in memory, {1e6 * rms(best[-PATHS:, -LAP_ROWS:]):.1f} µrad"
    )
    model = rig.learner.model
    leaf = rig.learner.learned.export_leaf(model.resident_ids()[0])
    sample_bytes = len(encode_leaf(leaf)) / model.leaf_size
    for name in links:
        samples, delay = LINKS[name]
        rig = Rig(config.updated({"storage.budget": 4000}), store, delay, samples * sample_bytes)
        errors, added = changing_paths(rig, minutes)
        residency = rig.residency
        final, steady = (
            rms(errors[-PATHS:, rows]) / rms(best[-PATHS:, rows])
            for rows in (slice(-LAP_ROWS, None), slice(LAP_ROWS, None))
        )
        print(
            f"{name}: at most {rig.most_samples} in memory of {len(rig.learner.model)} kept, "
            f"{added} of those in memory from the last 30 s; {residency.stores} stores, "
            f"{residency.fetches} fetches, {residency.late} late; error over unlimited: "
            f"{final:.2f} on each path's last lap, {steady:.2f} on its last four",
            flush=True,
        )


def torques(rig, seconds):
    step, commands = rig.controller.step, []

    def recorded(*state):
        commands.append(step(*state))
        return commands[-1]

    rig.controller.step = recorded
    rig.run(seconds)
    return np.array(commands)


def arm(store):
    config = Config.load("arm")
    whole = torques(Rig(config.updated({"storage.enabled": False}), store), 60)
    for name in ("", "tool"):
        rig = Rig(config.updated({"storage.model": name}), store)
        difference = abs(torques(rig, 60) - whole).max()
        leaf = rig.learner.learned.export_leaf(rig.learner.model.resident_ids()[0])
        print(
            f"storage.model={name!r}: {rig.residency.stores} stores, {rig.residency.fetches} "
            f"fetches, {rig.residency.late} late, {rig.up.bytes / 60e3:.0f} kB/s, a leaf "
            f"{len(encode_leaf(leaf)) / 1e3:.0f} kB; torques differ by {difference:.0e} N·m"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10.0)
    parser.add_argument("--links", nargs="+", choices=LINKS, default=LINKS)
    parser.add_argument("--arm", action="store_true")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder, LeafStore(Path(folder, "leaves")) as store:
        if arguments.arm:
            arm(store)
        else:
            table(store, arguments.minutes, arguments.links)


if __name__ == "__main__":
    main()
