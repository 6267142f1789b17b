"""Who runs first when the nodes share a few cores.

To send over shared memory, DDS takes a lock that the receiver needs. A slow node that is pushed
aside while it holds one stalls the controller for milliseconds. So whatever sends runs at the
control loop's priority: every node's DDS threads, and a slow node itself while it publishes.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


def take_priority(priority: int, *, real_time: bool) -> bool:
    """Put this process's threads first, but last the main one unless it is `real_time`.

    Returns whether the user may have a real-time priority.
    """
    threads = {int(thread.name) for thread in Path("/proc/self/task").glob("*")}
    if not real_time:
        threads.discard(os.getpid())
        os.nice(10)  # On Linux, this thread only.
    allowed = False
    for thread in threads:
        with suppress(OSError):
            os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(priority))
            allowed = True
    return allowed


def publish_at(priority: int, publish: Callable[[Any], None], message: Any) -> None:
    """Publish from a slow node's main thread, at a real-time priority for that moment."""
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    try:
        publish(message)
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
