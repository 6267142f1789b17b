"""Evaluates the model along the coming reference."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gp_control.arrays import Array
from gp_control.control.loading import Fade
from gp_control.control.promises import Promises
from gp_control.control.reference import KnotCache, knot_before, knot_times, sample
from gp_control.control.rest import Rest
from gp_control.control.signals import Reference
from gp_control.control.trend import FRICTION, STEP, Mask, Trend
from gp_control.regression.loggp import LoGGP

BATCH = 16  # Knots whose posterior is evaluated in one go.
SPEED_STEP = 0.01  # rad/s
FROZEN_KNOTS = 3  # The knot before the last step's interval, and that interval's ends.


def knot_span(now: float, horizon: float) -> tuple[int, int]:
    """The first knot and the number of knots over a horizon, with one to spare at each end."""
    first = knot_before(now) - 1
    return first, knot_before(now + horizon) + 3 - first


class Planner:
    """Plans for one reference and one model, and keeps the promises made for that pair.

    Attributes:
        beyond_trend: What the leaves added to the trend (n,) at the start of the last `torque`.
    """

    def __init__(
        self, model: LoGGP, trend: Trend, root: Array, reference: Reference, stepless: Mask
    ) -> None:
        self._model, self._trend, self._root, self._stepless = model, trend, root, stepless
        self.beyond_trend = np.zeros(len(trend.robot.joints))
        self._promises = Promises(len(trend.robot.joints))
        # No bound methods here: the cycle would keep every old planner, and its model, in memory.
        self._inputs_at = partial(_inputs_at, reference, trend, root, stepless)
        self._inputs = KnotCache(self._inputs_at)
        self._posterior = KnotCache(partial(_unknown_at, len(trend.robot.joints)))

    def prepare(self, span: tuple[int, int]) -> Iterator[None]:
        """Compute the knots' features; then let the leaves there catch up with the trend."""
        inputs, features = self._inputs.get(*span)
        yield
        self._model.predict_mean(inputs[:1], features[:1])
        yield

    def torque(
        self,
        span: tuple[int, int],
        trust: float,
        assistance: float,
        cap: Array,
        slack: Array | None,
        fade: Fade | None = None,
    ) -> Array:
        """`assistance` × `trust` × the mean, within ±`cap` and what `Promises.revise` allows."""
        inputs, features = self._inputs.get(*span)
        mean = self._model.predict_mean(inputs, features)
        self.beyond_trend = mean[1] - features[1] @ self._model.trend_weights
        mean *= trust
        if fade:
            before = self._trend.regressor(inputs.reshape(len(inputs), 3, -1)) @ fade.parameters
            mean = before + fade.share(knot_times(*span))[:, None] * (mean - before)
        wanted = np.minimum(np.maximum(assistance * mean, -cap), cap)
        slack = np.full_like(mean, np.inf) if slack is None else slack
        return self._promises.revise(span[0], FROZEN_KNOTS, wanted, slack)

    def awaited(self, span: tuple[int, int]) -> Array:
        """The standard deviation (knots, n) by which the torque moves when late leaves come."""
        return self._model.evicted_std(self._inputs.get(*span)[0])

    def posterior(self, span: tuple[int, int], enough: Array, rest: Rest) -> list[Array]:
        """A mean (knots, n), the covariance of its error (knots, n, n), and the leaves' slopes.

        What fewer samples said of a knot stays true. So a knot is evaluated again only while its
        variances are on average above `enough` (n,). Knots of the present `rest` have its estimate.
        """
        first, count = span
        padded = count + -(first + count) % BATCH
        inputs, features = self._inputs.get(first, padded)
        known = self._posterior.get(first, padded)
        variance = known[1].diagonal(axis1=1, axis2=2)
        resting = rest.covers(inputs) & rest.known
        wanted = np.where(resting, np.isinf(variance[:, 0]), (variance / enough).mean(axis=1) > 1)
        if len(unsure := np.flatnonzero(wanted)):
            for array, rows in zip(
                known, self._local(inputs[unsure], features[unsure]), strict=True
            ):
                array[unsure] = rows
        mean, covariance, slopes = (array[:count].copy() for array in known)
        if resting.any():
            mean[resting[:count]], covariance[resting[:count]] = rest.estimate()
        return [mean, covariance, slopes]

    def evaluate(self, span: tuple[int, int]) -> tuple[Array, ...]:
        """The model's mean, and then all that `posterior` gives. Nothing is kept or promised."""
        query = self._inputs_at(knot_times(*span))
        return self._model.predict_mean(*query), *self._local(*query)

    def _local(self, inputs: Array, features: Array) -> tuple[Array, Array, Array]:
        """Each leaf's own posterior, and the leaves' slopes (knots, 2, n) with the joint's speed.

        The first has the trend's rise added, which a fall must use up before it counts.
        """
        n = features.shape[1]
        nudge = np.repeat([0.0, SPEED_STEP, 0.0], n)
        no_trend = np.zeros_like(features)
        faster, slower = (self._model.predict_mean(inputs + x, no_trend) for x in (nudge, -nudge))
        leaves = (faster - slower) / (2 * SPEED_STEP)
        parameters = self._root @ self._model.trend_weights
        terms = self._trend.joint_terms(parameters)
        terms[FRICTION] += terms[STEP] * self._stepless
        rising = np.maximum(self._trend.friction_slopes(parameters, inputs[:, n : 2 * n]), 0.0)
        slopes = np.stack([leaves + rising, leaves], axis=1)
        return *self._model.predict_local(inputs, features), slopes


def _inputs_at(
    reference: Reference, trend: Trend, root: Array, stepless: Mask, times: Array
) -> tuple[Array, Array]:
    states = sample(reference, times)
    return states.reshape(len(times), -1), trend.features(states, root, stepless=stepless)


def _unknown_at(joints: int, times: Array) -> tuple[Array, Array, Array]:
    """Nothing is known of a new knot, so that `posterior` evaluates it."""
    shape = len(times), joints
    return np.zeros(shape), np.full((*shape, joints), np.inf), np.zeros((len(times), 2, joints))
