"""The `control_law` parameter, which says what class the `controller` node is."""

from importlib import import_module
from typing import Any

from rclpy.node import Node

from gp_control.errors import UnknownNameError

DEFAULT_LAW = "computed_torque"
LAWS = {
    DEFAULT_LAW: ("controller", "ControllerNode"),
    "feedback_linearisation": ("linearising_controller", "LinearisingNode"),
}


def controller_type() -> Any:
    """ROS resolves parameters for nodes only, so a bare one of the same name is asked."""
    node = Node("controller", enable_rosout=False, start_parameter_services=False)
    given = node._parameter_overrides.get("control_law")
    node.destroy_node()
    if (law := str(given.value) if given else DEFAULT_LAW) not in LAWS:
        raise UnknownNameError("control_law", law, LAWS)
    module, name = LAWS[law]
    return getattr(import_module(f"gp_control_ros.{module}"), name)
