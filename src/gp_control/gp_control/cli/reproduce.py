"""`gp-control reproduce`: the thesis's simulations, as a table in Markdown and as a page."""

import argparse
import sys
from importlib import import_module
from pathlib import Path
from time import process_time

from gp_control.errors import FileError, GpControlError, InputError, UnknownNameError
from gp_control.reproduce import SECTIONS

NEEDS_DATA = "5.1.6"
LAST_SEED = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)"
    )
    parser.add_argument(
        "--data", type=Path, help=f"for {NEEDS_DATA}: an .npz file with inputs and targets"
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="of the noise and all else that is random (default: 0)"
    )
    parser.add_argument(
        "--report",
        type=Path,
        default=Path("out/reproduce/report.html"),
        help="where to write the page (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    """A section that fails is named, and the others go on."""
    sections = _chosen(arguments.sections, arguments.data)
    if not 0 <= arguments.seed <= LAST_SEED:
        raise InputError(f"--seed is {arguments.seed}; it must be from 0 to {LAST_SEED}.")
    from gp_control.report.page import check_writable  # Here, so that --help does not wait.
    from gp_control.report.reproduction import write_page
    from gp_control.reproduce.result import number

    check_writable(arguments.report)
    results = {}
    print("| Section | Figure | Thesis | Ours | Note |\n|---|---|---|---|---|", flush=True)
    for section in sections:
        module = import_module(f"gp_control.reproduce.{SECTIONS[section][0]}")
        start, data = process_time(), [arguments.data] if section == NEEDS_DATA else []
        try:
            results[section] = module.run(arguments.seed, *data)
        except GpControlError as error:
            print(f"{section} has failed: {error}", file=sys.stderr)
            continue
        for name, thesis, ours, note in results[section].figures:
            cells = (
                " ".join(cell.replace("|", r"\|").split())
                for cell in (name, thesis, number(ours), note)
            )
            print(f"| {section} | {' | '.join(cells)} |", flush=True)
        print(f"{section} took {process_time() - start:.0f} s of processor time.", file=sys.stderr)
    if results:
        write_page(results, arguments.report)
        print(f"The plots are in {arguments.report}.", file=sys.stderr)
    return int(len(results) < len(sections))


def _chosen(named: list[str], data: Path | None) -> list[str]:
    for section in set(named).difference(SECTIONS):
        raise UnknownNameError("section", section, SECTIONS)
    if data and not data.is_file():
        raise FileError(f"There is no file {data}.")
    if not data and NEEDS_DATA in named:
        raise InputError(f"Section {NEEDS_DATA} needs a data set. Name an .npz file with --data.")
    if not data and not named:
        print(f"Leaving out {NEEDS_DATA}, which needs --data.", file=sys.stderr)
    return [s for s in SECTIONS if s in (named or SECTIONS) and (data or s != NEEDS_DATA)]
