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
CHEBYSHEV = (1 - np.cos(np.pi * np.arange(0.5, 4) / 4)) / 2
LEBESGUE = 1.85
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
    velocity_sag: Array  # (n,) each: the velocity's largest distance from its chord.
    hand_gain: Array  # Largest motion of the hand for an error of unit N-norm, to first order.


def nominal_path(robot: Robot, reference: Reference, times: Array) -> NominalPath:
    """Evaluate consecutive knots at `times`."""
    knots, n = len(times), len(robot.joints)
    times = np.append(times, times[-1] + KNOT_SPACING)
    states = sample(reference, times)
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
    rough = _distances_from_chords(reference, times, states[:, 2])
    return NominalPath(
        states[:-1],
        torque,
        inertia,
        whitening,
        transposed @ whitening,
        largest_eigenvalue(congruent(whitening, change)) / KNOT_SPACING,
        box_norms(inertia, rough),
        KNOT_SPACING * (abs(np.diff(states[:, 2], axis=0)) / 8 + rough / 2),
        spectral_norm(jacobian[:-1, :3][:, :, order] @ transposed),
    )


def _distances_from_chords(reference: Reference, times: Array, accelerations: Array) -> Array:
    """Bound how far the acceleration is from its chord between each two `times`: (intervals, n).

    Between the trajectory's points the distance is a cubic, and a cubic is nowhere more than
    `LEBESGUE` times its largest value at four Chebyshev nodes.
    """
    points = reference.times
    corners = [times, np.array([reference.blend_start + reference.blend_duration])]
    shifts = np.zeros(1)
    if reference.periodic:
        period = points[-1] - points[0]
        first, last = (times[[0, -1]] - points[0]) // period
        shifts = period * np.arange(first, last + 1)
    for shift in shifts:
        start, end = np.searchsorted(points, times[[0, -1]] - shift)
        corners.append(points[start:end] + shift)
    edges = np.unique(np.clip(np.concatenate(corners), times[0], times[-1]))
    at = (edges[:-1, None] + np.diff(edges)[:, None] * CHEBYSHEV).ravel()
    interval = np.repeat(np.searchsorted(times, edges[:-1], side="right") - 1, len(CHEBYSHEV))
    share = (at - times[interval])[:, None] / KNOT_SPACING
    chords = (1 - share) * accelerations[interval] + share * accelerations[interval + 1]
    starts = np.searchsorted(interval, np.arange(len(times) - 1))
    return LEBESGUE * np.maximum.reduceat(abs(sample(reference, at)[:, 2] - chords), starts)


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
