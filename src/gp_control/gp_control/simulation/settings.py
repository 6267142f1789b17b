"""The parameters of the simulated robot and of the motion that it is asked to follow."""

from dataclasses import dataclass

from gp_control.errors import InputError
from gp_control.parameters import Group, Numbers, PerJoint, parameter


@dataclass(frozen=True)
class PlantSettings(Group):
    """How the simulated robot differs from its URDF. The controller never reads these."""

    prefix = "plant"

    seed: int = parameter(0, "Seed of the errors and the noise.", low=0, high=2**31)
    perfect: bool = parameter(False, "Make the URDF exact. Noise, delay and pushes remain.")
    armature: PerJoint = parameter(
        0.0, "True rotor inertia. 0: what the controller is told.", unit="kg·m²", low=0.0
    )
    mass_error: float = parameter(
        0.0, "Each link is heavier or lighter by this share.", low=0.0, high=0.9
    )
    limb_error: float = parameter(
        0.0, "Links named wearer_* are heavier by this share.", low=-0.9, high=10.0
    )
    payload: float = parameter(0.0, "Mass at the hand.", unit="kg", low=0.0)
    payload_times: Numbers = parameter((), "When the payload changes.", unit="s", low=0.0)
    payload_masses: Numbers = parameter((), "The payload from then on.", unit="kg", low=0.0)
    coulomb_friction: PerJoint = parameter(0.0, "Friction when sliding.", unit="N·m", low=0.0)
    friction_speed: float = parameter(
        0.05, "Speed over which that friction saturates.", unit="rad/s", low=1e-4
    )
    breakaway: float = parameter(0.0, "Share by which friction is higher at low speed.", low=0.0)
    breakaway_speed: float = parameter(
        0.1, "Speed over which that excess fades.", unit="rad/s", low=1e-4
    )
    stiction: bool = parameter(False, "Friction is a step at zero speed, so that joints stick.")
    viscous_friction: PerJoint = parameter(
        0.0, "Damping of the joint, or of the wearer's.", unit="N·m·s/rad", low=0.0
    )
    cable_torque: PerJoint = parameter(
        0.0, "Amplitude of a torque that varies with the joint's position.", unit="N·m", low=0.0
    )
    cable_coupling: PerJoint = parameter(
        0.0, "Amplitude for a cable across this joint and the one before.", unit="N·m", low=0.0
    )
    stiffness: PerJoint = parameter(0.0, "Spring in the joint.", unit="N·m/rad", low=0.0)
    rest_position: PerJoint = parameter(0.0, "Where that spring is slack.", unit="rad")
    push_times: Numbers = parameter((), "When a push on the hand starts.", unit="s", low=0.0)
    push_duration: float = parameter(0.2, "How long a push lasts.", unit="s", low=0.0)
    push_force: Numbers = parameter((0.0, 20.0, 0.0), "Its force in the root frame.", unit="N")
    delay: float = parameter(0.0, "Time until a command acts.", unit="s", low=0.0, high=1.0)
    position_noise: float = parameter(1e-5, "Deviation of measured positions.", unit="rad", low=0)
    velocity_noise: float = parameter(1e-3, "Deviation of measured speeds.", unit="rad/s", low=0)
    measures_velocity: bool = parameter(True, "If false, only positions are measured.")

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_vector("plant.push_force", self.push_force)
        if len(self.payload_times) != len(self.payload_masses):
            raise InputError(
                f"plant.payload_masses has {len(self.payload_masses)} values. "
                f"Give {len(self.payload_times)}, one for each of plant.payload_times."
            )


@dataclass(frozen=True)
class ReferenceSettings(Group):
    """The periodic motion of a simulation."""

    prefix = "reference"

    shape: str = parameter(
        "sines",
        "A sum of sines on each joint, an ellipse of the hand, or standing still.",
        choices=("sines", "ellipse", "hold"),
    )
    lap: float = parameter(6.0, "The period.", unit="s", low=0.1, high=3600.0)
    centre: Numbers = parameter((), "The pose to move around. Empty: mid-range.", unit="rad")
    amplitude: PerJoint = parameter(0.4, "Farthest that the sines go from it.", unit="rad", low=0)
    seed: int = parameter(0, "Seed of the sines. Another gives another path.", low=0, high=2**31)
    major_axis: Numbers = parameter((0.0, 0.2, 0.0), "Half-axis of the ellipse.", unit="m")
    minor_axis: Numbers = parameter((0.0, 0.0, 0.1), "Its other half-axis.", unit="m")

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_vector("reference.major_axis", self.major_axis)
        _require_vector("reference.minor_axis", self.minor_axis)


def _require_vector(name: str, values: Numbers) -> None:
    if len(values) != 3:
        raise InputError(f"{name} has {len(values)} values. Give three: x, y and z.")
