"""The simulated exoskeleton and its wearer, on loopback. Research software, no medical device.

    ros2 launch gp_control_bringup exoskeleton.launch.py mass:=85 height:=1.82

Every argument with a dot in its name is a parameter of the nodes.
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument

from gp_control_ros.graph import LOOPBACK, simulation
from gp_control_ros.launching import RVIZ_ARGUMENTS, start

ARGUMENTS = {
    "mass": "the wearer's, kg; default: the configuration's 70",
    "height": "the wearer's, m; default: the configuration's 1.75",
    "record": "a folder in which to leave a bag of the run",
}


def generate_launch_description():
    config = DeclareLaunchArgument("config", default_value="exoskeleton", description="parameters")
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in ARGUMENTS.items()
    ]
    graph = start(simulation, LOOPBACK, *ARGUMENTS)
    return LaunchDescription([config, *arguments, *RVIZ_ARGUMENTS, graph])
