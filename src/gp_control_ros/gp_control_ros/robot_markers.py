"""A URDF's visual shapes as markers, so that rviz needs no transforms."""

from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pinocchio as pin
from geometry_msgs.msg import Quaternion
from visualization_msgs.msg import Marker

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control_ros.markers import Drawing

_KINDS = {
    "box": Marker.CUBE,
    "cylinder": Marker.CYLINDER,
    "sphere": Marker.SPHERE,
    "mesh": Marker.MESH_RESOURCE,
}


class _Shape(NamedTuple):
    frame: int
    offset: pin.SE3
    kind: int
    size: Array
    rgba: tuple[float, ...]
    mesh: str


class RobotShapes:
    """Draws a robot in any pose. Joints that are not controlled stay at zero."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        root = ElementTree.fromstring(robot.description)
        palette = {m.get("name"): c for m in root.iter("material") for c in m.findall("color")}
        self._shapes = [
            _Shape(
                robot.model.getFrameId(link.attrib["name"], pin.FrameType.BODY),
                _placement(visual.find("origin")),
                _KINDS[geometry.tag],
                _size(geometry),
                _colour(visual, palette),
                geometry.get("filename", ""),
            )
            for link in root.findall("link")
            for visual in link.findall("visual")
            for geometry in visual.findall("geometry/*")
            if geometry.tag in _KINDS
        ]

    def draw(self, drawing: Drawing, q: Array) -> None:
        """Add the robot at positions `q` (n,)."""
        robot = self._robot
        pin.framesForwardKinematics(robot.model, robot.data, robot.configuration(q))
        for shape in self._shapes:
            pose = pin.SE3ToXYZQUAT(robot.data.oMf[shape.frame] * shape.offset)
            marker = drawing.shape("robot", shape.kind, pose[:3], shape.size, shape.rgba)
            x, y, z, w = pose[3:].tolist()
            marker.pose.orientation = Quaternion(x=x, y=y, z=z, w=w)
            marker.mesh_resource, marker.mesh_use_embedded_materials = shape.mesh, bool(shape.mesh)


def _numbers(element: Element | None, name: str, default: str) -> Array:
    return np.array((default if element is None else element.get(name, default)).split(), float)


def _placement(origin: Element | None) -> pin.SE3:
    rotation = pin.rpy.rpyToMatrix(_numbers(origin, "rpy", "0 0 0"))
    return pin.SE3(rotation, _numbers(origin, "xyz", "0 0 0"))


def _size(geometry: Element) -> Array:
    if geometry.tag in ("box", "mesh"):
        return _numbers(geometry, "size" if geometry.tag == "box" else "scale", "1 1 1")
    width = 2 * float(geometry.get("radius", 0))
    return np.array([width, width, float(geometry.get("length", width))])


def _colour(visual: Element, palette: dict[str | None, Element]) -> tuple[float, ...]:
    colour = visual.find("material/color")
    if colour is None and (material := visual.find("material")) is not None:
        colour = palette.get(material.get("name"))
    return tuple(_numbers(colour, "rgba", "0.8 0.8 0.8 1").tolist())
