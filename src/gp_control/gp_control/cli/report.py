"""`gp-control report`: the page and a CSV file from a recorded run."""

import argparse
from pathlib import Path

from gp_control.cli.options import add_report_option
from gp_control.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a recording; of a folder of them, the newest")
    add_report_option(parser, "out/report/report.html")
    add("--csv", type=Path, metavar="FILE", help="also export every step")


def run(arguments: argparse.Namespace) -> int:
    """Read, export and report."""
    # Imported here, so that --help does not wait for them.
    from gp_control.files.recording import read_recording, write_csv
    from gp_control.report.page import write_report
    from gp_control.report.recorded import recorded_run

    if arguments.csv and arguments.csv.resolve() == arguments.report.resolve():
        raise InputError(f"--report and --csv both name {arguments.csv}. Give each its own file.")
    recording = read_recording(arguments.folder)
    print(f"{'Recording':<12} {recording.path}")
    if arguments.csv:
        write_csv(recording, arguments.csv)
        print(f"{'CSV':<12} {arguments.csv}")
    summary = write_report(recorded_run(recording), None, arguments.report)
    print(f"{summary}\n{'Report':<12} {arguments.report}")
    return 0
