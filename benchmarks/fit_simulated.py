"""The loaded arm's first lap, from models that were fitted to simulated logs and from none."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gp_control.config import Config
from gp_control.control.controller import Controller
from gp_control.control.trajectory import Trajectory
from gp_control.files.joint_log import JointLog
from gp_control.fitting.fit import fit
from gp_control.report.summary import summarise
from gp_control.simulation.loop import Scenario, simulate, simulate_baseline
from gp_control.simulation.plant import Plant
from gp_control.storage.model_file import read_model, write_model


def record(config, laps):
    """What plain computed torque measures and commands."""
    scenario, rows = Scenario(config, laps), []
    controller = Controller(scenario.robot, config.control)
    controller.follow(scenario.reference)

    def step(t, q, v):
        rows.append(np.array([q, v, controller.step(t, q, v)]))
        return rows[-1][2]

    list(scenario.drive(step))
    return JointLog("log", scenario.run.times, *np.moveaxis(rows, 1, 0), 0)


def save(path, robot, log, rows=slice(None)):
    """Write a log's `rows` as CSV."""
    kinds = {"position": log.positions, "velocity": log.velocities, "effort": log.efforts}
    kinds = {kind: values for kind, values in kinds.items() if values is not None}
    header = ",".join(
        ["time [s]", *(f"{joint}/{kind}" for kind in kinds for joint in robot.joints)]
    )
    table = np.column_stack([log.times, *kinds.values()])[rows]
    np.savetxt(path, table, "%.7f", ",", header=header, comments="")
    return str(path)


def first_lap(config, model):
    """The RMS error, rad, of a robot that stands for a second and then sets off on the lap."""
    scenario, rate = Scenario(config, 1), config.control.rate
    times = np.arange(-rate, config.reference.lap * rate) / rate
    speed = np.sin(np.pi / 2 * np.clip(times, 0, 1)) ** 2
    targets = scenario.reference.sample(np.cumsum(speed) / rate)[0]
    times += 1
    scenario.reference = Trajectory(times, targets)
    plant = Plant(scenario.robot, config.plant, scenario.reference, rate)
    controller, errors = scenario.learning_controller(), []
    if model:
        controller.learner.load_state(read_model(model, scenario.robot))
    for t, target in zip(times, targets, strict=True):
        errors.append(plant.position - target)
        plant.step(controller.step(t, *plant.measure()))
    return np.sqrt(np.mean(np.square(errors[round(rate) :])))


def laps(config, folder):
    robot, baseline = config.build_robot(), simulate_baseline(config, 1)
    paths = {"nothing": [], "this path": [0], "one other": [1], "three others": [1, 2, 3]}
    for name, seeds in paths.items():
        model = folder / "model.gpm" if seeds else None
        if model:
            logs = [record(config.updated({"reference.seed": seed}), 1) for seed in seeds]
            write_model(model, fit(robot, logs).learned.state(), robot)
        run = simulate(config, 1, model=model)
        summary, errors = summarise(run, baseline), run.positions - run.reference_positions
        print(
            f"From {name:12}: {1e3 * first_lap(config, model):.3f} mrad from rest; in motion "
            f"{1e3 * np.sqrt(np.mean(errors**2)):.3f} mrad, certified "
            f"{summary.laps[0].valid_share:.0%}, {summary.exits.count} exits"
        )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        laps(Config.load("arm"), Path(scratch))
