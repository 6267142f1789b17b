"""One step of the plant by the midpoint rule, implicit in friction.

    M(q̄) (v⁺ − v) / dt = τ − h(q̄, v̄) − spring(q̄) − B (v + v⁺) / 2 − friction
    q⁺ = q + dt (v + v⁺) / 2

q̄ and v̄ are the state predicted for mid-step. The rule is of second order, and stays stable however
steep the friction is. Pinocchio supplies M and h; everything here is in the robot's joint order.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gp_control.arrays import Array
from gp_control.control.robot import write_configuration

JOINT = np.dtype(
    [
        (name, float)
        for name in (
            "coulomb",
            "friction_speed",  # 0: a step, so that the joint sticks.
            "breakaway",
            "breakaway_speed",
            "viscous",
            "cable",
            "cable_phase",
            "coupling",
            "stiffness",
            "rest_position",
        )
    ]
)
"""What acts in a joint beside the motor."""

POSITION, VELOCITY, ACCELERATION, FRICTION = range(4)
"""The rows of the plant's state. The last two are the previous step's, kept as first guesses."""

CABLE_WAVENUMBER = 3.0
_SWEEPS = 200
_VELOCITY_TOLERANCE = 1e-11


@njit(cache=True)
def subtract_springs(joints: NDArray[np.void], q: Array, torque: Array) -> None:
    """Subtract k (q_j − rest) + c sin(3 q_j + φ), and c′ sin(3 (q_j + q_{j−1}) + φ) on both."""
    for j in range(len(q)):
        joint = joints[j]
        torque[j] -= joint["stiffness"] * (q[j] - joint["rest_position"])
        torque[j] -= joint["cable"] * np.sin(CABLE_WAVENUMBER * q[j] + joint["cable_phase"])
        if j > 0 and joint["coupling"] > 0:
            angle = CABLE_WAVENUMBER * (q[j] + q[j - 1]) + joint["cable_phase"]
            torque[j - 1 : j + 1] -= joint["coupling"] * np.sin(angle)


@njit(cache=True)
def _invert(matrix: Array) -> None:
    """Invert a positive definite matrix in place; for a few joints this beats a LAPACK call."""
    for k in range(len(matrix)):
        pivot, matrix[k, k] = 1.0 / matrix[k, k], 1.0
        for column in range(len(matrix)):
            matrix[k, column] *= pivot
        for row in range(len(matrix)):
            if row != k:
                factor, matrix[row, k] = matrix[row, k], 0.0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[k, column]


@njit(cache=True)
def _friction(joint: np.void, start: float, end: float, free: float, mobility: float) -> float:
    """The joint's friction f, given that its velocity will end at `free` − `mobility` · f.

    `start` is its velocity now, and `end` the latest guess.
    """
    speed = max(0.5 * abs(start + end), 1e-300)
    level = joint["coulomb"]
    if joint["breakaway"] > 0:
        level *= 1 + joint["breakaway"] * np.exp(-((speed / joint["breakaway_speed"]) ** 2))
    if joint["friction_speed"] == 0:
        return min(max(free / mobility, -level), level)
    damping = level * np.tanh(speed / joint["friction_speed"]) / speed
    return damping * (start + free) / (2 + damping * mobility)


@njit(cache=True)
def _apply_friction(joints: NDArray[np.void], mobility: Array, state: Array, end: Array) -> None:
    """Solve for all joints' friction by Gauss-Seidel. `end` holds the last step's already."""
    start, friction = state[VELOCITY], state[FRICTION]
    for _ in range(_SWEEPS):
        largest = 0.0
        for j in range(len(end)):
            free = end[j] + mobility[j, j] * friction[j]
            change = _friction(joints[j], start[j], end[j], free, mobility[j, j]) - friction[j]
            friction[j] += change
            for i in range(len(end)):
                end[i] -= mobility[j, i] * change
            largest = max(largest, abs(mobility[j, j] * change))
        if largest < _VELOCITY_TOLERANCE:
            break
    for j in range(len(end)):
        if joints[j]["friction_speed"] == 0 and abs(end[j]) < 100 * _VELOCITY_TOLERANCE:
            end[j] = 0.0


@njit(cache=True)
def predict_midpoint(
    layout: NDArray[np.int64], state: Array, dt: float, configuration: Array, velocity: Array
) -> None:
    """Write the state half a step ahead, as Pinocchio wants it."""
    write_configuration(layout, state[POSITION] + 0.5 * dt * state[VELOCITY], configuration)
    for j in range(len(layout)):
        velocity[layout[j, 2]] = state[VELOCITY, j] + 0.5 * dt * state[ACCELERATION, j]


@njit(cache=True)
def advance(
    order: NDArray[np.int64],
    joint_table: NDArray[np.void],
    inertia: Array,
    bias: Array,
    torque: Array,
    dt: float,
    state: Array,
) -> None:
    """Move `state` on by `dt`. `inertia` (upper triangle) and `bias` are Pinocchio's M and h."""
    n = len(order)
    q, v = state[POSITION], state[VELOCITY]
    mobility, net, end = np.empty((n, n)), np.empty(n), v.copy()
    for j in range(n):
        for i in range(n):
            mobility[j, i] = inertia[min(order[i], order[j]), max(order[i], order[j])] / dt
        viscous = joint_table[j]["viscous"]
        mobility[j, j] += 0.5 * viscous
        net[j] = torque[j] - bias[order[j]] - viscous * v[j] - state[FRICTION, j]
    subtract_springs(joint_table, q + 0.5 * dt * v, net)
    _invert(mobility)
    for j in range(n):
        for i in range(n):
            end[j] += mobility[j, i] * net[i]
    _apply_friction(joint_table, mobility, state, end)
    for j in range(n):
        state[ACCELERATION, j] = (end[j] - v[j]) / dt
        q[j] += 0.5 * dt * (v[j] + end[j])
        v[j] = end[j]
