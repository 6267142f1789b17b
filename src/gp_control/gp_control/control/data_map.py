"""Where along its path a robot's model lacks the data for a desired tracking error."""

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.reference import knot_times, sample
from gp_control.control.robot import Robot
from gp_control.control.settings import LearnerSettings
from gp_control.control.signals import ModelError, Reference

DEVIATIONS = 3.0


def expected_error(inertia: Array, bandwidth: Array, covariance: Array) -> Array:
    """Three standard deviations (..., n) of the error e = (ΛMΛ)⁻¹w that a steady torque w leaves.

    M is `inertia`, Λ is diag(`bandwidth`), and w has `covariance` (..., n, n). It is no bound: it
    leaves out the sensors' noise, the hold and the inertia's error, which a certificate covers.
    """
    compliance = np.linalg.inv(inertia) / np.outer(bandwidth, bandwidth)
    return DEVIATIONS * np.sqrt(((compliance @ covariance) * compliance).sum(axis=-1))


def data_ratios(
    robot: Robot, settings: LearnerSettings, reference: Reference, model: ModelError, rows: slice
) -> Array:
    """Times and log-ratios (knots, 2) at some `rows` of a plan. Below zero, data is lacking.

    A density of data is inversely proportional to the variance that it leaves. So the log of the
    density that there is, over the one needed, is 2·log(desired / expected error), for the joint
    where that is least.
    """
    times = knot_times(model.first_knot, len(model.mean))[rows]
    inertia = np.array([robot.inertia(q) for q in sample(reference, times)[:, 0]])
    errors = expected_error(inertia, reference.bandwidth, model.covariance[rows])
    desired = per_joint("learner.desired_error", settings.desired_error, robot.joints)
    return np.column_stack([times, -2 * np.log((errors / desired).max(axis=1))])


def stretches(ratios: Array) -> list[Array]:
    """The runs of times at which `data_ratios` are below zero."""
    edges = np.flatnonzero(np.diff(ratios[:, 1] < 0, prepend=False, append=False))
    return [ratios[start:stop, 0] for start, stop in edges.reshape(-1, 2)]
