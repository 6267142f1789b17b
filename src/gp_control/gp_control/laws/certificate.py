"""The tube of a `ControlLaw` that holds each command for a period h, and measures to within ε.

With x̃ and ẽ the last measurement and its error, the loop is ė = (A − bθᵀ) e + b d, where

    |d| ≤ η_f + η_g |u| + |θ|·|e − ẽ| + h |ṙ_ref| + (L_f + L_g |u|) ‖x − x̃‖.

η_f and η_g bound the model's errors, and L_f and L_g are the slopes of μ_f and ĝ. The loop's exact
responses bound e, ė and so the right side by the largest |d| so far. A level that this cannot reach
is never reached, and the terms at that level go into `exact_tube`.
"""

from dataclasses import dataclass, replace

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.linear_tubes import exact_tube
from gp_control.bounds.tracking import Condition, ErrorProfile, Tube
from gp_control.errors import InputError
from gp_control.laws.beliefs import Belief
from gp_control.laws.law import ControlLaw, KnownGain
from gp_control.laws.reference import StateReference

STEP = 0.005  # s between a certificate's times
REACHES = (
    1 / 16,
    1 / 4,
    1.0,
)  # Shares of the room in the domain. A smaller one meets fewer leaves.
ROUNDS, HEADROOM = 100, 1.01


@dataclass
class PlantCertificate:
    """Under `assumptions`, with probability 1 − delta: from times[i] to times[i + 1], each state
    stays within state_radius[i] of the reference. `reason` says why it does not hold.
    """

    times: Array
    state_radius: Array
    delta: float
    assumptions: tuple[str, ...]
    reason: str

    @property
    def valid(self) -> bool:
        return not self.reason

    def radius_at(self, time: float | Array) -> Array:
        """The radii, (states,) or (n, states). They are infinite outside the horizon."""
        rows = np.searchsorted(self.times[1:-1], time, side="right")
        inside = np.asarray((self.times[0] <= time) & (time <= self.times[-1]))
        return np.where(inside[..., None], self.state_radius[rows], np.inf)


@dataclass(frozen=True)
class HeldLoop:
    """A law on its reference. `state_noise` is ε for each state, and `limit` the largest |u|."""

    law: ControlLaw
    reference: StateReference
    period: float
    state_noise: Array
    limit: float

    def certify(
        self, time: float, state: Array, horizon: float, domain: Box, belief: Belief
    ) -> PlantCertificate:
        """From the `state` measured at `time`, for a model that stays as it is."""
        law, reference = self.law, self.reference
        self._check(domain)
        times = time + STEP * np.arange(np.ceil(horizon / STEP) + 1, dtype=np.float64)
        path = points = reference.states(times)
        if isinstance(law.gain, KnownGain):
            bounds, gain_slope = [belief.bound(law, domain, None)], law.gain.slope
            of_gain = f"g is the given gain: at least {law.gain.least:g}, of slope {gain_slope:g}"
        else:
            domain = Box(np.append(domain.lower, 1.0), np.append(domain.upper, 1.0))
            points = np.column_stack([path, np.ones(len(path))])
            bounds = [belief.bound(law, domain, term) for term in (0, 1)]
            gain_slope, of_gain = bounds[1].mean_slope[0], "f and g − nominal are the two summands"
        slopes = bounds[0].mean_slope[0], gain_slope
        responses = _Responses(law.loop, state - path[0], self.state_noise, len(times) - 1)
        room = domain.clearance(domain.rows(points, "The reference")) or STEP
        for share in REACHES:
            profiles = [b.along(points, STEP, reference.speed, share * room)[0] for b in bounds]
            if (tube := self._tube(profiles, slopes, responses)).valid:
                break
        assumptions = (
            *bounds[0].assumptions,
            of_gain,
            f"a command acts at once, and the next comes within {self.period:g} s",
            f"measured states are off by at most {self.state_noise.tolist()}",
            "the reference keeps to its stated speed, drive and drive_slope",
            "nothing else changes the model, the gains or the reference",
        )
        radius = tube.state_radius + responses.blur[:, 1:]
        return PlantCertificate(times, radius, tube.delta, assumptions, tube.reason)

    def _check(self, domain: Box) -> None:
        reference, states = self.reference, self.law.loop.states
        if not isinstance(domain, Box) or domain.inputs != states or not domain.free.all():
            raise InputError(f"Give a Box with room in each of the {states} states as the domain.")
        if not all(
            0 <= x < np.inf for x in (reference.speed, reference.drive, reference.drive_slope)
        ):
            raise InputError("A certificate needs the reference's speed, drive and drive_slope.")
        if not self.law.model.inputs:
            raise InputError("The model has no samples yet. Learn first, or make it with inputs=.")

    def _tube(
        self, profiles: list[ErrorProfile], slopes: tuple[float, float], responses: "_Responses"
    ) -> Tube:
        law, reference, noise, drift = self.law, self.reference, self.state_noise, profiles[0]
        assert drift.mean_range is not None
        gain, least, conditions = replace(drift, size=0 * drift.size, slope=0.0), law.gain.least, []
        if not isinstance(law.gain, KnownGain):
            gain = profiles[1]
            assert gain.mean_range is not None
            lowest = law.gain.nominal + gain.mean_range.min()
            conditions.append(Condition("the learned gain stays above its least", least, lowest))
            least = max(least, lowest)
        gains, level = abs(law.loop.gains), 0.0
        feedforward = reference.drive + abs(drift.mean_range).max()
        for _ in range(ROUNDS):
            errors, rates = responses.largest(level)
            command = (feedforward + gains @ (errors[1:] + noise)) / least
            gap = self.period * (rates[0] + reference.speed) + np.linalg.norm(noise)
            hold = gains @ (self.period * rates[1:] + noise) + self.period * reference.drive_slope
            size = drift.size + gain.size * command + hold + (slopes[0] + slopes[1] * command) * gap
            slope = drift.slope + gain.slope * command
            reached = size.max() + slope * errors[0]
            if reached < level or errors[0] > drift.reach:
                break
            tried, level = level, HEADROOM * reached
        else:
            level = tried
        conditions += [
            Condition("the feedback outweighs the model's error and the hold", reached, level),
            Condition("the command stays within its limit", command, self.limit),
        ]
        blur = responses.blur[:, 0]
        reach = max(drift.reach - gap - blur.max(), 0.0)
        delta = sum(profile.delta for profile in profiles)
        profile = ErrorProfile(STEP, size + slope * blur, slope, reach, delta, None, (*conditions,))
        return exact_tube(law.loop, profile, responses.start)


class _Responses:
    """Sizes are the norm, and then each state's. `blur` is what noise in `start` leads to."""

    def __init__(self, loop: LinearLoop, start: Array, noise: Array, count: int) -> None:
        quiet = ErrorProfile(STEP, np.zeros(count), 0.0, np.finfo(float).max)

        def free(vector: Array) -> Array:
            tube = exact_tube(loop, quiet, vector)
            return np.column_stack([tube.radius, tube.state_radius])

        def forced(vector: Array) -> Array:
            return loop.response(vector, STEP, count)[1].sum(axis=0)

        starts, along = np.vstack([start, np.diag(noise)]), loop.input_vector
        errors = np.array([free(vector) for vector in starts])
        rates = np.array([free(loop.matrix @ vector) for vector in starts])
        direct = np.append(np.linalg.norm(along), abs(along))
        self.start, self.blur = start, errors[1:].sum(axis=0)
        self._free = np.array([errors, rates]).sum(axis=1).max(axis=1)
        self._forced = np.array([forced(along), direct + forced(loop.matrix @ along)])

    def largest(self, disturbance: float) -> Array:
        """The sizes of e and of ė while |d| ≤ disturbance."""
        return self._free + self._forced * disturbance
