"""A writer is killed at a random moment. Run as a script, this file is the writer."""

import random
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np

from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.messages import LeafRecord, Request
from gp_control.storage.model_file import read_model, write_model

KEY = ("arm", "drill", "run", 1)


def children(step):
    """Each step replaces the two leaves of the step before."""
    data = step.to_bytes(4) * 50_000
    return tuple(LeafRecord(id, step, 1, data) for id in (2 * step, 2 * step + 1))


def write_leaves(folder, first):
    store = LeafStore(folder / "leaves")
    for step in count(first):
        request = Request(*KEY, step, children(step), drop=(2 * step - 2, 2 * step - 1))
        assert store.exchange(request).written
        print(step, flush=True)


def write_models(folder, first):
    for step in count(first):
        write_model(folder / "model", {"a": np.full(100_000, step), "b": np.array(step)})
        print(step, flush=True)


def last_acknowledged(writer, folder, first):
    command = [sys.executable, __file__, writer.__name__, str(folder), str(first)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            output = process.stdout.readline()
            time.sleep(random.Random(first).uniform(0, 0.05))
        finally:
            process.kill()
        return int((output + process.stdout.read()).split()[-1])


def test_the_store_keeps_what_it_acknowledged_and_nothing_twice(tmp_path):
    step = 0
    for _ in range(5):
        step = last_acknowledged(write_leaves, tmp_path, step + 1)
        with LeafStore(tmp_path / "leaves") as store:
            reply = store.exchange(Request(*KEY, 0, fetch=tuple(range(2 * step + 4))))
        assert reply.leaves in (children(step), children(step + 1))


def test_a_model_file_is_the_old_one_or_the_new_one(tmp_path):
    step = 0
    for _ in range(3):
        step = last_acknowledged(write_models, tmp_path, step + 1)
        arrays = read_model(tmp_path / "model")
        assert arrays["b"] in (step, step + 1)
        assert np.all(arrays["a"] == arrays["b"])


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
