"""The nodes for a robot whose driver runs already. No torque is sent until controller/enable.

    ros2 launch gp_control_bringup robot.launch.py gravity:=commanded joints:="[j1, j2, j3]"
    ros2 launch gp_control_bringup robot.launch.py config:=franka record:=runs

Every argument with a dot in its name is a parameter of the nodes. See docs/your-robot.md.
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument

from gp_control_ros.graph import robot
from gp_control_ros.launching import RVIZ_ARGUMENTS, start

ARGUMENTS = {
    "gravity": "added_by_robot or commanded; required, unless the configuration says it",
    "urdf": "a URDF or xacro file; without one, the topic robot_description is read",
    "joints": "the joints to control, in the order of the driver's commands",
    "joint_states": "the driver's fast joint states",
    "commands": "the driver's Float64MultiArray of efforts",
    "namespace": "of the nodes, and of all topics that do not start with /",
    "record": "a folder in which to leave a bag of the run",
}


def generate_launch_description():
    about = "ros2_control, franka, exoskeleton, or the path of a parameter file"
    config = DeclareLaunchArgument("config", default_value="ros2_control", description=about)
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in ARGUMENTS.items()
    ]
    return LaunchDescription([config, *arguments, *RVIZ_ARGUMENTS, start(robot, {}, *ARGUMENTS)])
