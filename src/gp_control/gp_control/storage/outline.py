"""A model's arrays taken apart into an outline and leaves, and joined again. It builds no model."""

import json
from collections.abc import Iterable, Iterator

import numpy as np

from gp_control.errors import FileError
from gp_control.storage.messages import LeafRecord
from gp_control.storage.model_file import Arrays, decode_leaf, encode_leaf

_NO_SPLIT = -1
_LEAVES = "leaves."
_LEAF_COUNTS = "size", "revision", "owned"


def without_leaves(state: Arrays) -> Arrays:
    """A model's outline: the state that it would have with every leaf evicted."""
    empty = {_LEAVES + field: state[_LEAVES + field][:0] for field in _fields(state)}
    return state | empty | {"tree.resident": np.zeros_like(state["tree.resident"])}


def leaf_records(state: Arrays) -> Iterator[LeafRecord]:
    """What `without_leaves` leaves out."""
    first_id, fields, start = _first_id(state), _fields(state), 0
    for number, index in enumerate(np.flatnonzero(state["tree.resident"]).tolist()):
        size, revision, owned = (int(state[f"tree.{n}"][index]) for n in _LEAF_COUNTS)
        rows = dict.fromkeys(fields, slice(start, start + size)) | {"centre": number}
        leaf = {field: state[_LEAVES + field][rows[field]] for field in fields}
        leaf["identity"] = np.array([first_id + index, revision])
        yield LeafRecord(first_id + index, revision, owned, encode_leaf(leaf))
        start += size


def with_leaves(outline: Arrays, records: Iterable[LeafRecord], name: str) -> Arrays:
    """The whole state of the model `name`, if every leaf is there in the outline's revision."""
    stored, first_id = {record.id: record for record in records}, _first_id(outline)
    resident, leaves = outline["tree.column"] == _NO_SPLIT, []
    for index in np.flatnonzero(resident).tolist():
        record = stored.get(first_id + index)
        if record is None or record.revision != outline["tree.revision"][index]:
            raise FileError(f"The store has lost a leaf of {name}. Resume the model to mend it.")
        leaves.append(decode_leaf(record.data))
    state = outline | {"tree.resident": resident}
    for field in _fields(outline):
        join = np.stack if field == "centre" else np.concatenate
        state[_LEAVES + field] = join([leaf[field] for leaf in leaves])
    return state


def _fields(arrays: Arrays) -> list[str]:
    return [name.removeprefix(_LEAVES) for name in arrays if name.startswith(_LEAVES)]


def _first_id(arrays: Arrays) -> int:
    return json.loads(arrays["header"].tobytes())["first_id"]
