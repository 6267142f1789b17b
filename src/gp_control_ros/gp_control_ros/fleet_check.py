"""Runs before a simulated fleet, so that a mistake gives one message."""

from gp_control.cooperative.agent import checked_law
from gp_control.cooperative.network import Network
from gp_control.errors import InputError
from gp_control_ros.node import BaseNode


class FleetCheckNode(BaseNode):
    """Ends at once: with status 0 if the graph is connected and the gains suit the rate."""

    only_checks = True

    def __init__(self) -> None:
        super().__init__("fleet_check")
        fleet = self.config.fleet
        if checked_law(fleet, Network.from_settings(fleet)).states != 2:
            raise InputError("The simulated plants have two states: give one fleet.error_filter.")
