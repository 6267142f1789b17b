"""The parameters of offloading and of the leaf store."""

import os
from dataclasses import dataclass
from pathlib import Path

from gp_control.errors import InputError
from gp_control.parameters import Group, parameter
from gp_control.storage.messages import check_name


@dataclass(frozen=True)
class StorageSettings(Group):
    """Which leaves stay in the learner's memory, and where the others go."""

    prefix = "storage"

    enabled: bool = parameter(True, "Whether leaves that the tube cannot reach move to the store.")
    database: str = parameter(
        "", "SQLite file on the data manager's host. Empty: in the user's data directory."
    )
    robot: str = parameter("robot", "Name under which this robot's leaves are stored.")
    model: str = parameter(
        "", "Name of the wearer or tool, to resume and to save under. Empty: nothing is kept."
    )
    checkpoint: float = parameter(
        5.0, "Least time between saves of a named model.", unit="s", low=0.1, high=3600.0
    )
    margin: float = parameter(
        0.2, "Time that a leaf is fetched early and kept late.", unit="s", low=0.1, high=60.0
    )
    budget: int = parameter(0, "Samples to keep in the learner's memory. 0: no limit.", low=0)
    budget_bytes: int = parameter(0, "The same limit on leaves, in bytes. 0: none.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name("storage.robot", self.robot)
        if self.model:
            check_name("storage.model", self.model)
        if self.model and not self.enabled:
            raise InputError("storage.model needs the store. Set storage.enabled to true.")

    @property
    def database_path(self) -> Path:
        """Where the store is."""
        if self.database:
            return Path(self.database).expanduser()
        data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
        return Path(data, "gp_control", "leaves.sqlite")
