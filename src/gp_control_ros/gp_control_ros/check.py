"""Runs before a graph, so that a mistake gives one message instead of one from every node."""

from gp_control.arrays import per_joint
from gp_control.control.limits import checked_bandwidth
from gp_control.control.reference import check_trajectory
from gp_control.gazebo.plant import check_settings
from gp_control.gazebo.world import installation
from gp_control.simulation.references import build_reference
from gp_control_ros.node import BaseNode


class CheckNode(BaseNode):
    """Ends at once: with status 0 if the other nodes will accept the same parameters."""

    only_checks = True

    def __init__(self) -> None:
        super().__init__("check")
        config = self.config
        if self.settings.watchdog:  # Else the graph commands no real robot.
            _ = config.driver.adds_gravity
        robot = self.build_robot()
        checked_bandwidth(robot, config.control, config.control.bandwidth)
        per_joint("nodes.certify_within", self.settings.certify_within, robot.joints)
        if config.gazebo.enabled:
            check_settings(config.plant)
            installation(config.gazebo)
        if self.settings.follow_reference:
            check_trajectory(robot, build_reference(robot, config.reference))
