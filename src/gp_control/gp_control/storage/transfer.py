"""From a model file into the leaf store, and back. Neither builds the model, or needs its robot."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gp_control.errors import FileError
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.messages import LeafRecord
from gp_control.storage.model_file import (
    Arrays,
    decode,
    decode_leaf,
    encode,
    encode_leaf,
    identity,
    read_model,
    write_model,
)

_NO_SPLIT = -1
_LEAVES = "leaves."
_LEAF_COUNTS = "size", "revision", "owned"


def import_model(store: LeafStore, robot: str, name: str, path: Path) -> None:
    """Store a learner's model file under a name that is free."""
    arrays, owner = read_model(path), identity(path, str(path))
    if owner is None or "learner.trend_root" not in arrays:
        raise FileError(f"{path} is a plain LoG-GP, not a learner's model of a robot.")
    outline = encode(without_leaves(arrays), owner)
    store.add(robot, name, outline, _records(arrays))


def export_model(store: LeafStore, robot: str, name: str, path: Path) -> None:
    """Write a model's last checkpoint as a model file."""
    outline, records = store.read(robot, name)
    arrays, stored = decode(outline, name), {record.id: record for record in records}
    first_id = _first_id(arrays)
    resident, leaves = arrays["tree.column"] == _NO_SPLIT, []
    for index in np.flatnonzero(resident).tolist():
        record = stored.get(first_id + index)
        if record is None or record.revision != arrays["tree.revision"][index]:
            raise FileError(f"The store has lost a leaf of {name}. Resume the model to mend it.")
        leaves.append(decode_leaf(record.data))
    for field in _fields(arrays):
        join = np.stack if field == "centre" else np.concatenate
        arrays[_LEAVES + field] = join([leaf[field] for leaf in leaves])
    write_model(path, arrays | {"tree.resident": resident}, identity(outline, name))


def without_leaves(state: Arrays) -> Arrays:
    """A model's outline: the state that it would have with every leaf evicted."""
    empty = {_LEAVES + field: state[_LEAVES + field][:0] for field in _fields(state)}
    return state | empty | {"tree.resident": np.zeros_like(state["tree.resident"])}


def _records(arrays: Arrays) -> Iterator[LeafRecord]:
    first_id, fields, start = _first_id(arrays), _fields(arrays), 0
    for number, index in enumerate(np.flatnonzero(arrays["tree.resident"]).tolist()):
        size, revision, owned = (int(arrays[f"tree.{n}"][index]) for n in _LEAF_COUNTS)
        rows = dict.fromkeys(fields, slice(start, start + size)) | {"centre": number}
        leaf = {field: arrays[_LEAVES + field][rows[field]] for field in fields}
        leaf["identity"] = np.array([first_id + index, revision])
        yield LeafRecord(first_id + index, revision, owned, encode_leaf(leaf))
        start += size


def _fields(arrays: Arrays) -> list[str]:
    return [name.removeprefix(_LEAVES) for name in arrays if name.startswith(_LEAVES)]


def _first_id(arrays: Arrays) -> int:
    return json.loads(arrays["header"].tobytes())["first_id"]
