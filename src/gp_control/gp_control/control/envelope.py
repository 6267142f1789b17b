"""The range of plants that a certificate answers for.

The settings give the least that is assumed. Where the learned model shows more inertia, steeper
friction or a stiffer residual than that, the range is widened to hold it with a margin.
"""

from math import ceil, log
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from gp_control.arrays import Array, per_joint
from gp_control.bounds.dissipation import Loop
from gp_control.bounds.matrices import congruent, scaled_peak, spectral_norm
from gp_control.control.friction import SLOPE_MARGIN, Friction, assume_friction
from gp_control.control.nominal_path import NominalPath, metric_drift
from gp_control.control.settings import MonitorSettings
from gp_control.control.signals import ModelError
from gp_control.control.trend import SPRING, Trend

INERTIA_MARGIN = 1.1
LEAST_RATE = 0.5  # 1/s, for the speed that the error itself adds
PROBE_STRIDE = 20  # knots between the poses at which slopes are evaluated
# Constants are rounded outwards to powers of these, so that a search's result can be reused.
FINE, COARSE = 1.05, 1.3


class Envelope(NamedTuple):
    """Assumptions on the plant inside the tube, in seconds and relative to the nominal inertia."""

    inertia_low: float
    inertia_high: float
    inertia_rate: float  # 1/s
    friction: Friction  # In the joints' own units.
    stiffness: float  # 1/s², of the residual without friction
    damping: float  # 1/s
    nominal_stiffness: float
    nominal_damping: float
    age: float  # s

    def statements(self) -> list[str]:
        """The assumptions in words."""
        return [
            f"The true inertia is {self.inertia_low:.2g} to {self.inertia_high:.2g} times the "
            f"nominal, and changes by at most {self.inertia_rate:.2g} times the nominal a second.",
            self.friction.statement(),
            f"Relative to the inertia, the rest of the model's error has slopes of at most "
            f"{self.stiffness:.3g}/s² with position and {self.damping:.2g}/s with velocity; the "
            f"nominal torque, {self.nominal_stiffness:.3g}/s² and {self.nominal_damping:.2g}/s, "
            "and those change by no more than that in one time constant.",
            f"The torque in force is for a state at most {1e3 * self.age:.3g} ms old.",
        ]


def assume(
    trend: Trend,
    model: ModelError,
    path: NominalPath,
    settings: MonitorSettings,
    bandwidth: Array,
    age: float,
) -> Envelope:
    """The envelope along `path`, given what has been learned."""
    robot, order, parameters = trend.robot, trend.robot.order, model.trend
    probes = np.unique(
        np.append(np.arange(0, len(path.states), PROBE_STRIDE), -1) % len(path.states)
    )
    states = path.states[probes]
    motion = states.take(robot.inverse_order, axis=2)
    corrected = trend.corrected_model(parameters)
    derivatives = np.empty((2, 3, len(probes), len(order), len(order)))
    for which, body in enumerate([robot.model, corrected]):
        for k, q in enumerate(robot.configuration(states[:, 0])):
            parts = pin.computeRNEADerivatives(body, robot.data, q, motion[k, 1], motion[k, 2])
            derivatives[which, :, k] = np.reshape(parts, (3, len(order), len(order)))
    nominal, learned = derivatives[..., order, :][..., order]
    learned[0] += np.diag(trend.joint_terms(parameters)[SPRING])
    root = path.whitening[probes]
    ratios = np.linalg.eigvalsh(congruent(root, learned[2]))
    changes = congruent(root, np.array([nominal[:2], learned[:2] - nominal[:2]]))
    own, residual = SLOPE_MARGIN * spectral_norm(changes).max(axis=2)

    damping = time_unit(bandwidth) / path.compliance.diagonal(axis1=1, axis2=2).max(axis=0)
    least = per_joint("monitor.friction_slope", settings.friction_slope, robot.joints)
    inertia_high = max(settings.inertia_high, INERTIA_MARGIN * ratios.max())
    # The inertia's rate is the symmetric part of the torque's slope with velocity.
    learned_rate = spectral_norm(congruent(root, learned[1] + learned[1].swapaxes(1, 2))).max() / 2
    rate = max(inertia_high * path.inertia_rate.max(), SLOPE_MARGIN * learned_rate) + LEAST_RATE
    return Envelope(
        inertia_low=min(settings.inertia_low, ratios.min() / INERTIA_MARGIN),
        inertia_high=inertia_high,
        inertia_rate=rate,
        friction=assume_friction(trend, model, least, damping),
        stiffness=max(settings.stiffness, residual[0]),
        damping=max(rate, residual[1] + LEAST_RATE),
        nominal_stiffness=max(settings.stiffness, own[0]),
        nominal_damping=own[1] + LEAST_RATE,
        age=age,
    )


def time_unit(bandwidth: Array) -> float:
    """The λ that time is scaled with."""
    return float(np.sqrt(bandwidth.min() * bandwidth.max()))


def normalise(envelope: Envelope, path: NominalPath, bandwidth: Array) -> Loop:
    """The closed loop in the units of `dissipation`, rounded outwards."""
    unit = time_unit(bandwidth)

    def steepest(slopes: Array) -> float:
        return spread * scaled_peak(compliance, np.sqrt(slopes)) / unit

    def gain_range(scale: Array) -> tuple[float, float]:
        if np.ptp(scale) == 0:
            return scale[0] ** 2, scale[0] ** 2
        values = np.linalg.eigvalsh(congruent(path.whitening * scale, path.inertia))
        return values.min() / spread**2, values.max() * spread**2

    rate, spread = metric_drift(path)
    compliance = abs(path.compliance).max(axis=0)
    damping, stiffness = gain_range(np.sqrt(bandwidth / unit)), gain_range(bandwidth / unit)
    return Loop(
        inertia_low=0.8 * _down(envelope.inertia_low / 0.8),
        inertia_high=2 * _up(envelope.inertia_high / 2, FINE),
        inertia_rate=_up(envelope.inertia_rate / unit),
        metric_rate=_up(rate / unit),
        damping_low=2 * _down(damping[0]),
        damping_high=2 * _up(damping[1], FINE),
        stiffness_low=_down(stiffness[0]),
        stiffness_high=_up(stiffness[1], FINE),
        friction_fall=ceil(30 * steepest(envelope.friction.fall)) / 30,
        friction_rise=_up(max(steepest(envelope.friction.rise), 1.0)),
        residual_stiffness=_up(envelope.stiffness / unit**2),
        residual_damping=_up(envelope.damping / unit),
        nominal_stiffness=_up(envelope.nominal_stiffness / unit**2),
        nominal_damping=_up(envelope.nominal_damping / unit),
        age=envelope.age * unit,
    )


def _up(value: float, base: float = COARSE) -> float:
    return base ** ceil(log(max(value, 0.01), base))


def _down(value: float) -> float:
    return 1 / _up(1 / max(value, 1e-6), FINE)
