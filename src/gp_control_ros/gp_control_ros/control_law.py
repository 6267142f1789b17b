"""The `control_law` parameter, which says what class the `controller` node is."""

from rclpy.node import Node

from gp_control_ros.node import BaseNode
from gp_control_ros.ros_parameters import read_settings


def make_controller() -> BaseNode:
    """ROS resolves parameters for nodes only, so a bare one of the same name is asked.

    It stays until the controller is there, or DDS would be taken down: see `process._leave`.
    """
    bare = Node("controller", enable_rosout=False, start_parameter_services=False)
    controller: BaseNode
    if read_settings(bare).config.law.linearises:  # Only this one may bring in torch.
        from gp_control_ros.linearising_controller import LinearisingNode

        controller = LinearisingNode()
    else:
        from gp_control_ros.controller import ControllerNode

        controller = ControllerNode()
    bare.destroy_node()
    return controller
