"""Checks every control step against the certificates that are still running."""

from collections import deque
from math import ceil, inf

import numpy as np

from gp_control.arrays import Array
from gp_control.control.reference import knot_before
from gp_control.control.signals import KNOT_SPACING, Source, Ticks

JITTER = 0.05  # ticks by which a step may be late and still count as on time
GAP_MEMORY = 10.0  # s for which a late step widens new tubes
# Seconds without a certificate after each event, so that a lasting cause does not flicker.
AFTER_EXIT, AFTER_LIMIT = 0.5, 0.05


class Watch:
    """Remembers the tightest live promise for each knot interval, and the loop's recent timing.

    Attributes:
        expiry: When the last live certificate ends; −inf if there is none.
    """

    def __init__(self, joints: tuple[str, ...], rate: float) -> None:
        self._joints, self._rate = joints, rate
        self._time = -inf
        self._last_seen: dict[int, float] = {}  # For each length of gap, in ticks.
        self._objection, self._objection_end = "", -inf
        self._holds: deque[tuple[float, float]] = deque()
        self.release()

    def release(self) -> None:
        """Forget the live certificates."""
        self.expiry = -inf
        self._first_knot, self._radius = 0, np.empty((0, len(self._joints)))
        self._holds.clear()

    def promise(self, times: Array, radius: Array, hold: float) -> None:
        """Watch a certificate's radii (points, n), and its assumption that no gap passes `hold`."""
        first, radius = knot_before(times[0]), np.minimum(radius[:-1], radius[1:])
        earlier = (
            self._radius[first - self._first_knot :] if self.expiry >= times[0] else radius[:0]
        )
        shorter, longer = sorted([radius, earlier], key=len)
        longer[: len(shorter)] = np.minimum(longer[: len(shorter)], shorter)
        self._first_knot, self._radius = first, longer
        self.expiry = max(self.expiry, times[-1])
        self._holds.append((hold, times[-1]))

    def longest_hold(self, limit: float) -> float:
        """The longest recent gap between steps, s: at least a tick, and if more, below `limit`."""
        recent = [gap for gap, seen in self._last_seen.items() if seen > self._time - GAP_MEMORY]
        ticks = max(1, min(max(recent, default=1), int(limit * self._rate + 1e-9)))
        return (ticks + JITTER) / self._rate

    def objection(self) -> str:
        """Why no certificate may be issued now, or empty."""
        return self._objection if self._time <= self._objection_end else ""

    def check(self, ticks: Ticks, errors: Array) -> str:
        """Why the live certificates no longer hold, or empty. `errors` is (steps, n)."""
        times = ticks.times
        gap = float((times[1:] - times[:-1]).max(initial=0.0))
        if times[0] <= self._time:  # The clock has been reset.
            self._last_seen.clear()
            self._objection_end, gap = -inf, inf
        elif self._time > -inf:
            gap = max(gap, times[0] - self._time)
            self._last_seen[min(ceil(gap * self._rate - JITTER), 1000)] = times[-1]
        self._time = times[-1]
        while self._holds and self._holds[0][1] < times[0]:
            self._holds.popleft()

        if reason := self._exit(times, errors):
            return self._object(reason, AFTER_EXIT)
        if ticks.fault:
            return self._object(f"The controller has stopped tracking: {ticks.fault}", 0.0)
        if ticks.limited.any():
            joint = self._joints[ticks.limited.sum(axis=0).argmax()]
            return self._object(f"A torque or torque-rate limit acts on {joint}.", AFTER_LIMIT)
        if not ticks.velocity_measured:
            return self._object("The joint states have no velocities.", 0.0)
        if ticks.source != Source.PLAN:
            return self._object("The controller has no current plan from the learner.", 0.0)
        if self._holds and gap > min(self._holds)[0]:
            return f"The controller saw no joint state for {1e3 * gap:.1f} ms."
        return ""

    def _object(self, reason: str, duration: float) -> str:
        if self._time + duration >= self._objection_end:
            self._objection, self._objection_end = reason, self._time + duration
        return reason

    def _exit(self, times: Array, errors: Array) -> str:
        if self.expiry < times[0]:
            return ""
        covered = times <= self.expiry
        rows = np.floor(times[covered] / KNOT_SPACING).astype(int) - self._first_knot
        sizes, radii = abs(errors[covered]), self._radius.take(rows, axis=0, mode="clip")
        for row, j in np.argwhere(sizes > radii)[:1]:
            return (
                f"{self._joints[j]} has left the tube: its error is {sizes[row, j]:.2g} and the "
                f"radius {radii[row, j]:.2g}. Something pushes the robot, or holds it back."
            )
        return ""
