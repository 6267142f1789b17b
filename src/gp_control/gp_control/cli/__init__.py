"""The `gp-control` command. A subcommand is a module with `add_arguments` and `run`.

Only the chosen one is imported, so that `--help` answers at once.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from gp_control import __version__
from gp_control.errors import GpControlError

COMMANDS = {
    "demo": "Run the simulator and the four nodes over ROS 2, and write a report.",
    "simulate": "Run the same closed loop in one process, without ROS, and write a report.",
    "certify": "Say whether a trajectory can be followed within a tolerance, before moving.",
    "models": "List, delete, export and import the models in the leaf store.",
    "fit": "Fit a model to recordings of a robot, for the learner to start from.",
    "report": "Write the report of a run that was recorded with record:=, and export it as CSV.",
    "reproduce": "Run the simulations of the thesis again, and compare the results.",
    "parameters": "List every parameter, as Markdown.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="gp-control", description="Learning control with tracking-error certificates."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, purpose in COMMANDS.items():
            command = commands.add_parser(name, help=purpose, description=purpose)
            if words[:1] == [name]:
                module = import_module(f"{__name__}.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        arguments = parser.parse_args(words)
        return arguments.run(arguments)
    except GpControlError as error:
        print(f"gp-control: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\ngp-control: interrupted.", file=sys.stderr)
        return 130
