"""Runs a graph's processes without `ros2 launch`, and leaves none behind."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from time import sleep
from typing import IO, Any, Self

from gp_control.errors import GpControlError, InputError
from gp_control_ros.graph import LOOPBACK, PACKAGE, Graph, Process
from gp_control_ros.process import SUPERVISOR

DOMAINS = range(215, 233)
"""The highest domain ids. Their ports lie above Linux's ephemeral ones, and few people use them."""
PATIENCE = 5.0  # s between asking a node to end and killing it


class NodeError(GpControlError):
    """A node has ended before its time."""


class Supervisor:
    """A context in which nodes run, on loopback and in a DDS domain of their own.

    Args:
        output: The file that takes the nodes' logs. Default: this process's own output.
    """

    def __init__(self, output: IO[Any] | None = None) -> None:
        self._output = output
        self._lock = socket.socket(socket.AF_UNIX)
        self.domain = _claim_domain(self._lock)
        self.processes: dict[str, subprocess.Popen] = {}
        self.environment = {
            **os.environ,
            **LOOPBACK,
            SUPERVISOR: str(os.getpid()),
            "ROS_DOMAIN_ID": str(self.domain),
            "RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}",
            "RCUTILS_LOGGING_USE_STDOUT": "1",
            "RCUTILS_LOGGING_BUFFERED_STREAM": "0",
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE)
            process.kill()
            process.wait()
        self._lock.close()

    def start(self, process: Process, **streams: Any) -> subprocess.Popen:
        """Start one node. It ends when this process does, even by `kill -9`."""
        program = [sys.executable, "-m", PACKAGE, process.executable]
        options = ["--ros-args", "--disable-external-lib-logs"]
        self.processes[process.name or process.executable] = started = subprocess.Popen(
            [*program, *options, *process.arguments],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            process_group=0,  # Ctrl-C comes here only, and is passed on once.
            **{"stdout": self._output, "stderr": self._output, **streams},
        )
        return started

    def check(self, graph: Graph) -> None:
        """Raise what the graph's check has to say."""
        check = self.start(graph.check, stderr=subprocess.PIPE, text=True)
        message = check.communicate()[1].strip()
        del self.processes[graph.check.executable]
        if check.returncode:
            raise InputError(message.removeprefix("error: "))

    def launch(self, graph: Graph, shown: str = "") -> None:
        """Start the graph's nodes. The one called `shown` writes to this process's own stderr."""
        for process in graph.nodes:
            self.start(process, **({"stderr": None} if process.executable == shown else {}))

    def wait(self, last: str) -> None:
        """Wait until the node called `last` has finished. No other may end before it."""
        while True:
            for name, process in self.processes.items():
                if (status := process.poll()) is None:
                    continue
                if name == last and status == 0:
                    return
                how = signal.Signals(-status).name if status < 0 else f"status {status}"
                raise NodeError(f"The node {name} ended early, with {how}.")
            sleep(0.1)


def _claim_domain(lock: socket.socket) -> int:
    """A domain that neither the user nor another supervisor is in, while `lock` stays open."""
    for domain in DOMAINS:
        if str(domain) != os.environ.get("ROS_DOMAIN_ID"):
            with suppress(OSError):
                lock.bind(f"\0gp_control_domain_{domain}")
                return domain
    raise GpControlError(f"{len(DOMAINS)} simulations are running already. End one of them.")
