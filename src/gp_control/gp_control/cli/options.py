"""The options that every command which runs a scenario has."""

import argparse
from pathlib import Path


def add_scenario_options(parser: argparse.ArgumentParser, report: str) -> None:
    """Declare --config, --set, --laps and --report, whose default is `report`."""
    parser.add_argument(
        "--config",
        default="arm",
        help="arm, two_link, exoskeleton, or a parameter file (default: arm)",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a parameter, such as control.bandwidth=20; may be repeated",
    )
    parser.add_argument("--laps", type=float, default=5, help="how long to run (default: 5)")
    parser.add_argument(
        "--report", type=Path, default=Path(report), help="where to write it (default: %(default)s)"
    )
