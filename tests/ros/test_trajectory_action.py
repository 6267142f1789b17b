"""FollowJointTrajectory, as MoveIt calls it. Skipped where control_msgs is not installed."""

from importlib.util import find_spec

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient
from ros_driver import Driver
from ros_probe import probed

from gp_control.config import Config
from gp_control.control.trajectory import Trajectory
from gp_control_ros import graph, topics
from gp_control_ros.joint_messages import write_trajectory

DRIVER = {"driver.gravity": "commanded", "driver.measure": "rate"}
NODES = {"config": "arm", "nodes.state_timeout": "600", "nodes.realtime_priority": "0"}


@pytest.mark.skipif(not find_spec("control_msgs"), reason="control_msgs is not installed")
def test_goals_succeed_fail_with_their_codes_and_can_be_cancelled(tmp_path):
    from control_msgs.action import FollowJointTrajectory
    from control_msgs.msg import JointTolerance

    with probed(tmp_path) as probe:
        for process in graph.robot(DRIVER | NODES | {"namespace": "arm"}).nodes:
            if process.executable in ("controller", "watchdog", "trajectory_server"):
                probe.supervisor.start(process)
        driver, feedback = Driver(probe, Config.load("arm").updated(DRIVER), "arm"), []
        client = ActionClient(probe.node, FollowJointTrajectory, f"arm/{topics.FOLLOW_ACTION}")
        probe.until(client.server_is_ready)
        driver.enable()
        driver.run(0.3)

        def finish(future):
            while not future.done():
                driver.run(0.005)
            return future.result()

        def send(offset, joints=driver.robot.joints, **options):
            message = write_trajectory(Trajectory([0.5], [driver.pose + offset]), joints)
            goal = FollowJointTrajectory.Goal(trajectory=message, **options)
            return finish(client.send_goal_async(goal, feedback.append))

        def code(handle):
            return finish(handle.get_result_async()).result.error_code

        assert finish(send(0.2).get_result_async()).status == GoalStatus.STATUS_SUCCEEDED
        np.testing.assert_allclose(driver.plant.position, driver.pose + 0.2, atol=0.04)
        assert feedback[-1].feedback.desired.positions == pytest.approx(driver.pose + 0.2)
        tight = [JointTolerance(name="joint4", position=1e-4)]
        assert code(send(9.0)) == -1
        assert code(send(0.0, list("abcdefg"))) == -2
        assert code(send(0.0, path_tolerance=tight)) == -4
        late = Duration(nanosec=10**8)
        assert code(send(0.0, goal_tolerance=tight, goal_time_tolerance=late)) == -5

        replaced, cancelled = send(0.1), send(0.3)
        assert code(replaced) == -1
        finish(cancelled.cancel_goal_async())
        assert finish(cancelled.get_result_async()).status == GoalStatus.STATUS_CANCELED
        assert driver.run(1.0)[-1, 0] < driver.pose[0] + 0.2
        client.destroy()
