"""Bags give what was put into them, whoever serialised the messages."""

import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from gp_control.errors import FileError, UnknownNameError
from gp_control.files.bag import JOINT_STATE
from gp_control.files.joint_log import read_log

TYPES = get_typestore(Stores.ROS2_JAZZY)
TIMES = np.arange(50) / 100
STATES = np.stack([np.sin(TIMES), np.cos(TIMES), 1 + TIMES], axis=1)[:, :, None] * [0.5, -1.0]
FIELDS = "position", "velocity", "effort"
START = 1_700_000_000


def by_rosbags(sec, nanosec, names, **arrays):
    stamp = TYPES.types["builtin_interfaces/msg/Time"](sec, nanosec)
    header = TYPES.types["std_msgs/msg/Header"](stamp, "")
    arrays = {field: np.array(arrays.get(field, []), dtype=float) for field in FIELDS}
    return TYPES.serialize_cdr(TYPES.types[JOINT_STATE](header, names, **arrays), JOINT_STATE)


def by_rclpy(sec, nanosec, names, **arrays):
    serialization = pytest.importorskip("rclpy.serialization", reason="ROS 2 is not installed")
    from sensor_msgs.msg import JointState

    message = JointState(name=names, **arrays)
    message.header.stamp.sec, message.header.stamp.nanosec = sec, nanosec
    return serialization.serialize_message(message)


def record(path, robot, serialise=by_rosbags, *, storage="MCAP", fields=FIELDS, **options):
    """The joints come in another order, and a gripper's driver shares the topic."""
    with Writer(path, version=9, storage_plugin=StoragePlugin[storage]) as bag:
        for topic in options.get("topics", ["/joint_states"]):
            connection = bag.add_connection(topic, JOINT_STATE, typestore=TYPES)
            for k, state in enumerate(STATES):
                stamp = (START, k * 10**7) if options.get("stamped", True) else (0, 0)
                arrays = {field: state[FIELDS.index(field), ::-1].tolist() for field in fields}
                receipt = START * 10**9 + k * 10**7 + k % 3 * 10**6
                bag.write(connection, receipt, serialise(*stamp, [*robot.joints[::-1]], **arrays))
                bag.write(connection, receipt + 1, serialise(*stamp, ["finger"], position=[0.1]))
    return path


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("serialise", [by_rosbags, by_rclpy])
@pytest.mark.parametrize("fields", [FIELDS, ("position", "effort")])
def test_a_bag_and_each_of_its_files(tmp_path, two_link, storage, serialise, fields):
    bag = record(tmp_path / "bag", two_link, serialise, storage=storage, fields=fields)
    for path in [bag, *bag.iterdir()]:
        log = read_log(path, two_link)
        assert np.allclose(log.times, TIMES, atol=1e-9)
        assert np.array_equal([log.positions, log.efforts], [STATES[:, 0], STATES[:, 2]])
        assert np.array_equal(log.velocities, STATES[:, 1] if "velocity" in fields else None)


def test_times_of_receipt_stand_in_for_absent_stamps(tmp_path, two_link):
    log = read_log(record(tmp_path / "bag", two_link, stamped=False), two_link)
    assert np.allclose(log.times, TIMES + np.arange(50) % 3 / 1000)


def test_topics_are_not_guessed(tmp_path, two_link):
    bag = record(tmp_path / "bag", two_link, topics=["/left", "/right"])
    assert len(read_log(bag, two_link, "left").times) == len(TIMES)
    with pytest.raises(FileError, match="/left, /right"):
        read_log(bag, two_link)
    with pytest.raises(UnknownNameError, match="/right"):
        read_log(bag, two_link, "/rihgt")


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_wrong_and_damaged_bags(tmp_path, two_link, arm, storage):
    bag = record(tmp_path / "bag", two_link, storage=storage, fields=["position"])
    with pytest.raises(FileError, match="no efforts"):
        read_log(bag, two_link)
    with pytest.raises(FileError, match=r"It has .*finger"):
        read_log(bag, arm)
    (file,) = bag.glob("bag*")
    file.write_bytes(file.read_bytes()[:3000])
    for path in bag, file, tmp_path, tmp_path / "absent.mcap":
        with pytest.raises(FileError, match="cannot be read as a ROS 2 bag"):
            read_log(path, two_link)
