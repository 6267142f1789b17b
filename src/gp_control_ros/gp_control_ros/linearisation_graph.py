"""The example of feedback linearisation. Like `graph`, it imports the standard library only."""

from collections.abc import Mapping

from gp_control_ros.graph import SIMULATOR_AS_DRIVER, Graph, Process, ros_arguments

EXAMPLE = {
    "config": "linearisation",
    # The plant waits for each command, so silence is no danger here.
    "driver.measure": "nothing",
    "nodes.watchdog": "false",
    "nodes.state_timeout": "120.0",
    "nodes.realtime_priority": "0",
}


def linearisation(parameters: Mapping[str, str]) -> Graph:
    """The controller and the plant of the thesis's section 3.1.4."""
    arguments = ros_arguments({**EXAMPLE, **parameters, **SIMULATOR_AS_DRIVER})
    names = "controller", "linearisation_simulator"
    nodes = [Process(name, arguments, essential=True) for name in names]
    return Graph(Process("linearisation_check", arguments), nodes)
