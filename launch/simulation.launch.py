"""The simulator and the four nodes, on loopback.

    ros2 launch gp_control_bringup simulation.launch.py config:=two_link control.bandwidth:=20

Every argument with a dot in its name is a parameter of the nodes.
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument

from gp_control_ros.graph import LOOPBACK, simulation
from gp_control_ros.launching import RVIZ_ARGUMENTS, start


def generate_launch_description():
    about = "arm, two_link, exoskeleton, or the path of a parameter file"
    config = DeclareLaunchArgument("config", default_value="arm", description=about)
    return LaunchDescription([config, *RVIZ_ARGUMENTS, start(simulation, LOOPBACK)])
