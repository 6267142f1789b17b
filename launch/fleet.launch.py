"""Four agents that pool their predictions and follow a leader, and their plants, on loopback.

    ros2 launch gp_control_bringup fleet.launch.py fleet.links:="[0-1, 1-2, 2-3]"

Every argument with a dot in its name is a parameter of the nodes, and `config` a file of them.
"""

from launch import LaunchDescription

from gp_control_ros.fleet_graph import fleet
from gp_control_ros.graph import LOOPBACK
from gp_control_ros.launching import start


def generate_launch_description():
    return LaunchDescription([start(fleet, LOOPBACK)])
