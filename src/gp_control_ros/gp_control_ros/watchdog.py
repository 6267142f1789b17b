"""The watchdog node: supports the robot when the controller has died or hangs."""

from math import inf, isnan

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from gp_control.errors import InputError
from gp_control_ros.baton import WATCHDOG
from gp_control_ros.commanding import CommandingNode
from gp_control_ros.conversion import to_nanoseconds
from gp_control_ros.node import OK, Health

POLL_PERIOD = 0.004


class WatchdogNode(CommandingNode):
    """Silent until it takes the baton, and again once a controller has taken it back."""

    def __init__(self) -> None:
        super().__init__("watchdog", WATCHDOG, raw=True)
        if not self.baton:
            raise InputError("nodes.watchdog is false, so there is nothing to watch.")
        self.every(POLL_PERIOD, self.check_baton)

    def health(self) -> Health:
        if self.commanding:
            return self.supporting({})
        return Health(OK, "Standing by.", {})

    def hear(self, state: bytes) -> None:
        if self.commanding:
            message = deserialize_message(state, JointState)
            stamp = to_nanoseconds(message.header.stamp)
            self.answer(stamp, self.age(stamp), *self.states.read(message))

    def check_baton(self) -> None:
        baton, controller = self.baton, self.controller
        assert baton
        if baton.holder != WATCHDOG:
            self.stop_commanding()
        if failure := baton.failure(self.settings.state_timeout):
            baton.take()
            controller.resume()
            controller.stop(f"{failure} The watchdog has taken over.")
            controller.rewind()
            controller.take_over(baton.handover)
            self.time = -inf
            self.start_commanding()
            command = controller.handover.command  # It may have died before sending this.
            self.send(controller.support_torque() if isnan(command[0]) else command)
