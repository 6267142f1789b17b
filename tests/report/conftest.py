"""Runs and certificates made by hand, so that every figure is known."""

import numpy as np
import pytest

from gp_control.control.signals import Certificate
from gp_control.simulation.run import Run


@pytest.fixture
def make_run(two_link):
    def make_run(errors, certificates=(), start=0.0, **more):
        """Three laps of 1 s at 100 Hz. `errors` broadcasts to (300, 2)."""
        times, targets = start + np.arange(300) / 100, np.zeros((300, 2))
        more = {"name": "test", "robot": two_link, "certificates": list(certificates)} | more
        states = {"positions": targets + errors, "reference_positions": targets}
        return Run(rate=100.0, lap=1.0, times=times, **states, **more)

    return make_run


@pytest.fixture
def certificate():
    def certificate(issued, expiry, radius=(0.01, 0.01), hand=1.0, reason="", assumptions=()):
        """`radius` is at its start and at its end, for both joints."""
        head = not reason, reason, 0.01, list(assumptions), 1, 1, issued, expiry
        joints = np.zeros((2, 2)), np.column_stack([radius, radius])
        return Certificate(
            *head, np.array([issued, expiry]), *joints, np.zeros((2, 3)), np.full(2, hand)
        )

    return certificate
