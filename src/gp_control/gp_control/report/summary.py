"""The figures of a run, from its true states if it has them."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gp_control.arrays import Array
from gp_control.control.signals import Certificate
from gp_control.errors import InputError
from gp_control.report.coverage import Exits, Tube, error_sizes, find_exits, tube_in_force
from gp_control.simulation.run import MemoryUse, Run

WORSE_FACTOR = 1.05
WORSE_MARGIN = 2e-5  # rad


@dataclass(frozen=True)
class Lap:
    """One lap. Errors and radii are in rad, or m; an RMS is over all ticks and joints."""

    rms: float
    peak: float
    baseline_rms: float | None
    times_better: float | None
    valid_share: float
    median_radius: list[float] | None
    median_hand_radius: float | None


@dataclass(frozen=True)
class Timing:
    """Wall time from a state to its command, s, and the ticks at which the command was late."""

    median: float
    p99: float
    longest: float
    missed_ticks: int
    ticks: int
    real_time: bool


@dataclass(frozen=True)
class Summary:
    """A run against the same gains without learning. None stands for a figure with no data.

    Attributes:
        laps: The whole laps; a run shorter than one lap counts as one.
        times_better: RMS error without learning over that with it, in the last lap.
        never_worse: Every lap's RMS is at most 1.05 times that without learning, plus 0.02 mrad.
        valid_share: The share of time after the first lap with a valid, unexpired certificate.
        median_radius: For each joint, over all times of the valid certificates issued after the
            first lap. `median_hand_radius` is the same in metres.
        shortest_horizon: Among those certificates, s.
        exits: Over the whole horizon of every certificate that was issued as valid.
        exits_before_withdrawal: The same, but only until a certificate was withdrawn.
        memory: At the end.
        in_laps: If not, the whole run is the one entry of `laps`, and no first lap is left out.
    """

    joints: list[str]
    laps: list[Lap]
    times_better: float | None
    never_worse: bool | None
    valid_certificates: int
    valid_share: float | None
    median_radius: list[float] | None
    median_hand_radius: float | None
    shortest_horizon: float | None
    exits: Exits
    exits_before_withdrawal: Exits
    memory: MemoryUse | None
    timing: Timing | None
    fault: str
    in_laps: bool = True

    def as_dict(self) -> dict[str, Any]:
        """Plain data, for JSON."""
        return asdict(self) | {"memory": self.memory and self.memory._asdict()}

    def facts(self) -> dict[str, str]:
        """The headline figures in words, by topic."""
        return {
            topic: text
            for topic, text in (
                ("Fault", self.fault),
                ("Tracking", self._tracking()),
                ("Certificate", self._certificate()),
                ("Exits", self._exits()),
                ("Memory", self._memory()),
                ("Timing", self._timing()),
            )
            if text
        }

    def __str__(self) -> str:
        return "\n".join(f"{topic:<12} {text}" for topic, text in self.facts().items())

    def _tracking(self) -> str:
        last = self.laps[-1]
        text = f"{last.rms * 1e3:.3g} mrad RMS "
        text += f"in lap {len(self.laps)}" if self.in_laps else "over the run"
        if last.baseline_rms is None or last.times_better is None:
            return text
        verdict = "never worse" if self.never_worse else "WORSE in some lap"
        return (
            f"{text}, {last.baseline_rms * 1e3:.3g} without learning: "
            f"{last.times_better:.{0 if last.times_better >= 10 else 2}f}× better, {verdict}"
        )

    def _certificate(self) -> str:
        if self.valid_share is None:
            return f"valid {percent(self.laps[0].valid_share)} % of the first lap"
        text = f"valid {percent(self.valid_share)} % of the time"
        text += " after the first lap" * self.in_laps
        if self.median_radius is None or self.median_hand_radius is None:
            return text
        low, high = min(self.median_radius) * 1e3, max(self.median_radius) * 1e3
        return (
            f"{text}; median radius {low:.1f} to {high:.1f} mrad, "
            f"{self.median_hand_radius * 1e3:.1f} mm at the hand"
        )

    def _exits(self) -> str:
        if not self.valid_certificates:
            return ""
        text = f"{self.exits.count} of {self.valid_certificates} valid certificates"
        if self.exits.count:
            standing = self.exits_before_withdrawal
            text += (
                f", {standing.count} before their withdrawal or expiry, "
                f"which followed within {standing.longest_overrun * 1e3:.0f} ms"
            )
        return f"{text}; the error reached {self.exits.worst_ratio:.2f} of the radius"

    def _memory(self) -> str:
        if (memory := self.memory) is None:
            return ""
        return (
            f"{memory.samples_seen} samples seen, {memory.samples_kept} kept, "
            f"{memory.samples_in_memory} in memory ({memory.bytes_in_memory / 1e6:.1f} MB)"
        )

    def _timing(self) -> str:
        if (timing := self.timing) is None:
            return ""
        late = "missed" if timing.real_time else "took longer than a tick (not run in real time)"
        return (
            f"state to command in {timing.median * 1e6:.0f} µs, 99 % within "
            f"{timing.p99 * 1e6:.0f} µs; {timing.missed_ticks} of {timing.ticks} ticks {late}"
        )


def summarise(run: Run, baseline: Run | None = None) -> Summary:
    """Work out the figures of `run`. `baseline` is the same scenario without learning."""
    if len(run.times) == 0:
        raise InputError("The run has no ticks, so there is nothing to report.")
    tube = tube_in_force(run)
    plain = [] if baseline is None else [_rms(baseline.errors[lap]) for lap in lap_ticks(baseline)]
    laps = [
        _lap(run, tube, ticks, plain[i] if i < len(plain) else None)
        for i, ticks in enumerate(lap_ticks(run))
    ]
    limits = [WORSE_FACTOR * rms + WORSE_MARGIN for rms in plain]
    never_worse = all(lap.rms <= limit for lap, limit in zip(laps, limits, strict=False))
    in_laps = run.lap < np.inf
    later = slice(lap_ticks(run)[0].stop if in_laps else 0, len(run.times))
    horizons = [c.expiry - c.issued for c in _valid_certificates(run, later)]
    return Summary(
        list(run.robot.joints),
        laps,
        laps[-1].times_better,
        never_worse if len(plain) >= len(laps) or not never_worse else None,
        sum(bool(certificate.valid) for certificate in run.certificates),
        float(tube.valid[later].mean()) if later.start < later.stop else None,
        *_median_radii(run, later),
        min(horizons, default=None),
        *find_exits(run, error_sizes(run)),
        run.memory[-1] if run.memory else None,
        _timing(run),
        run.fault,
        in_laps,
    )


def lap_ticks(run: Run) -> list[slice]:
    """The ticks of each whole lap; all ticks, if there is no whole lap."""
    if run.lap == np.inf:
        return [slice(0, len(run.times))]
    elapsed = run.times - run.times[0] + 0.5 / run.rate
    count = max(int((elapsed[-1] + 1 / run.rate) / run.lap), 1)
    edges = np.searchsorted(elapsed, run.lap * np.arange(count + 1)).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def percent(share: float) -> str:
    """Rounded down, so that 100.0 means always."""
    return f"{int(share * 1000 + 1e-9) / 10:.1f}"


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _lap(run: Run, tube: Tube, ticks: slice, baseline_rms: float | None) -> Lap:
    errors = run.errors[ticks]
    rms = _rms(errors)
    return Lap(
        rms,
        float(abs(errors).max()),
        baseline_rms,
        baseline_rms / rms if baseline_rms is not None and rms > 0 else None,
        float(tube.valid[ticks].mean()),
        *_median_radii(run, ticks),
    )


def _valid_certificates(run: Run, ticks: slice) -> list[Certificate]:
    times = run.times[ticks]
    first, last = times.min(initial=np.inf), times.max(initial=-np.inf)
    return [c for c in run.certificates if c.valid and first <= c.issued <= last]


def _median_radii(run: Run, ticks: slice) -> tuple[list[float] | None, float | None]:
    if not (certificates := _valid_certificates(run, ticks)):
        return None, None
    joints = np.concatenate([certificate.position_radius for certificate in certificates])
    hand = np.concatenate([certificate.hand_radius for certificate in certificates])
    return np.median(joints, axis=0).tolist(), float(np.median(hand))


def _timing(run: Run) -> Timing | None:
    seconds = run.step_seconds[np.isfinite(run.step_seconds)]
    if len(seconds) == 0:
        return None
    median, p99, longest = np.percentile(seconds, [50, 99, 100]).tolist()
    return Timing(median, p99, longest, len(run.missed_ticks), len(run.times), run.real_time)
