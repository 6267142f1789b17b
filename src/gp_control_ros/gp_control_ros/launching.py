"""A graph as the actions of a launch file. Only `ros2 launch` imports this."""

from collections.abc import Callable, Mapping
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from gp_control_ros.graph import PACKAGE, SHORT_NAMES, Graph, Process, is_on

RVIZ_ARGUMENTS = [
    DeclareLaunchArgument("rviz", default_value="false", description="show the robot and its tube"),
    DeclareLaunchArgument("rviz_frame", default_value="base", description="the URDF's root link"),
]
"""For a launch file of one robot. `start` acts on them."""


def start(
    describe: Callable[[Mapping[str, str]], Graph], environment: Mapping[str, str], *plain: str
) -> Any:
    """The action that checks and starts a graph, whose nodes get `environment` added to theirs.

    `describe` is given the launch argument `config`, all that have a dot in their name, and
    those of `plain` that are not empty, under their parameters' names.
    """

    def node(process: Process) -> Node:
        ended = Shutdown(reason=f"{process.executable} has ended")
        return Node(
            package=PACKAGE,
            executable=process.executable,
            ros_arguments=process.arguments,
            additional_env=dict(environment),
            output="screen",
            on_exit=ended if process.essential else None,
        )

    def actions(context: Any) -> list[Any]:
        given = context.launch_configurations
        parameters = {SHORT_NAMES.get(name, name): given[name] for name in plain if given[name]}
        parameters |= {name: given[name] for name in given if "." in name or name == "config"}
        graph = describe(parameters)
        check, nodes = node(graph.check), [node(process) for process in graph.nodes]
        if is_on(given, "rviz"):
            nodes += [node(Process("viewer", graph.check.ros_arguments)), _rviz(environment)]

        def after_check(event: Any, context: Any) -> list[Node]:
            if context.is_shutdown:
                return []
            if event.returncode:
                raise RuntimeError("No node was started.")  # The one way to a failing exit status.
            return nodes

        handler = OnProcessExit(target_action=check, on_exit=after_check)
        return [RegisterEventHandler(handler), check]

    return OpaqueFunction(function=actions)


def _rviz(environment: Mapping[str, str]) -> Node:
    file = PathJoinSubstitution(
        [FindPackageShare("gp_control_bringup"), "config", "gp_control.rviz"]
    )
    return Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", file, "-f", LaunchConfiguration("rviz_frame")],
        additional_env=dict(environment),
    )
