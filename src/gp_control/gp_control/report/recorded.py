"""A recording as the run that a report describes."""

from dataclasses import replace

import numpy as np

from gp_control.control.signals import Certificate
from gp_control.errors import FileError
from gp_control.files.recording import Recording
from gp_control.simulation.run import PAUSE, MemoryUse, Run

_COUNTS = ("samples_seen", "samples_kept", "samples_in_memory", "bytes_in_memory")


def recorded_run(recording: Recording) -> Run:
    """The steps that had a reference. There are laps if one periodic motion fills them all."""
    references = recording.steps["reference_position"]
    tracking = np.isfinite(references).all(axis=1)
    times = recording.times[tracking]
    if len(times) < 2:
        raise FileError(
            f"The controller tracked nothing in {recording.path}, so there is no error to report. "
            "--csv still exports its steps."
        )
    periods, unbroken = set(recording.periods), np.diff(times).max() <= PAUSE
    faults = [values["fault"] for values in recording.diagnostics if values.get("fault")]
    return Run(
        recording.path.resolve().name.removesuffix(".db3"),
        recording.robot,
        float(f"{1 / np.median(np.diff(times)):.3g}"),
        periods.pop() if len(periods) == 1 and unbroken else np.inf,
        times,
        recording.steps["position"][tracking],
        references[tracking],
        _until_replaced(recording.certificates),
        recording.arrivals,
        [use for use in _memory(recording) if use.time >= times[0]],
        fault=" ".join(dict.fromkeys(faults)),
        measured=True,
    )


def _until_replaced(certificates: list[Certificate]) -> list[Certificate]:
    """A certificate speaks of one reference, and ends when the monitor has seen the next."""
    ended: list[Certificate] = []
    change = np.inf
    for certificate in reversed(certificates):
        if ended and ended[-1].reference_id != certificate.reference_id:
            change = max(ended[-1].issued, certificate.issued)
        ended.append(replace(certificate, expiry=min(certificate.expiry, change)))
    return ended[::-1]


def _memory(recording: Recording) -> list[MemoryUse]:
    """From the learner's diagnostics, which are too sparse to say where data was lacking."""
    return [
        MemoryUse(time=float(report["time"]), **{name: int(report[name]) for name in _COUNTS})
        for report in recording.diagnostics
        if "samples_seen" in report
    ]
