"""The manual's commands that its tests cannot run, and why. What they name is still checked."""

import re

REASONS = {
    r"^ros2 ": "ros2cli, launch and rviz2 have no wheels, and some of these need a robot",
    r"^(docker|xhost) |^\w+=\S+ docker ": "needs a Docker engine and a display",
    r"^(source /opt/ros/|rosdep |sudo apt )": "needs Ubuntu with ROS 2 installed",
    r"--system-site-packages|requirements-colcon\.txt": "adds to that ROS 2's own Python",
    r"\b(sarcos\.npz|kin40k\.npz|ur10e\.urdf)\b": "the data is not ours to ship",
    r"^make (test|test-gazebo|test-docs|test-install)$": ".ci/run runs it beside these tests",
    r"^make test-python312$": "the library's tests once more, in another 2 GB environment",
}


def is_declared(command):
    return any(re.search(pattern, command) for pattern in REASONS)
