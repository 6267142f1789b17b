"""A node of the tests' own, which takes part in a graph as a user's would."""

import os
from collections import defaultdict
from contextlib import contextmanager
from time import monotonic
from unittest.mock import patch

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from gp_control_ros import topics
from gp_control_ros.conversion import from_message
from gp_control_ros.dds import use_profile
from gp_control_ros.supervisor import Supervisor

PATIENCE = 300.0  # s. Only a hang takes this long: the first start compiles on a busy machine.


class Probe:
    """Keeps all that it hears, by topic name, and the newest diagnostics of each node."""

    def __init__(self, supervisor, context, log):
        self.supervisor, self.log = supervisor, log
        self.node = rclpy.create_node("probe", context=context)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.heard = defaultdict(list)
        self.health = {}
        self._subscribe(topics.DIAGNOSTICS, self._on_diagnostics)

    def listen(self, topic):
        """The list that the topic's messages, or their records, will be added to."""
        heard, record = self.heard[topic.name], topic.record
        self._subscribe(topic, lambda m: heard.append(from_message(record, m) if record else m))
        return heard

    def publisher(self, topic):
        """A publisher that somebody is listening to."""
        publisher = self.node.create_publisher(topic.message_type, topic.name, topic.qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def call(self, service_type, name, /, **request):
        client = self.node.create_client(service_type, name)
        self.until(client.service_is_ready)
        future = client.call_async(service_type.Request(**request))
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def until(self, condition):
        deadline = monotonic() + PATIENCE
        while not condition():
            assert monotonic() < deadline, self.log.read_text()
            for name, process in self.supervisor.processes.items():
                assert not process.poll(), f"{name} has failed:\n{self.log.read_text()}"
            self.executor.spin_once(0.05)

    def until_health(self, name, level, words=""):
        """Wait for the node to report this anew, and return its values."""
        self.health.pop(name, None)

        def reported():
            status = self.health.get(name)
            return status and status.level == level and words in status.message

        self.until(reported)
        return {pair.key: pair.value for pair in self.health[name].values}

    def kill(self, name):
        process = self.supervisor.processes.pop(name)
        process.kill()
        process.wait()

    def _subscribe(self, topic, callback):
        self.node.create_subscription(topic.message_type, topic.name, callback, topic.qos)

    def _on_diagnostics(self, message):
        for status in message.status:
            self.health[status.name.lstrip("/")] = status


@contextmanager
def probed(folder):
    """A probe in a new domain, whose `supervisor` starts nodes that log into `folder`."""
    log, context = folder / "nodes.log", rclpy.Context()
    with log.open("w") as output, Supervisor(output) as supervisor:
        options = {"signal_handler_options": SignalHandlerOptions.NO, "args": []}
        with patch.dict(os.environ):  # The nodes must set DDS up for themselves.
            use_profile()
            rclpy.init(context=context, domain_id=supervisor.domain, **options)
            probe = Probe(supervisor, context, log)
        try:
            yield probe
        finally:
            probe.executor.shutdown()
            probe.node.destroy_node()
            context.shutdown()
    assert "Traceback" not in log.read_text(), log.read_text()
