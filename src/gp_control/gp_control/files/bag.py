"""Joint states from ROS 2 bags, MCAP or SQLite, with no ROS installed."""

import sqlite3
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from gp_control.arrays import Array
from gp_control.errors import FileError, GpControlError, UnknownNameError

SUFFIXES = (".mcap", ".db3")
MAX_MESSAGES = 10_000_000
JOINT_STATE = "sensor_msgs/msg/JointState"
USUAL_TOPIC = "/joint_states"


def read_bag(path: Path, joints: Sequence[str], topic: str | None) -> tuple[Array, Array]:
    """Times (rows,) in seconds, and positions, velocities and efforts (rows, 3, n).

    Fields that a message leaves empty are NaN. Messages about other joints are passed over.
    """
    stamps, receipts, values = array("q"), array("q"), array("d")
    absent, seen = np.full(len(joints), np.nan).tobytes(), set()
    names: list[str] = []
    index = None
    for receipt, message in _messages(path, topic):
        if message.name != names:
            names = message.name
            seen.update(names)
            index = np.array([names.index(j) for j in joints]) if {*joints} <= {*names} else None
        if index is not None:
            stamps.append(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
            receipts.append(receipt)
            for field in message.position, message.velocity, message.effort:
                values.frombytes(field[index].tobytes() if len(field) == len(names) else absent)
    if not stamps:
        raise FileError(
            f"No joint state in {path} holds all of {', '.join(joints)}. It has "
            f"{', '.join(sorted(seen)) or 'none'}. Name the joints to use in robot.joints."
        )
    # The driver's stamps are the better clock, if it sets them.
    times = np.array(stamps if np.ptp(stamps) else receipts)
    return (times - times[0]) / 1e9, np.frombuffer(values).reshape(len(times), 3, -1)


@contextmanager
def open_bag(path: Path) -> Iterator[Reader]:
    """Open a bag's folder or file, also one whose writer was killed. It is left as it is."""
    try:
        unlisted = [] if (path / "metadata.yaml").exists() else list(path.glob("*.db3"))
        source = unlisted[0] if len(unlisted) == 1 else path
        with ExitStack() as stack:
            if (journal := Path(f"{source}-journal")).exists():
                folder = stack.enter_context(TemporaryDirectory())
                copyfile(journal, Path(folder, journal.name))
                source = copyfile(source, Path(folder, source.name))
                with closing(sqlite3.connect(source)) as database:
                    database.execute("PRAGMA schema_version")  # Rolls back the unfinished commit.
            yield stack.enter_context(Reader(source))
    except GpControlError:
        raise
    except Exception as error:  # Each storage format and compression has errors of its own.
        raise FileError(f"{path} cannot be read as a ROS 2 bag: {error}") from None


def decoded(bag: Reader, connections: list[Any]) -> Iterator[tuple[int, Any]]:
    """One topic's messages with their times of receipt. The bag defines types that ROS lacks."""
    if not connections:
        return
    types = get_typestore(Stores.ROS2_HUMBLE)  # Those that we read are the same in every release.
    if (kind := connections[0].msgtype) not in types.fielddefs:
        types.register(get_types_from_msg(connections[0].msgdef.data, kind))
    layout = types.get_msgdef(kind)
    for _, receipt, data in bag.messages(connections):
        # rclpy pads a message that has an empty array, and `deserialize_cdr` refuses
        # padding. This is the decoder behind it; byte 1 gives the byte order.
        decode = layout.deserialize_cdr_le if data[1] else layout.deserialize_cdr_be
        yield receipt, decode(data[4:], 0, layout.cls, types)[0]


def _messages(path: Path, topic: str | None) -> Iterator[tuple[int, Any]]:
    with open_bag(path) as bag:
        yield from decoded(bag, _connections(path, bag, topic))


def _connections(path: Path, bag: Reader, topic: str | None) -> list[Any]:
    topics = {name: info for name, info in bag.topics.items() if info.msgtype == JOINT_STATE}
    if not topics:
        raise FileError(f"{path} has no topic of type {JOINT_STATE}.")
    if topic is None and len(topics) > 1 and USUAL_TOPIC not in topics:
        raise FileError(f"Choose one topic of {path}. It has: {', '.join(topics)}.")
    chosen = topic or (USUAL_TOPIC if USUAL_TOPIC in topics else next(iter(topics)))
    if (info := topics.get("/" + chosen.lstrip("/"), topics.get(chosen))) is None:
        raise UnknownNameError("topic", chosen, topics)
    if info.msgcount > MAX_MESSAGES:
        raise FileError(f"{path} has over {MAX_MESSAGES:,} joint states, the limit for a bag.")
    return info.connections
