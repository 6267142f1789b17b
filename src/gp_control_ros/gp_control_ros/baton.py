"""A page of shared memory that says who commands the robot: the controller, or its watchdog.

Only the holder publishes, and it leaves here what the other would need to go on. So the two never
fight, and the watchdog needs no message to tell a dead controller from one that is a tick late.
"""

import fcntl
import mmap
import os
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from gp_control.control.controller import Handover
from gp_control.errors import GpControlError

NOBODY, CONTROLLER, WATCHDOG = range(3)
_HOLDER, _PID = 0, 3  # Between them lies each role's last sign of life, on the steady clock.
_PF_EXITING = 4


class Baton:
    """Opens the page of the robot called `name` in a `role`, which no other process may have.

    Attributes:
        handover: Arrays in the page, of the sizes of those in `like`.
    """

    def __init__(self, name: str, role: int, like: Handover) -> None:
        self._role, self._opened = role, monotonic()
        ends = np.cumsum([_PID + 1, *map(len, like)])
        digest = sha256(f"{os.getuid()} {name} {ends}".encode()).hexdigest()[:16]
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        self._file = os.open(f"/dev/shm/gp_control_{digest}", flags, 0o600)
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, role)
        except OSError:
            raise GpControlError(
                f"This node runs already in {name}. Give each robot a namespace of its own."
            ) from None
        os.ftruncate(self._file, 8 * int(ends[-1]))
        header, *arrays = np.split(np.frombuffer(mmap.mmap(self._file, 0)), ends[:-1])
        self._header: Any = header.data  # Indexing it is faster than indexing the array.
        self.handover = Handover(*arrays)
        if self._header[_HOLDER] == role:  # An earlier run's.
            self._header[_HOLDER] = NOBODY
        if role == CONTROLLER:
            self._header[_PID] = os.getpid()
        self.beat()

    @property
    def holder(self) -> float:
        """The role that may publish."""
        return self._header[_HOLDER]

    def take(self) -> None:
        """Become the holder."""
        self.beat()
        self._header[_HOLDER] = self._role

    def beat(self) -> None:
        """Give a sign of life."""
        self._header[self._role] = monotonic()

    def silence(self, role: int) -> float:
        """Seconds since that role's last sign of life."""
        return monotonic() - self._header[role]

    def write(self, handover: Handover) -> None:
        """Leave the present state for the other role."""
        for shared, own in zip(self.handover, handover, strict=True):
            shared[:] = own
        self._header[self._role] = monotonic()

    def failure(self, timeout: float) -> str:
        """How a controller that held the baton in this process's time has failed, or empty."""
        if self.holder != CONTROLLER or self._header[CONTROLLER] < self._opened:
            return ""
        try:  # Linux sets this flag before it frees the memory, which takes many milliseconds.
            status = Path(f"/proc/{self._header[_PID]:.0f}/stat").read_bytes()
            ended = int(status.rpartition(b")")[2].split()[6]) & _PF_EXITING
        except (FileNotFoundError, ProcessLookupError):
            ended = True
        if ended:
            return "The controller has ended."
        return f"The controller hung for {timeout:g} s." * (self.silence(CONTROLLER) > timeout)
