"""rviz for nodes that run already, here or on another host. It commands nothing.

    ros2 launch gp_control_bringup rviz.launch.py config:=exoskeleton

Give it the configuration and the parameters that those nodes have.
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, SetLaunchConfiguration

from gp_control_ros.graph import Graph, Process, ros_arguments
from gp_control_ros.launching import RVIZ_ARGUMENTS, start


def generate_launch_description():
    config = DeclareLaunchArgument("config", description="the running nodes' configuration")
    passive = {"nodes.watchdog": "false"}
    graph = start(
        lambda given: Graph(Process("check", ros_arguments({**given, **passive})), []), {}
    )
    return LaunchDescription(
        [config, SetLaunchConfiguration("rviz", "true"), *RVIZ_ARGUMENTS, graph]
    )
