"""`gp-control demo`."""

import argparse
import signal
from importlib.util import find_spec

from gp_control.cli.options import add_scenario_options
from gp_control.errors import GpControlError, InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_scenario_options(parser, "out/demo/report.html")
    parser.add_argument(
        "--lockstep", action="store_true", help="wait for the nodes, not for the wall clock"
    )


def run(arguments: argparse.Namespace) -> int:
    """Run the graph with and without learning. The status is 3 if the controller faulted."""
    for package in ("rclpy", "gp_control_msgs"):
        if find_spec(package) is None:
            raise GpControlError(
                f"The demo needs ROS 2, but {package} is missing. Run `make demo` in a clone of "
                "the project, or `pip install ./src/gp_control_msgs` there. `gp-control simulate` "
                "needs no ROS."
            )
    if not arguments.laps > 0:
        raise InputError(f"--laps is {arguments.laps:g}; it must be above 0.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from gp_control.report.page import check_writable, write_report
    from gp_control_ros.experiment import compare, graph_facts

    parameters = {"config": arguments.config, "simulator.laps": str(arguments.laps)}
    if arguments.lockstep:
        parameters["simulator.lockstep"] = "true"
    for override in arguments.set:
        name, equals, value = (part.strip() for part in override.partition("="))
        if not equals:
            raise InputError(f"{override!r} has no value. Write it like control.bandwidth=20.")
        parameters[name] = value
    check_writable(arguments.report)
    learning, baseline, recording = compare(parameters, arguments.report.with_name("nodes.log"))
    summary = write_report(learning, baseline, arguments.report)
    for topic, text in (summary.facts() | graph_facts(recording)).items():
        print(f"{topic:<12} {text}")
    print(f"{'Report':<12} {arguments.report}")
    return 3 if summary.fault else 0
