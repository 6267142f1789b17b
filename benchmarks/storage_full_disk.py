"""A named model on a filesystem that fills up: a small tmpfs in a private mount namespace.

It needs root, or user namespaces.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from storage_rig import Rig, rms

from gp_control.config import Config
from gp_control.errors import FileError
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.model_file import read_model, write_model


def fill(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def trial(disk):
    config = Config.load("exoskeleton", ["storage.model=wearer"])
    with LeafStore(disk / "leaves") as store:
        rig = Rig(config, store)
        before = rms(rig.run(18)[-150:])
        write_model(disk / "file", {"a": np.ones(10)})
        stored = store.read("robot", "wearer")
        fill(disk)
        fetches, errors = rig.residency.fetches, rig.run(18)
        print(f"Full: {rig.residency.problem}")
        assert "Free some disk space" in rig.residency.problem
        print(
            f"{rig.residency.fetches - fetches} leaves fetched, error {rms(errors) / before:.2f}×"
        )
        try:
            write_model(disk / "file", {"a": np.zeros(10)})
        except FileError as error:
            print(f"Full: {error}")
        assert read_model(disk / "file")["a"].all()

    with LeafStore(disk / "leaves") as store:
        assert store.read("robot", "wearer") == stored
        rig = Rig(config, store)
        rig.run(3)
        print(f"Restarted while full: {len(rig.learner.model)} samples resumed")
        assert len(rig.learner.model) >= sum(leaf.samples for leaf in stored[1])
        (disk / "filler").unlink()
        rig.run(6)
        assert (rig.residency.problem, rig.residency.lost) == ("", 0)
        print(f"With room again: {store.models()[0].samples} samples stored")


def main():
    if sys.argv[1:] != ["--inside"]:
        private = ["unshare", "--mount", "--map-root-user"]
        os.execvp("unshare", [*private, sys.executable, __file__, "--inside"])
    with TemporaryDirectory() as disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "small", disk], check=True)
        try:
            trial(Path(disk))
        finally:
            subprocess.run(["umount", disk], check=True)


if __name__ == "__main__":
    main()
