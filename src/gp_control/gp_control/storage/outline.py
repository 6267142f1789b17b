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
    for leaf_id, revision, owned, leaf in _leaves(state):
        leaf["identity"] = np.array([leaf_id, revision])
        yield LeafRecord(leaf_id, revision, owned, encode_leaf(leaf))


def with_leaves(outline: Arrays, records: Iterable[LeafRecord], name: str) -> Arrays:
    """The whole state of the model `name`, if every leaf is there in the outline's revision."""
    stored, resident = (
        {record.id: record for record in records},
        outline["tree.column"] == _NO_SPLIT,
    )
    state = outline | {"tree.resident": resident}
    for field in _fields(outline):
        rows = resident.sum() if field == "centre" else outline["tree.size"][resident].sum()
        empty = outline[_LEAVES + field]
        state[_LEAVES + field] = np.empty((rows, *empty.shape[1:]), empty.dtype)
    for leaf_id, revision, _, leaf in _leaves(state):
        if leaf_id not in stored or stored[leaf_id].revision != revision:
            raise FileError(f"The store has lost a leaf of {name}. Resume the model to mend it.")
        arrays = decode_leaf(stored[leaf_id].data)
        for field, view in leaf.items():
            view[:] = arrays[field]
    return state


def _leaves(state: Arrays) -> Iterator[tuple[int, int, int, Arrays]]:
    """Each resident leaf's id, revision and count of own samples, and views of its arrays."""
    first_id, fields, start = json.loads(state["header"].tobytes())["first_id"], _fields(state), 0
    for number, index in enumerate(np.flatnonzero(state["tree.resident"]).tolist()):
        size, revision, owned = (int(state[f"tree.{n}"][index]) for n in _LEAF_COUNTS)
        rows = dict.fromkeys(fields, slice(start, start + size)) | {"centre": number}
        yield first_id + index, revision, owned, {f: state[_LEAVES + f][rows[f]] for f in fields}
        start += size


def _fields(arrays: Arrays) -> list[str]:
    return [name.removeprefix(_LEAVES) for name in arrays if name.startswith(_LEAVES)]
