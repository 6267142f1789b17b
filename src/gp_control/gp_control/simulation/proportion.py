"""The loaded arm's errors, scaled to any robot."""

import numpy as np

from gp_control.config import Config
from gp_control.simulation.references import mid_range

_GRAVITY = 9.81
_PAYLOAD_SHARE = 0.22
_RATING_OVER_LOAD = 1.6


def in_proportion(config: Config) -> Config:
    """Give `config`'s robot a plant and a reference that are to it what they are to the loaded arm.

    The robot's size is its largest gravity torque G, since URDFs often overstate effort limits.
    Joint j gets the torque scale s_j = √(R · min(R, effort_j)), with R = 1.6 G: about 87 N·m at
    the loaded arm's base, and 32 at its wrist. Friction and rotor inertia follow s_j. The payload
    adds 22 % to G at full reach. Rotor inertias that `config` gives are kept.
    """
    robot = config.build_robot()
    poses = robot.sample_positions(500)
    hands = robot.hand_position(poses)
    reach = max(np.linalg.norm(hands - hands.mean(axis=0), axis=1).max(), 0.01)
    load = max(abs(robot.gravity(q)).max() for q in poses)
    if load < 1e-6:  # All axes are vertical: take the torque if they were not.
        load = _GRAVITY * reach / 2 * sum(inertia.mass for inertia in robot.model.inertias[1:])
    rating = min(_RATING_OVER_LOAD * load, robot.effort_limit.max())
    scale = np.sqrt(rating * np.minimum(rating, robot.effort_limit)) / 87.0
    armature = robot.armature if robot.armature.any() else 0.3 * scale
    span = robot.upper_limit - robot.lower_limit
    amplitude = np.minimum(np.where(robot.prismatic, 0.1, 0.4), 0.3 * span)
    amplitude = np.minimum(amplitude, 0.05 * config.reference.lap * robot.velocity_limit)
    # Mid-range is a singular, gravity-free pose on many arms, so move away from it.
    centre = mid_range(robot) + np.minimum(1.5 * amplitude, 0.15 * span)
    values = {
        "robot.armature": armature,
        "plant.armature": armature,
        "plant.mass_error": 0.1,
        "plant.payload": _PAYLOAD_SHARE * rating / _RATING_OVER_LOAD / (_GRAVITY * reach),
        "plant.coulomb_friction": 0.8 * scale,
        "plant.viscous_friction": 0.8 * scale,
        "plant.cable_torque": 0.3 * scale.min(),
        "reference.shape": "sines",
        "reference.centre": centre,
        "reference.amplitude": amplitude,
    }
    return config.updated(values)
