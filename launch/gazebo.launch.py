"""The four nodes and a robot in Gazebo, on loopback. Run `make gazebo` first.

    ros2 launch gp_control_bringup gazebo.launch.py config:=exoskeleton gazebo.window:=true

Every argument with a dot in its name is a parameter of the nodes.
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument

from gp_control_ros.graph import LOOPBACK, simulation
from gp_control_ros.launching import RVIZ_ARGUMENTS, start


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=about)
        for name, default, about in (
            ("config", "arm", "arm, two_link, exoskeleton, or the path of a parameter file"),
            ("gazebo.window", "false", "open Gazebo's window"),
        )
    ]
    graph = start(lambda given: simulation({**given, "gazebo.enabled": "true"}), LOOPBACK)
    return LaunchDescription([*arguments, *RVIZ_ARGUMENTS, graph])
