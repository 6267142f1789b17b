"""A robot's driver, played by the test: a plant behind the topics of ros2_control."""

from math import nan
from time import monotonic

import numpy as np
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from gp_control.control.trajectory import Trajectory
from gp_control.simulation.plant import Plant
from gp_control_ros import topics
from gp_control_ros.conversion import to_nanoseconds, to_stamp
from gp_control_ros.joint_messages import answered_stamp

EPOCH = 1000.0  # s, on the driver's own clock


class Driver:
    """Lists its joints backwards beside a finger, and keeps the last torque for ever."""

    def __init__(self, probe, config, namespace):
        self.probe, self.namespace, self.config = probe, namespace, config
        self.robot = config.build_robot()
        self.pose = np.array(config.reference.centre)
        self.plant = Plant(self.robot, config.plant, Trajectory.hold(self.pose))
        self.time, self.period = EPOCH, 0.001
        self.commands = self.listen(topics.COMMANDS._replace(qos=5000))
        self._states = self.publisher(topics.JOINT_STATES._replace(name=config.driver.states_topic))

    def listen(self, topic):
        return self.probe.listen(topic._replace(name=f"{self.namespace}/{topic.name}"))

    def publisher(self, topic):
        return self.probe.publisher(topic._replace(name=f"{self.namespace}/{topic.name}"))

    def call(self, name, service_type=Trigger, **request):
        return self.probe.call(service_type, f"{self.namespace}/{name}", **request)

    def set(self, node, name, value):
        change = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(f"{node}/set_parameters", SetParameters, parameters=change).results[0]

    def until_health(self, node, *what):
        return self.probe.until_health(f"{self.namespace}/{node}", *what)

    def send(self, q=None, v=None, effort=None):
        """Publish the next state, by default the plant's."""
        if q is None:
            q, v = self.plant.measure()
        self.time += self.period
        state = JointState(name=["finger", *self.robot.joints[::-1]])
        state.position, state.velocity = [0.0, *q[::-1]], [nan, *v[::-1]]
        state.effort = [] if effort is None else [nan, *effort[::-1]]
        state.header.stamp = to_stamp(self.time)
        self._states.publish(state)
        return state

    def stream(self, states, **options):
        """Publish states that nobody needs to answer."""
        for _ in range(states):
            self.send(**options)
            self.pause(0.0005)

    def pause(self, seconds):
        end = monotonic() + seconds
        while (left := end - monotonic()) > 0:
            self.probe.executor.spin_once(left)

    def enable(self, words="Enabled"):
        """Publish states until the answer to enabling has `words`."""
        for _ in range(200):
            self.stream(100)
            if words in (response := self.call(topics.ENABLE)).message:
                return response
        raise AssertionError(response.message)

    def ask(self, q=None, v=None):
        """The command that answers the next state. It is best effort, so it may need repeating."""
        state = self.send(q, v)
        stamp, before = to_nanoseconds(state.header.stamp), len(self.commands)

        def answers():
            return [c for c in self.commands[before:] if answered_stamp(c) == stamp]

        for _ in range(100):
            repeat = monotonic() + 0.3
            self.probe.until(lambda repeat=repeat: answers() or monotonic() > repeat)
            if answers():
                return np.array(answers()[0].data)
            self._states.publish(state)
        raise AssertionError(self.probe.log.read_text())

    def run(self, seconds):
        """Close the loop in lockstep, and return the plant's positions."""
        positions = []
        for _ in range(round(seconds * 1000)):
            positions.append(self.plant.position.copy())
            self.plant.step(self.ask() + self.own_torque())
        return np.array(positions)

    def own_torque(self):
        return self.robot.gravity(self.plant.position) * self.config.driver.adds_gravity

    def check_limits(self, step):
        """Every command that was ever published, by whichever node."""
        commands = np.array([command.data for command in self.commands])
        assert np.all(abs(commands) <= self.robot.effort_limit)
        assert np.all(abs(np.diff(commands, axis=0)) <= step + 1e-9)
