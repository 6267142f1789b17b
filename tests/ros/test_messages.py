"""Records and trajectories on their way through messages."""

from dataclasses import fields
from typing import get_type_hints

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from gp_control_msgs import msg
from gp_control_msgs.srv import Exchange
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from gp_control.arrays import Array
from gp_control.control import signals
from gp_control.control.trajectory import Trajectory
from gp_control.errors import InputError
from gp_control.storage.messages import LeafRecord, Reply, Request, StoredModel
from gp_control_ros.conversion import from_message, to_message, to_stamp
from gp_control_ros.joint_messages import StateReader, read_trajectory, write_trajectory

SIGNALS = ("Reference", "Ticks", "Compensation", "ModelError", "Certificate")
PAIRS = [(getattr(signals, name), getattr(msg, name)) for name in SIGNALS]
PAIRS += [(Request, Exchange.Request), (Reply, Exchange.Response), (StoredModel, msg.StoredModel)]

WHOLE = st.integers(-(2**63), 2**63 - 1)
TEXT = st.text(st.characters(min_codepoint=1, exclude_categories=["Cs"]))
BY_FIELD_TYPE = {
    "boolean": st.booleans(),
    "uint8": st.integers(0, 255),
    "int64": WHOLE,
    "double": st.floats(),
    "string": TEXT,
    "sequence<string>": st.lists(TEXT),
    "sequence<int64>": st.lists(WHOLE).map(tuple),
    "sequence<uint8>": st.binary(),
    "sequence<double>": arrays(float, st.integers(0, 5)),
    "gp_control_msgs/Array": arrays(float, array_shapes(max_dims=3, min_side=0)).map(np.transpose),
    "sequence<gp_control_msgs/LeafRecord>": st.lists(
        st.builds(LeafRecord, WHOLE, WHOLE, WHOLE, st.binary())
    ).map(tuple),
}


@pytest.mark.parametrize(("record_type", "message_type"), PAIRS)
@settings(max_examples=15, derandomize=True, deadline=None)
@given(data=st.data())
def test_every_field_of_a_record_survives_the_wire(record_type, message_type, data):
    kinds = message_type.get_fields_and_field_types()
    values = {f.name: data.draw(BY_FIELD_TYPE[kinds[f.name]]) for f in fields(record_type)}
    wire = serialize_message(to_message(record_type(**values), message_type))
    back = from_message(record_type, deserialize_message(wire, message_type))
    for name, kind in get_type_hints(record_type).items():
        np.testing.assert_equal(getattr(back, name), values[name])
        assert kind != Array or getattr(back, name).shape == values[name].shape


def test_an_array_that_belies_its_shape_is_refused():
    plan = msg.Compensation(torque=msg.Array(shape=[3, 2], data=[1.0]))
    with pytest.raises(InputError, match="damaged"):
        from_message(signals.Compensation, plan)


@pytest.mark.parametrize("velocity", [[], [np.nan] * 3])
def test_a_driver_without_velocities_leaves_them_to_the_controller(velocity):
    state = JointState(name=["b", "x", "a"], position=[2.0, 9.0, 1.0], velocity=velocity)
    q, v = StateReader(["a", "b"]).read(state)
    assert (q.tolist(), v) == ([1.0, 2.0], None)


def trajectory(*points, names=("b", "a"), stamp=0.0):
    message = JointTrajectory(joint_names=list(names))
    message.header.stamp = to_stamp(stamp)
    for seconds, values in points:
        message.points.append(JointTrajectoryPoint(time_from_start=Duration(sec=seconds), **values))
    return read_trajectory(message, ["a", "b"], now=100.0, present=np.array([0.1, 0.2]))


@pytest.mark.parametrize(("stamp", "start"), [(0.0, 100.0), (103.0, 103.0)])
def test_a_trajectory_leaves_the_present_pose_at_its_stamp(stamp, start):
    motion = trajectory((2, {"positions": [2.0, 1.0]}), stamp=stamp)
    q, v, _ = motion.sample([100.0, start, start + 2])
    np.testing.assert_allclose(q, [[0.1, 0.2], [0.1, 0.2], [1.0, 2.0]])
    np.testing.assert_allclose(v, 0.0, atol=1e-12)


HERE = {"positions": [0.0, 0.0]}


@pytest.mark.parametrize(
    ("points", "options", "words"),
    [
        ([], {}, "no points"),
        ([(1, HERE)], {"names": ("a", "c")}, "Unknown joint 'c'"),
        ([(1, HERE)], {"names": ("a", "a")}, "once"),
        ([(1, HERE), (1, HERE)], {}, "must rise"),
        ([(1, HERE)], {"stamp": 50.0}, "ended"),
        ([(1, {"positions": [0.0]})], {}, "2 positions"),
        ([(1, {"positions": [0.0, np.nan]})], {}, "finite"),
        ([(1, HERE | {"velocities": [0.0, 0.0]}), (2, HERE)], {}, "2 velocities"),
        ([(1, HERE | {"velocities": [0.0, 0.5]})], {}, "end at rest"),
    ],
)
def test_a_bad_trajectory_is_refused_with_its_cause(points, options, words):
    with pytest.raises(InputError, match=words):
        trajectory(*points, **options)


def test_a_continuous_joint_takes_the_shorter_way_and_refusals_have_the_actions_codes():
    message = write_trajectory(Trajectory([1.0], [[-3.1]]), ["wheel"])
    motion = read_trajectory(message, ["wheel"], 0.0, np.array([3.1]), np.array([True]))
    assert np.ptp(motion.states[:, 0]) == pytest.approx(2 * np.pi - 6.2)
    for options, code in ({"names": ("a", "c")}, -2), ({"stamp": 50.0}, -3):
        with pytest.raises(InputError) as refusal:
            trajectory((1, HERE), **options)
        assert refusal.value.outcome == code
