"""The node graphs, for the launch files and for `gp-control demo` alike.

`ros2 launch` may run on another Python than the nodes, so this imports the standard library only.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

PACKAGE = "gp_control_ros"

EXECUTABLES = {
    "bound_monitor": "MonitorNode",
    "check": "CheckNode",
    "controller": "ControllerNode",
    "data_manager": "DataManagerNode",
    "gp_learner": "LearnerNode",
    "recorder": "RecorderNode",
    "simulator": "SimulatorNode",
    "trajectory_server": "TrajectoryServerNode",
    "viewer": "ViewerNode",
    "watchdog": "WatchdogNode",
    "consensus": "ConsensusNode",
    "fleet_check": "FleetCheckNode",
    "fleet_simulator": "FleetSimulatorNode",
    "linearisation_check": "LinearisationCheckNode",
    "linearisation_simulator": "LinearisationSimulatorNode",
}
"""Each executable's class, in the module of the same name."""

LOOPBACK = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_STATIC_PEERS": "",
    "ROS_DISCOVERY_SERVER": "",
}
"""The environment that keeps a simulation's torques away from the robots on the network."""


GAZEBO_ADDITIONS = {"exoskeleton": {"plant.coulomb_friction": "0.3", "plant.payload": "0.5"}}
"""Joint friction and a payload for the shipped configuration that has neither."""


SIMULATOR_AS_DRIVER = {
    "driver.gravity": "commanded",
    "driver.states_topic": "joint_states",
    "driver.commands_topic": "effort_controller/commands",
    "driver.stop_service": "",
}
"""What a simulation uses, whichever real driver its configuration describes."""

SHORT_NAMES = {
    "urdf": "robot.urdf",
    "joints": "robot.joints",
    "gravity": "driver.gravity",
    "joint_states": "driver.states_topic",
    "commands": "driver.commands_topic",
    "record": "nodes.record",
    "mass": "wearer.mass",
    "height": "wearer.height",
}
"""Launch arguments, and the parameters that they stand for."""


class Process(NamedTuple):
    """One executable of the package.

    Attributes:
        ros_arguments: What follows `--ros-args`.
        essential: The graph ends when it does.
        name: The node's name, where an executable runs more than once.
    """

    executable: str
    ros_arguments: list[str]
    essential: bool = False
    name: str = ""

    @property
    def arguments(self) -> list[str]:
        """`ros_arguments`, and the one that names the node."""
        return [*self.ros_arguments, *(["-r", f"__node:={self.name}"] if self.name else [])]


class Graph(NamedTuple):
    """`nodes` start once `check` has ended with status 0."""

    check: Process
    nodes: list[Process]


def simulation(parameters: Mapping[str, str]) -> Graph:
    """The simulator and the four nodes. All get the same `parameters`, with values in YAML."""
    # A simulator that pauses stops its world too, so silence is no danger here.
    defaults = {"config": "arm", "nodes.follow_reference": "true", "nodes.state_timeout": "1.0"}
    defaults |= {"nodes.watchdog": "false", "driver.measure": "nothing"}
    if is_on(parameters, "gazebo.enabled"):
        defaults |= {"simulator.lockstep": "true"}
        defaults |= GAZEBO_ADDITIONS.get(parameters.get("config", ""), {})
    if is_on(defaults | dict(parameters), "simulator.lockstep"):
        defaults |= {"nodes.state_timeout": "120.0", "nodes.realtime_priority": "0"}
    arguments = ros_arguments({**defaults, **parameters, **SIMULATOR_AS_DRIVER})
    endless = "simulator.laps" not in parameters
    return Graph(
        Process("check", arguments),
        [
            *(Process(name, arguments) for name in _slow_nodes(parameters, endless)),
            Process("controller", arguments, essential=True),
            Process("simulator", arguments, essential=True),
        ],
    )


def robot(given: Mapping[str, str]) -> Graph:
    """The nodes for a driver that runs already. `given` may hold a `namespace` too.

    No node is essential: the watchdog must outlive the controller.
    """
    parameters = dict(given)
    if not (joints := parameters.get("robot.joints", "[")).startswith("["):
        parameters["robot.joints"] = f"[{joints}]"
    namespace = "/" + parameters.pop("namespace", "").strip("/")
    arguments = [*ros_arguments(parameters), "-r", f"__ns:={namespace}"]
    watched = is_on({"nodes.watchdog": "true", **parameters}, "nodes.watchdog")
    names = ["controller", *["watchdog"] * watched, *_slow_nodes(parameters, takes_motions=True)]
    return Graph(Process("check", arguments), [Process(name, arguments) for name in names])


def _slow_nodes(parameters: Mapping[str, str], takes_motions: bool) -> list[str]:
    wanted = {
        "gp_learner": True,
        "bound_monitor": True,
        "data_manager": not is_on(parameters, "nodes.remote_store"),
        "trajectory_server": takes_motions,
        "recorder": parameters.get("nodes.record"),
    }
    return [name for name in wanted if wanted[name]]


def is_on(parameters: Mapping[str, str], name: str) -> bool:
    """Whether a switch is given, and true as ROS reads it."""
    return parameters.get(name, "").lower() in ("true", "yes", "on", "y")


def ros_arguments(parameters: Mapping[str, str]) -> list[str]:
    """The command-line form of parameters."""
    return [word for name, text in parameters.items() for word in ("-p", f"{name}:={_yaml(text)}")]


def _yaml(text: str) -> str:
    """Write a value as ROS reads it: it refuses an empty one, and a list of both 25 and 2.5."""
    if text.startswith("["):
        return re.sub(r"(?<=[\[,\s])([-+]?\d+)(?=\s*[,\]])", r"\1.0", text)
    return text or "''"
