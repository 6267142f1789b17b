"""The parameters of the robot, the controller, the learner and the monitor."""

from dataclasses import dataclass

import numpy as np

from gp_control.errors import InputError
from gp_control.parameters import Group, Names, PerJoint, parameter


@dataclass(frozen=True)
class RobotSettings(Group):
    """The nominal model."""

    prefix = "robot"

    urdf: str = parameter("", "URDF or xacro file, relative to the configuration file.")
    joints: Names = parameter(
        (), "Joints to control, in the commands' order. Others are locked. Empty: all but grippers."
    )
    armature: PerJoint = parameter(
        0.0, "Rotor inertia as the joint feels it. URDFs lack it.", unit="kg·m²", low=0.0
    )
    effort_limit: PerJoint = parameter(
        0.0, "Largest torque ever commanded. 0: the URDF's.", unit="N·m", low=0.0
    )
    hand: str = parameter("", "Frame whose tube is given in metres. Empty: the tip of the chain.")


@dataclass(frozen=True)
class ControlSettings(Group):
    """The control law and its limits."""

    prefix = "control"

    rate: float = parameter(1000.0, "Rate of the joint states.", unit="Hz", low=50.0, high=20000.0)
    bandwidth: PerJoint = parameter(
        25.0, "Natural frequency of the critically damped error.", unit="rad/s", low=0.1, high=1e3
    )
    torque_rate_limit: PerJoint = parameter(
        0.0, "Fastest change of torque. 0: the effort limit in 20 ms.", unit="N·m/s", low=0.0
    )
    learned_torque_limit: PerJoint = parameter(
        0.0, "Largest learned torque. 0: 60 % of the effort limit.", unit="N·m", low=0.0
    )
    max_error: PerJoint = parameter(
        0.5, "Tracking error at which the controller yields and faults.", unit="rad", low=1e-3
    )
    lowest_position: PerJoint = parameter(
        -1e6, "Narrows the URDF's range. Beyond it the controller yields and faults.", unit="rad"
    )
    highest_position: PerJoint = parameter(1e6, "The other end of that range.", unit="rad")
    max_speed: PerJoint = parameter(
        1e6, "Speed at which the controller yields and faults.", unit="rad/s", low=1e-3
    )
    assistance: float = parameter(
        1.0, "Share of the learned torque that is applied.", low=0, high=1
    )
    command_delay: float = parameter(
        0.001, "Longest time from a state's stamp until its torque acts.", unit="s", low=0, high=0.1
    )


@dataclass(frozen=True)
class DriverSettings(Group):
    """What the robot's driver does. Only the nodes read these."""

    prefix = "driver"

    gravity: str = parameter(
        "unknown",
        "Whether the robot adds gravity to each command. Nothing starts while this is unknown.",
        choices=("unknown", "added_by_robot", "commanded"),
    )
    effort: str = parameter(
        "unknown",
        "What torque the states' effort is. Shadowing needs to know.",
        choices=("unknown", "total", "without_gravity"),
    )
    measure: str = parameter(
        "rate_and_delay",
        "What is measured of the states. The delay needs stamps from this host's clock.",
        choices=("rate_and_delay", "rate", "nothing"),
    )
    states_topic: str = parameter("joint_states", "Where it publishes joint states.")
    commands_topic: str = parameter("effort_controller/commands", "Where it takes efforts.")
    description_topic: str = parameter("robot_description", "The URDF, if `robot.urdf` is empty.")
    stop_service: str = parameter("", "A Trigger service to call when the states are lost.")

    @property
    def adds_gravity(self) -> bool:
        """Whether commands must leave gravity out."""
        if self.gravity == "unknown":
            raise InputError(
                "Say who compensates gravity: driver.gravity is added_by_robot (Franka, KUKA) or "
                "commanded (Kinova Gen3, most simulators). A wrong guess lifts or drops the arm."
            )
        return self.gravity == "added_by_robot"


@dataclass(frozen=True)
class LearnerSettings(Group):
    """What is learned, and from which samples."""

    prefix = "learner"

    enabled: bool = parameter(True, "Whether new samples are learned.")
    window: float = parameter(
        0.04, "Motion that is averaged into one sample.", unit="s", low=0.005, high=0.5
    )
    trigger: str = parameter(
        "time",
        "When to learn: each window, where `learner.desired_error` needs it, or after each lap.",
        choices=("time", "event", "episode"),
    )
    desired_error: PerJoint = parameter(
        3e-4,
        "Data is lacking where the model's uncertainty may cost more. Not a bound.",
        unit="rad",
        low=1e-9,
    )
    tolerance: PerJoint = parameter(
        0.0, "Episodes of a motion end once its tube is this narrow. 0: never.", unit="rad", low=0.0
    )
    leaf_size: int = parameter(100, "Samples at which a leaf splits.", low=10, high=2000)
    prior_scale: float = parameter(
        1.0, "Factor on how wrong the URDF is expected to be.", low=0.01, high=100.0
    )
    disturbance: PerJoint = parameter(
        0.0, "Least random torque to expect, as from an active wearer.", unit="N·m", low=0.0
    )
    new_payload_after: float = parameter(
        0.8,
        "Motion with a new mass in the hand, after which it is learned.",
        unit="s",
        low=0.1,
        high=1e6,
    )
    new_plant_after: float = parameter(
        30.0,
        "Motion with any other surprise, after which it is learned.",
        unit="s",
        low=0.1,
        high=1e6,
    )
    seed: int = parameter(0, "Seed of the tree's random assignments.", low=0, high=2**31)

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.any(self.tolerance) and (self.trigger != "episode" or not np.all(self.tolerance)):
            raise InputError(
                "learner.tolerance needs learner.trigger to be episode, and must be above 0 for "
                "every joint. Set it to 0 for none."
            )


@dataclass(frozen=True)
class MonitorSettings(Group):
    """What a certificate promises, and what it assumes."""

    prefix = "monitor"

    horizon: float = parameter(1.0, "How far ahead it holds.", unit="s", low=0.02, high=10.0)
    delta: float = parameter(0.01, "Probability that one certificate fails.", low=1e-12, high=0.5)
    rate: float = parameter(25.0, "Certificates a second.", unit="Hz", low=1.0, high=50.0)
    max_radius: float = parameter(
        0.05, "A wider tube is not valid: the assumptions are local.", unit="rad", low=1e-4, high=1
    )
    inertia_low: float = parameter(
        0.8, "The true inertia is at least this times the nominal.", low=0.05, high=1.0
    )
    inertia_high: float = parameter(
        2.0, "The true inertia is at most this times the nominal.", low=1.0, high=100.0
    )
    stiffness: float = parameter(
        40.0, "Least slope assumed of the model's error with position.", unit="1/s²", low=0.0
    )
    friction_slope: PerJoint = parameter(
        0.0, "Least slope assumed of friction with speed.", unit="N·m·s/rad", low=0.0
    )
