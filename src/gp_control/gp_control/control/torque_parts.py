"""Splits logged torques into the terms of the control law."""

import numpy as np

from gp_control.arrays import Array
from gp_control.control.reference import sample
from gp_control.control.robot import Robot
from gp_control.control.signals import Reference, Ticks
from gp_control.control.watch import not_tracking


def torque_parts(robot: Robot, reference: Reference | None, ticks: Ticks) -> Array:
    """For each step: reference position and velocity; nominal, feedback and learned torque.

    Returns:
        (steps, 5, n). Feedback includes what a limit has changed. While the robot is only
        supported or shadowed there is no reference, and the nominal torque is gravity. What
        depends on a reference that is not at hand is NaN.
    """
    targets = np.full((len(ticks.times), 3, len(robot.joints)), np.nan)
    if not_tracking(ticks):
        nominal = np.array([robot.gravity(q) for q in ticks.positions])
    else:
        if reference and reference.id == ticks.reference_id:
            targets = sample(reference, ticks.times)
        states = zip(ticks.positions, ticks.velocities, targets[:, 2], strict=True)
        nominal = np.array([robot.inverse_dynamics(*state) for state in states])
    feedback = ticks.torques - nominal - ticks.learned
    return np.stack([targets[:, 0], targets[:, 1], nominal, feedback, ticks.learned], axis=1)
