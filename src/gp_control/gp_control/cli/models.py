"""`gp-control models`: the named models in the leaf store on this host."""

import argparse
from datetime import datetime
from pathlib import Path

from gp_control.errors import FileError
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.settings import StorageSettings
from gp_control.storage.transfer import export_model, import_model

ACTIONS = {
    "list": "Show every robot's models.",
    "delete": "Delete a model that no learner is using.",
    "export": "Write a model to a model file.",
    "import": "Store a model file under a name.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the actions and their options."""
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for name, purpose in ACTIONS.items():
        action = actions.add_parser(name, help=purpose, description=purpose)
        action.add_argument("--database", default="", help="storage.database, if you have set it")
        if name != "list":
            action.add_argument("name", help="the model's name")
            action.add_argument("--robot", default=StorageSettings().robot, help="storage.robot")
        if name in ("export", "import"):
            action.add_argument("file", type=Path, help="the model file")


def run(arguments: argparse.Namespace) -> int:
    """Carry out the action."""
    path = StorageSettings(database=arguments.database).database_path
    if arguments.action != "import" and not path.exists():
        raise FileError(f"There is no leaf store at {path}. Give another with --database.")
    with LeafStore(path) as store:
        if arguments.action == "list":
            _list(store)
        elif arguments.action == "delete":
            store.delete(arguments.robot, arguments.name)
        else:
            move = import_model if arguments.action == "import" else export_model
            move(store, arguments.robot, arguments.name, arguments.file)
    return 0


def _list(store: LeafStore) -> None:
    print(f"{'robot':16} {'model':32} {'samples':>9} {'MB':>8}  saved")
    for model in store.models():
        print(
            f"{model.robot:16} {model.model or '(unnamed)':32} {model.samples:9} "
            f"{model.size_bytes / 1e6:8.1f}  {datetime.fromtimestamp(model.updated):%F %T}"
        )
