"""Run `LearningController` on a drawn plant, and hold each certificate against the true motion."""

from dataclasses import dataclass, replace

import numpy as np
from certificate_plants import DrawnPlant

from gp_control.control.learning_controller import LearningController
from gp_control.control.monitor import Monitor
from gp_control.control.reference import knot_times
from gp_control.control.settings import MonitorSettings
from gp_control.control.trajectory import Trajectory
from gp_control.simulation.references import build_reference

DELTAS = (0.1, 0.01)
RATE = 1000
HORIZON = 1.0  # s
LAP, AMPLITUDE = 2.5, 0.2  # s, rad
ISSUED = np.arange(0.0, 3.1, 0.5)  # s after the first certificate
NOISE = np.array([[1e-5], [1e-3]])  # rad, rad/s. A plant has from half to twice as much.
PROBE_SPACING = 0.05  # s between the states in which the plant's true constants are found
LAGS = np.linspace(-0.02, 0.02, 8)[:, None, None]  # rad/s off the reference, to compare friction


@dataclass
class Trial:
    """What one plant's valid certificates came to. Withdrawals excuse nothing.

    Attributes:
        ratios: The largest true error over radius, at a joint or the hand (certificates, deltas);
            NaN for one that is not valid.
        broken: For each certificate, the fields of its envelope that the plant is outside of.
        model_errors: The mean square, over joints and knots, of the model's error in its own
            standard deviations (certificates, 2): without and with the plant's delay in the truth.
        radii: Each certificate's largest, for the first δ, rad.
        delayed: Whether torques acted a tick late, as `control.command_delay` allows.
    """

    ratios: np.ndarray
    broken: list[set[str]]
    model_errors: np.ndarray
    radii: np.ndarray
    delayed: bool


class TwinMonitor(Monitor):
    """A monitor for the first δ that passes all it hears on to one for the second."""

    twin = None

    def __init__(self, robot):
        super().__init__(robot, settings=MonitorSettings(delta=DELTAS[0]))
        self.twin = Monitor(robot, settings=MonitorSettings(delta=DELTAS[1]))

    def follow(self, reference):
        if self.twin:
            self.twin.follow(reference)
        return super().follow(reference)

    def observe(self, ticks):
        if self.twin:
            self.twin.observe(ticks)
        return super().observe(ticks)

    def update(self, model_error, **options):
        self.twin.update(model_error, **options)
        return super().update(model_error, **options)


def run_trial(config, population, seed, first=1.0, *, stops=False):
    """Draw a path, a plant, its sensors' noise and its delay from `seed`, and run it.

    The first certificate is asked for after `first` seconds of learning. A path that `stops` slows
    down over the second after that.
    """
    rng, robot = np.random.default_rng(seed), population.robot
    path = replace(config.reference, lap=LAP, amplitude=AMPLITUDE, seed=int(rng.integers(2**31)))
    reference = build_reference(robot, path)
    probes = _states(reference, np.arange(round(LAP / PROBE_SPACING)) * PROBE_SPACING)
    plant = DrawnPlant(population, rng, probes)
    if stops:
        reference = _stopping(reference, first + 1.0)
    controller = LearningController(robot, reference)
    controller.monitor = TwinMonitor(robot)
    times = np.arange(round((first + ISSUED[-1] + HORIZON) * RATE) + 1) / RATE
    delayed = rng.random() < 0.5
    positions, issued = _drive(plant, controller, times, first + ISSUED, delayed, rng)

    speeds = reference.sample(times)[1]
    constants = plant.constants(_states(reference, np.arange(0, times[-1] + 0.1, PROBE_SPACING)))
    ratios, broken, model_errors, radii = [], [], [], []
    for certificates, envelope, model in issued:
        start, end = certificates[0].issued, certificates[0].expiry
        ticks = slice(round(start * RATE), round(end * RATE) + 1)
        rows = np.arange(round(start / PROBE_SPACING), round(end / PROBE_SPACING) + 1)
        ratios.append([_ratio(robot, c, times[ticks], positions[ticks]) for c in certificates])
        along = {name: values[rows] for name, values in constants.items()}
        broken.append(
            _broken(envelope, along) | _broken_friction(envelope, plant, speeds[ticks][::10])
        )
        model_errors.append([_model_error(plant, reference, model, d) for d in (0, delayed / RATE)])
        radii.append(certificates[0].position_radius.max())
    assert np.isfinite(positions).all()
    shaped = np.reshape(ratios, (-1, len(DELTAS)))
    return Trial(shaped, broken, np.array(model_errors), np.array(radii), delayed)


def _states(reference, times):
    return np.stack(reference.sample(times), axis=1)


def _stopping(reference, end):
    """The same path, on a clock that slows to a halt over the second before `end`."""
    times = np.linspace(0.0, end, round(50 * end) + 1)
    x = np.clip(times - end + 1, 0.0, 1.0)
    clock, pace, slowing = times - x**3 + x**4 / 2, 1 - 3 * x**2 + 2 * x**3, 6 * x * (x - 1)
    q, v, a = reference.sample(clock)
    return Trajectory(times, q, pace[:, None] * v, pace[:, None] ** 2 * a + slowing[:, None] * v)


def _drive(plant, controller, times, issue_times, delayed, rng):
    """The true positions, and for each valid issue: its certificates, envelope and plan."""
    n = plant.state.shape[1]
    noise = NOISE * 2 ** rng.uniform(-1, 1, (2, n)) * rng.normal(size=(len(times), 2, n))
    issue_at = set(np.round(issue_times * RATE).tolist())
    positions, issued, earlier = np.empty((len(times), n)), [], None
    for tick, t in enumerate(times.tolist()):
        positions[tick] = plant.state[0]
        torque = controller.step(t, *(plant.state[:2] + noise[tick]))
        if tick in issue_at:
            issued += _certify(controller)
        plant.step(earlier if delayed and tick else torque, 1 / RATE)
        earlier = torque
    return positions, issued


def _certify(controller):
    pair = [controller.certify(HORIZON), controller.monitor.twin.certify(HORIZON)]
    assert tuple(certificate.delta for certificate in pair) == DELTAS
    if not any(certificate.valid for certificate in pair):
        return []
    return [(pair, controller.monitor.envelope, controller.learner.plan(HORIZON)[1])]


def _ratio(robot, certificate, times, positions):
    """Joints are checked on every tick, and the hand at the certificate's own times."""
    if not certificate.valid:
        return np.nan

    def between(columns):
        return np.transpose([np.interp(times, certificate.times, c) for c in columns.T])

    listed = np.round((certificate.times - times[0]) * RATE).astype(int)
    hand = robot.hand_position(positions[listed]) - certificate.hand_position
    joints = abs(positions - between(certificate.reference_position))
    joints /= between(certificate.position_radius)
    return max(joints.max(), (np.linalg.norm(hand, axis=1) / certificate.hand_radius).max())


def _broken(envelope, truth):
    sign = {name: -1 if name == "inertia_low" else 1 for name in truth}
    return {
        name for name in truth if (sign[name] * (truth[name] - getattr(envelope, name)) > 0).any()
    }


def _broken_friction(envelope, plant, speeds):
    """Which of A3's bounds the plant passes, between the reference's `speeds` and those near."""
    friction = envelope.friction
    change = plant.friction(speeds + LAGS) - plant.friction(speeds, rounded=True)
    ends = np.sort([-friction.fall * LAGS, friction.rise * LAGS], axis=0)
    beyond = change - change.clip(*ends)
    excess, power, grip = friction.along(speeds, speeds)
    passed = {"excess": abs(beyond) > excess + grip, "power": -beyond * LAGS > power}
    return {f"friction_{name}" for name, where in passed.items() if where.any()}


def _model_error(plant, reference, model, delay):
    """A torque that acts `delay` late has to be the one that the reference needs by then."""
    rows = slice(None, None, 4)
    times = knot_times(model.first_knot, len(model.mean))[rows]
    now, later = _states(reference, times), _states(reference, times + delay)
    nominal = np.array([[plant.robot.inverse_dynamics(*x) for x in part] for part in (now, later)])
    errors = model.mean[rows] - plant.residual(later) - (nominal[1] - nominal[0])
    errors = np.maximum(abs(errors) - plant.largest_hold(now), 0.0)
    return np.mean(errors**2 / model.covariance[rows].diagonal(axis1=1, axis2=2))
