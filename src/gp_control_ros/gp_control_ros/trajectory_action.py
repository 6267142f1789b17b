"""The FollowJointTrajectory action, by which MoveIt drives the robot. It needs control_msgs."""

from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse
from trajectory_msgs.msg import JointTrajectoryPoint

from gp_control.arrays import Array
from gp_control.control.goal import Goal, GoalError, Outcome
from gp_control.control.signals import Ticks
from gp_control.errors import GpControlError, UnknownNameError
from gp_control_ros import topics
from gp_control_ros.conversion import to_nanoseconds, to_stamp

if TYPE_CHECKING:
    from gp_control_ros.trajectory_server import TrajectoryServerNode

Result = FollowJointTrajectory.Result


class TrajectoryAction:
    """Accepts every goal, so that its result can say what is wrong with it."""

    def __init__(self, node: "TrajectoryServerNode") -> None:
        self._node = node
        self._server = ActionServer(
            node,
            FollowJointTrajectory,
            topics.FOLLOW_ACTION,
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    async def _execute(self, handle: Any) -> FollowJointTrajectory.Result:
        node, request = self._node, handle.request
        try:
            path, end = map(self._tolerance, (request.path_tolerance, request.goal_tolerance))
            trajectory = await node.start(request.trajectory)
            late = to_nanoseconds(request.goal_time_tolerance) / 1e9
            joints, continuous = node.robot.joints, node.robot.continuous
            await self._watch(handle, Goal(joints, trajectory, path, end, late, continuous))
        except GpControlError as error:
            handle.abort()
            outcome = error.outcome if isinstance(error, GoalError) else Outcome.INVALID_GOAL
            return Result(error_code=int(outcome), error_string=str(error))
        if handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.succeed()
        return Result()

    async def _watch(self, handle: Any, goal: Goal) -> None:
        """Return at the goal, or when cancelled. A motion that ends early ends in a hold."""
        node, ours, reached = self._node, self._node.started, False
        batches: deque[Ticks] = deque()
        node.watchers.append(batches.append)
        try:
            while not (reached or handle.is_cancel_requested):
                patience = max(1.0, node.settings.state_timeout)
                if not await node.waiter.until(
                    lambda: batches or handle.is_cancel_requested, patience
                ):
                    raise GoalError(Outcome.PATH_TOLERANCE_VIOLATED, "The control steps stopped.")
                if node.started != ours:
                    raise GoalError(Outcome.INVALID_GOAL, "A later trajectory has replaced it.")
                while batches and not reached:
                    reached = goal.reached(ticks := batches.popleft())
                    handle.publish_feedback(_feedback(goal, ticks))
        finally:
            node.watchers.remove(batches.append)
            if not reached and node.started == ours:
                with suppress(GpControlError):  # A controller that is not tracking has stopped.
                    await node.hold()

    def _tolerance(self, entries: list[Any]) -> Array:
        """(2, n), of position and velocity. Whatever is not positive is no limit."""
        joints = self._node.robot.joints
        tolerance = np.zeros((2, len(joints)))
        for entry in entries:
            if entry.name not in joints:
                unknown = UnknownNameError("joint", entry.name, joints)
                raise GoalError(Outcome.INVALID_JOINTS, str(unknown))
            tolerance[:, joints.index(entry.name)] = entry.position, entry.velocity
        return np.where(tolerance > 0, tolerance, np.inf)


def _feedback(goal: Goal, ticks: Ticks) -> FollowJointTrajectory.Feedback:
    feedback = FollowJointTrajectory.Feedback(joint_names=list(goal.joints))
    feedback.header.stamp = to_stamp(ticks.times[-1])
    actual, error = np.array([ticks.positions[-1], ticks.velocities[-1]]), goal.errors(ticks)[-1]
    feedback.desired, feedback.actual, feedback.error = (
        JointTrajectoryPoint(positions=q.tolist(), velocities=v.tolist())
        for q, v in (actual + error, actual, error)
    )
    return feedback
