"""Who runs first when the nodes share a few cores."""

import os
from contextlib import suppress
from pathlib import Path

NICENESS = 10


def take_priority(priority: int) -> bool:
    """Put all of this process's threads before ordinary ones. Returns whether the user may."""
    allowed = False
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            os.sched_setscheduler(int(thread.name), os.SCHED_FIFO, os.sched_param(priority))
            allowed = True
    return allowed


def give_way() -> None:
    """Put this thread last. Those that DDS has started stay as they are."""
    os.nice(NICENESS)
