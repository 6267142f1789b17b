"""What every tracking bound takes, an `ErrorProfile`, and what it returns, a `Tube`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from gp_control.arrays import Array, finite
from gp_control.bounds.checks import not_negative, positive
from gp_control.errors import InputError


@dataclass(frozen=True)
class Condition:
    """An inequality, left < right, that a bound needs."""

    name: str
    left: float
    right: float

    @property
    def holds(self) -> bool:
        return bool(self.left < self.right)

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.left:.4g} {'<' if self.holds else 'is not below'} {self.right:.4g}"
        )


@dataclass
class ErrorProfile:
    """A model's error near a reference, for time intervals of equal length from t = 0.

    With probability 1 − delta, in every interval i and wherever ‖z − z_ref(t)‖ ≤ reach,

        |f(z) − μ(z)| ≤ size[i] + slope·‖z − z_ref(t)‖.

    `mean_range`, (2, intervals), encloses μ there. `conditions` are those that all this rests on.
    """

    step: float
    size: Array
    slope: float
    reach: float
    delta: float = 0.0
    mean_range: Array | None = None
    conditions: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        self.step, self.size = positive("step", self.step), finite("size", self.size)
        for name in ("slope", "reach", "delta"):
            setattr(self, name, not_negative(name, getattr(self, name)))
        if self.size.ndim != 1 or not self.size.size or self.size.min() < 0:
            raise InputError("size must hold one number, zero or more, for each interval.")


@dataclass(frozen=True)
class Tube:
    """With probability 1 − delta, ‖e(t)‖ ≤ radius[i] for all t from times[i] to times[i + 1].

    Likewise |e_j(t)| ≤ state_radius[i, j]. If a condition fails, every radius is infinite.
    """

    times: Array
    radius: Array
    state_radius: Array
    delta: float
    conditions: tuple[Condition, ...]

    @property
    def valid(self) -> bool:
        return all(condition.holds for condition in self.conditions)

    @property
    def reason(self) -> str:
        """The conditions that fail, each with its two sides."""
        return "; ".join(str(condition) for condition in self.conditions if not condition.holds)


def joined(profiles: Sequence[ErrorProfile]) -> ErrorProfile:
    """The profile of the Euclidean norm of several errors. Their deltas add."""
    if len({(profile.step, len(profile.size)) for profile in profiles}) != 1:
        raise InputError("Give one or more profiles, all with the same step and length.")
    return ErrorProfile(
        profiles[0].step,
        np.linalg.norm([profile.size for profile in profiles], axis=0),
        float(np.linalg.norm([profile.slope for profile in profiles])),
        min(profile.reach for profile in profiles),
        sum(profile.delta for profile in profiles),
        conditions=sum((profile.conditions for profile in profiles), ()),
    )


def checked_tube(
    profile: ErrorProfile,
    states: int,
    conditions: Sequence[Condition],
    solve: Callable[[], Array | float],
    stretch: float = 1.0,
) -> Tube:
    """Call `solve` if the conditions hold, and check that its tube lies where the profile holds.

    `solve` gives one radius, one an interval, or (intervals, 1 + states) with the norm first.
    The model's input strays at most `stretch` times as far from its reference as the state does.
    """
    conditions = (*profile.conditions, *conditions)
    radii = np.full((len(profile.size), 1 + states), np.inf)
    if all(condition.holds for condition in conditions):
        radii.T[:] = np.transpose(solve())
        name = "the tube stays where the model error is bounded"
        conditions = (*conditions, Condition(name, stretch * radii[:, 0].max(), profile.reach))
        if not conditions[-1].holds:
            radii[:] = np.inf
    times = profile.step * np.arange(len(radii) + 1, dtype=np.float64)
    return Tube(times, radii[:, 0], radii[:, 1:], profile.delta, conditions)


def comparison(matrix: Array, drive: Array, start: Array, step: float) -> Array:
    """Bound ξ over each interval, where ξ′ = M ξ + drive[i], and M is ≥ 0 off its diagonal.

    Within an interval ξ′(s) = exp(M s) ξ′(0), and exp(M s) has no negative entry. So ξ rises by at
    most ∫exp(M s) ds times the positive part of ξ′(0).
    """
    size = len(matrix)
    block = np.block([[matrix, np.eye(size)], [np.zeros((size, 2 * size))]])
    integral = expm(step * block)[:size, size:]
    knots = np.empty_like(drive)
    for i, push in enumerate(drive):
        knots[i] = start
        start = start + integral @ (matrix @ start + push)
    return knots + np.maximum(knots @ matrix.T + drive, 0.0) @ integral.T
