"""From a model file into the leaf store, and back. Neither builds the model, or needs its robot."""

from pathlib import Path

from gp_control.errors import FileError
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.model_file import decode, encode, identity, read_model, write_model
from gp_control.storage.outline import leaf_records, with_leaves, without_leaves


def import_model(store: LeafStore, robot: str, name: str, path: Path) -> None:
    """Store a learner's model file under a name that is free."""
    arrays, owner = read_model(path), identity(path, str(path))
    if owner is None or "learner.trend_root" not in arrays:
        raise FileError(f"{path} is a plain LoG-GP, not a learner's model of a robot.")
    outline = encode(without_leaves(arrays), owner)
    store.add(robot, name, outline, leaf_records(arrays))


def export_model(store: LeafStore, robot: str, name: str, path: Path) -> None:
    """Write a model's last checkpoint as a model file."""
    outline, records = store.read(robot, name)
    write_model(path, with_leaves(decode(outline, name), records, name), identity(outline, name))
