"""Fit a model to logs, and score it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gp_control.arrays import Array
from gp_control.config import Config
from gp_control.control.learned import Learned
from gp_control.control.learner import CONVINCED
from gp_control.control.prior import Prior
from gp_control.control.robot import Robot
from gp_control.control.sampling import SensorNoise
from gp_control.control.trend import FRICTION, HELD, Trend
from gp_control.errors import InputError, UnknownNameError
from gp_control.files.joint_log import JointLog
from gp_control.fitting import hyperparameters, physics
from gp_control.fitting.findings import Findings, LogUse, Score
from gp_control.fitting.samples import Samples, average, stretches
from gp_control.regression.loggp import LoGGP

GRAVITY = ("auto", "included", "excluded")
SMOOTHING = (0.01, 1.0)  # s
CURVE_SHARES = np.array([0.05, 0.1, 0.25, 0.5, 0.75, 1.0])  # of a joint's top speed in the logs
_BATCH = 500  # Samples whose features are in memory at once.


@dataclass(frozen=True)
class Fit:
    """`learned.state()` is what a model file holds."""

    learned: Learned
    findings: Findings


def fit(
    robot: Robot,
    logs: Sequence[JointLog],
    validation: JointLog | None = None,
    *,
    config: Config | None = None,
    smoothing: float = 0.1,
    gravity: str = "auto",
    advance: Callable[[float], object] = lambda share: None,
) -> Fit:
    """Learn the torque residual from `logs`.

    Args:
        robot: The nominal model.
        logs: What to learn from.
        validation: A log to score the model on. Nothing is learned from it.
        config: For `learner.leaf_size`, `.prior_scale`, `.seed` and `control.rate`.
        smoothing: Motion that is averaged into one sample, s.
        gravity: Whether the efforts hold it: `included`, `excluded`, or `auto` to find out.
        advance: Is told each share of the work that is done. They add up to one.
    """
    if gravity not in GRAVITY:
        raise UnknownNameError("gravity", gravity, GRAVITY)
    if not SMOOTHING[0] <= smoothing <= SMOOTHING[1]:
        raise InputError(f"smoothing is {smoothing}; give {SMOOTHING[0]} to {SMOOTHING[1]} s.")
    config, trend = config or Config(), Trend(robot)
    settings, n = config.learner, len(robot.joints)
    prior = Prior(trend, settings.prior_scale)
    root, linear = prior.trend_root, physics.TrendFit(trend, prior)

    parts, uses = [], []
    for log in [*logs, *filter(None, [validation])]:
        part, found = linear.checked(average(robot, log, smoothing), log.origin, gravity)
        parts.append(part)
        uses.append(LogUse.of(log, len(stretches(log)) - 1, len(part), found))
    samples = Samples.joined(parts[: len(logs)])

    searching = 1 / (1 + len(samples) / 20_000)  # The search's usual share of the time.
    few = samples.thinned(hyperparameters.SAMPLES)
    chosen = hyperparameters.fit_hyperparameters(
        robot, prior, few, few.features(trend, root), lambda share: advance(searching * share)
    )
    sizes = {"trend_size": root.shape[1], "inputs": 3 * n}
    model = LoGGP(chosen.kernels, chosen.noise_std, n, settings.leaf_size, settings.seed, **sizes)
    for batch in _batches(samples):
        features = batch.features(trend, root)
        model.add(batch.inputs, batch.residuals, features, chosen.extra_variance(batch))
        advance((1 - searching) * len(batch) / len(samples))

    # A joint at rest may hold any torque within its friction, even if in these logs none rests.
    coulomb = abs(trend.joint_terms(root @ model.trend_weights)[FRICTION:HELD].sum(axis=0))
    chosen = replace(chosen, stiction_std=np.maximum(chosen.stiction_std, coulomb / 3**0.5))

    def judge(judged: Samples) -> tuple[Array, Array, Score]:
        """The model's errors, the noise's variance, and their summary."""
        answers = [_predict(model, b.inputs, b.features(trend, root)) for b in _batches(judged)]
        mean, variance = map(np.concatenate, zip(*answers, strict=True))
        errors, noise = judged.residuals - mean, chosen.extra_variance(judged) + chosen.noise_std**2
        return errors, noise, Score.of(judged.residuals, errors, np.sqrt(variance + noise))

    errors, noise, training = judge(samples)
    # Against "the URDF is right", by Schwarz's criterion.
    gain = np.sum((samples.residuals**2 - errors**2) / noise) - root.shape[1] * np.log(len(samples))
    log_odds = float(np.clip(gain / 2, -CONVINCED, CONVINCED))

    learned = Learned(trend, model, root, log_odds, _sensor_noise(logs[-1], config.control.rate))
    payload, payload_std = linear.payload(samples, root @ model.trend_weights)
    speeds = CURVE_SHARES[:, None] * abs(samples.states[:, 1]).max(axis=0)
    findings = Findings(
        joints=robot.joints,
        smoothing=smoothing,
        logs=uses,
        training=training,
        validation=judge(parts[-1])[2] if validation else None,
        noise_std=chosen.noise_std,
        stiction_std=chosen.stiction_std,
        friction_speeds=speeds.T,
        friction_torques=_friction(learned, samples, speeds).T,
        payload=payload,
        payload_std=payload_std,
    )
    return Fit(learned, findings)


def _predict(model: LoGGP, inputs: Array, features: Array) -> tuple[Array, Array]:
    """The mean that is applied, and the variance that certificates use.

    The shared trend's own variance takes the leaves to be independent, and so is too small.
    """
    covariance = model.predict_local(inputs, features)[1]
    return model.predict_mean(inputs, features), covariance.diagonal(axis1=1, axis2=2)


def _batches(samples: Samples) -> Iterator[Samples]:
    return (samples[start : start + _BATCH] for start in range(0, len(samples), _BATCH))


def _friction(learned: Learned, samples: Samples, speeds: Array) -> Array:
    """The part of the model's torque that turns with a joint's speed, over the logs' poses."""
    poses, torques = samples.thinned(50).states[:, 0], np.zeros_like(speeds)
    for point, j in np.ndindex(speeds.shape):
        for sign in 1, -1:
            states = np.stack([poses, 0 * poses, 0 * poses], axis=1)
            states[:, 1, j] = sign * speeds[point, j]
            query = states.reshape(len(poses), -1), learned.trend.features(states, learned.root)
            torques[point, j] += sign * learned.model.predict_mean(*query)[:, j].mean() / 2
    return torques


def _sensor_noise(log: JointLog, rate: float) -> Array | None:
    """The noise that the control loop will meet, which only a log at the loop's rate shows."""
    if log.velocities is None or abs(log.period * rate - 1) > 0.1:
        return None
    rows = max(stretches(log), key=lambda rows: rows.stop - rows.start)
    noise = SensorNoise(log.positions.shape[1])
    noise.observe(np.stack([log.positions[rows], log.velocities[rows]], axis=1))
    return noise.ceiling() if noise.settled else None
