"""A robot's URDF as Gazebo needs it."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pinocchio as pin

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.errors import InputError

_LEAST_MASS = 1e-5  # kg. Gazebo drops a link that has none.
_UNLIMITED = "1e9"


def with_flywheels(robot: Robot) -> Robot:
    """The same robot with each rotor inertia as a disc on the link that its joint drives.

    Gazebo knows no geared rotors. A disc has the same inertia about its own joint, but unlike a
    rotor it also weighs on the joints before.
    """
    if robot.armature[robot.prismatic].any():
        raise InputError("Gazebo has no rotor inertia for prismatic joints. Set theirs to 0.")
    root = ElementTree.fromstring(robot.description)
    for joint in root.findall("joint"):
        name = joint.attrib["name"]
        if name in robot.joints and (rotor := robot.armature[robot.joints.index(name)]):
            given = joint.find("axis")
            axis = np.array(("1 0 0" if given is None else given.attrib["xyz"]).split(), float)
            inertia = rotor / 2 * (np.eye(3) + np.outer(axis, axis) / (axis @ axis))
            # A thin disc is on the edge of what is physical, and rounding would push it over.
            inertia += 1e-6 * rotor * np.eye(3)
            disc = _attach(root, _link(joint, "child"), f"{name}_flywheel")
            _add_inertial(disc, _LEAST_MASS, inertia)
    text = ElementTree.tostring(root, encoding="unicode")
    return Robot(text, robot.joints, effort_limit=robot.effort_limit, hand=robot.hand)


def gazebo_description(body: Robot, friction: Array, damping: Array, payload: pin.Inertia) -> str:
    """The URDF of `body`, bolted down, with its joints' friction and a ball in its hand.

    Other joints are locked. Contacts and plugins are left out, and so are effort limits, which
    are the controller's to keep: cables and pushes reach Gazebo as joint torques too.
    """
    root = ElementTree.fromstring(body.description)
    root.set("name", "robot")
    _remove(root, "gazebo", "ros2_control", "transmission")
    for link in root.findall("link"):
        _remove(link, "collision")
        massless = not any(float(mass.attrib["value"]) for mass in link.iterfind("inertial/mass"))
        if massless and link.get("name") != "world":
            _remove(link, "inertial")
            _add_inertial(link, _LEAST_MASS, 1e-4 * _LEAST_MASS * np.eye(3))
    for joint in root.findall("joint"):
        _remove(joint, "dynamics", "mimic")
        if (name := joint.attrib["name"]) not in body.joints:
            joint.set("type", "fixed")
            continue
        j = body.joints.index(name)
        SubElement(joint, "dynamics", friction=str(friction[j]), damping=str(damping[j]))
        for limit in joint.findall("limit"):
            limit.attrib.update(effort=_UNLIMITED, velocity=_UNLIMITED)
    if body.root != "world":
        SubElement(root, "link", name="world")
        _weld(root, "world", body.root)
    if payload.mass:
        ball = _attach(root, body.hand, "gazebo_payload")
        _add_inertial(ball, payload.mass, payload.inertia)
        visual = SubElement(ball, "visual")
        radius = np.sqrt(2.5 * payload.inertia[0, 0] / payload.mass)
        SubElement(SubElement(visual, "geometry"), "sphere", radius=str(radius))
        SubElement(SubElement(visual, "material", name="payload"), "color", rgba="0.9 0.5 0.1 1")
    return ElementTree.tostring(root, encoding="unicode")


def _link(joint: Element, role: str) -> str:
    return joint.findall(role)[0].attrib["link"]


def _remove(parent: Element, *tags: str) -> None:
    parent[:] = [child for child in parent if child.tag not in tags]


def _attach(root: Element, parent: str, name: str) -> Element:
    """Add a link at the origin of the link `parent`."""
    _weld(root, parent, name)
    return SubElement(root, "link", name=name)


def _weld(root: Element, parent: str, child: str) -> None:
    joint = SubElement(root, "joint", name=f"{child}_weld", type="fixed")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)


def _add_inertial(link: Element, mass: float, inertia: Array) -> None:
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "mass", value=str(mass))
    rows, columns = np.triu_indices(3)
    names = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
    SubElement(inertial, "inertia", dict(zip(names, map(str, inertia[rows, columns]), strict=True)))
