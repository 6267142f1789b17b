"""What the controller may command, joint by joint."""

from typing import NamedTuple

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.robot import Robot
from gp_control.control.settings import ControlSettings


class Limits(NamedTuple):
    """The settings' limits, with defaults filled in from the robot. Each is (n,)."""

    torque: Array  # N·m
    step: Array  # N·m from one tick to the next, however late it is
    learned: Array  # N·m
    error: Array  # rad

    @classmethod
    def of(cls, robot: Robot, settings: ControlSettings) -> "Limits":
        """Resolve the limits for `robot`."""

        def chosen(name: str, default: Array) -> Array:
            value = per_joint(f"control.{name}", getattr(settings, name), robot.joints)
            return np.where(value > 0, value, default)

        effort = robot.effort_limit
        return cls(
            torque=effort,
            step=chosen("torque_rate_limit", effort / 0.02) / settings.rate,
            learned=chosen("learned_torque_limit", 0.6 * effort),
            error=per_joint("control.max_error", settings.max_error, robot.joints),
        )
