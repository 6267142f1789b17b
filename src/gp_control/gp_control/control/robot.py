"""The nominal rigid-body model, in the user's joint order."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pinocchio as pin
from numba import njit
from numpy.typing import ArrayLike, NDArray

from gp_control.arrays import Array, per_joint
from gp_control.control.urdf import build_model, read_description
from gp_control.errors import InputError, UnknownNameError


@njit(cache=True)
def write_configuration(layout: NDArray[np.int64], q: Array, configuration: Array) -> None:
    """Write joint positions as Pinocchio wants them: continuous joints as cosine and sine."""
    for joint in range(len(q)):
        start, size = layout[joint, 0], layout[joint, 1]
        if size == 1:
            configuration[start] = q[joint]
        else:
            configuration[start] = np.cos(q[joint])
            configuration[start + 1] = np.sin(q[joint])


@njit(cache=True)
def _configurations(layout: NDArray[np.int64], positions: Array) -> Array:
    configurations = np.empty((len(positions), layout[:, 1].sum()))
    for row in range(len(positions)):
        write_configuration(layout, positions[row], configurations[row])
    return configurations


class Robot:
    """What the controller believes about the robot: τ = M(q) a + h(q, v).

    All vectors have one entry for each of `joints`, in that order: rad and N·m for revolute
    and continuous joints, m and N for prismatic ones. An instance is not thread-safe.

    Attributes:
        description: The URDF's text.
        model: The Pinocchio model, whose joints are in the tree's order.
        layout: For each joint: its index and size in Pinocchio's q, and its index in Pinocchio's v.
        root: The name of the first link, in whose frame the hand's position is given.
        hand_frame: The index of the link `hand` among the model's frames.
        order: For each joint, its index in Pinocchio's v: `ours = theirs[order]`.
        inverse_order: The other way: `theirs = ours[inverse_order]`.
    """

    def __init__(
        self,
        description: str,
        joints: Sequence[str] | None = None,
        armature: ArrayLike | None = None,
        *,
        effort_limit: ArrayLike | None = None,
        hand: str | None = None,
        origin: str = "The robot description",
    ) -> None:
        self.description = description
        self.model, self.joints = build_model(description, joints, origin)
        elements = [self.model.joints[self.model.getJointId(name)] for name in self.joints]
        self.layout = np.array([(j.idx_q, j.nq, j.idx_v) for j in elements], dtype=np.int64)
        self.order = self.layout[:, 2].copy()
        self.inverse_order = np.argsort(self.order)
        self.continuous = self.layout[:, 1] == 2
        self.prismatic = np.array([j.shortname().startswith("JointModelP") for j in elements])

        self.armature = self._not_negative("armature", armature)
        self.model.armature = self.armature[self.inverse_order]
        self.data = self.model.createData()
        self._read_limits(self._not_negative("effort_limit", effort_limit))
        links = {f.name: i for i, f in enumerate(self.model.frames) if f.type == pin.FrameType.BODY}
        self.root = next(iter(links))
        self.hand = hand or max(links, key=lambda name: self._distance_out(links[name]))
        if self.hand not in links:
            raise UnknownNameError("hand frame", self.hand, links)
        self.hand_frame = links[self.hand]
        self._check_inertia()

    @classmethod
    def from_urdf(
        cls,
        path: str | Path,
        joints: Sequence[str] | None = None,
        armature: ArrayLike | None = None,
        *,
        effort_limit: ArrayLike | None = None,
        hand: str | None = None,
    ) -> "Robot":
        """Load a URDF or xacro file.

        Args:
            path: The file. Meshes are not read.
            joints: The joints to control; the others are locked at zero. Default: all but grippers.
            armature: Rotor inertias as the joints feel them, kg·m².
            effort_limit: Torque limits in place of the URDF's, N·m.
            hand: The frame whose tube is given in metres. Default: the tip of the chain.
        """
        text = read_description(path)
        return cls(text, joints, armature, effort_limit=effort_limit, hand=hand, origin=str(path))

    def configuration(self, q: ArrayLike) -> Array:
        """Pinocchio's configuration vector for positions (n,), or one a row for (points, n)."""
        positions = np.ascontiguousarray(q, dtype=float)
        if positions.shape[-1] != len(self.joints):
            raise InputError(f"Give one position for each of: {', '.join(self.joints)}.")
        rows = _configurations(self.layout, positions.reshape(-1, len(self.joints)))
        return rows if positions.ndim == 2 else rows[0]

    def inverse_dynamics(self, q: ArrayLike, v: ArrayLike, a: ArrayLike) -> Array:
        """The torque that gives acceleration `a` in state (`q`, `v`)."""
        v, a = (np.asarray(x, dtype=float)[self.inverse_order] for x in (v, a))
        return pin.rnea(self.model, self.data, self.configuration(q), v, a)[self.order]

    def gravity(self, q: ArrayLike) -> Array:
        """The torque that holds the robot still at `q`."""
        torque = pin.computeGeneralizedGravity(self.model, self.data, self.configuration(q))
        return torque[self.order]

    def inertia(self, q: ArrayLike) -> Array:
        """The mass matrix (n, n), rotor inertias included."""
        matrix = pin.crba(self.model, self.data, self.configuration(q))
        return np.atleast_2d(matrix).take(self.order, axis=0).take(self.order, axis=1)

    def hand_position(self, q: ArrayLike) -> Array:
        """The hand's position in the URDF's root frame, m: (3,), or (points, 3) for many poses."""
        configurations, frame = self.configuration(q), self.hand_frame
        positions = np.empty((*configurations.shape[:-1], 3))
        for pose in np.ndindex(configurations.shape[:-1]):
            pin.forwardKinematics(self.model, self.data, configurations[pose])
            positions[pose] = pin.updateFramePlacement(self.model, self.data, frame).translation
        return positions

    def sample_positions(self, count: int) -> Array:
        """Poses (count, n) spread over the joints' ranges, the same on every call."""
        span = np.where(self.prismatic, 1.0, np.pi)
        centre = np.clip(0.0, self.lower_limit, self.upper_limit)
        low = np.maximum(self.lower_limit, centre - span)
        high = np.minimum(self.upper_limit, centre + span)
        return np.random.default_rng(0).uniform(low, high, (count, len(self.joints)))

    def _not_negative(self, name: str, value: ArrayLike | None) -> Array:
        values = per_joint(name, 0.0 if value is None else value, self.joints)
        if np.any(values < 0):
            raise InputError(f"{name} must not be negative: {values.tolist()}.")
        return values

    def _read_limits(self, effort_limit: Array) -> None:
        model, index = self.model, self.layout[:, 0]
        lower, upper = model.lowerPositionLimit[index], model.upperPositionLimit[index]
        unlimited = self.continuous | (lower >= upper)
        self.lower_limit = np.where(unlimited, -np.inf, lower)
        self.upper_limit = np.where(unlimited, np.inf, upper)
        speed = model.velocityLimit[self.order]
        self.velocity_limit = np.where(speed > 0, speed, np.inf)
        self.effort_limit = np.where(effort_limit > 0, effort_limit, model.effortLimit[self.order])
        missing = ~((self.effort_limit > 0) & (self.effort_limit < 1e9))
        if missing.any():
            raise InputError(
                f"The URDF gives no effort limit for {self._names(missing)}. Supply effort_limit: "
                f"one number, or one for each of {', '.join(self.joints)}."
            )

    def _distance_out(self, index: int) -> tuple[int, float]:
        """How many joints lead to a frame, and how far beyond the last it is."""
        frame = self.model.frames[index]
        beyond = float(np.linalg.norm(frame.placement.translation))
        return len(self.model.supports[frame.parentJoint]), beyond

    def _check_inertia(self) -> None:
        values, vectors = np.linalg.eigh(self.inertia(self.sample_positions(1)[0]))
        if values[0] <= 1e-12 * max(values[-1], 1e-3):
            raise InputError(
                f"The URDF gives no inertia to move with {self._names(abs(vectors[:, 0]) > 0.3)}. "
                "Add <inertial> to the links, or supply armature."
            )

    def _names(self, chosen: NDArray[np.bool_]) -> str:
        return ", ".join(np.array(self.joints)[chosen])
