"""A writer is killed at a random moment. Run as a script, this file is the writer."""

import random
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np

from gp_control.storage.model_file import read_model, write_model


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


def test_a_named_model_outlives_its_learner_and_its_manager(tmp_path):
    from storage_crashes import crash_rounds  # It audits the store after each round.

    samples = [stored for _, _, stored in crash_rounds(tmp_path, 5)]
    assert 0 < samples[0] < samples[-1]


def test_a_model_file_is_the_old_one_or_the_new_one(tmp_path):
    step = 0
    for _ in range(3):
        step = last_acknowledged(write_models, tmp_path, step + 1)
        arrays = read_model(tmp_path / "model")
        assert arrays["b"] in (step, step + 1)
        assert np.all(arrays["a"] == arrays["b"])


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
