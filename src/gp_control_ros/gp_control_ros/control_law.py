"""The `control_law` parameter, which says what class the `controller` node is."""

from collections.abc import Callable

from rclpy.node import Node

from gp_control_ros.node import BaseNode
from gp_control_ros.ros_parameters import read_settings


def controller_type() -> Callable[[], BaseNode]:
    """ROS resolves parameters for nodes only, so a bare one of the same name is asked."""
    node = Node("controller", enable_rosout=False, start_parameter_services=False)
    try:
        law = read_settings(node).config.law
    finally:
        node.destroy_node()
    if law.linearises:  # Only this one may bring in torch.
        from gp_control_ros.linearising_controller import LinearisingNode

        return LinearisingNode
    from gp_control_ros.controller import ControllerNode

    return ControllerNode
