"""A log, averaged into samples of the torque residual r = τ − RNEA(q, v, a)."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.interpolate import make_lsq_spline

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.control.sampling import (
    LONGEST_GAP,
    Window,
    Windows,
    choose_acceleration,
    torque_variance,
)
from gp_control.control.signals import Ticks
from gp_control.control.trend import Trend
from gp_control.errors import FileError
from gp_control.files.joint_log import JointLog

FEWEST_SAMPLES = 20
ROWS_A_KNOT = 4  # at least, in the spline that gives missing velocities


@dataclass(frozen=True)
class Samples:
    """Averages over consecutive windows. Indexing chooses some of them."""

    states: Array  # (samples, 3, n): position, velocity, acceleration
    friction: Array  # (samples, shapes, n): the trend's friction shapes
    residuals: Array  # (samples, n), N·m
    variances: Array  # (samples, n): what the acceleration's noise adds to the residual's

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, rows: Any) -> "Samples":
        return Samples(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: list["Samples"]) -> "Samples":
        """All of `parts`, in order."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def inputs(self) -> Array:
        """The model's inputs (samples, 3n)."""
        return self.states.reshape(len(self), -1)

    @property
    def sticking(self) -> Array:
        """(samples, n): 1 where a joint rests or turns round, so that friction has no one value."""
        return 1 - self.friction[:, 0] ** 2

    def features(self, trend: Trend, root: Array) -> Array:
        """(samples, n, weights), for the trend's parameters `root` @ weights."""
        return trend.features(self.states, root, self.friction)

    def thinned(self, count: int) -> "Samples":
        """At most `count`: the same random choice on every call, which no lap's length aliases."""
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:count])]


def average(robot: Robot, log: JointLog, smoothing: float) -> Samples:
    """Average states and efforts alike over windows of `smoothing` seconds, as the learner does."""
    windows = [w for rows in stretches(log) for w in _windows(log, rows, smoothing)]
    if len(windows) < FEWEST_SAMPLES:
        raise FileError(
            f"{log.origin} has only {len(windows)} stretches of {smoothing:g} s without a gap. "
            f"At least {FEWEST_SAMPLES} are needed."
        )
    states = np.array([window.state for window in windows])
    residuals = np.array([w.torque - robot.inverse_dynamics(*w.state) for w in windows])
    # Third differences have 20 times the variance of white noise; the median ignores jolts.
    noise = np.median(np.diff(states[:, 2], 3, axis=0) ** 2, axis=0) / (20 * 0.455)
    # Noise that is in the input and the residual alike would say that the robot has no inertia.
    for state in states:
        state[2] = choose_acceleration(state[2], np.zeros_like(noise), noise)[0]
    variances = np.array([torque_variance(robot.inertia(q), noise) for q in states[:, 0]])
    return Samples(states, np.array([w.friction for w in windows]), residuals, variances)


def stretches(log: JointLog) -> list[slice]:
    """The runs of rows between gaps."""
    cuts = (np.flatnonzero(np.diff(log.times) >= LONGEST_GAP * log.period) + 1).tolist()
    return list(map(slice, [0, *cuts], [*cuts, len(log.times)]))


def _windows(log: JointLog, rows: slice, smoothing: float) -> list[Window]:
    times, q, efforts = log.times[rows], log.positions[rows], log.efforts[rows]
    cutter = Windows(smoothing, 1 / log.period)
    if len(times) < cutter.length:
        return []
    if log.velocities is None:
        v = _slopes(times, q, max(ROWS_A_KNOT, cutter.length // 2))
    else:
        v = log.velocities[rows]
    # A window wants the torque between two rows, and a log has it at each.
    between = np.append((efforts[:-1] + efforts[1:]) / 2, efforts[-1:], axis=0)
    unused = np.empty((0, 0))
    cutter.add(Ticks(0, 0, 0, 0, "", True, times, q, v, between, unused, unused))
    return list(iter(cutter.pop, None))


def _slopes(times: Array, positions: Array, rows_a_knot: int) -> Array:
    """Velocities from a least-squares cubic spline, which needs no even stamps."""
    inner = times[rows_a_knot:-rows_a_knot:rows_a_knot]
    knots = np.concatenate([[times[0]] * 4, inner, [times[-1]] * 4])
    return make_lsq_spline(times, positions, knots)(times, 1)
