"""What rviz is given to draw."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pinocchio as pin
import pytest
import yaml
from ros_probe import probed
from visualization_msgs.msg import Marker

from gp_control.control.reference import unblended
from gp_control.control.signals import Certificate, Ticks
from gp_control.simulation.references import build_reference
from gp_control_ros import topics
from gp_control_ros.conversion import to_message
from gp_control_ros.graph import Process, ros_arguments
from gp_control_ros.markers import Drawing, tube_markers
from gp_control_ros.robot_markers import RobotShapes


def xyz(point):
    return np.array([point.x, point.y, point.z])


def named(message, name):
    return [marker for marker in message.markers if marker.ns == name]


def test_the_robot_is_drawn_where_pinocchio_puts_its_visuals(arm):
    q, drawing = arm.sample_positions(1)[0], Drawing(arm.root, 1.0)
    RobotShapes(arm).draw(drawing, q)
    visuals = pin.buildGeomFromUrdfString(arm.model, arm.description, pin.GeometryType.VISUAL)
    placed = visuals.createData()
    pin.updateGeometryPlacements(arm.model, arm.data, visuals, placed, arm.configuration(q))
    assert len(drawing.message.markers) == len(placed.oMg) > 7
    for marker, pose in zip(drawing.message.markers, placed.oMg, strict=True):
        turn = marker.pose.orientation
        drawn = pin.XYZQUATToSE3([*xyz(marker.pose.position), *xyz(turn), turn.w])
        assert drawn.homogeneous == pytest.approx(pose.homogeneous)


def test_the_tube_has_the_magnified_radius_and_turns_red_when_withdrawn():
    times, joints = np.linspace(0, 1, 11), np.zeros((11, 1))
    hand, radius = np.outer(times, [1.0, 0.0, 0.0]), 0.001 * (1 + times)
    valid = Certificate(True, "", 0.01, [], 1, 1, 0.0, 1.0, times, joints, joints, hand, radius)
    green = tube_markers(valid, "base", 7.0, np.zeros(3))
    for sphere in named(green, "tube"):
        assert sphere.scale.x / 2 == pytest.approx(7 * 0.001 * (1 + sphere.pose.position.x))
        assert sphere.color.g > sphere.color.r
    assert "2.0 mm" in green.markers[-1].text
    assert "7 times" in green.markers[-1].text

    withdrawn = replace(valid, valid=False, reason="Touched.", hand_radius=np.full(11, np.inf))
    red = tube_markers(withdrawn, "base", 7.0, np.zeros(3))
    assert red.markers[0].action == Marker.DELETEALL
    assert len(named(red, "tube")) == len(named(green, "tube")) == 11
    assert all(m.color.r > m.color.g and np.isfinite(m.scale.x) for m in named(red, "tube"))
    assert "Touched." in red.markers[-1].text


def test_the_node_draws_the_reference_and_the_magnified_error(tmp_path, arm, arm_config):
    trajectory = build_reference(arm, arm_config.reference)
    reference, t = unblended(trajectory), np.array([1.0])
    wanted = trajectory.sample(t)[0]
    actual = wanted + 0.001
    ticks = Ticks(reference.id, 0, 0, 0, "", True, t, actual, *[np.zeros_like(actual)] * 4)
    with probed(tmp_path) as probe:
        scenes = probe.listen(topics.SCENE)
        arguments = ros_arguments({"config": "arm", "nodes.tube_magnification": "5.0"})
        probe.supervisor.start(Process("viewer", arguments))
        references, batches = probe.publisher(topics.REFERENCE), probe.publisher(topics.TICKS)
        references.publish(to_message(reference, references.msg_type))

        def travelled():
            batches.publish(to_message(ticks, batches.msg_type))
            return scenes and named(scenes[-1], "travelled")

        probe.until(travelled)
    target, hand = arm.hand_position(wanted[0]), arm.hand_position(actual[0])
    assert xyz(named(scenes[-1], "travelled")[0].points[-1]) == pytest.approx(
        target + 5 * (hand - target)
    )
    path = np.array([xyz(point) for point in named(scenes[-1], "reference")[0].points])
    assert path[0] == pytest.approx(path[-1])
    assert np.linalg.norm(path - target, axis=1).min() < 0.015


def test_the_rviz_configuration_shows_both_topics_in_the_robots_frame(arm):
    file = Path(__file__).parents[2] / "config" / "gp_control.rviz"
    manager = yaml.safe_load(file.read_text())["Visualization Manager"]
    shown = {display["Topic"]["Value"] for display in manager["Displays"] if "Topic" in display}
    assert shown == {topics.MARKERS.name, topics.SCENE.name}
    assert manager["Global Options"]["Fixed Frame"] == arm.root
