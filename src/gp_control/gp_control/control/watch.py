"""Checks every control step against the certificates that are still running."""

from collections import deque
from math import ceil, inf

import numpy as np
from numba import njit

from gp_control.arrays import Array
from gp_control.control.reference import knot_before
from gp_control.control.signals import KNOT_SPACING, ModelError, Source, Ticks
from gp_control.control.tube import Tube

NO_VELOCITIES = "The joint states have no velocities."
JITTER = 0.05  # ticks by which a step may be late and still count as on time
GAP_MEMORY = 10.0  # s for which a late step widens new tubes
STALLS, STALL_MEMORY = 3, 0.5  # So many gaps beyond any tube in so many seconds are a habit.
# Seconds without a certificate after each event, so that a lasting cause does not flicker.
AFTER_EXIT, AFTER_LIMIT = 0.5, 0.05


def not_tracking(ticks: Ticks) -> str:
    """Why these steps follow no reference, or empty."""
    if ticks.source == Source.SHADOW:
        return "The controller only shadows the robot."
    return ticks.fault and f"The controller has stopped tracking: {ticks.fault}"


@njit(cache=True)
def _first_excess(
    times: Array, values: Array, first_knot: int, ceiling: Array, interpolate: bool
) -> tuple[int, int, float]:
    """The first step and joint at which `values` pass a knot-wise `ceiling`, and its height."""
    for step in range(len(times)):
        place = times[step] / KNOT_SPACING - first_knot
        knot = int(place)
        if place >= 0 and knot + interpolate < len(ceiling):
            for j in range(values.shape[1]):
                height = ceiling[knot, j]
                height += (place - knot) * (ceiling[knot + interpolate, j] - height)
                if values[step, j] > height + 1e-5 * interpolate * (1 + abs(height)):
                    return step, j, height
    return -1, -1, 0.0


class _Ceiling:
    """The least of all upper bounds that were promised, for each coming knot and joint."""

    def __init__(self, joints: int, *, interpolate: bool) -> None:
        self._first, self._heights, self._interpolate = 0, np.empty((0, joints)), interpolate

    def lower(self, first: int, heights: Array) -> None:
        earlier = self._heights[first - self._first :] if first >= self._first else heights[:0]
        shorter, longer = sorted([heights.copy(), earlier], key=len)
        longer[: len(shorter)] = np.minimum(longer[: len(shorter)], shorter)
        self._first, self._heights = first, longer

    def excess(self, times: Array, values: Array) -> tuple[int, int, float]:
        return _first_excess(times, values, self._first, self._heights, self._interpolate)


class Watch:
    """Remembers the tightest live promises, and the loop's recent timing.

    Attributes:
        rate: Of the steps, Hz.
        expiry: When the last live certificate ends; −inf if there is none.
    """

    def __init__(self, joints: tuple[str, ...], rate: float) -> None:
        self._joints, self.rate = joints, rate
        self._holds: deque[tuple[float, float]] = deque()
        self._restart()
        self.release()

    def _restart(self) -> None:
        self._time = self._objection_end = -inf
        self._objection = ""
        self._late: deque[tuple[float, int]] = deque()  # When, and the gap in ticks.

    def release(self) -> None:
        """Forget the live certificates."""
        self.expiry = -inf
        self._norm = _Ceiling(1, interpolate=False)
        self._metric = 0, np.empty((0, len(self._joints), len(self._joints)))
        self._torque = _Ceiling(2 * len(self._joints), interpolate=True)
        self._holds.clear()

    def promise(self, times: Array, tube: Tube, model: ModelError, hold: float) -> None:
        """Watch a certificate: its tube, its plan, and that no gap passes `hold`."""
        first = knot_before(times[0])
        self._norm.lower(first, tube.norm_bound[:, None])
        if times[-1] >= self.expiry:
            self._metric = first, tube.inertia
        rows = slice(first - model.first_knot, first - model.first_knot + len(times))
        self._torque.lower(first, np.hstack([model.upper[rows], -model.lower[rows]]))
        self.expiry = max(self.expiry, times[-1])
        self._holds.append((hold, times[-1]))

    def longest_hold(self, limit: float) -> float:
        """The longest recent gap between steps, s: at least a tick, and if more, below `limit`."""
        longest = max((gap for _, gap in self._late), default=1)
        return (min(longest, self._ticks_in(limit)) + JITTER) / self.rate

    def objection(self, longest_hold: float) -> str:
        """Why no certificate may be issued now, or empty."""
        if self._time <= self._objection_end:
            return self._objection
        most, since = self._ticks_in(longest_hold), self._time - STALL_MEMORY
        if sum(gap > most and time > since for time, gap in self._late) >= STALLS:
            return f"The controller keeps missing more than {most - 1} joint states in a row."
        return ""

    def check(self, ticks: Ticks, errors: Array) -> str:
        """Why the live certificates no longer hold, or empty. `errors` is (steps, n)."""
        times, n = ticks.times, len(self._joints)
        gap = self._note_timing(times, ticks.lateness)
        if reason := self._exit(times, errors):
            return self._object(reason, AFTER_EXIT)
        if reason := not_tracking(ticks):
            return self._object(reason, 0.0)
        if ticks.limited.any():
            joint = self._joints[ticks.limited.sum(axis=0).argmax()]
            return self._object(f"A torque or torque-rate limit acts on {joint}.", AFTER_LIMIT)
        if not ticks.velocity_measured:
            return self._object(NO_VELOCITIES, 0.0)
        if ticks.source != Source.PLAN:
            return self._object("The controller has no current plan from the learner.", 0.0)
        both_sides = np.concatenate([ticks.learned, -ticks.learned], axis=1)
        step, j, _ = self._torque.excess(times + 0.5 / self.rate, both_sides)
        if step >= 0:
            return f"The learned torque on {self._joints[j % n]} was not the certified one."
        if self._holds and gap > min(self._holds)[0]:
            return f"The controller saw no fresh joint state for {1e3 * gap:.1f} ms."
        return ""

    def _exit(self, times: Array, errors: Array) -> str:
        """The tube is an ellipsoid that touches the joints' and the hand's radii from inside."""
        if times[0] > self.expiry:
            return ""
        first, inertia = self._metric
        rows = (times / KNOT_SPACING - first).astype(int)
        shares = errors * (inertia.take(rows, axis=0, mode="clip") @ errors[..., None])[..., 0]
        step, _, _ = self._norm.excess(times, np.sqrt(shares.sum(axis=1, keepdims=True)))
        if step < 0 or times[step] > self.expiry:
            return ""
        j = shares[step].argmax()
        return (
            f"The robot has left the tube, most of all {self._joints[j]} with an error of "
            f"{abs(errors[step, j]):.2g}. Something pushes it, or holds it back."
        )

    def _ticks_in(self, duration: float) -> int:
        return max(1, int(duration * self.rate + 1e-9))

    def _note_timing(self, times: Array, lateness: float) -> float:
        """Return the longest gap up to the last of `times`. A late state counts as one."""
        gap = float((times[1:] - times[:-1]).max(initial=0.0))
        if times[0] <= self._time:  # The clock has been reset.
            self._restart()
            gap = inf
        elif self._time > -inf:
            gap = max(gap, times[0] - self._time) + lateness
            if (ticks := ceil(gap * self.rate - JITTER)) > 1:
                self._late.append((times[-1], ticks))
        self._time = times[-1]
        while self._late and self._late[0][0] < self._time - GAP_MEMORY:
            self._late.popleft()
        while self._holds and self._holds[0][1] < times[0]:
            self._holds.popleft()
        return gap

    def _object(self, reason: str, duration: float) -> str:
        if self._time + duration >= self._objection_end:
            self._objection, self._objection_end = reason, self._time + duration
        return reason
