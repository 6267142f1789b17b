"""The parameters of offloading and of the leaf store."""

import os
from dataclasses import dataclass
from pathlib import Path

from gp_control.parameters import Group, parameter
from gp_control.storage.messages import check_names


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
        "", "Name of the wearer or tool. Empty: the leaves are deleted when the run ends."
    )
    margin: float = parameter(
        0.2, "Time that a leaf is fetched early and kept late.", unit="s", low=0.1, high=60.0
    )
    budget: int = parameter(0, "Samples to keep in the learner's memory. 0: no limit.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_names(self.robot, self.model)

    @property
    def database_path(self) -> Path:
        """Where the store is."""
        if self.database:
            return Path(self.database).expanduser()
        data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
        return Path(data, "gp_control", "leaves.sqlite")
