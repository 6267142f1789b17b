"""Random plants ẍ = f(x) + u in closed loop, for bounds_coverage.py. They track 2·sin(t).

Trials yield as those of bounds_functions.py do.
"""

from dataclasses import replace

import numpy as np
from bounds_functions import (
    DELTAS,
    NOISE,
    SQUARE,
    affine_kernel,
    fitted,
    grid,
    stationary,
    with_control,
    worst,
)
from gpytorch.kernels import RBFKernel

from gp_control import LoGGP
from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.linear_tubes import cascade_tube, constant_tube, exact_tube, modal_tube
from gp_control.bounds.lyapunov_tubes import Quadratic, affine_profile, decay_tube, level_set_tube
from gp_control.bounds.online_tube import online_tube
from gp_control.bounds.rkhs import bounded_noise_bound, rkhs_bound, sample_error

LENGTHSCALE, SPEED = 1.5, 2.0
STEP, INTERVALS, TICKS = 0.02, 100, 4  # a tube's intervals, and the simulation's ticks in each
KERNEL = stationary(RBFKernel, LENGTHSCALE)
STIFF, DAMPED = LinearLoop.integrators([1000, 70]), LinearLoop.integrators([200, 201])
NODES = np.linspace(-3, 3, 17)


def _correlations(x):
    return np.exp(-0.5 * ((x[..., None] - NODES) / LENGTHSCALE) ** 2)


_variances, _modes = np.linalg.eigh(_correlations(NODES))
_BASIS = _modes[:, -13:] / np.sqrt(_variances[-13:])


class Surfaces:
    """Functions a(x₁)ᵀW a(x₂) in an orthonormal basis of the kernel's Hilbert space.

    ‖W‖ is the RKHS norm. With standard normal W they are samples of the prior on the square, but
    for a variance below 1e-7.
    """

    def __init__(self, weights):
        self.weights = weights

    @classmethod
    def random(cls, rng, count):
        return cls(rng.normal(size=(count, 13, 13)))

    @classmethod
    def through(cls, values):
        """From the values on grid(NODES, NODES), (points, count)."""
        inverse = np.linalg.pinv(_correlations(NODES) @ _BASIS)
        return cls(inverse @ values.T.reshape(-1, len(NODES), len(NODES)) @ inverse.T)

    def each_at(self, states):
        """Each function at its own state."""
        first, second = _correlations(states.T) @ _BASIS
        return ((first[:, None] @ self.weights)[:, 0] * second).sum(axis=1)

    def all_at(self, points):
        first, second = _correlations(points.T) @ _BASIS
        return np.einsum("pi,cij,pj->pc", first, self.weights, second, optimize=True)


def reference(t):
    return SPEED * np.stack([np.sin(t), np.cos(t)], axis=-1)


def advance(loop, disturbance, t, errors, tick):
    """One Runge-Kutta step of ė = A e + b·disturbance(t, e) for all plants."""

    def rate(t, errors):
        return errors @ loop.matrix.T + disturbance(t, errors)[:, None] * loop.input_vector

    first = rate(t, errors)
    second = rate(t + tick / 2, errors + tick / 2 * first)
    third = rate(t + tick / 2, errors + tick / 2 * second)
    return errors + tick / 6 * (
        first + 2 * (second + third) + rate(t + tick, errors + tick * third)
    )


def simulate(loop, disturbance, count, intervals=INTERVALS):
    """The errors after each tick: (ticks, count, 2)."""
    errors, tick = [np.zeros((count, 2))], STEP / TICKS
    for i in range(intervals * TICKS):
        errors.append(advance(loop, disturbance, i * tick, errors[-1], tick))
    return np.array(errors[1:])


def against(tube, errors):
    """Each plant's largest error over radius, in norm or in any state."""
    if not tube.valid:
        raise AssertionError(tube.reason)
    sizes = np.concatenate([np.linalg.norm(errors, axis=2, keepdims=True), abs(errors)], axis=2)
    radii = np.column_stack([tube.radius, tube.state_radius])
    return (sizes / np.repeat(radii, len(errors) // len(radii), axis=0)[:, None]).max(axis=(0, 2))


SAMPLES = grid(*[np.linspace(-2.5, 2.5, 7)] * 2)
PATH = reference(STEP * np.arange(INTERVALS + 1))


def frozen_model(rng, count):
    """The plants' profiles are nearly the same, and all are held to the smallest."""
    truth = Surfaces.random(rng, count)
    targets = truth.all_at(SAMPLES) + NOISE * rng.normal(size=(len(SAMPLES), count))
    model = fitted(KERNEL, SAMPLES, targets)
    learned = Surfaces.through(model.predict_mean(grid(NODES, NODES)))
    missed = Surfaces(truth.weights - learned.weights)
    stiff, damped = (
        simulate(loop, lambda t, errors: missed.each_at(reference(t) + errors), count)
        for loop in (STIFF, DAMPED)
    )
    for delta in DELTAS:
        profiles = bayesian_bound(model, SQUARE, delta, each_output=True).along(PATH, STEP, SPEED)
        least = replace(profiles[0], size=np.min([profile.size for profile in profiles], axis=0))
        for name, tube, errors in (
            ("exact tube", exact_tube(STIFF, least), stiff),
            ("modal tube", modal_tube(STIFF, least), stiff),
            ("constant tube", constant_tube(STIFF, least), stiff),
            ("cascade tube", cascade_tube(50, [20], least), stiff),
            ("level-set tube", level_set_tube(Quadratic(DAMPED), [least]), damped),
            ("decay tube", decay_tube(Quadratic(DAMPED), [least]), damped),
        ):
            yield name, delta, against(tube, errors)


def learned_input_gain(rng, count):
    """ẍ = f(x) + (20 + g(x))·u, with f and g learned from their sum."""
    truth = [Surfaces.random(rng, count) for _ in range(2)]
    inputs = np.vstack([with_control(SAMPLES, 0), with_control(SAMPLES, 5)])
    targets = truth[0].all_at(inputs[:, :2]) + truth[1].all_at(inputs[:, :2]) * inputs[:, 2:]
    model = fitted(
        affine_kernel(LENGTHSCALE), inputs, targets + NOISE * rng.normal(size=targets.shape)
    )
    domain, errors = Box([-3, -3, 1], [3, 3, 1]), None
    for delta in DELTAS:
        bounds = [
            bayesian_bound(model, domain, delta / 2, component=i, each_output=True) for i in (0, 1)
        ]
        if errors is None:
            nodes = with_control(grid(NODES, NODES), 1)
            learned = [Surfaces.through(bound.predict(nodes)[0]) for bound in bounds]
            errors = simulate(DAMPED, _affine_disturbance(*truth, *learned), count)
        parts = [bound.along(with_control(PATH, 1), STEP, SPEED, reach=0.6) for bound in bounds]
        profiles = [affine_profile(DAMPED, *pair, SPEED, 20) for pair in zip(*parts, strict=True)]
        tubes = [level_set_tube(Quadratic(DAMPED), [profile]) for profile in profiles]
        ratios = [against(tube, errors[:, [i]])[0] for i, tube in enumerate(tubes)]
        yield "level-set tube, learned input gain", delta, np.array(ratios)


def _affine_disturbance(*surfaces):
    def disturbance(t, errors):
        drift, gain, drift_mean, gain_mean = (s.each_at(reference(t) + errors) for s in surfaces)
        wanted = -reference(t)[0] - errors @ DAMPED.gains
        return drift + (20 + gain) * (wanted - drift_mean) / (20 + gain_mean) - wanted

    return disturbance


NORM, TARGET_NOISE, SAMPLE_PERIOD, TICK, SAMPLES_A_RUN = 4.0, 0.02, 0.01, 0.0025, 60
LIMITS = {"norm": NORM, "noise_bound": TARGET_NOISE}
NEARBY = grid(np.linspace(-0.5, 2, 11), np.linspace(1, 2.5, 7))


class LearningRun:
    """Plants of RKHS norm NORM, each with its own model, which starts empty and learns in the loop.

    Each f is largest near the path. Sensors have an offset of the size `state_noise`. A prediction
    is used `late` ticks after it was started, and the next one is started then.
    """

    def __init__(self, rng, count, leaf_size, state_noise=0.0, late=0):
        peaks = reference(rng.uniform(0, 0.6, count)) + 0.5 * rng.normal(size=(count, 2))
        first, second = _correlations(peaks.T) @ _BASIS
        weights = first[:, :, None] * second[:, None] + 0.03 * rng.normal(size=(count, 13, 13))
        weights *= rng.choice([-1, 1], (count, 1, 1))
        self.truth = Surfaces(NORM * weights / np.linalg.norm(weights, axis=(1, 2), keepdims=True))
        self.models = [
            LoGGP(KERNEL, TARGET_NOISE, leaf_size=leaf_size, inputs=2, redundancy=0) for _ in peaks
        ]
        self.promise = sample_error(self.models[0], SQUARE, input_noise=state_noise, **LIMITS)
        self.offsets = state_noise / SPEED * reference(rng.uniform(0, 2 * np.pi, count))
        self.rng, self.late, self.errors, self.waiting = rng, late, [np.zeros((count, 2))], []

    def run_until(self, samples):
        per_sample = round(SAMPLE_PERIOD / TICK)
        for i in range(len(self.errors) - 1, samples * per_sample):
            states = reference(i * TICK) + self.errors[-1]
            if i % per_sample == 0:
                noise = TARGET_NOISE * self.rng.choice([-1, 1], len(states))
                self.waiting.append((states + self.offsets, self.truth.each_at(states) + noise))
            if i % max(self.late, 1) == 0:
                started = self._compute(states + self.offsets)
                self.used = self.started if self.late and i else started
                self.started = started
            self.errors.append(advance(STIFF, self._disturbance, i * TICK, self.errors[-1], TICK))

    def _compute(self, measured):
        while self.waiting:
            for model, z, y in zip(self.models, *self.waiting.pop(0), strict=True):
                model.add(z, y[None])
        return np.array([m.predict(z)[0][0] for m, z in zip(self.models, measured, strict=True)])

    def _disturbance(self, t, errors):
        return self.truth.each_at(reference(t) + errors) - self.used - self.offsets @ STIFF.gains

    def tube_ratios(self):
        tube = online_tube(
            STIFF,
            self.promise,
            duration=SAMPLES_A_RUN * SAMPLE_PERIOD,
            sample_period=SAMPLE_PERIOD,
            speed=SPEED,
            reach=1.0,
            computing_time=TICK * max(self.late, 0.5),
        )
        return against(tube, np.array(self.errors[1:]))

    def model_ratios(self, make_bound, **options):
        pairs = zip(self.models, self.truth.all_at(NEARBY).T[:, :, None], strict=True)
        return np.ravel([worst(make_bound(m, SQUARE, **options), NEARBY, f) for m, f in pairs])


def learning_with_delay(rng, count):
    run, ratios = LearningRun(rng, count, SAMPLES_A_RUN, late=3), dict.fromkeys(DELTAS, 0.0)
    for samples in (10, SAMPLES_A_RUN):
        run.run_until(samples)
        for delta, so_far in ratios.items():
            ratios[delta] = np.maximum(so_far, run.model_ratios(rkhs_bound, delta=delta, norm=NORM))
    yield from (("RKHS, self-normalised, learning", *item) for item in ratios.items())
    yield "online tube, delay, learning", 0.0, run.tube_ratios()


def learning_with_noise(rng, count):
    exact, tree = (LearningRun(rng, count, size, state_noise=1e-3) for size in (SAMPLES_A_RUN, 30))
    exact.run_until(SAMPLES_A_RUN)
    yield "online tube, noise, learning", 0.0, exact.tube_ratios()
    tree.run_until(SAMPLES_A_RUN)
    ratios = tree.model_ratios(bounded_noise_bound, input_noise=1e-3, **LIMITS)
    yield "noisy inputs, LoG-GP, learning", 0.0, ratios


TRIALS = (frozen_model, learned_input_gain, learning_with_delay, learning_with_noise)
