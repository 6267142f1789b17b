"""The exoskeleton with passive, struggling and active wearers, with and without learning."""

import numpy as np

from gp_control.config import Config
from gp_control.control.controller import Controller
from gp_control.simulation.loop import Scenario
from gp_control.simulation.wearer import ActiveWearer, Grip

ELBOW, NONE = np.array([0.0, 0.0, 0.0, 1.0]), np.zeros(4)
# Duration, onset, stiffness, damping and shift of a `Grip`.
STRUGGLES = {
    "resists": (3.0, 0.3, NONE, np.full(4, 10.0), NONE),
    "resists more and more": (4.0, 4.0, NONE, np.full(4, 10.0), NONE),
    "has a spasm": (0.4, 0.05, 40 * ELBOW, 1 * ELBOW, 0.25 * ELBOW),
    "blocks the elbow": (1.0, 0.05, 400 * ELBOW, 5 * ELBOW, NONE),
    "blocks the shoulder": (1.0, 0.05, 800 * np.eye(4)[0], 15 * np.eye(4)[0], NONE),
}
# Skill, mass and seed of the active wearers, and of the one that the baseline is tuned on.
WEARERS = [(seed / 8, 55.0 + 5 * (seed * 4 % 9), seed) for seed in range(9)]
SURROGATE = (0.5, 75.0, 9)


def drive(config, laps, learning, wearer=None):
    """Return the true errors and the cuff torques, each (ticks, 4)."""
    scenario = Scenario(config, laps)
    controller = Controller(scenario.robot, config.control)
    controller.follow(scenario.reference)
    if learning:
        controller = scenario.learning_controller()
    plant, cuff = scenario.plant, np.zeros_like(scenario.run.positions)
    acting = wearer(scenario.reference) if wearer else None
    for tick in scenario.drive(controller.step):
        if acting:
            cuff[tick] = plant.external_torque[:] = acting.torque(plant)
    return scenario.run.errors, cuff


def last_lap(errors):
    return np.sqrt(np.mean(errors[-6000:] ** 2))


def struggle(config, name, start):
    """With learning over without: the peak torque at the cuff, and the rebound's peak speed and
    its swing past the motion that there would have been without the struggle, rad."""
    release, results = round(1000 * (start + STRUGGLES[name][0])), []
    laps = (release + 1000) / 6000
    for learning in (True, False):
        errors, cuff = drive(config, laps, learning, lambda _: Grip(start, *STRUGGLES[name]))
        added = (errors - drive(config, laps, learning)[0])[release:]
        joint = abs(added[0]).argmax()
        swing = max((-np.sign(added[0, joint]) * added[:, joint]).max(), 0.0)
        results.append(
            [abs(cuff).max(), abs(np.diff(added, axis=0)).max(), swing, abs(added).max()]
        )
    (torque, speed, swing, _), plain = results
    return torque / plain[0], speed / plain[1], (swing + plain[3]) / (plain[2] + plain[3])


def active_error(config, bandwidth, learning, skill, mass, seed):
    """An active wearer's mean absolute error over the last four of five laps, mrad."""
    body = config.updated({"control.bandwidth": bandwidth, "wearer.mass": mass, "plant.seed": seed})
    errors, _ = drive(body, 5, learning, lambda path: ActiveWearer(path, skill, 1e3, seed))
    return 1e3 * abs(errors[6000:]).mean()


def tuned_bandwidth(config):
    """The gains at which PD control tracks a tenth wearer as well as learning does.

    That is the thesis's test of a fair baseline. A PD controller's error goes as 1/bandwidth².
    """
    bandwidth = config.control.bandwidth
    wanted = active_error(config, bandwidth, True, *SURROGATE)
    for _ in range(3):
        bandwidth *= (active_error(config, bandwidth, False, *SURROGATE) / wanted) ** 0.5
    return float(bandwidth)


def study(config, bandwidth, learning):
    """The nine wearers' errors, and the peak torque at the cuff of one who blocks the elbow."""
    errors = [active_error(config, bandwidth, learning, *wearer) for wearer in WEARERS]
    block = Grip(2.0, *STRUGGLES["blocks the elbow"])
    _, cuff = drive(
        config.updated({"control.bandwidth": bandwidth}), 0.5, learning, lambda _: block
    )
    return np.array(errors), abs(cuff).max()


def main():
    config = Config.load("exoskeleton")
    for mass, height in ((50, 1.55), (70, 1.75), (85, 1.85), (100, 1.95)):
        body = config.updated({"wearer.mass": mass, "wearer.height": height})
        gain = last_lap(drive(body, 5, False)[0]) / last_lap(drive(body, 5, True)[0])
        print(f"passive, {mass} kg: {gain:.0f}× in lap 5", flush=True)

    print(
        "\n| the wearer | at | peak torque | rebound speed | rebound travel |\n" + "|---" * 5 + "|"
    )
    for name in STRUGGLES:
        for start in (0.5, 2.0, 13.0):
            ratios = " | ".join(f"{ratio:.2f}×" for ratio in struggle(config, name, start))
            print(f"| {name} | {start} s | {ratios} |", flush=True)

    print()
    soft = config.control.bandwidth
    for bandwidth, learning in ((soft, True), (soft, False), (tuned_bandwidth(config), False)):
        errors, cuff = study(config, bandwidth, learning)
        print(
            f"{'learning' if learning else 'PD'} at {bandwidth:.0f} rad/s: {errors.mean():.2f} ± "
            f"{errors.std():.2f} mrad, {cuff:.1f} N·m on a blocked elbow;",
            errors.round(2),
        )


if __name__ == "__main__":
    main()
