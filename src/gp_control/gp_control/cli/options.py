"""The options that commands share."""

import argparse
from pathlib import Path


def add_config_options(parser: argparse.ArgumentParser, default: str | None = "arm") -> None:
    """Declare --config and --set."""
    parser.add_argument(
        "--config",
        default=default,
        help="arm, two_link, exoskeleton, or a parameter file (default: %(default)s)",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a parameter, such as control.bandwidth=20; may be repeated",
    )


def add_scenario_options(parser: argparse.ArgumentParser, report: str) -> None:
    """Declare those, --laps, and --report, whose default is `report`."""
    add_config_options(parser)
    parser.add_argument("--laps", type=float, default=5, help="how long to run (default: 5)")
    add_report_option(parser, report)


def add_report_option(parser: argparse.ArgumentParser, report: str) -> None:
    """Declare --report, whose default is `report`."""
    parser.add_argument(
        "--report", type=Path, default=Path(report), help="where to write it (default: %(default)s)"
    )
