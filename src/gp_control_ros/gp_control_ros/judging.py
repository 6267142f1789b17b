"""The learner's share in `bound_monitor/certify`: what its model knows along a trajectory."""

from gp_control_msgs.msg import ModelError
from gp_control_msgs.srv import JudgeModel

from gp_control.control.learner import Learner
from gp_control.errors import GpControlError
from gp_control.storage.residency import Residency
from gp_control_ros import topics
from gp_control_ros.conversion import to_message, unpack_trajectory
from gp_control_ros.node import BaseNode
from gp_control_ros.waiting import Waiter

FETCH_TIMEOUT = 10.0  # s


def serve_model_error(node: BaseNode, learner: Learner, residency: Residency) -> None:
    """Answer once the leaves on the way are back from the store."""
    waiter = Waiter(node)

    async def answer(request: JudgeModel.Request) -> JudgeModel.Response:
        leaves: set[int] = set()
        try:
            trajectory = unpack_trajectory(request)
            leaves = learner.leaves_along(trajectory)
            residency.pinned |= leaves
            back = await waiter.until(lambda: not residency.any_away(leaves), FETCH_TIMEOUT)
            model_error = await waiter.compute(lambda: learner.model_error(trajectory))
        except GpControlError as error:
            return JudgeModel.Response(message=str(error))
        finally:
            residency.pinned -= leaves
        remark = "Some leaves did not come back from the store, or do not fit its budget."
        return JudgeModel.Response(
            success=True,
            message="" if back else remark,
            model_error=to_message(model_error, ModelError),
        )

    waiter.serve(JudgeModel, topics.JUDGE_MODEL, answer)
