"""The simulation's node graph, for the launch file and for `gp-control demo` alike.

`ros2 launch` may run on another Python than the nodes, so this imports the standard library only.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

PACKAGE = "gp_control_ros"

LOOPBACK = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_STATIC_PEERS": "",
    "ROS_DISCOVERY_SERVER": "",
}
"""The environment that keeps a simulation's torques away from the robots on the network."""


class Process(NamedTuple):
    """One executable of the package.

    Attributes:
        ros_arguments: What follows `--ros-args`.
        essential: The graph ends when it does.
    """

    executable: str
    ros_arguments: list[str]
    essential: bool = False


class Graph(NamedTuple):
    """`nodes` start once `check` has ended with status 0."""

    check: Process
    nodes: list[Process]


def simulation(parameters: Mapping[str, str]) -> Graph:
    """The simulator and the four nodes. All get the same `parameters`, with values in YAML."""
    lockstep = parameters.get("simulator.lockstep", "").lower() in ("true", "yes", "on", "y")
    # A simulator that pauses stops its world too, so silence is no danger here.
    defaults = {"config": "arm", "nodes.follow_reference": "true", "nodes.state_timeout": "1.0"}
    if lockstep:
        defaults |= {"nodes.state_timeout": "120.0", "nodes.realtime_priority": "0"}
    arguments = ros_arguments({**defaults, **parameters})
    return Graph(
        Process("check", arguments),
        [
            Process("gp_learner", arguments),
            Process("bound_monitor", arguments),
            Process("data_manager", arguments),
            Process("controller", arguments, essential=True),
            Process("simulator", arguments, essential=True),
        ],
    )


def ros_arguments(parameters: Mapping[str, str]) -> list[str]:
    """The command-line form of parameters."""
    return [word for name, text in parameters.items() for word in ("-p", f"{name}:={_yaml(text)}")]


def _yaml(text: str) -> str:
    """Write a value as ROS reads it: it refuses an empty one, and a list of both 25 and 2.5."""
    if text.startswith("["):
        return re.sub(r"(?<=[\[,\s])([-+]?\d+)(?=\s*[,\]])", r"\1.0", text)
    return text or "''"
