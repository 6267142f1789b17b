"""The learner node's way to the data manager, and its services to save and load by name."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from gp_control_msgs.srv import Exchange, LoadModel, SaveModel
from rclpy.client import Client
from rclpy.executors import Executor
from rclpy.task import Future

from gp_control.control.learner import Learner
from gp_control.errors import InputError
from gp_control.storage.link import MAX_DELAY
from gp_control.storage.messages import Reply, Request
from gp_control.storage.residency import Residency
from gp_control_ros import topics
from gp_control_ros.conversion import from_message, to_message
from gp_control_ros.node import BaseNode

LAST_REPLY = 3.0  # s to wait for the last checkpoint at shutdown, beyond the round trip
IDLE = 1.0  # s without control steps after which the exchange goes on by the steady clock
IDLE_PERIOD = 0.2


class StoreClient:
    """Carries the requests of a `Residency`. `on_change` is called when `waiting` may have."""

    def __init__(
        self, node: BaseNode, learner: Learner, horizon: float, on_change: Callable[[], None]
    ) -> None:
        self.residency = Residency(node.config.storage, horizon, learner)
        self._node, self._on_change = node, on_change
        self._requests: dict[Future, float] = {}
        self._time, self._stepped = 0.0, monotonic()
        self._idle_time, self._logged = 0.0, ("", "")
        self._client: Client = node.create_client(Exchange, topics.EXCHANGE)
        node.serve(SaveModel, topics.SAVE_MODEL, self._save)
        node.serve(LoadModel, topics.LOAD_MODEL, self._load)
        node.every(IDLE_PERIOD, self._tend)

    @property
    def waiting(self) -> bool:
        """Whether a request is unanswered."""
        return bool(self._requests)

    def step(self, time: float) -> None:
        """Call it before each plan, with the time of the last control step."""
        self._time, self._stepped = time, monotonic()
        self._ask(self.residency.step(time + self._idle_time))

    def finish(self, executor: Executor) -> None:
        """Send the run's last request, and wait a little for the answer."""
        if sent := self._ask(self.residency.finish()):
            executor.spin_until_future_complete(sent, LAST_REPLY + self.residency.delay)
        confirmed = sent and (reply := sent.result()) and reply.place
        if (name := self.residency.naming.name) and not confirmed:
            self._node.get_logger().warning(f"The last checkpoint of {name} was not confirmed.")

    def _save(self, request: Any) -> str:
        self._require_store()
        self.residency.naming.save(request.name, replace=request.replace)
        return f"Saving as {request.name}. /diagnostics shows it as saved_as once it is on disk."

    def _load(self, request: Any) -> str:
        self._require_store()
        self.residency.naming.load(request.name)
        return f"Loading {request.name}. /diagnostics shows it as saved_as once it is in use."

    def _require_store(self) -> None:
        if not self.residency.settings.enabled:
            raise InputError("Models are kept in the leaf store, and storage.enabled is false.")
        if not self._client.service_is_ready():
            raise InputError("No data manager is running.")

    def _ask(self, request: Request | None) -> Future | None:
        """Send and forget: the residency asks again for whatever stays unanswered."""
        if request is None or not self._client.service_is_ready():
            return None
        future = self._client.call_async(to_message(request, Exchange.Request))
        self._requests[future] = monotonic()
        future.add_done_callback(self._on_reply)
        return future

    def _on_reply(self, future: Future) -> None:
        self._requests.pop(future, None)
        self.residency.receive(from_message(Reply, future.result()))
        self._on_change()

    def _tell(self) -> None:
        naming, logger = self.residency.naming, self._node.get_logger()
        if naming.notice not in ("", self._logged[0]):
            logger.warning(naming.notice)
        if naming.saved not in ("", self._logged[1]):
            logger.info(f"The model in use is {naming.saved}.")
        self._logged = naming.notice, naming.saved

    def _tend(self) -> None:
        self._tell()
        if monotonic() - self._stepped > IDLE:
            self._idle_time += IDLE_PERIOD
            self._ask(self.residency.step(self._time + self._idle_time))
        for future, sent_at in list(self._requests.items()):
            if monotonic() - sent_at > MAX_DELAY:
                self._client.remove_pending_request(future)
                del self._requests[future]
                self._on_change()
