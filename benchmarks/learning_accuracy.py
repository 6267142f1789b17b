"""Tracking with default settings against the same gains without learning, as Markdown."""

import argparse

import numpy as np
from learning_scenarios import robots

from gp_control.config import Config
from gp_control.control.controller import Controller
from gp_control.report.summary import summarise
from gp_control.simulation.loop import Scenario, simulate, simulate_baseline
from gp_control.simulation.references import build_reference

CONDITIONS = {
    "five times the velocity noise": {"plant.velocity_noise": 5e-3},
    "positions only": {"plant.measures_velocity": False},
    "2 ms of delay": {"plant.delay": 0.002, "control.command_delay": 0.002},
    "2 ms of delay, not declared": {"plant.delay": 0.002},
    "rotor inertias left out": {"robot.armature": 0.0},
    "true stiction": {"plant.stiction": True},
    "a perfect URDF": {"plant.perfect": True},
}


def lap_errors(config, laps, learning=True, event=None, reference=None):
    """RMS error in each lap. `event(controller)` happens after lap 5, and `reference` from then."""
    scenario = Scenario(config, laps)
    if learning:
        controller = scenario.learning_controller()
    else:
        controller = Controller(scenario.robot, config.control)
        controller.follow(scenario.reference)
    run, change = scenario.run, round(5 * config.reference.lap * config.control.rate)
    for tick in scenario.drive(controller.step):
        if tick == change and event:
            event(controller)
    if reference:
        run.reference_positions[change:] = reference.sample(run.times[change:])[0]
    return np.sqrt(np.mean(run.errors.reshape(laps, -1) ** 2, axis=1))


def row(name, config):
    summary = summarise(simulate(config), simulate_baseline(config))
    first, last = summary.laps[0], summary.laps[-1]
    cells = [name, f"{1e3 * last.baseline_rms:.3g}", f"{first.times_better:.2g}×"]
    cells += [f"{last.times_better:.0f}×", "yes" if summary.never_worse else "NO"]
    cells += [f"{100 * last.valid_share:.1f} %", "", ""]
    if last.median_radius:
        cells[-2] = f"{1e3 * min(last.median_radius):.2f} to {1e3 * max(last.median_radius):.2f}"
        cells[-1] = f"{1e3 * last.median_hand_radius:.2f}"
    ratio = f"{max(last.median_radius) / last.peak:.0f}" if last.median_radius else ""
    print("|", " | ".join([*cells, ratio, str(summary.exits.count)]), "|", flush=True)


def changes(arm):
    plain, learned = lap_errors(arm, 5, learning=False)[-1], lap_errors(arm, 5)[-1]
    # Ten times the position gain, critically damped.
    stiff = lap_errors(arm.updated({"control.bandwidth": 25 * 10**0.5}), 5, learning=False)[-1]
    print(f"\nTen times the position gain: {plain / stiff:.1f}×; learning: {plain / learned:.0f}×")

    for seed in (1, 2, 3):
        other = build_reference(arm.build_robot(), arm.updated({"reference.seed": seed}).reference)

        def freeze(controller, other=other):
            controller.learning = False
            controller.follow(other)

        errors = [lap_errors(arm, 7, learning, freeze, other)[-1] for learning in (False, True)]
        print(f"Frozen, on unseen path {seed}: {errors[0] / errors[1]:.0f}×")

    for mass in (0.5, 2.5):
        changed = arm.updated({"plant.payload_times": [30.0], "plant.payload_masses": [mass]})
        gains = lap_errors(changed, 8, learning=False)[5:] / lap_errors(changed, 8)[5:]
        print(f"Laps after the payload becomes {mass} kg:", *(f"{gain:.0f}×" for gain in gains))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the plants and the paths")
    seed = parser.parse_args().seed
    seeded = {"plant.seed": seed, "reference.seed": seed}
    arm = Config.load("arm").updated(seeded)
    print(
        "| | without learning, mrad | lap 1 | lap 5 | never worse | valid "
        "| median radii, mrad | at the hand, mm | radius over peak error | exits |\n"
        + "|---" * 10
        + "|"
    )
    row("loaded arm", arm)
    for name, config in robots().items():
        row(name, config.updated(seeded))
    for name, change in CONDITIONS.items():
        row(f"loaded arm, {name}", arm.updated(change))
    changes(arm)


if __name__ == "__main__":
    main()
