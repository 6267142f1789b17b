"""The simulator and the four nodes, on loopback.

    ros2 launch gp_control_bringup simulation.launch.py config:=two_link control.bandwidth:=20

Every argument with a dot in its name is a parameter of the nodes.
"""

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch_ros.actions import Node

from gp_control_ros.graph import LOOPBACK, PACKAGE, simulation


def generate_launch_description():
    about = "arm, two_link, exoskeleton, or the path of a parameter file"
    return LaunchDescription(
        [
            DeclareLaunchArgument("config", default_value="arm", description=about),
            OpaqueFunction(function=start),
        ]
    )


def start(context):
    given = context.launch_configurations
    graph = simulation({name: given[name] for name in given if "." in name or name == "config"})
    check = action(graph.check)

    def after_check(event, context):
        if context.is_shutdown:
            return None
        if event.returncode:
            raise RuntimeError("No node was started.")  # The one way to a failing exit status.
        return [action(process) for process in graph.nodes]

    return [RegisterEventHandler(OnProcessExit(target_action=check, on_exit=after_check)), check]


def action(process):
    return Node(
        package=PACKAGE,
        executable=process.executable,
        ros_arguments=process.ros_arguments,
        additional_env=LOOPBACK,
        output="screen",
        on_exit=Shutdown(reason=f"{process.executable} has ended") if process.essential else None,
    )
