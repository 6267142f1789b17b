"""`gp-control fit`: a model from recordings."""

import argparse
import json
import sys
from pathlib import Path

from gp_control.cli.options import add_config_options
from gp_control.errors import FileError, InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("logs", type=Path, nargs="+", metavar="LOG", help="a ROS 2 bag or a CSV file")
    add("--urdf", help="the robot's URDF or xacro file, if no --config names it")
    add_config_options(parser, default=None)
    add("--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    add("--validate", type=Path, metavar="LOG", help="score the model on this log")
    add("--topic", help="where the joint states are, if a log has several such topics")
    add(
        "--gravity",
        choices=["auto", "included", "excluded"],
        default="auto",
        help="whether the efforts hold gravity (default: find out from each log)",
    )
    add(
        "--smoothing",
        type=float,
        default=0.1,
        metavar="SECONDS",
        help="motion that is averaged into one sample (default: %(default)s)",
    )
    add("--json", action="store_true", help="print all figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    """Read, fit, save and report."""
    # Imported here, so that --help does not wait for them.
    from tqdm import tqdm

    from gp_control.config import Config, parse_overrides
    from gp_control.files.joint_log import read_log
    from gp_control.storage.model_file import write_model

    if not (arguments.urdf or arguments.config):
        raise InputError("Name the robot with --urdf FILE, or with the nodes' --config FILE.")
    config = Config.load(arguments.config) if arguments.config else Config()
    urdf = {"robot.urdf": arguments.urdf} if arguments.urdf else {}
    config = config.updated(urdf | parse_overrides(arguments.set))
    robot = config.build_robot()
    if not arguments.output.parent.is_dir():
        raise FileError(f"Cannot save {arguments.output}: its folder does not exist.")

    paths = [*arguments.logs, *filter(None, [arguments.validate])]
    with tqdm(
        desc="Reading",
        total=1.0,
        bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed}",
        leave=False,
        delay=0.5,
        mininterval=0.1 if sys.stderr.isatty() else 2.0,
    ) as bar:
        logs = []
        for path in paths:
            logs.append(read_log(path, robot, arguments.topic))
            bar.update(0.1 / len(paths))
        from gp_control.fitting.fit import fit  # Brings in torch, so the files are checked first.

        bar.set_description_str("Fitting", refresh=False)
        result = fit(
            robot,
            logs[: len(arguments.logs)],
            logs[-1] if arguments.validate else None,
            config=config,
            smoothing=arguments.smoothing,
            gravity=arguments.gravity,
            advance=lambda share: bar.update(0.89 * share),
        )
    write_model(arguments.output, result.learned.state(), robot)
    if arguments.json:
        print(json.dumps(result.findings.as_dict() | {"model": str(arguments.output)}, indent=2))
    else:
        print(f"{result.findings}\n\nModel       {arguments.output}")
    return 0
