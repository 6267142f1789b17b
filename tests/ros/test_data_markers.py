"""The viewer marks the part of the way ahead on which data is lacking."""

import numpy as np
from ros_probe import probed

from gp_control.control.reference import unblended
from gp_control.control.signals import ModelError, Ticks
from gp_control.simulation.references import build_reference
from gp_control_ros import topics
from gp_control_ros.conversion import to_message
from gp_control_ros.graph import Process, ros_arguments


def test_only_the_uncertain_stretch_is_marked(tmp_path, arm, arm_config):
    trajectory = build_reference(arm, arm_config.reference)
    reference, flat = unblended(trajectory, np.full(7, 25.0)), np.zeros((100, 7))
    covariance = np.tile(1e-8 * np.eye(7), (100, 1, 1))
    covariance[41:62] = np.eye(7)
    ticks = Ticks(0, 0, 0, 0, "", True, np.ones(1), *[flat[:1]] * 5)
    plan = ModelError(0, 1, 1, "", 100, flat, flat, flat, covariance, flat[0], flat[:2], flat[0])
    records = [(topics.REFERENCE, reference), (topics.TICKS, ticks), (topics.MODEL_ERROR, plan)]
    with probed(tmp_path) as probe:
        scenes = probe.listen(topics.SCENE)
        probe.supervisor.start(Process("viewer", ros_arguments({"config": "arm"})))
        publishers = [(probe.publisher(topic), record) for topic, record in records]

        def marked():
            for publisher, record in publishers:
                publisher.publish(to_message(record, publisher.msg_type))
            return scenes and [m for m in scenes[-1].markers if m.ns == "lacking data"]

        probe.until(marked)
        (line,) = marked()
    ends = [[point.x, point.y, point.z] for point in (line.points[0], line.points[-1])]
    assert np.allclose(ends, arm.hand_position(trajectory.sample(np.array([1.41, 1.61]))[0]))
