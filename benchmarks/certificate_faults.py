"""What becomes of certificates when the assumptions fail, and in long runs when they do not."""

import argparse
from collections import Counter

import numpy as np

from gp_control.bounds.calibration import CalibrationTest
from gp_control.config import Config
from gp_control.control.learner import FALSE_ALARMS
from gp_control.report.summary import summarise
from gp_control.simulation.loop import Scenario, simulate
from gp_control.simulation.plant import Plant
from gp_control.simulation.run import Run

EVENTS = [14.0071, 18.5133, 23.0199]  # s; at different phases of the checks
FAULTS = {
    "ten times the noise": {"plant.velocity_noise": 1e-2, "plant.position_noise": 1e-4},
    "rotor inertias left out": {"robot.armature": 0.0},
    "rotor inertias stated three times too large": {"robot.armature": [0.9] * 4 + [0.3] * 3},
    "5 ms of delay": {"plant.delay": 0.005},
    "pushes of 20 N": {"plant.push_times": EVENTS},
    "pushes of 1 N": {"plant.push_times": EVENTS, "plant.push_force": [1.0, 0.0, 0.0]},
    "a dropped payload": {"plant.payload_times": EVENTS[:1], "plant.payload_masses": [0.0]},
}


def report(name, run: Run):
    summary = summarise(run, None)
    exits = summary.exits_before_withdrawal
    late = f"{1e3 * exits.longest_overrun:.0f} ms" if exits.count else "holds"
    print(f"| {name} | {100 * summary.valid_share:.0f} % | {late} |", flush=True)


def noise_rises(config):
    """The velocity's noise grows thirtyfold under a running certificate."""
    scenario = Scenario(config, 4)
    controller, run, random = scenario.learning_controller(), scenario.run, np.random.default_rng(0)

    def step(t, q, v):
        return controller.step(t, q, v + (t > EVENTS[0]) * random.normal(0, 0.03, len(v)))

    for tick in scenario.drive(step):
        if tick % 40 == 0 or controller.withdrawals:
            published = [*controller.withdrawals, controller.certify()]
            controller.withdrawals.clear()
            run.certificates += published
            run.arrivals += [run.times[tick]] * len(published)
    return run


def small_fault_delay(config, joint):
    """Seconds until a torque of five predicted standard deviations on one joint is found."""
    scenario = Scenario(config, 3)
    controller, start = scenario.learning_controller(), 12_000 + 500 * joint
    for tick in scenario.drive(controller.step):
        if tick == start:
            assert controller.certify().valid
            scenario.plant.external_torque[joint] = 5 * controller.learner.innovation_std[joint]
        if controller.withdrawals:
            return (tick - start) / config.control.rate, controller.withdrawals[0].reason
    return np.inf, ""


def an_hour(config):
    """The reasons of all withdrawals after the second lap, with a certificate always live."""
    scenario = Scenario(config, 1)
    controller, reasons = scenario.learning_controller(), Counter()
    plant = Plant(scenario.robot, config.plant, scenario.reference)
    for tick in range(3_600_000):
        plant.step(controller.step(plant.time, *plant.measure()))
        if tick >= 12_000 and tick % 900 == 0:
            certificates = [*controller.withdrawals, controller.certify()]
            controller.withdrawals.clear()
            reasons.update(c.reason for c in certificates if not c.valid)
    return reasons, len(controller.model)


def alarmed_hours(hours, joints=7, samples=90_000):
    """In how many hours the test on the innovations fires, when they are as large as predicted."""
    test, random = CalibrationTest(joints, samples, FALSE_ALARMS), np.random.default_rng(0)
    test.evidence, fired = np.zeros((hours, joints)), np.zeros(hours, bool)
    for _ in range(samples):
        test.observe(random.standard_normal((hours, joints)))
        fired |= test.evidence.max(axis=1) > test.threshold
    return int(fired.sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=0, help="nominal hours to run instead")
    parser.add_argument("--config", default="arm")
    arguments = parser.parse_args()
    config = Config.load(arguments.config)
    if arguments.hours:
        print(f"{alarmed_hours(1000)} of 1000 hours of calibrated innovations raise an alarm")
        for seed in range(arguments.hours):
            reasons, samples = an_hour(config.updated({"plant.seed": seed, "reference.seed": seed}))
            print(f"hour {seed}: {samples} samples kept, withdrawals {dict(reasons)}", flush=True)
        return
    print("| | valid after lap 1 | longest from an exit to its withdrawal |\n|---|---|---|")
    for name, change in FAULTS.items():
        report(name, simulate(config.updated(change)))
    report("noise that grows thirtyfold", noise_rises(config))
    for joint in range(len(config.robot.joints)):
        delay, reason = small_fault_delay(config, joint)
        print(f"5σ on joint {joint + 1}: {delay:.2f} s. {reason}")


if __name__ == "__main__":
    main()
