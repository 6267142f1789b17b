"""The robots and conditions that the learner and the certificate are measured on."""

from importlib.metadata import distribution

import numpy as np

from gp_control.config import Config
from gp_control.simulation.proportion import in_proportion

# From `pip install --no-deps example-robot-data`: the file, and how many joints are the arm's.
REAL_ARMS = {
    "SO-101": ("so_arm_description/urdf/so101.urdf", 5),
    "xArm 7": ("xarm_description/urdf/xarm7.urdf", 7),
    "Panda": ("panda_description/urdf/panda.urdf", 7),
    "UR10": ("ur_description/urdf/ur10_robot.urdf", 6),
}


def beyond_the_trend(config, friction=None):
    """Add friction that dips after breakaway, and a cable across each two joints."""
    friction = np.array(friction or config.plant.coulomb_friction)
    return config.updated(
        {
            "plant.coulomb_friction": friction,
            "plant.breakaway": 1.0,
            "plant.cable_coupling": 0.4 * friction,
        }
    )


def real_arm(name):
    file, joints = REAL_ARMS[name]
    folder = distribution("example-robot-data").locate_file("cmeel.prefix/share")
    config = Config.from_flat({"robot.urdf": f"{folder}/example-robot-data/robots/{file}"})
    return in_proportion(config.updated({"robot.joints": config.build_robot().joints[:joints]}))


def robots():
    """Each robot by name, with effects that the trend has no features for."""
    return {
        "loaded arm, with dip and cables": beyond_the_trend(Config.load("arm")),
        "exoskeleton": beyond_the_trend(Config.load("exoskeleton"), [0.4, 0.4, 0.2, 0.2]),
        **{name: beyond_the_trend(real_arm(name)) for name in REAL_ARMS},
    }
