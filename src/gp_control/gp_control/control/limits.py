"""What the controller may command, joint by joint."""

from copy import copy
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
    lowest: Array  # rad; these three are the user's own, without the URDF's
    highest: Array
    speed: Array  # rad/s

    @classmethod
    def of(cls, robot: Robot, settings: ControlSettings) -> "Limits":
        """Resolve the limits for `robot`."""

        def given(name: str) -> Array:
            return per_joint(f"control.{name}", getattr(settings, name), robot.joints)

        def chosen(name: str, default: Array) -> Array:
            return np.where(given(name) > 0, given(name), default)

        if np.any(given("lowest_position") >= given("highest_position")):
            raise InputError("control.lowest_position must be below control.highest_position.")
        effort = robot.effort_limit
        return cls(
            torque=effort,
            step=chosen("torque_rate_limit", effort / 0.02) / settings.rate,
            learned=chosen("learned_torque_limit", 0.6 * effort),
            error=given("max_error"),
            lowest=given("lowest_position"),
            highest=given("highest_position"),
            speed=given("max_speed"),
        )

    def narrow(self, robot: Robot) -> Robot:
        """A view of `robot` whose range and speed limits are also within these."""
        narrowed = copy(robot)
        narrowed.lower_limit = np.maximum(robot.lower_limit, self.lowest)
        narrowed.upper_limit = np.minimum(robot.upper_limit, self.highest)
        narrowed.velocity_limit = np.minimum(robot.velocity_limit, self.speed)
        return narrowed

    def breach(self, joint: int, position: float, speed: float, error: float) -> str:
        """Which limit a joint's state is beyond, in words."""
        if abs(error) > self.error[joint]:
            return (
                f"is {abs(error):.3g} from its reference, "
                f"more than control.max_error ({self.error[joint]:g})"
            )
        if abs(speed) > self.speed[joint]:
            return f"moves at {abs(speed):.3g}, over control.max_speed ({self.speed[joint]:g})"
        return (
            f"is at {position:.3g}, outside control.lowest_position to control.highest_position "
            f"({self.lowest[joint]:g} to {self.highest[joint]:g})"
        )


def highest_bandwidth(settings: ControlSettings) -> float:
    """What the loop's rate and delay can carry, rad/s."""
    return MAX_PHASE_LAG / (0.5 / settings.rate + settings.command_delay)


def checked_bandwidth(robot: Robot, settings: ControlSettings, bandwidth: ArrayLike) -> Array:
    """One bandwidth a joint, none above `highest_bandwidth`."""
    values = per_joint("control.bandwidth", bandwidth, robot.joints)
    if values.min() <= 0 or values.max() > highest_bandwidth(settings):
        raise InputError(
            f"control.bandwidth is {values.tolist() if np.ptp(values) else values[0]}. "
            f"At {settings.rate:g} Hz with a command delay of "
            f"{settings.command_delay:g} s it must be above 0 and at most "
            f"{highest_bandwidth(settings):.3g} rad/s."
        )
    return values
