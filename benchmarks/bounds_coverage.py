"""Count how often each bound fails on random functions and plants that meet its assumptions.

    python benchmarks/bounds_coverage.py [--count 1000] [--seed 0]

Each bound is judged twice: as it is, and with its radius divided on purpose. The exit status is
zero only if every bound passes and every shrunken one is caught.
"""

import argparse
from collections import defaultdict

import bounds_functions
import bounds_plants
import numpy as np

TRIALS = bounds_functions.TRIALS + bounds_plants.TRIALS
BATCH = 100  # functions that share their inputs
# Worst-case bounds are far from typical errors, so it takes more to make them fail.
DIVISORS = {
    "RKHS": 10,
    "RKHS, LoG-GP": 10,
    "RKHS, self-normalised, learning": 5,
    "bounded noise": 5,
    "noisy inputs, LoG-GP, learning": 5,
    "exact tube": 5,
    "modal tube": 50,
    "constant tube": 300,
    "cascade tube": 20,
    "level-set tube": 300,
    "level-set tube, learned input gain": 1000,
    "decay tube": 70,
    "online tube, delay, learning": 15,
}


def measure(trials, count, seed):
    """{(bound, delta): each function's or plant's largest error over radius}."""
    ratios = defaultdict(list)
    for trial in trials:
        rng = np.random.default_rng(seed)
        for done in range(0, count, BATCH):
            for name, delta, batch in trial(rng, min(BATCH, count - done)):
                ratios[name, delta].extend(batch)
    return {key: np.array(values) for key, values in ratios.items()}


def failures(ratios):
    return np.count_nonzero(~(ratios <= 1))


def covers(ratios, delta):
    return failures(ratios) <= delta * len(ratios)


def divisor(name):
    return DIVISORS.get(name, 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments, passed = parser.parse_args(), True
    print("| bound | δ | failures | worst error / radius | divided by | failures then |")
    print("|---|---|---|---|---|---|")
    for (name, delta), ratios in measure(TRIALS, arguments.count, arguments.seed).items():
        shrunken = divisor(name) * ratios
        passed &= covers(ratios, delta) and not covers(shrunken, delta)
        print(
            f"| {name} | {delta:g} | {failures(ratios)} | {ratios.max():.3g} "
            f"| {divisor(name)} | {failures(shrunken)} |"
        )
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
