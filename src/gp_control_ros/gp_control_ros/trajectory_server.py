"""The trajectory server: reads, checks and certifies motions, away from the control loop."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from gp_control_msgs.srv import Certify, Follow, FollowFile
from rclpy.client import Client
from trajectory_msgs.msg import JointTrajectory

from gp_control.arrays import Array, per_joint
from gp_control.control.kinematics import follow_hand
from gp_control.control.limits import Limits
from gp_control.control.reference import check_trajectory, sample
from gp_control.control.signals import Reference, Ticks
from gp_control.control.trajectory import Trajectory
from gp_control.control.watch import not_tracking
from gp_control.control.waypoints import approach_time, shifted
from gp_control.errors import GpControlError, InputError
from gp_control.files import trajectory_csv
from gp_control.files.hand_csv import read_hand_path
from gp_control_ros import topics
from gp_control_ros.conversion import pack_trajectory, to_nanoseconds
from gp_control_ros.joint_messages import read_trajectory, write_trajectory
from gp_control_ros.node import BaseNode
from gp_control_ros.ros_parameters import declare
from gp_control_ros.waiting import Waiter

CONTROLLER_TIMEOUT, MONITOR_TIMEOUT = 5.0, 300.0  # s


class TrajectoryServerNode(BaseNode):
    """Every kind of request becomes a JointTrajectory, and takes the same way.

    Attributes:
        started: How many motions have been handed over. Each replaces the one before.
        watchers: Are called with every batch of ticks.
    """

    def __init__(self) -> None:
        super().__init__("trajectory_server")
        robot = self.build_robot()
        self.robot = Limits.of(robot, self.config.control).narrow(robot)
        self._set_tolerance(self.settings.certify_within)
        declare(self, (self.settings,), {"nodes.certify_within": self._set_tolerance})
        Trajectory([0.0, 1.0], np.zeros((2, 1))).sample(0.0)  # Loads SciPy and compiled code now.
        self.waiter, self.started, self._requests = Waiter(self), 0, 0
        self.watchers: list[Callable[[Ticks], None]] = []
        self._reference: Reference | None = None
        self._ticks: Ticks | None = None

        self._controller: Client = self.create_client(Follow, topics.FOLLOW)
        self._monitor: Client = self.create_client(Certify, topics.CERTIFY)
        self.listen(topics.REFERENCE, lambda reference: setattr(self, "_reference", reference))
        self.listen(topics.TICKS, self._on_ticks)
        self.listen(topics.TRAJECTORY, self._on_trajectory)
        self._serve_file(topics.FOLLOW_CSV, self._read_joints)
        self._serve_file(topics.FOLLOW_HAND_CSV, self._read_hand)
        if find_spec("control_msgs"):
            from gp_control_ros.trajectory_action import TrajectoryAction

            self._action = TrajectoryAction(self)

    async def start(self, message: JointTrajectory) -> Trajectory:
        """Have the controller follow `message`, and return the motion on its clock."""
        robot, (now, present) = self.robot, self._present()
        trajectory = read_trajectory(message, robot.joints, now, present[0], robot.continuous)
        check_trajectory(robot, trajectory)
        self._requests = request = self._requests + 1
        if self._tolerance.any():
            await self._certify(trajectory, now, present)
            if request != self._requests:
                raise InputError("A later trajectory came while this one was being certified.")
            self._check_start(trajectory, now, self._present()[1])
        return await self._hand_over(trajectory, now, not to_nanoseconds(message.header.stamp))

    async def hold(self) -> None:
        """Brake, and return to where the reference is now."""
        now, present = self._present()
        await self._hand_over(Trajectory.hold(present[0]), now, from_now=True)

    def _present(self) -> tuple[float, Array]:
        """The last step's time, and the reference's state (3, n) then."""
        if not (self._ticks and self._reference) or not_tracking(self._ticks):
            raise InputError(f"The controller is not tracking. Call {topics.ENABLE} first.")
        return float(self._ticks.times[-1]), sample(self._reference, self._ticks.times[-1:])[0]

    async def _certify(self, trajectory: Trajectory, now: float, present: Array) -> None:
        self._check_start(trajectory, now, present)
        message = write_trajectory(shifted(trajectory, -trajectory.times[0]), self.robot.joints)
        request = Certify.Request(trajectory=message, tolerance=self._tolerance.tolist())
        verdict = await self.waiter.ask(self._monitor, request, MONITOR_TIMEOUT)
        if not verdict.feasible:
            raise InputError(f"It is not certified for nodes.certify_within. {verdict.explanation}")

    def _check_start(self, trajectory: Trajectory, now: float, present: Array) -> None:
        """A verdict is for a start on the trajectory, not for a blend into it."""
        offset = np.array(trajectory.sample(now)[:2]) - present[:2]
        offset[0] -= 2 * np.pi * np.round(offset[0] / (2 * np.pi)) * self.robot.continuous
        assert self._reference
        if np.any(abs(offset[0]) + abs(offset[1]) / self._reference.bandwidth > self._tolerance):
            raise InputError("To be certified, it must start at the present position and speed.")

    async def _hand_over(self, trajectory: Trajectory, now: float, from_now: bool) -> Trajectory:
        request = pack_trajectory(trajectory, Follow.Request, asked=now, from_now=from_now)
        response = await self.waiter.ask(self._controller, request, CONTROLLER_TIMEOUT)
        if not response.success:
            raise InputError(response.message)
        self.started += 1
        return shifted(trajectory, response.shift)

    def _on_ticks(self, ticks: Ticks) -> None:
        self._ticks = ticks
        for watch in self.watchers:
            watch(ticks)

    def _on_trajectory(self, message: JointTrajectory) -> None:
        async def start() -> None:
            try:
                await self.start(message)
            except GpControlError as error:
                self.get_logger().error(f"Rejected a trajectory: {error}")

        assert self.executor
        self.executor.create_task(start)

    def _serve_file(self, name: str, read: Callable[[str, Array], Trajectory]) -> None:
        async def answer(request: FollowFile.Request) -> FollowFile.Response:
            try:
                pose = self._present()[1][0]
                trajectory = read(request.path, pose)
                trajectory = shifted(trajectory, approach_time(self.robot, pose, trajectory))
                await self.start(write_trajectory(trajectory, self.robot.joints))
            except GpControlError as error:
                return FollowFile.Response(message=str(error))
            return FollowFile.Response(
                success=True, message=f"It takes {trajectory.times[-1]:.3g} s."
            )

        self.waiter.serve(FollowFile, name, answer)

    def _read_joints(self, path: str, _: Array) -> Trajectory:
        return trajectory_csv.read_trajectory(path, self.robot)

    def _read_hand(self, path: str, pose: Array) -> Trajectory:
        return follow_hand(self.robot, read_hand_path(path), pose)

    def _set_tolerance(self, value: Any) -> None:
        checked = replace(self.settings, certify_within=value).certify_within
        self._tolerance = per_joint("nodes.certify_within", checked, self.robot.joints)
