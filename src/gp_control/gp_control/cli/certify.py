"""`gp-control certify`: judge a trajectory before the robot moves."""

import argparse
import json
from math import isfinite
from pathlib import Path

from gp_control.cli.options import add_config_options
from gp_control.errors import InputError

NOT_FEASIBLE = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.epilog = (
        f"The exit status is 0 if the tolerance is certified, and {NOT_FEASIBLE} if not."
    )
    parser.add_argument(
        "trajectory",
        type=Path,
        nargs="?",
        help="a CSV file (default: the configuration's reference)",
    )
    parser.add_argument("--model", type=Path, required=True, help="a saved model of the robot")
    parser.add_argument(
        "--tolerance",
        type=float,
        nargs="+",
        required=True,
        metavar="RAD",
        help="the largest error: one number, or one a joint",
    )
    add_config_options(parser)
    parser.add_argument(
        "--noise",
        type=float,
        nargs=2,
        metavar=("RAD", "RAD/S"),
        help="the sensors' standard deviations (default: as measured while the model was learned)",
    )
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")


def run(arguments: argparse.Namespace) -> int:
    """Print the verdict."""
    # Imported here, so that --help does not wait for them.
    import numpy as np

    from gp_control.config import Config
    from gp_control.control.monitor import Monitor
    from gp_control.files.trajectory_csv import read_trajectory
    from gp_control.simulation.references import build_reference
    from gp_control.storage.model_file import read_model

    config = Config.load(arguments.config, arguments.set)
    robot = config.build_robot()
    if arguments.trajectory:
        trajectory = read_trajectory(arguments.trajectory, robot)
    else:
        trajectory = build_reference(robot, config.reference)
    state = read_model(arguments.model, robot)
    from gp_control.control.learner import Learner  # Brings in torch, so check the rest first.

    learner = Learner(robot, config.control, config.learner)
    learner.load_state(state)
    noise = learner.noise_std
    if arguments.noise:
        noise = np.outer(arguments.noise, np.ones(len(robot.joints)))
    if noise is None or not np.all((noise >= 0) & (noise < np.inf)):
        raise InputError("The sensors' noise is not known. Give it as --noise RAD RAD/S.")
    tolerance = np.squeeze(arguments.tolerance)
    monitor = Monitor(robot, config.control, config.monitor)
    verdict = monitor.assess(trajectory, learner.model_error(trajectory), tolerance, noise)

    if arguments.json:
        names = "feasible", "explanation", "joint", "time", "dominant", "bandwidth_needed"
        facts = {name: getattr(verdict, name) for name in names} | {
            "radius": verdict.radius if isfinite(verdict.radius) else None,
            "lacking_data": verdict.lacking_data.tolist(),
            "delta": verdict.certificate.delta,
            "assumptions": verdict.certificate.assumptions,
        }
        print(json.dumps(facts, indent=2))
    else:
        print("Certified." if verdict.feasible else "Not certified.", verdict.explanation)
        if verdict.feasible:
            print(f"This fails with probability {verdict.certificate.delta:g} at most, assuming:")
            print(*(f"- {line}" for line in verdict.certificate.assumptions), sep="\n")
    return 0 if verdict.feasible else NOT_FEASIBLE
