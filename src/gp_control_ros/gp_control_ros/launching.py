"""A graph as the actions of a launch file. Only `ros2 launch` imports this."""

from collections.abc import Callable, Mapping
from typing import Any

from launch.actions import OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit
from launch_ros.actions import Node

from gp_control_ros.graph import PACKAGE, Graph, Process


def start(describe: Callable[[Mapping[str, str]], Graph], environment: Mapping[str, str]) -> Any:
    """The action that checks and starts a graph, whose nodes get `environment` added to theirs.

    `describe` is given the launch argument `config`, and all that have a dot in their name.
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
        graph = describe({name: given[name] for name in given if "." in name or name == "config"})
        check = node(graph.check)

        def after_check(event: Any, context: Any) -> list[Node]:
            if context.is_shutdown:
                return []
            if event.returncode:
                raise RuntimeError("No node was started.")  # The one way to a failing exit status.
            return [node(process) for process in graph.nodes]

        handler = OnProcessExit(target_action=check, on_exit=after_check)
        return [RegisterEventHandler(handler), check]

    return OpaqueFunction(function=actions)
