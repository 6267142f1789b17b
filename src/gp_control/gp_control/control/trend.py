"""The part of the torque residual that is linear in physical parameters θ.

    r(q, v, a) ≈ Y(q, v, a) θ_links + θ_rotor a + θ_viscous v + Σ_w θ_w v/√(v² + w²)
                 + θ_step sign(v) + θ_held [at rest] + θ_offset + θ_spring q

Y is Pinocchio's regressor, with ten parameters a link; each other term has one a joint. The
widths w span friction that is nearly a step to friction that builds up slowly. A joint with a
true step sticks. Samples have that step as it is; along a reference it is rounded to
tanh(v / `STEP_ROUNDING`), so that the learned torque has no jump. What friction holds at rest
has a term of its own, or a long rest would teach it as load.
"""

import numpy as np
import pinocchio as pin
from numba import njit
from numpy.typing import NDArray

from gp_control.arrays import Array
from gp_control.control.robot import Robot

FRICTION_WIDTHS = np.array([0.012, 0.04, 0.13])  # rad/s
STEP_ROUNDING = 0.006  # rad/s
HELD_SPEED, HELD_ACCELERATION = 0.002, 0.05  # Over these, a reference leaves its rest.
LINK_TERMS = 10
# The terms after the links', each with one parameter a joint.
ROTOR, VISCOUS, OFFSET, SPRING, FRICTION = range(5)
STEP = FRICTION + len(FRICTION_WIDTHS)
HELD = STEP + 1
JOINT_TERMS = HELD + 1

Mask = NDArray[np.bool_]


@njit(cache=True, inline="always")
def friction_shape(speed: float, width: float) -> float:
    """A step from −1 to 1, rounded over `width`."""
    return speed / np.sqrt(speed * speed + width * width)


@njit(cache=True)
def _assemble(links: Array, order: NDArray[np.int64], states: Array) -> Array:
    points, _, n = states.shape
    regressor = np.zeros((points, n, (LINK_TERMS + JOINT_TERMS) * n))
    for point in range(points):
        for j in range(n):
            q, v, a = states[point, 0, j], states[point, 1, j], states[point, 2, j]
            for column in range(LINK_TERMS * n):
                regressor[point, j, column] = links[point, order[j], column]
            own = regressor[point, j, LINK_TERMS * n + j :: n]
            own[ROTOR], own[VISCOUS], own[OFFSET], own[SPRING] = a, v, 1.0, q
            for w in range(len(FRICTION_WIDTHS)):
                own[FRICTION + w] = friction_shape(v, FRICTION_WIDTHS[w])
            own[STEP] = np.tanh(v / STEP_ROUNDING)
            fading = np.exp(-((v / HELD_SPEED) ** 2) - (a / HELD_ACCELERATION) ** 2)
            own[HELD] = (1 - abs(own[STEP])) * fading
    return regressor


@njit(cache=True)
def _round_steps(regressor: Array, stepless: Mask) -> None:
    n = len(stepless)
    for j in np.flatnonzero(stepless):
        own = regressor[:, j, LINK_TERMS * n + j :: n]
        own[:, STEP], own[:, HELD] = own[:, FRICTION], 0.0


class Trend:
    """Evaluates the trend for one robot."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        n = len(robot.joints)
        self.size = (LINK_TERMS + JOINT_TERMS) * n
        self._friction = (LINK_TERMS + np.arange(FRICTION, JOINT_TERMS))[:, None] * n
        self._joints = np.arange(n)

    def regressor(self, states: Array, friction: Array | None = None) -> Array:
        """The matrices (points, n, size) that map θ to torque in `states` (points, 3, n).

        `friction` (widths + 2, n) replaces the friction shapes, for a state that is an average.
        """
        robot, n = self.robot, len(self._joints)
        links = np.empty((len(states), n, LINK_TERMS * n))
        configurations = robot.configuration(states[:, 0])
        for point, state in enumerate(states.take(robot.inverse_order, axis=2)):
            links[point] = pin.computeJointTorqueRegressor(
                robot.model, robot.data, configurations[point], state[1], state[2]
            )
        regressor = _assemble(links, robot.order, states)
        if friction is not None:
            regressor[:, self._joints, self._friction + self._joints] = friction
        return regressor

    def features(
        self,
        states: Array,
        root: Array,
        friction: Array | None = None,
        stepless: Mask | None = None,
    ) -> Array:
        """The `regressor` for weights w, where θ = `root` w.

        Joints that are `stepless` (n,) hold nothing, and their step is the narrowest rounded one.
        """
        regressor = self.regressor(states, friction)
        if stepless is not None:
            _round_steps(regressor, stepless)
        flat = regressor.reshape(-1, self.size) @ root
        return flat.reshape(len(states), len(self._joints), -1)

    def joint_terms(self, parameters: Array) -> Array:
        """The parameters after the links', as (JOINT_TERMS, n)."""
        return parameters.reshape(-1, len(self._joints))[LINK_TERMS:]

    def friction_slopes(self, parameters: Array, speeds: Array) -> Array:
        """The slope of friction without its step at `speeds` (points, n or 1), N·m·s/rad."""
        terms, squared = self.joint_terms(parameters), FRICTION_WIDTHS[:, None, None] ** 2
        shapes = squared / (speeds**2 + squared) ** 1.5
        return terms[VISCOUS] + (terms[FRICTION:STEP, None] * shapes).sum(axis=0)

    def smooth_friction(self, parameters: Array, speeds: Array) -> Array:
        """Friction without its step (points, n) at `speeds` (points, 1), N·m."""
        terms = self.joint_terms(parameters)
        shapes = speeds / np.hypot(speeds, FRICTION_WIDTHS)
        return terms[VISCOUS] * speeds + shapes @ terms[FRICTION:STEP]

    def corrected_model(self, parameters: Array) -> pin.Model:
        """The robot's Pinocchio model with the learned link and rotor inertias added."""
        model = pin.Model(self.robot.model)
        for link, change in enumerate(parameters[: LINK_TERMS * model.nv].reshape(model.nv, -1)):
            total = model.inertias[link + 1].toDynamicParameters() + change
            total[0] = max(total[0], 1e-6)  # Pinocchio divides by the mass.
            model.inertias[link + 1] = pin.Inertia.FromDynamicParameters(total)
        rotors = self.robot.armature + self.joint_terms(parameters)[ROTOR]
        model.armature = rotors[self.robot.inverse_order]
        return model
