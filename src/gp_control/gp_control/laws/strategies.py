"""When a `ControlLaw` learns: Algorithms 4.1 to 4.3 of Lederer's thesis (TUM 2023).

`measure(x)` gives f(x) with noise. The input gain is known.
"""

from collections.abc import Callable
from math import ceil, inf
from typing import NamedTuple

import numpy as np
from gpytorch.kernels import Kernel

from gp_control.arrays import Array
from gp_control.bounds.checks import positive
from gp_control.bounds.domain import Box
from gp_control.bounds.requirements import (
    Confidence,
    Loops,
    most_episodes,
    needed_gain,
    ultimate_bound,
)
from gp_control.errors import GpControlError, InputError
from gp_control.laws.law import ControlLaw
from gp_control.laws.reference import StateReference
from gp_control.laws.simulation import Run
from gp_control.regression.loggp import LoGGP

Measure = Callable[[Array], float]
MOST_SAMPLES = 2000


def exact_model(kernel: Kernel, noise_std: float, samples: int) -> LoGGP:
    """One exact GP, with room for `samples`."""
    return LoGGP(kernel, noise_std, leaf_size=max(samples + 1, 10), redundancy=0.0)


class OnlineLearning:
    """`control(t, x)` for `simulate`. It takes a sample each `period`, and at each tick at which
    ‖U‖‖U⁻¹e‖ has reached `desired_error`. U holds the loop's eigenvectors, so that bounds ‖e‖.

    Attributes:
        times: Of the samples.
    """

    def __init__(
        self,
        law: ControlLaw,
        reference: StateReference,
        measure: Measure,
        *,
        period: float | None = None,
        desired_error: float | None = None,
    ) -> None:
        if (period is None) == (desired_error is None):
            raise InputError("Give either a period or a desired_error.")
        if desired_error is not None and not law.loop.diagonalisable().holds:
            raise InputError(f"Events need that {law.loop.diagonalisable()}.")
        self._law, self._reference, self._measure = law, reference, measure
        self._period = inf if period is None else positive("period", period)
        self._desired = inf if desired_error is None else positive("desired_error", desired_error)
        self._due = inf if period is None else -inf
        self.times: list[float] = []

    def __call__(self, t: float, state: Array) -> float:
        target = self._reference.at(t)
        if t >= self._due or self._law.loop.modal_size(state - target[:-1]) >= self._desired:
            self._law.model.add(state, self._measure(state))
            self.times.append(t)
            self._due = t + self._period * (1 - 1e-9)
        return self._law.command(state, target)


class Episode(NamedTuple):
    """A law, its bound on ‖e‖ from a start on the reference, and the period of its samples."""

    law: ControlLaw
    bound: float
    period: float


class Episodes:
    """Learns between runs until the bound meets `tolerance` (Algorithm 4.3 and Theorem 4.6).

    The gain is such that σ ≤ 4Bv along the reference gives the bound `contraction`·v. Each model
    is made of as few of the last run's states as give that σ for the last bound v.

    Attributes:
        most: The number of episodes that will do.
        confidence: For all their models together.
        gain: The k of `loops`.
    """

    def __init__(
        self,
        kernel: Kernel,
        noise_std: float,
        domain: Box,
        loops: Loops,
        tolerance: float,
        *,
        contraction: float = 0.95,
        delta: float = 0.01,
    ) -> None:
        prior = Confidence(kernel, noise_std, domain, delta)
        self.most = most_episodes(prior.prior_std, prior.slope, tolerance, contraction)
        self.confidence = Confidence(kernel, noise_std, domain, delta, self.most + 1)
        deviation = 4 * prior.slope * tolerance
        self.gain = needed_gain(self.confidence, loops, contraction * tolerance, deviation)
        self._kernel, self._loop, self._tolerance = kernel, loops(self.gain), tolerance

    def learn(
        self, reference: StateReference, drive: Callable[[ControlLaw], Run], measure: Measure
    ) -> list[Episode]:
        """The episodes from the prior's on. `drive` runs a law along `reference`, from on it."""
        empty = exact_model(self._kernel, self.confidence.noise_std, 0)
        episodes = [self._episode(empty, inf, inf)]
        while (last := episodes[-1]).bound > self._tolerance:
            episodes.append(self._next(last, drive(last.law), reference, measure))
        return episodes

    def _episode(self, model: LoGGP, deviation: float, period: float) -> Episode:
        bound = ultimate_bound(self.confidence, self._loop, deviation)
        return Episode(ControlLaw(self._loop, model), bound, period)

    def _next(
        self, last: Episode, run: Run, reference: StateReference, measure: Measure
    ) -> Episode:
        confidence, duration = self.confidence, float(np.ptp(run.times))
        wanted, tick = 4 * confidence.slope * last.bound, duration / len(run.commands)
        margin = wanted / 20  # What σ may rise by between the points of the path.
        points = ceil(duration * confidence.slope * positive("speed", reference.speed) / margin / 2)
        path = reference.states(np.linspace(run.times[0], run.times[-1], points + 1))
        if confidence.domain.clearance(path) <= last.bound + margin / confidence.slope:
            raise InputError(f"The domain must reach {1.2 * last.bound:.3g} beyond the reference.")
        stride = round(min(last.period, duration) / tick)
        while stride and len(states := run.states[::stride]) <= MOST_SAMPLES:
            model = exact_model(self._kernel, confidence.noise_std, len(states))
            model.add(states, np.array([measure(state) for state in states]))
            if (deviation := np.sqrt(model.predict(path)[1].max()) + margin) <= wanted:
                return self._episode(model, deviation, stride * tick)
            stride = int(0.95 * stride)
        raise GpControlError(
            f"The bound stays at {last.bound:.3g}: a lower one needs more samples than one run has "
            f"ticks, or than {MOST_SAMPLES}. Allow a wider tolerance, or measure with less noise."
        )
