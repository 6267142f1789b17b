"""Tracking bounds from a Lyapunov function V(e) that decreases if the model is right.

There is one profile for each equation that the model's error enters. If the model's input holds
the control, `control_slope` is the control law's Lipschitz constant in the state. Theorems are
those of A. Lederer, *Gaussian Processes in Control*, TUM 2023.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_continuous_lyapunov

from gp_control.arrays import Array
from gp_control.bounds.checks import not_negative, positive, shaped
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.tracking import (
    Condition,
    ErrorProfile,
    Tube,
    checked_tube,
    comparison,
    joined,
)
from gp_control.errors import InputError

ROUNDS, CELLS_A_ROUND, RESOLUTION = 200, 128, 0.004


class Candidate(Protocol):
    """A Lyapunov function that can be bounded on boxes of errors."""

    states: int

    def on_boxes(self, centres: Array, half_widths: Array) -> tuple[Array, Array, Array]:
        """Upper bounds over each box and all times.

        They are on V, (n,); on V′ if the model is right, (n,); and on the size of the factor with
        which each model error enters V′, (n, profiles).
        """

    def radius(self, level: float) -> float:
        """A bound on ‖e‖ where V(e) ≤ level."""


@dataclass
class ExponentialDecay:
    """lower·‖e‖² ≤ V ≤ upper·‖e‖², and V′ ≤ −decay·‖e‖² + gradient·‖e‖·‖model error‖."""

    states: int
    lower: float
    upper: float
    decay: float
    gradient: float

    def __post_init__(self) -> None:
        for name in ("lower", "upper", "decay", "gradient"):
            positive(name, getattr(self, name))
        if self.lower > self.upper:
            raise InputError(f"lower, {self.lower}, must not exceed upper, {self.upper}.")


class Quadratic(ExponentialDecay):
    """V = eᵀP e with AᵀP + P A = −I, so that V′ = −‖e‖² + 2 eᵀP b (f − μ) in a `LinearLoop`."""

    def __init__(self, loop: LinearLoop) -> None:
        if not loop.stable().holds:
            raise InputError(f"The loop has no Lyapunov function. It needs that {loop.stable()}.")
        self.matrix = solve_continuous_lyapunov(loop.matrix.T, -np.eye(loop.states))
        self._factor = 2 * self.matrix @ loop.input_vector
        lower, upper = np.linalg.eigvalsh(self.matrix)[[0, -1]]
        super().__init__(loop.states, lower, upper, 1.0, float(np.linalg.norm(self._factor)))

    def on_boxes(self, centres: Array, half_widths: Array) -> tuple[Array, Array, Array]:
        slopes = centres @ self.matrix
        rise = (2 * abs(slopes) + half_widths @ abs(self.matrix)) * half_widths
        nearest = np.maximum(abs(centres) - half_widths, 0.0)
        factor = abs(centres @ self._factor) + half_widths @ abs(self._factor)
        return (slopes * centres + rise).sum(axis=1), -(nearest**2).sum(axis=1), factor[:, None]

    def radius(self, level: float) -> float:
        return float(np.sqrt(level / self.lower))


def level_set_tube(
    candidate: Candidate,
    profiles: Sequence[ErrorProfile],
    start: ArrayLike | None = None,
    control_slope: float = 0.0,
) -> Tube:
    """Theorem 3.3: V never passes the highest level on which the model's error can make it grow.

    Boxes cover the errors within reach. One on which V must fall is dropped, and the highest are
    halved. The highest that is left bounds that level, whenever the search stops.
    """
    profile, states = joined(profiles), candidate.states
    stretch = 1 + not_negative("control_slope", control_slope)
    sizes, slopes = np.transpose([(part.size.max(), stretch * part.slope) for part in profiles])
    first = np.zeros(states) if start is None else shaped("start", start, (states,))
    level, _, factors = candidate.on_boxes(first[None], np.zeros((1, states)))
    if factors.shape[1] != len(profiles):
        raise InputError(f"Got {len(profiles)} profiles for {factors.shape[1]} model errors.")

    def growing(centres: Array, halves: Array) -> Array:
        """Rows of V's bound, the half width and the centre, for the boxes where V may grow."""
        values, rates, factors = candidate.on_boxes(centres, halves * np.ones(states))
        errors = sizes + slopes * np.linalg.norm(abs(centres) + halves, axis=1, keepdims=True)
        falls = rates + (factors * errors).sum(axis=1) < 0
        return np.column_stack([values, halves, centres])[~falls]

    def solve() -> float:
        corners = np.array(list(itertools.product((-0.5, 0.5), repeat=states)))
        boxes = growing(np.zeros((1, states)), np.full((1, 1), profile.reach / stretch))
        for _ in range(ROUNDS):
            boxes = boxes[np.argsort(-boxes[:, 0])]
            if not len(boxes) or boxes[0, 1] < RESOLUTION * abs(boxes[0, 2:]).max():
                break
            top = boxes[:CELLS_A_ROUND, None]
            centres = (top[..., 2:] + top[..., 1:2] * corners).reshape(-1, states)
            halves = np.repeat(top[:, 0, 1:2] / 2, len(corners), axis=0)
            boxes = np.vstack([boxes[CELLS_A_ROUND:], growing(centres, halves)])
        return candidate.radius(boxes[:, 0].max(initial=level[0]))

    return checked_tube(profile, states, [], solve, stretch)


def decay_tube(
    function: ExponentialDecay,
    profiles: Sequence[ErrorProfile],
    start: ArrayLike | None = None,
    control_slope: float = 0.0,
) -> Tube:
    """Theorem 3.4; with a `Quadratic`, Corollary 3.2. The smaller of two bounds on r = √(V/a₁).

    With a₁ to a₃ for lower, upper and decay, g for gradient, and m = a₃ − g·L·(1 + control_slope),

        r′ ≤ −m r/(2a₂) + g η/(2a₁),    r ≤ max(r(0), √(a₂/a₁)·g·(largest η so far)/m).
    """
    profile, stretch = joined(profiles), 1 + not_negative("control_slope", control_slope)
    error = np.zeros(1) if start is None else shaped("start", start, (function.states,))
    spread = np.sqrt(function.upper / function.lower)
    first = np.array([spread * np.linalg.norm(error)])
    name = "the decay outruns the error's slope, g·L·(1 + control_slope) < a₃"
    outrun = Condition(name, function.gradient * profile.slope * stretch, function.decay)

    def solve() -> Array:
        margin, push = outrun.right - outrun.left, function.gradient * profile.size
        rate = np.array([[-margin / (2 * function.upper)]])
        varying = comparison(rate, push[:, None] / (2 * function.lower), first, profile.step)
        settled = np.maximum(first, spread * np.maximum.accumulate(push) / margin)
        return np.minimum(varying[:, 0], settled)

    return checked_tube(profile, function.states, [outrun], solve, stretch)


def affine_profile(
    loop: LinearLoop,
    drift: ErrorProfile,
    gain: ErrorProfile,
    feedforward: float,
    nominal_gain: float = 0.0,
) -> ErrorProfile:
    """Corollary 3.1's disturbance, where the input acts as f(x) + g(x) u and both are learned.

    The law is u = (r_ref − θᵀe − μ_f)/ĝ, with ĝ = nominal_gain + μ_g and |r_ref| ≤ feedforward:

        |disturbance| ≤ η_f + (η_g/ĝ)·(feedforward + |μ_f| + ‖θ‖‖e‖).

    `level_set_tube` on this profile is the corollary, and every other tube takes it too.
    """
    both = joined([drift, gain])
    if drift.mean_range is None or gain.mean_range is None:
        raise InputError("drift and gain need a mean_range. Make them with ErrorBound.along.")
    least = shaped("nominal_gain", nominal_gain, ()) + gain.mean_range[0]
    effort = not_negative("feedforward", feedforward) + abs(drift.mean_range).max(axis=0)
    positive_gain = Condition("the learned input gain is positive", 0.0, least.min())
    both = replace(both, conditions=(*both.conditions, positive_gain))
    if not positive_gain.holds:
        return both
    share = (gain.size + gain.slope * both.reach) / least
    slope = drift.slope + share.max() * np.linalg.norm(loop.gains)
    return replace(both, size=drift.size + share * effort, slope=slope)
