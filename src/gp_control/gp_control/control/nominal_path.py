"""What the URDF says along the reference, knot by knot."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from gp_control.arrays import Array
from gp_control.bounds.matrices import box_norms, congruent, largest_eigenvalue, spectral_norm
from gp_control.control.reference import sample
from gp_control.control.robot import Robot
from gp_control.control.signals import KNOT_SPACING, Reference
from gp_control.control.trajectory import sample_states

SUBSTEPS = 10
RATE_MARGIN = 1.1  # From the mean rate between two knots to the largest.


class NominalPath(NamedTuple):
    """One row a knot. N is the nominal inertia; rates hold from the knot to the next."""

    states: Array  # (3, n) each
    torque: Array  # (n,) each
    inertia: Array  # N
    whitening: Array  # R, with RᵀR = N⁻¹
    compliance: Array  # N⁻¹
    inertia_rate: Array  # Largest |Ṅ| relative to N, 1/s.
    roughness: Array  # Largest N-norm of the acceleration's distance from its chord.
    hand_gain: Array  # Largest motion of the hand for an error of unit N-norm, to first order.


def nominal_path(robot: Robot, reference: Reference, times: Array) -> NominalPath:
    """Evaluate consecutive knots at `times`."""
    knots, n = len(times), len(robot.joints)
    fine = sample(reference, times[0] + np.arange(knots * SUBSTEPS + 1) * (KNOT_SPACING / SUBSTEPS))
    states = fine[::SUBSTEPS]
    model, data, hand = robot.model, robot.data, robot.hand_frame
    torque, inertia = np.empty((knots + 1, n)), np.empty((knots + 1, n, n))
    jacobian = np.empty((knots + 1, 6, n))
    motion = states.take(robot.inverse_order, axis=2)
    for k, q in enumerate(robot.configuration(states[:, 0])):
        torque[k] = pin.rnea(model, data, q, motion[k, 1], motion[k, 2])
        inertia[k] = pin.crba(model, data, q)
        jacobian[k] = pin.computeFrameJacobian(model, data, q, hand).reshape(6, n)
    order = robot.order
    torque, inertia = torque[:-1, order], inertia[:, order][:, :, order]
    change, inertia = np.diff(inertia, axis=0), inertia[:-1]
    whitening = np.linalg.inv(np.linalg.cholesky(inertia))
    transposed = whitening.swapaxes(1, 2)

    shares = np.arange(SUBSTEPS)[:, None] / SUBSTEPS
    chords = states[:-1, None, 2] + shares * np.diff(states[:, 2], axis=0)[:, None]
    distances = abs(fine[:-1, 2].reshape(knots, SUBSTEPS, n) - chords).max(axis=1)
    return NominalPath(
        states[:-1],
        torque,
        inertia,
        whitening,
        transposed @ whitening,
        largest_eigenvalue(congruent(whitening, change)) / KNOT_SPACING,
        box_norms(inertia, distances),
        spectral_norm(jacobian[:-1, :3][:, :, order] @ transposed),
    )


def centre_line(robot: Robot, reference: Reference, times: Array) -> tuple[Array, ...]:
    """The trajectory without its blend, at `times`.

    Returns:
        Joint positions (points, n); hand positions (points, 3); the blend's largest offset within
        a knot of each time (points, n); and the hand's offset at that time (points,).
    """
    own = partial(sample_states, reference.times, reference.states, reference.periodic)
    positions = own(times)[:, 0]
    hand = robot.hand_position(positions)
    offset, hand_offset = np.zeros_like(positions), np.zeros(len(times))
    if times[0] < reference.blend_start + reference.blend_duration + KNOT_SPACING:
        blended = sample(reference, times)[:, 0]
        hand_offset = np.linalg.norm(robot.hand_position(blended) - hand, axis=1)
        for shift in np.linspace(-KNOT_SPACING, KNOT_SPACING, 2 * SUBSTEPS + 1):
            near = np.maximum(times + shift, reference.blend_start)
            offset = np.maximum(offset, abs(sample(reference, near) - own(near))[:, 0])
    return positions, hand, offset, hand_offset


def metric_drift(path: NominalPath) -> tuple[float, float]:
    """Bound |Ṅ| relative to N, 1/s, and the factor by which a squared norm can change in a knot."""
    rate = RATE_MARGIN * float(path.inertia_rate.max())
    return rate, float(np.exp(rate * KNOT_SPACING))


def hand_curvature(robot: Robot) -> Array:
    """Bounds (n, n) on the second derivatives of the hand's position, in any pose, m/rad².

    For revolute joints i and j, with j the farther out, it is j's distance from the hand, which
    is at most the length of the links between them. With one prismatic joint it is at most one.
    """
    model = robot.model
    frame = model.frames[robot.hand_frame]
    length = float(np.linalg.norm(frame.placement.translation))
    reach, moves = np.zeros(model.nv), np.zeros(model.nv, dtype=bool)
    for joint in list(model.supports[frame.parentJoint])[:0:-1]:
        j = robot.inverse_order[joint - 1]
        reach[j], moves[j] = length, True
        length += float(np.linalg.norm(model.jointPlacements[joint].translation))
        if robot.prismatic[j]:
            length += min(max(abs(robot.lower_limit[j]), abs(robot.upper_limit[j])), 1e3)
    sliding = robot.prismatic[:, None] | robot.prismatic
    return np.where(sliding, 1.0, np.minimum.outer(reach, reach)) * np.outer(moves, moves)
