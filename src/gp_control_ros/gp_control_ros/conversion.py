"""One conversion between the library's records and the messages that have their field names."""

from array import array
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from builtin_interfaces.msg import Time
from gp_control_msgs import msg as messages

from gp_control.arrays import Array
from gp_control.control.trajectory import Trajectory
from gp_control.errors import InputError

Record = TypeVar("Record")
Convert = Callable[[Any], Any]


def to_message(record: Any, message_type: Any, **extra: Any) -> Any:
    """A message with the record's fields, and with `extra` in place of them or beside them."""
    message = message_type(**extra)
    record_type: Any = type(record)
    for name, pack, _ in _fields(record_type, message_type, *extra):
        setattr(message, name, pack(getattr(record, name)))
    return message


def from_message(record_type: Callable[..., Record], message: Any, **extra: Any) -> Record:
    """The record that a message holds. Its arrays share the message's memory."""
    message_type: Any = type(message)
    fields = _fields(record_type, message_type)
    values = {name: unpack(getattr(message, name)) for name, _, unpack in fields}
    return record_type(**values, **extra)


def pack_trajectory(trajectory: Trajectory, request_type: Any, **extra: Any) -> Any:
    """A request with the fields `times` and `states`."""
    times, states = doubles(trajectory.times), _pack_array(trajectory.states)
    return request_type(times=times, states=states, **extra)


def unpack_trajectory(request: Any, shift: float = 0.0) -> Trajectory:
    """The trajectory in such a request, `shift` seconds later."""
    states = _unpack_array(request.states)
    if states.ndim != 3 or states.shape[1] != 3:
        raise InputError(f"states has the shape {states.shape}, not (points, 3, joints).")
    return Trajectory(np.frombuffer(request.times) + shift, *states.swapaxes(0, 1))


def doubles(values: Array) -> array:
    """An array as a message's float64[] takes it fastest: by copying bytes."""
    return array("d", np.asarray(values, dtype=float).tobytes())


def to_stamp(seconds: float) -> Time:
    """A header's stamp."""
    whole, nanoseconds = divmod(round(seconds * 1e9), 10**9)
    return Time(sec=whole, nanosec=nanoseconds)


def to_nanoseconds(time: Any) -> int:
    """A stamp or a duration as one number."""
    return time.sec * 10**9 + time.nanosec


def _pack_array(values: Array) -> Any:
    return messages.Array(shape=values.shape, data=doubles(values))


def _unpack_array(message: Any) -> Array:
    try:
        return np.frombuffer(message.data).reshape(message.shape)
    except ValueError as error:
        raise InputError(f"A message's array is damaged: {error}.") from None


_CONVERSIONS: dict[str, tuple[Convert, Convert]] = {
    "boolean": (bool, bool),
    "uint8": (int, int),
    "int64": (int, int),
    "double": (float, float),
    "string": (str, str),
    "sequence<uint8>": (partial(array, "B"), bytes),
    "sequence<int64>": (list, tuple),
    "sequence<double>": (doubles, np.frombuffer),
    "sequence<string>": (list, list),
    "gp_control_msgs/Array": (_pack_array, _unpack_array),
}


@cache
def _fields(record_type: Any, message_type: Any, *given: str) -> list[tuple[str, Convert, Convert]]:
    """The fields of both, less those `given`, each with its way into the message and back."""
    hints = get_type_hints(record_type)
    return [
        (name, *(_CONVERSIONS.get(kind) or _nested(hints[name])))
        for name, kind in message_type.get_fields_and_field_types().items()
        if name in hints and name not in given
    ]


def _nested(sequence_type: Any) -> tuple[Convert, Convert]:
    """The conversions of a list or tuple of records, whose message has their class's name."""
    container, record_type = get_origin(sequence_type), get_args(sequence_type)[0]
    message_type = getattr(messages, record_type.__name__)
    return (
        lambda records: [to_message(record, message_type) for record in records],
        lambda items: container(from_message(record_type, item) for item in items),
    )
