"""A run's progress on standard error: one live line in a terminal, else a line now and then."""

import shutil
import sys

from gp_control.control.signals import Certificate

_LINES_IN_A_LOG = 10


class Progress:
    """Shows how far a run of `duration` seconds has come."""

    def __init__(self, duration: float) -> None:
        self._duration = duration
        self._live = sys.stderr.isatty()
        self._lines = 0

    def show(self, time: float, rms_error: float, certificate: Certificate | None) -> None:
        """Report the recent error, rad, and the newest certificate."""
        tube = "no certificate"
        if certificate and certificate.valid:
            tube = f"tube at most {certificate.position_radius.max() * 1e3:.1f} mrad"
        elif certificate:
            tube += f": {certificate.reason}"
        line = f"{time:5.1f} / {self._duration:g} s   error {rms_error * 1e3:7.3f} mrad   {tube}"
        due = int(_LINES_IN_A_LOG * time / self._duration)
        if self._live:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{line[:width]}\x1b[K", end="", file=sys.stderr, flush=True)
        elif due > self._lines:
            print(line, file=sys.stderr, flush=True)
            self._lines = due

    def close(self) -> None:
        """Clear the live line."""
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
