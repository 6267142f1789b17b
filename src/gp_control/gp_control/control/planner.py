"""Evaluates the model along the coming reference."""

import numpy as np

from gp_control.arrays import Array
from gp_control.control.promises import Promises
from gp_control.control.reference import KnotCache, knot_before, sample
from gp_control.control.signals import Reference
from gp_control.control.trend import Trend
from gp_control.regression.loggp import LoGGP

FROZEN_KNOTS = 3  # The knot before the last step's interval, and that interval's ends.


def knot_span(now: float, horizon: float) -> tuple[int, int]:
    """The first knot and the number of knots that cover a horizon, with one to spare at each end."""
    first = knot_before(now) - 1
    return first, knot_before(now + horizon) + 3 - first


class Planner:
    """Plans for one reference and one model, and keeps the promises made for that pair."""

    def __init__(self, model: LoGGP, trend: Trend, root: Array, reference: Reference) -> None:
        self._model, self._trend, self._root, self._reference = model, trend, root, reference
        self._promises = Promises(len(trend.robot.joints))
        self._inputs = KnotCache(self._inputs_at)
        self._posterior = KnotCache(self._unknown_at)

    def prepare(self, span: tuple[int, int]) -> None:
        """Do the part of the work that does not depend on what has been learned."""
        self._inputs.get(*span)

    def torque(self, span: tuple[int, int], trust: float, cap: Array, slack: Array | None) -> Array:
        """`trust` times the mean, within ±`cap` and earlier promises; see `Promises.revise`."""
        mean = self._model.predict_mean(*self._inputs.get(*span))
        wanted = np.minimum(np.maximum(trust * mean, -cap), cap)
        slack = np.full_like(mean, np.inf) if slack is None else slack
        return self._promises.revise(span[0], FROZEN_KNOTS, wanted, slack)

    def posterior(self, span: tuple[int, int], enough: Array) -> tuple[Array, Array]:
        """A mean (knots, n) and the covariance of its error (knots, n, n).

        What fewer samples said of a knot stays true. So a knot is evaluated again only while its
        variances are on average above `enough` (n,).
        """
        inputs, features = self._inputs.get(*span)
        mean, covariance = self._posterior.get(*span)
        unsure = np.flatnonzero((covariance.diagonal(axis1=1, axis2=2) / enough).mean(axis=1) > 1)
        if len(unsure):
            local = self._model.predict_local(inputs[unsure], features[unsure])
            mean[unsure], covariance[unsure] = local
        return mean.copy(), covariance.copy()

    def _inputs_at(self, times: Array) -> tuple[Array, Array]:
        states = sample(self._reference, times)
        return states.reshape(len(times), -1), self._trend.features(states, self._root)

    def _unknown_at(self, times: Array) -> tuple[Array, Array]:
        """Nothing is known of a new knot, so that `posterior` evaluates it."""
        n = len(self._trend.robot.joints)
        return np.zeros((len(times), n)), np.full((len(times), n, n), np.inf)
