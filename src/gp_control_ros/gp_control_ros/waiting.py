"""Lets a coroutine wait for a service or a long computation, while the node's callbacks go on."""

import os
import signal
from collections.abc import Awaitable, Callable
from math import inf
from multiprocessing import Pipe
from time import monotonic
from traceback import print_exc
from typing import Any, TypeVar

from rclpy.client import Client
from rclpy.task import Future

from gp_control.errors import GpControlError
from gp_control_ros.node import BaseNode

POLL_PERIOD = 0.005
MAX_CHILDREN = 4

Result = TypeVar("Result")


class Waiter:
    """Waits on behalf of one node."""

    def __init__(self, node: BaseNode) -> None:
        self._waits: dict[Future, tuple[Callable[[], Any], float]] = {}
        self._node, self._children = node, 0
        self._timer = node.every(POLL_PERIOD, self._poll)
        self._timer.cancel()

    def serve(self, service_type: Any, name: str, answer: Callable[[Any], Awaitable[Any]]) -> None:
        """Offer a service whose response a coroutine returns.

        Jazzy's EventsExecutor takes no coroutine as a service's callback. So the callback passes
        the request on, and sending the response is what starts the work.
        """
        service: Any = self._node.create_service(service_type, name, lambda request, _: request)
        send = service.send_response

        async def respond(request: Any, header: Any) -> None:
            send(await answer(request), header)

        def start(request: Any, header: Any) -> None:
            assert self._node.executor
            self._node.executor.create_task(respond, request, header)

        service.send_response = start

    async def until(self, condition: Callable[[], Any], timeout: float = inf) -> bool:
        """Whether `condition` has come true within `timeout` seconds."""
        future: Future = Future()
        self._waits[future] = condition, monotonic() + timeout
        self._timer.reset()
        await future
        return bool(condition())

    async def ask(self, client: Client, request: Any, timeout: float) -> Any:
        """A service's response."""
        if await self.until(client.service_is_ready, 1.0):
            future = client.call_async(request)
            if await self.until(future.done, timeout):
                return future.result()
            client.remove_pending_request(future)
        raise GpControlError(f"The service {client.srv_name} does not answer.")

    async def compute(self, function: Callable[[], Result]) -> Result:
        """Call `function`, which must not use ROS, in a copy of this process as it is now.

        A thread would hold the interpreter's lock through compiled code, and see data change.
        """
        if self._children == MAX_CHILDREN:
            raise GpControlError(f"{MAX_CHILDREN} requests are being worked on. Ask again later.")
        receiver, sender = Pipe(duplex=False)
        if not (child := os.fork()):
            try:
                receiver.close()
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                os.nice(5)
                sender.send((function(), ""))
            except GpControlError as error:
                sender.send((None, str(error)))
            except Exception:
                print_exc()
            finally:
                os._exit(0)
        sender.close()
        self._children += 1
        try:
            await self.until(receiver.poll)
            result, problem = receiver.recv()
        except EOFError:
            problem = "The computation has failed. See the node's log."
        await self.until(lambda: os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT))
        os.waitpid(child, 0)
        self._children -= 1
        if problem:
            raise GpControlError(problem)
        return result

    def _poll(self) -> None:
        for future, (condition, deadline) in list(self._waits.items()):
            if condition() or monotonic() > deadline:
                del self._waits[future]
                future.set_result(None)
        if not self._waits:
            self._timer.cancel()
