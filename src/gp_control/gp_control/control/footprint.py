"""Where in the model's input space a motion goes, and so which leaves it needs."""

from math import ceil

import numpy as np

from gp_control.arrays import Array
from gp_control.control.planner import SPEED_STEP, knot_span
from gp_control.control.preflight import time_span
from gp_control.control.reference import knot_before, knot_times, sample, unblended
from gp_control.control.signals import KNOT_SPACING, Reference
from gp_control.control.trajectory import Trajectory
from gp_control.regression.loggp import LoGGP

BOX_KNOTS = 5


def boxes_along(
    reference: Reference, start: float, duration: float, deviation: Array
) -> tuple[Array, Array]:
    """Boxes (lower, upper), each (boxes, 3n) in time order, around the states from `start` on.

    Plans need the reference alone. Samples lie off it by the tracking error, for which the boxes
    allow three times its recent peak, `deviation` (3, n).
    """
    first = knot_before(start) // BOX_KNOTS * BOX_KNOTS
    boxes = ceil(duration / KNOT_SPACING / BOX_KNOTS) + 1
    inputs = _inputs(reference, first, boxes * BOX_KNOTS + 1)
    inner, ends = inputs[:-1].reshape(boxes, BOX_KNOTS, -1), inputs[BOX_KNOTS::BOX_KNOTS]
    margin = np.maximum(3 * deviation.ravel(), 1e-3)
    lower, upper = np.minimum(inner.min(axis=1), ends), np.maximum(inner.max(axis=1), ends)
    return lower - margin, upper + margin


def leaves_along(model: LoGGP, trajectory: Trajectory) -> set[int]:
    """The leaves that a plan for the whole trajectory reads."""
    inputs = _inputs(unblended(trajectory), *knot_span(*time_span(trajectory)))
    return set(model.leaves_within(inputs - SPEED_STEP, inputs + SPEED_STEP).tolist())


def _inputs(reference: Reference, first: int, count: int) -> Array:
    return sample(reference, knot_times(first, count)).reshape(count, -1)
