"""The choice of the control law, and the parameters of feedback linearisation."""

from dataclasses import dataclass

from gp_control.errors import InputError
from gp_control.parameters import Group, Numbers, parameter


@dataclass(frozen=True)
class LawSettings(Group):
    """Which [control law](control-laws.md) the `controller` node runs. Its name has no prefix."""

    control_law: str = parameter(
        "computed_torque",
        "For an arm with a URDF, or for the one joint that `linearisation` describes.",
        choices=("computed_torque", "feedback_linearisation"),
    )

    @property
    def linearises(self) -> bool:
        """Whether it is feedback linearisation."""
        return self.control_law == "feedback_linearisation"


@dataclass(frozen=True)
class LinearisationSettings(Group):
    """A plant ẍ = f + g·u, for [feedback linearisation](control-laws.md) only."""

    prefix = "linearisation"

    joint: str = parameter("x", "The name of x in the joint states.")
    command_limit: float = parameter(0.0, "Largest u ever commanded. Must be set.", low=0)
    input_gain: float = parameter(0.0, "g, as far as it is known. Must be set.", low=0)
    gain_std: float = parameter(0.0, "How far g may be from that. 0: g is not learned.", low=0)
    drift_std: float = parameter(2.0, "The expected size of f.", low=1e-9)
    lengthscales: Numbers = parameter(
        (1.0, 2.0), "The distances in x and in ẋ over which f and g change.", low=1e-9
    )
    noise_std: float = parameter(0.05, "Noise in ẍ, averaged over `learner.window`.", low=1e-9)
    amplitude: float = parameter(0.0, "Of a sine about the position at enabling.", low=0)
    frequency: float = parameter(1.0, "Of that sine.", unit="rad/s", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.lengthscales) != 2:
            raise InputError("linearisation.lengthscales needs two numbers: for x and for ẋ.")
