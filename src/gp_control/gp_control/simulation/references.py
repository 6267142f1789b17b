"""The periodic motions that simulations follow."""

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.kinematics import nearest_pose
from gp_control.control.robot import Robot
from gp_control.control.trajectory import Trajectory
from gp_control.errors import InputError
from gp_control.simulation.settings import ReferenceSettings

_HARMONIC_WEIGHTS = np.array([1.0, 0.5, 0.25])
_ANGLES = np.linspace(0.0, 2 * np.pi, 301)


def build_reference(robot: Robot, settings: ReferenceSettings) -> Trajectory:
    """The motion that `settings` describe, from time zero on."""
    centre = mid_range(robot)
    if settings.centre:
        centre = per_joint("reference.centre", settings.centre, robot.joints)
    if settings.shape == "hold":
        reference = Trajectory.hold(centre)
    elif settings.shape == "sines":
        reference = _sines(robot, centre, settings)
    else:
        reference = _ellipse(robot, centre, settings)
    positions = reference.states[:, 0]
    for j, joint in enumerate(robot.joints):
        low, high = positions[:, j].min(), positions[:, j].max()
        if low < robot.lower_limit[j] or high > robot.upper_limit[j]:
            raise InputError(
                f"The reference takes {joint} from {low:.3g} to {high:.3g}, but its range is "
                f"{robot.lower_limit[j]:g} to {robot.upper_limit[j]:g}. "
                "Move reference.centre, or make the motion smaller."
            )
    return reference


def mid_range(robot: Robot) -> Array:
    """The middle of each joint's range; zero where it has none."""
    limits = np.nan_to_num([robot.lower_limit, robot.upper_limit], posinf=0.0, neginf=0.0)
    return limits.mean(axis=0)


def _sines(robot: Robot, centre: Array, settings: ReferenceSettings) -> Trajectory:
    """q_j = centre_j + c_j Σ_k w_k sin(2πk t / lap + φ_jk), with c_j set by the amplitude."""
    harmonics = np.arange(1, len(_HARMONIC_WEIGHTS) + 1)
    rates = 2 * np.pi * harmonics / settings.lap
    phases = np.random.default_rng(settings.seed).uniform(0, 2 * np.pi, (len(centre), len(rates)))
    waves = _HARMONIC_WEIGHTS * np.exp(1j * (_ANGLES[:, None, None] * harmonics + phases))
    q, v, a = ((waves @ (1j * rates) ** order).imag for order in range(3))
    scale = per_joint("reference.amplitude", settings.amplitude, robot.joints) / abs(q).max(axis=0)
    times = _ANGLES * settings.lap / (2 * np.pi)
    return Trajectory(times, centre + scale * q, scale * v, scale * a, periodic=True)


def _ellipse(robot: Robot, centre: Array, settings: ReferenceSettings) -> Trajectory:
    axes = np.array([settings.major_axis, settings.minor_axis])
    targets = robot.hand_position(centre) + np.c_[np.cos(_ANGLES), np.sin(_ANGLES)] @ axes
    try:
        positions = [nearest_pose(robot, centre, target) for target in targets]
    except InputError as error:
        raise InputError(
            f"{error} Move reference.centre, or shorten reference.major_axis and "
            "reference.minor_axis."
        ) from None
    return Trajectory(_ANGLES * settings.lap / (2 * np.pi), positions, periodic=True)
