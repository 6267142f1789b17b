"""Offloading in the closed loop, against the same run with every leaf in memory."""

import argparse
from collections import deque
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from gp_control import LearningController
from gp_control.config import Config
from gp_control.simulation.loop import Scenario
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.residency import Residency


def drive(config, settings, laps, delay):
    """Return positions, the residency, and a row a cycle: step time, resident and all leaves."""
    scenario = Scenario(config, laps)
    controller = LearningController(
        scenario.robot,
        scenario.reference,
        control=config.control,
        learner=config.learner,
        monitor=config.monitor,
    )
    residency, replies, rows = Residency(settings, config.monitor.horizon), deque(), []
    with TemporaryDirectory() as folder, LeafStore(Path(folder, "leaves")) as store:
        for tick in scenario.drive(controller.step):
            if tick % round(config.control.rate / config.monitor.rate):
                continue
            now, model = scenario.run.times[tick], controller.model
            while replies and replies[0][0] <= now:
                residency.receive(replies.popleft()[1])
            start = perf_counter()
            request = residency.step(now, model, controller.learner.reachable)
            seconds = perf_counter() - start
            rows.append((seconds, len(model.resident_ids()), len(model.leaves)))
            if request:
                replies.append((now + delay, store.exchange(request)))
            controller.certify()
    return scenario.run.positions, residency, np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default="arm")
    parser.add_argument("--laps", type=int, default=10)
    parser.add_argument("--delay", type=float, default=0.0, help="round trip, s")
    parser.add_argument("--budget", type=int, default=0, help="samples")
    arguments = parser.parse_args()
    config = Config.load(arguments.config)
    settings = replace(config.storage, budget=arguments.budget)
    positions, residency, rows = drive(config, settings, arguments.laps, arguments.delay)
    unlimited = drive(config, replace(settings, enabled=False), arguments.laps, 0.0)[0]

    print(f"stores {residency.stores}, fetches {residency.fetches}, late {residency.late}")
    last_lap = rows[-len(rows) // arguments.laps :]
    print(
        f"last lap: {last_lap[:, 1].mean():.1f} of {last_lap[-1, 2]:.0f} leaves in memory "
        f"on average; at most {rows[:, 1].max():.0f} in the run"
    )
    print(f"largest difference in position: {np.abs(positions - unlimited).max():.1e} rad")
    median, high = 1e3 * np.percentile(rows[:, 0], [50, 99])
    print(f"Residency.step: median {median:.2f} ms, 99th percentile {high:.2f} ms")


if __name__ == "__main__":
    main()
