"""What the controller may command, joint by joint."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array, per_joint
from gp_control.control.robot import Robot
from gp_control.control.settings import ControlSettings
from gp_control.errors import InputError

MAX_PHASE_LAG = 0.25  # Bandwidth times delay, rad. The loop is unstable from 0.65.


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


def highest_bandwidth(settings: ControlSettings) -> float:
    """What the loop's rate and delay can carry, rad/s."""
    return MAX_PHASE_LAG / (0.5 / settings.rate + settings.command_delay)


def checked_bandwidth(robot: Robot, settings: ControlSettings, bandwidth: ArrayLike) -> Array:
    """One bandwidth a joint, none above `highest_bandwidth`."""
    values = per_joint("control.bandwidth", bandwidth, robot.joints)
    if values.min() <= 0 or values.max() > highest_bandwidth(settings):
        raise InputError(
            f"control.bandwidth is {bandwidth}. At {settings.rate:g} Hz with a command delay of "
            f"{settings.command_delay:g} s it must be above 0 and at most "
            f"{highest_bandwidth(settings):.3g} rad/s."
        )
    return values
