"""The data manager node: the SQLite leaf store behind services. It needs no robot model."""

from gp_control_msgs.msg import StoredModel
from gp_control_msgs.srv import DeleteModel, Exchange, ListModels
from rclpy.executors import Executor
from rclpy.task import Future

from gp_control.errors import GpControlError
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.messages import Request
from gp_control_ros import topics
from gp_control_ros.conversion import from_message, to_message
from gp_control_ros.node import ERROR, OK, Health, ReportingNode
from gp_control_ros.ros_parameters import declare

LINGER = 0.5  # s for which it still answers a learner that was stopped along with it


class DataManagerNode(ReportingNode):
    """Stores leaves and hands them back, for any number of learners."""

    def __init__(self) -> None:
        super().__init__("data_manager")
        declare(self, (self.config.storage,))
        self._store = LeafStore(self.config.storage.database_path)
        self._stored = self._fetched = 0
        self._error = ""
        self.create_service(Exchange, topics.EXCHANGE, self._on_exchange)
        self.create_service(ListModels, topics.LIST_MODELS, self._on_list)
        self.serve(DeleteModel, topics.DELETE_MODEL, self._delete)

    def run(self, executor: Executor) -> None:
        with self._store:
            super().run(executor)
            executor.spin_until_future_complete(Future(), LINGER)

    def health(self) -> Health:
        values = {
            "database": self.config.storage.database_path,
            "leaves_stored": self._stored,
            "leaves_fetched": self._fetched,
        }
        return Health(ERROR if self._error else OK, self._error or "Serving leaves.", values)

    def _on_exchange(self, request: Exchange.Request, _: Exchange.Response) -> Exchange.Response:
        reply = self._store.exchange(from_message(Request, request))
        self._stored += bool(reply.place) * len(request.put)
        self._fetched += len(reply.leaves)
        self._error = "" if reply.refused else reply.error
        return to_message(reply, Exchange.Response)

    def _delete(self, request: DeleteModel.Request) -> str:
        robot = request.robot or self.config.storage.robot
        self._store.delete(robot, request.name)
        return f"Deleted {robot}/{request.name}."

    def _on_list(self, _: ListModels.Request, response: ListModels.Response) -> ListModels.Response:
        try:
            response.models = [to_message(model, StoredModel) for model in self._store.models()]
        except GpControlError as error:
            response.error = str(error)
        return response
