"""Hold a run's certificates against what truly happened."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gp_control.arrays import Array
from gp_control.simulation.run import Run

NOTHING_YET = "No certificate had been issued yet."
EXPIRED = "The last certificate had expired."


@dataclass(frozen=True)
class Exits:
    """How the true error fared against certificates that were issued as valid.

    Attributes:
        count: The certificates whose tube it left, at a joint or at the hand.
        worst_ratio: The largest error over radius. Above 1 is an exit.
        first_time: When it first left one, if it did.
        longest_overrun: The longest time from an exit until that certificate's check ended, s.
    """

    count: int
    worst_ratio: float
    first_time: float | None
    longest_overrun: float


@dataclass(frozen=True)
class Tube:
    """What a listener knew at each tick: the newest certificate, if valid and not expired.

    Attributes:
        valid: (ticks,).
        radius: Its radius for that tick (ticks, n + 1), the hand's last; NaN where not valid.
        gaps: Start, end and reason of each period without one.
    """

    valid: np.ndarray
    radius: Array
    gaps: list[tuple[float, float, str]]


def error_sizes(run: Run) -> Array:
    """The true error's size (ticks, n + 1): each joint's, then the hand's in metres."""
    hand = run.robot.hand_position
    offsets = hand(run.positions) - hand(run.reference_positions)
    return np.column_stack([abs(run.errors), np.linalg.norm(offsets, axis=1)])


def find_exits(run: Run, sizes: Array) -> tuple[Exits, Exits]:
    """Compare every valid certificate with the true error at every tick of its horizon.

    Returns the result for whole horizons, and for horizons cut at the next withdrawal's arrival.
    """
    whole, standing = [], []
    withdrawal = np.inf
    for certificate, arrival in reversed(list(zip(run.certificates, _arrivals(run), strict=True))):
        if not certificate.valid:
            withdrawal = arrival
            continue
        ticks = _between(run.times, certificate.issued, certificate.expiry)
        times = run.times[ticks]
        radii = np.column_stack([certificate.position_radius, certificate.hand_radius])
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = sizes[ticks] / _interpolate(times, certificate.times, radii)
        ratios = np.where(sizes[ticks] == 0, 0.0, np.where(ratios >= 0, ratios, np.inf)).max(axis=1)
        whole.append((times, ratios))
        standing.append((times[times <= withdrawal], ratios[times <= withdrawal]))
    return _exits(whole), _exits(standing)


def tube_in_force(run: Run) -> Tube:
    """Replay the certificates as they arrived."""
    radius = np.full((len(run.times), len(run.robot.joints) + 1), np.nan)
    valid = np.zeros(len(run.times), bool)
    reasons = np.full(len(run.times), NOTHING_YET, dtype=object)
    starts = np.searchsorted(run.times, [*_arrivals(run), np.inf])
    for certificate, start, stop in zip(run.certificates, starts, starts[1:], strict=False):
        reasons[start:stop] = EXPIRED if certificate.valid else certificate.reason
        if certificate.valid:
            ticks = slice(start, min(stop, np.searchsorted(run.times, certificate.expiry, "right")))
            radii = np.column_stack([certificate.position_radius, certificate.hand_radius])
            radius[ticks] = _interpolate(run.times[ticks], certificate.times, radii)
            valid[ticks], reasons[ticks] = True, None
    ends = np.r_[run.times, run.times[-1] + 1 / run.rate]
    changes = np.flatnonzero(np.r_[True, reasons[1:] != reasons[:-1], True])
    gaps = [
        (float(ends[start]), float(ends[stop]), reasons[start])
        for start, stop in pairwise(changes)
        if not valid[start]
    ]
    return Tube(valid, radius, gaps)


def _arrivals(run: Run) -> list[float]:
    return run.arrivals or [certificate.issued for certificate in run.certificates]


def _between(times: Array, first: float, last: float) -> slice:
    return slice(np.searchsorted(times, first), np.searchsorted(times, last, "right"))


def _interpolate(at: Array, times: Array, columns: Array) -> Array:
    return np.column_stack([np.interp(at, times, column) for column in columns.T])


def _exits(checks: list[tuple[Array, Array]]) -> Exits:
    left = [times[np.argmax(ratios > 1) :] for times, ratios in checks if np.any(ratios > 1)]
    worst = max((ratios.max(initial=0.0) for _, ratios in checks), default=0.0)
    first = min((float(times[0]) for times in left), default=None)
    overrun = max((float(times[-1] - times[0]) for times in left), default=0.0)
    return Exits(len(left), float(worst), first, overrun)
