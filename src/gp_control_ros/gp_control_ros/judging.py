"""The learner's share in `bound_monitor/certify`: what its model knows along a trajectory."""

from collections.abc import Callable

from gp_control_msgs.msg import ModelError
from gp_control_msgs.srv import JudgeModel

from gp_control.control.learner import Learner
from gp_control.control.trajectory import Trajectory
from gp_control.errors import GpControlError
from gp_control.storage.residency import Residency
from gp_control_ros import topics
from gp_control_ros.conversion import to_message, unpack_trajectory
from gp_control_ros.node import BaseNode
from gp_control_ros.waiting import Result, Waiter

FETCH_TIMEOUT, FETCH_TRIPS = 10.0, 4  # s to wait for leaves, and round trips on top


async def compute_along(
    trajectory: Trajectory,
    function: Callable[[], Result],
    waiter: Waiter,
    learner: Learner,
    residency: Residency,
) -> tuple[Result, str]:
    """`function`'s result once the leaves on the way are back from the store, and any remark."""
    leaves = learner.leaves_along(trajectory)
    residency.pinned |= leaves
    try:
        timeout = FETCH_TIMEOUT + FETCH_TRIPS * residency.delay
        back = await waiter.until(lambda: not residency.any_away(leaves), timeout)
        remark = "Some leaves did not come back from the store, or do not fit its budget."
        return await waiter.compute(function), "" if back else remark
    finally:
        residency.pinned -= leaves


def serve_model_error(node: BaseNode, learner: Learner, residency: Residency) -> None:
    """Offer the service that the monitor asks."""
    waiter = Waiter(node)

    async def answer(request: JudgeModel.Request) -> JudgeModel.Response:
        try:
            trajectory = unpack_trajectory(request)
            model_error, remark = await compute_along(
                trajectory, lambda: learner.model_error(trajectory), waiter, learner, residency
            )
        except GpControlError as error:
            return JudgeModel.Response(message=str(error))
        return JudgeModel.Response(
            success=True, message=remark, model_error=to_message(model_error, ModelError)
        )

    waiter.serve(JudgeModel, topics.JUDGE_MODEL, answer)
