"""The parameters of a simulation in Gazebo."""

from dataclasses import dataclass

from gp_control.errors import InputError
from gp_control.parameters import Group, parameter


@dataclass(frozen=True)
class GazeboSettings(Group):
    """Gazebo in place of the built-in physics. Give every node the same values."""

    prefix = "gazebo"

    enabled: bool = parameter(
        False, "Simulate in Gazebo. Rotor inertias become flywheels, in the controller's model too."
    )
    window: bool = parameter(False, "Open Gazebo's window.")
    folder: str = parameter(".gazebo", "The conda environment that `make gazebo` has made.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window and not self.enabled:
            raise InputError("gazebo.window needs Gazebo. Set gazebo.enabled to true.")
