"""The simulated robot: a model of its own, which the controller sees only through noise."""

from collections import deque
from math import ceil
from xml.etree import ElementTree

import numpy as np
import pinocchio as pin
from numpy.typing import ArrayLike, NDArray

from gp_control.arrays import Array, finite, per_joint
from gp_control.control.kinematics import hand_jacobian
from gp_control.control.robot import Robot
from gp_control.control.trajectory import Trajectory
from gp_control.errors import InputError
from gp_control.simulation.integrator import JOINT, POSITION, VELOCITY, advance, predict_midpoint
from gp_control.simulation.settings import PlantSettings

LONGEST_STEP = 0.001
PAYLOAD_DENSITY = 2700.0  # kg/m³: the payload is a ball of aluminium.
_NOISE_BLOCK = 256


class Plant:
    """A robot that differs from `robot` as `settings` say. It starts on `reference` at time zero.

    Attributes:
        position, velocity: The true state (n,). `step` changes these arrays in place.
        external_torque: Added to the motors' torque (n,). Write to it to act as a person would.
        body: The true rigid bodies, payload included.
    """

    def __init__(
        self, robot: Robot, settings: PlantSettings, reference: Trajectory, rate: float = 1000.0
    ) -> None:
        self.settings, self.rate, self.ticks = settings, rate, 0
        masses, cables, self._noise_source = np.random.default_rng(settings.seed).spawn(3)
        errors = PlantSettings() if settings.perfect else settings
        self.body = _true_body(robot, errors, masses)
        self.joint_table = _joint_table(robot, errors, cables)
        self._hand = self.body.model.frames[self.body.hand_frame]
        self._unloaded = self.body.model.inertias[self._hand.parentJoint].copy()
        self.set_payload(errors.payload)
        self._payloads = deque(
            sorted(zip(errors.payload_times, errors.payload_masses, strict=True))
        )

        n = len(robot.joints)
        self._state = np.zeros((4, n))
        self._state[:3] = reference.sample(0.0)
        self.position, self.velocity = self._state[POSITION], self._state[VELOCITY]
        self.external_torque = np.zeros(n)
        self._commands: deque[Array] = deque(maxlen=ceil(settings.delay * rate - 1e-9) + 1)
        self._substeps = ceil(1 / (rate * LONGEST_STEP) - 1e-9)
        self._midpoint = np.zeros(self.body.model.nq), np.zeros(n)
        self._inertia, self._bias = self.body.data.M.reshape(n, n), self.body.data.nle
        self._draw_noise()
        self._integrate(np.zeros(n), self._state.copy())  # Compile before the first tick.

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self.ticks / self.rate

    def measure(self) -> tuple[Array, Array | None]:
        """This tick's noisy position and velocity; no velocity if the plant measures none."""
        measured = self._state[:2] + self._noise[self.ticks % _NOISE_BLOCK]
        return measured[0], measured[1] if self.settings.measures_velocity else None

    def step(self, torque: ArrayLike) -> None:
        """Command `torque` (n,), and move on by one tick."""
        command = np.array(torque, dtype=float)
        if command.shape != self.position.shape or not command.dot(command) < np.inf:
            finite("torque", command)
            raise InputError(f"Give one torque for each of: {', '.join(self.body.joints)}.")
        if self.settings.delay:
            command = self._delayed(command)
        while self._payloads and self._payloads[0][0] <= self.time:
            self.set_payload(self._payloads.popleft()[1])
        applied = command + self.external_torque
        for start in self.settings.push_times:
            if start <= self.time < start + self.settings.push_duration:
                applied += self.settings.push_force @ hand_jacobian(self.body, self.position)
        self._integrate(applied, self._state)
        self.ticks += 1
        if self.ticks % _NOISE_BLOCK == 0:
            self._draw_noise()

    def set_payload(self, mass: float) -> None:
        """Hold `mass` kg at the hand from now on, in place of the last payload."""
        ball = payload_ball(mass).se3Action(self._hand.placement)
        self.body.model.inertias[self._hand.parentJoint] = self._unloaded + ball

    def _integrate(self, torque: Array, state: Array) -> None:
        body, dt = self.body, 1 / (self.rate * self._substeps)
        configuration, velocity = self._midpoint
        for _ in range(self._substeps):
            predict_midpoint(body.layout, state, dt, configuration, velocity)
            pin.crba(body.model, body.data, configuration)
            pin.nonLinearEffects(body.model, body.data, configuration, velocity)
            advance(body.order, self.joint_table, self._inertia, self._bias, torque, dt, state)

    def _delayed(self, command: Array) -> Array:
        """The mean torque over this tick. The first command also stands for those before it."""
        commands, length = self._commands, self._commands.maxlen or 1
        commands.extend([command] * (1 if commands else length))
        newer_share = length - 1 - self.settings.delay * self.rate
        return commands[0] + newer_share * (commands[min(1, length - 1)] - commands[0])

    def _draw_noise(self) -> None:
        deviations = [[self.settings.position_noise], [self.settings.velocity_noise]]
        shape = (_NOISE_BLOCK, 2, len(self.position))
        self._noise = self._noise_source.standard_normal(shape) * deviations


def payload_ball(mass: float) -> pin.Inertia:
    """The inertia of a payload of `mass` kg."""
    return pin.Inertia.FromSphere(mass, np.cbrt(3 * mass / (4 * np.pi * PAYLOAD_DENSITY)))


def _true_body(robot: Robot, settings: PlantSettings, random: np.random.Generator) -> Robot:
    root = ElementTree.fromstring(robot.description)
    for link in root.findall("link"):
        factor = 1 + settings.mass_error * random.choice((-1.0, 1.0))
        if link.get("name", "").startswith("wearer_"):
            factor *= 1 + settings.limb_error
        for element in link.findall("inertial/mass") + link.findall("inertial/inertia"):
            for key in {"value", "ixx", "iyy", "izz", "ixy", "ixz", "iyz"} & set(element.keys()):
                element.set(key, str(float(element.attrib[key]) * factor))
    armature = per_joint("plant.armature", settings.armature, robot.joints)
    return Robot(
        ElementTree.tostring(root, encoding="unicode"),
        robot.joints,
        np.where(armature > 0, armature, robot.armature),
        effort_limit=robot.effort_limit,
        hand=robot.hand,
    )


def _joint_table(
    robot: Robot, settings: PlantSettings, random: np.random.Generator
) -> NDArray[np.void]:
    table = np.zeros(len(robot.joints), JOINT)
    for column, name in (
        ("coulomb", "coulomb_friction"),
        ("breakaway", "breakaway"),
        ("breakaway_speed", "breakaway_speed"),
        ("viscous", "viscous_friction"),
        ("cable", "cable_torque"),
        ("coupling", "cable_coupling"),
        ("stiffness", "stiffness"),
        ("rest_position", "rest_position"),
    ):
        table[column] = per_joint(f"plant.{name}", getattr(settings, name), robot.joints)
    table["friction_speed"] = 0.0 if settings.stiction else settings.friction_speed
    table["cable_phase"] = random.uniform(0, 2 * np.pi, len(table))
    return table
