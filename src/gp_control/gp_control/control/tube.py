"""From a plan's model error to radii: puts an arm's physical quantities into the energy tube."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.dissipation import Loop, tune
from gp_control.bounds.energy_tube import TERMS, Forcing, error_bound
from gp_control.bounds.matrices import box_norms, congruent, largest_eigenvalue, norms, scaled_peak
from gp_control.control.envelope import time_unit
from gp_control.control.friction import Friction
from gp_control.control.nominal_path import NominalPath, metric_drift
from gp_control.control.signals import KNOT_SPACING

RELATIVE_SIZES = np.array([0.0, 1.0, 4.0, 16.0, 64.0])
_tune = lru_cache(maxsize=4096)(tune)


class Start(NamedTuple):
    """The situation at issue time."""

    errors: Array  # (steps, 2, n): measured, of the steps still in force; the last is now.
    learned: Array  # (steps, n): the learned torque of those steps
    noise_std: Array  # (2, n): of position and velocity


class Plan(NamedTuple):
    """The rows of a `ModelError` that go with a `NominalPath`."""

    lower: Array
    upper: Array
    mean: Array
    covariance: Array


class Tube(NamedTuple):
    """Radii at the ends of the intervals; each holds on both intervals that it touches."""

    position_radius: Array  # (points, n)
    hand_radius: Array  # (points,), to first order
    norm_bound: Array  # (intervals,), on the error's norm in...
    inertia: Array  # ...(intervals, n, n)
    torque_rate: Array  # (n,), the fastest change of the feedforward, N·m/s
    terms: Array  # (intervals, len(TERMS))

    def dominant(self, point: int) -> str:
        """The largest term of the bound at a point."""
        return TERMS[self.terms[max(point - 1, 0)].argmax()]


def compute_tube(
    times: Array,
    path: NominalPath,
    plan: Plan,
    loop: Loop,
    friction: Friction,
    start: Start,
    bandwidth: Array,
    delta: float,
) -> Tube:
    """The tube over `times`: now, the knots after it, and the horizon's end.

    `path` and `plan` have two rows more than `times`: interval i lies between rows i + 1 and
    i + 2, and a held torque can reach one interval to either side.
    """
    unit = time_unit(bandwidth)
    spread = metric_drift(path)[1]
    covariance = congruent(path.whitening, plan.covariance) * (spread / unit**4)
    deviations = np.sqrt([covariance.trace(axis1=1, axis2=2), largest_eigenvalue(covariance)])
    noise_std = start.noise_std / [[1.0], [unit]]
    inertia = abs(path.inertia).max(axis=0) * spread**2
    metric = spread * path.inertia[1]
    errors = start.errors / [[1.0], [unit]]
    sizes = np.sqrt(np.einsum("kpi,ij,kpj->kp", errors, metric, errors))
    excess, power, grip = _friction_along(path, friction)
    if grip.any():
        loop = loop._replace(grip_rate=1 / (unit * KNOT_SPACING))
    forcing = Forcing(
        unit * np.diff(times),
        _bias(path, plan, loop.inertia_high, loop.age / unit) * (spread / unit**2),
        _between_knots(deviations[0]) ** 2,
        _between_knots(deviations[1]) ** 2,
        excess * (spread / unit**2),
        power / unit**3,
        grip * (spread / unit**2),
        tuple(noise_std**2 @ inertia.diagonal()),
        (scaled_peak(inertia, noise_std[0]), scaled_peak(inertia, noise_std[1])),
        tuple(sizes[-1]),
        tuple(sizes.max(axis=0)),
        norms(path.whitening[1], start.learned[:, None] - plan.mean[1:3]).max() * spread / unit**2,
    )
    bound, terms = error_bound(loop, *_tuned(loop, forcing), forcing, delta)

    gains = np.column_stack([np.sqrt(path.compliance.diagonal(axis1=1, axis2=2)), path.hand_gain])
    radii = bound[:, None] * np.sqrt(spread) * _between_knots(gains)
    padded = np.concatenate([radii[:1], radii, radii[-1:]])
    radii = np.maximum(padded[:-1], padded[1:])
    rate = abs(np.diff(path.torque[1:] + plan.mean[1:], axis=0)).max(axis=0) / KNOT_SPACING
    ellipsoid = bound * np.sqrt(spread), path.inertia[1:-2]
    return Tube(radii[:, :-1], radii[:, -1], *ellipsoid, rate, terms)


def _friction_along(path: NominalPath, friction: Friction) -> tuple[Array, Array, Array]:
    """On each interval, the norm of z, its power, and the norm of y."""
    before, after, sag = path.states[1:-2, 1], path.states[2:-1, 1], path.velocity_sag[1:-2]
    velocities = np.minimum(before, after) - sag, np.maximum(before, after) + sag
    excess, power, grip = friction.along(*velocities)
    compliance = path.compliance[1:-2]
    return box_norms(compliance, excess), power.sum(axis=1), box_norms(compliance, grip)


def _tuned(loop: Loop, forcing: Forcing) -> tuple[Array, Array]:
    """`tune` for the rough sizes of these inputs. There are few, so that tunings recur."""
    others = forcing.bias @ forcing.bias + 9 * forcing.model_trace.sum() + 1e-300
    sizes = np.sqrt([forcing.sticking @ forcing.sticking, forcing.grip @ forcing.grip] / others)
    return _tune(loop, *RELATIVE_SIZES[np.searchsorted(RELATIVE_SIZES[1:] / 2, sizes)].tolist())


def _between_knots(values: Array) -> Array:
    """Bound a smooth quantity on each interval: its larger end, plus twice the chord's sag."""
    sag = abs(np.diff(values, 2, axis=0)) / 4
    return np.maximum(values[1:-2], values[2:-1]) + np.maximum(sag[:-1], sag[1:])


def _bias(path: NominalPath, plan: Plan, inertia_high: float, age: float) -> Array:
    """On each interval, how far the feedforward in force can be from the model's mean."""
    root = path.whitening
    offset = norms(root, (plan.lower + plan.upper) / 2 - plan.mean)
    offset += box_norms(path.compliance, (plan.upper - plan.lower) / 2)
    slope = norms(root[:-1], np.diff(path.torque, axis=0))
    slope += norms(root[:-1], np.diff(plan.mean, axis=0))
    sag = norms(root[1:-1], np.diff(plan.mean, 2, axis=0))
    sag += 2 * norms(root[1:-1], np.diff(path.torque, 2, axis=0))
    roughness = (1 + inertia_high) * path.roughness[:-1]
    return (
        _running_max(offset, 4)
        + _running_max(slope, 3) * (age / KNOT_SPACING)
        + _running_max(sag, 2) / 4
        + _running_max(roughness, 3)
    )


def _running_max(values: Array, width: int) -> Array:
    count = len(values) - width + 1
    return np.maximum.reduce([values[shift : shift + count] for shift in range(width)])
