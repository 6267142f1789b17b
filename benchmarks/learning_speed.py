"""Time a whole `LearningController.step` beside bare computed torque, and time certificates."""

import argparse
from time import perf_counter

import numpy as np
import pinocchio as pin

from gp_control.config import Config
from gp_control.simulation.loop import Scenario


def bare_step(scenario):
    """Computed torque at its tightest: a tabulated reference, and no checks, limits or learning."""
    model, data = scenario.robot.model, scenario.robot.model.createData()
    table, rate = list(zip(*scenario.reference.sample(scenario.run.times), strict=True)), 1000.0

    def step(t, q, v):
        position, velocity, acceleration = table[round(t * rate)]
        wanted = acceleration + 50.0 * (velocity - v) + 625.0 * (position - q)
        return pin.rnea(model, data, q, v, wanted)

    return step


def time_steps(config, laps, learning):
    scenario = Scenario(config, laps)
    step = scenario.learning_controller().step if learning else bare_step(scenario)
    for _ in scenario.drive(step):
        pass
    return 1e6 * scenario.run.step_seconds


def time_certificates(config, laps, every):
    scenario, seconds = Scenario(config, laps), []
    controller = scenario.learning_controller()
    for tick in scenario.drive(controller.step):
        if tick % every == every - 1:
            start = perf_counter()
            valid = controller.certify(horizon=1.0).valid
            if valid and tick > len(scenario.run.times) / laps:
                seconds.append(perf_counter() - start)
    return 1e3 * np.array(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default="arm")
    parser.add_argument("--laps", type=int, default=10)
    arguments = parser.parse_args()
    config = Config.load(arguments.config)
    bare, whole = (time_steps(config, arguments.laps, learning) for learning in (False, True))
    print(f"bare computed torque: mean {bare.mean():.1f} µs")
    print(
        f"learning step: mean {whole.mean():.1f} µs ({whole.mean() / bare.mean():.1f}×), "
        f"median {np.median(whole):.1f}, 99.9 % {np.percentile(whole, 99.9):.0f}, "
        f"slowest {whole.max():.0f}"
    )
    for every in (40, 2000):
        times = time_certificates(config, arguments.laps, every)
        print(
            f"a one-second certificate every {every} ms: mean {times.mean():.2f} ms, "
            f"median {np.median(times):.2f}, 99 % {np.percentile(times, 99):.2f}"
        )


if __name__ == "__main__":
    main()
