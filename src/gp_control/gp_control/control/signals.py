"""What the controller, learner and monitor tell each other, by call or by topic.

Times are seconds on the clock of the joint states. Joints are in the robot's order, and `n` is
their number. Plans lie on a grid of knots: knot `k` is at time `k * KNOT_SPACING`.
"""

from dataclasses import dataclass
from enum import IntEnum

from gp_control.arrays import Array

KNOT_SPACING = 0.01


class Source(IntEnum):
    """Where the learned torque came from."""

    NONE = 0  # Nothing has been learned.
    PLAN = 1  # The learner's plan.
    TREND = 2  # The learner is late, and its last trend carries the load.
    SHADOW = 3  # Nothing is commanded, and the torques are the measured ones.


@dataclass(slots=True)
class Reference:
    """A trajectory and the gains to follow it with. Either change gives a new `id`.

    The controller reaches the trajectory through a blend: an offset in position, velocity and
    acceleration that fades to zero as a quintic.
    """

    id: int
    times: Array  # (points,)
    states: Array  # (points, 3, n): position, velocity, acceleration
    periodic: bool
    blend_start: float
    blend_duration: float
    blend_offset: Array  # (3, n)
    bandwidth: Array  # (n,), rad/s
    rate: float = 0.0  # Hz, as the controller knows it; 0 leaves this and the next to the settings
    command_delay: float = 0.0  # s


@dataclass(slots=True)
class Ticks:
    """Consecutive control steps, all with the same reference and model. Never empty."""

    reference_id: int
    model_id: int  # 0 before the first plan
    plan_id: int  # The plan in force at the last step.
    source: int  # The `Source` at the last step.
    fault: str  # Why the controller has stopped tracking, or empty.
    velocity_measured: bool  # Otherwise `velocities` are differences of positions.
    times: Array  # (steps,)
    positions: Array  # (steps, n), as measured
    velocities: Array  # (steps, n)
    torques: Array  # (steps, n), as commanded
    learned: Array  # (steps, n), the learned part of `torques`
    limited: Array  # (steps, n), 1 where a limit changed the torque, else 0
    lateness: float = 0.0  # s by which the oldest state was older than the command delay allows


@dataclass(slots=True)
class Compensation:
    """The learned torque for the coming knots, and the trend to fall back on after them."""

    reference_id: int
    model_id: int  # Changes when the model is loaded or reset, which ends all promises.
    plan_id: int  # Rises with every plan.
    first_knot: int
    torque: Array  # (knots, n)
    trend: Array  # (parameters,), physical parameters of `Trend`


@dataclass(slots=True)
class ModelError:
    """What is known of the torque residual along the reference, and what will be applied.

    This plan and all later ones of the same model keep the torque between `lower` and `upper`.
    """

    reference_id: int
    model_id: int
    plan_id: int
    doubt: str  # Why the model is not to be trusted now, or empty.
    first_knot: int
    lower: Array  # (knots, n)
    upper: Array  # (knots, n)
    mean: Array  # (knots, n)
    covariance: Array  # (knots, n, n)
    trend: Array  # (parameters,)
    friction_slopes: Array  # (2, n): the range that the leaves add along these knots, N·m·s/rad
    friction_step: Array  # (n,): the most that friction is taken to jump from rest, N·m


@dataclass(slots=True)
class Certificate:
    """With probability at least 1 − `delta`, and under `assumptions`, each joint stays within
    `position_radius` of `reference_position` at all `times`, and by interpolation between them.

    It says nothing after `expiry`, and nothing at all unless `valid`. One that is not valid
    also withdraws all earlier ones; its radii are infinite unless only their size is at fault.
    """

    valid: bool
    reason: str  # Why it is not valid, or empty.
    delta: float
    assumptions: list[str]
    reference_id: int
    model_id: int
    issued: float  # The last step that it knows of; `times[0]`.
    expiry: float  # `times[-1]`
    times: Array  # (points,)
    reference_position: Array  # (points, n)
    position_radius: Array  # (points, n), rad or m
    hand_position: Array  # (points, 3), m, in the URDF's root frame
    hand_radius: Array  # (points,), m
