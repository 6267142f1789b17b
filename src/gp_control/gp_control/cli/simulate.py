"""`gp-control simulate`."""

import argparse
import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from gp_control.cli.options import add_scenario_options
from gp_control.errors import InputError

if TYPE_CHECKING:
    from gp_control.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_scenario_options(parser, "out/simulate/report.html")
    parser.add_argument(
        "--urdf", help="in place of --config: any URDF or xacro, with the arm's errors to scale"
    )
    parser.add_argument("--seed", type=int, help="sets plant.seed and learner.seed")
    parser.add_argument("--model", type=Path, metavar="FILE", help="a model to start from")
    parser.add_argument("--save-model", type=Path, metavar="FILE", help="save what is learned")
    parser.add_argument("--json", action="store_true", help="print all figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    """Simulate with and without learning. The status is 3 if the controller faulted."""
    # Imported here, so that --help does not wait for them.
    from gp_control.cli.progress import Progress
    from gp_control.report.page import check_writable, write_report
    from gp_control.simulation.loop import simulate, simulate_baseline

    config = _config(arguments)
    config.build_robot()
    check_writable(arguments.report)
    files = {"model": arguments.model, "save_model": arguments.save_model}
    with closing(Progress(arguments.laps * config.reference.lap)) as progress:
        learning = simulate(config, arguments.laps, progress.show, **files)
    summary = write_report(learning, simulate_baseline(config, arguments.laps), arguments.report)
    if arguments.json:
        print(json.dumps(summary.as_dict() | {"report": str(arguments.report)}, indent=2))
    else:
        print(f"{summary}\n{'Report':<12} {arguments.report}")
    return 3 if summary.fault else 0


def _config(arguments: argparse.Namespace) -> "Config":
    from gp_control.config import Config, parse_overrides
    from gp_control.simulation.proportion import in_proportion

    overrides = parse_overrides(arguments.set)
    if arguments.seed is not None:
        overrides = {"plant.seed": arguments.seed, "learner.seed": arguments.seed} | overrides
    if arguments.urdf and arguments.config != "arm":
        raise InputError("Give --urdf or --config. To use both, write --set robot.urdf=FILE.")
    if arguments.urdf:
        config = in_proportion(Config.from_flat(overrides | {"robot.urdf": arguments.urdf}))
    else:
        config = Config.load(arguments.config)
    return config.updated(overrides)
