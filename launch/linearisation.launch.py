"""The controller under feedback linearisation, and the plant of the thesis's 3.1.4, on loopback.

    ros2 launch gp_control_bringup linearisation.launch.py learner.enabled:=false

Every argument with a dot in its name is a parameter of the nodes, and `config` a file of them,
by default config/linearisation.yaml.
"""

from launch import LaunchDescription

from gp_control_ros.graph import LOOPBACK
from gp_control_ros.launching import start
from gp_control_ros.linearisation_graph import linearisation


def generate_launch_description():
    return LaunchDescription([start(linearisation, LOOPBACK)])
