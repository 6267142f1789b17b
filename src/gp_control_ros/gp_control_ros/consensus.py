"""The consensus node: one agent of a fleet, which hears its own plant and its neighbours."""

from functools import partial
from math import inf

from gp_control.cooperative.agent import LEADER, Agent
from gp_control.cooperative.example import sector_model
from gp_control.cooperative.signals import Command, Gossip, Motion
from gp_control.errors import UnknownNameError
from gp_control.regression.loggp import LoGGP
from gp_control_ros import fleet_topics
from gp_control_ros.fleet_graph import AGENT
from gp_control_ros.node import ERROR, OK, WARN, Health, ReportingNode
from gp_control_ros.ros_parameters import declare


class ConsensusNode(ReportingNode):
    """Steps once for each state. Its node name, `agent_0` and so on, says which agent it is.

    It waits for nobody, except in lockstep: then for all that its sources said at the last step.
    """

    real_time = True

    def __init__(self) -> None:
        super().__init__("consensus")
        fleet = self.config.fleet
        declare(self, (fleet,))
        names = [f"{AGENT}{index}" for index in range(fleet.size)]
        if self.get_name() not in names:
            raise UnknownNameError("agent (set it with -r __node:=NAME)", self.get_name(), names)
        index = names.index(self.get_name())
        model = LoGGP.load(fleet.model) if fleet.model else sector_model(index, fleet.size)
        self._agent = Agent(index, model, fleet)
        self._names = dict(enumerate(names)) | {LEADER: "the leader"}
        self._heard = dict.fromkeys(self._agent.sources, -inf)
        self._waiting: Motion | None = None
        self._command: Command | None = None
        self._fed = False  # Whether a state has come since the last report of health.

        self._send_command = self.sender(fleet_topics.command(index))
        self._send_gossip = {}
        for source in self._agent.sources:
            if source == LEADER:
                self.listen(fleet_topics.LEADER_MOTION, partial(self._on_news, source))
            else:
                self.listen(fleet_topics.gossip(source, index), partial(self._on_news, source))
                self._send_gossip[source] = self.sender(fleet_topics.gossip(index, source))
        self.listen(fleet_topics.state(index), self._on_state)

    def health(self) -> Health:
        agent, command, fed = self._agent, self._command, self._fed
        self._fed = False
        values = {"prediction": command.prediction if command else "", "samples": len(agent.model)}
        if not fed:
            return Health(ERROR if command else WARN, "No states are coming in.", values)
        if agent.holding:
            return Health(ERROR, "No news of the leader: holding this position.", values)
        if silent := ", ".join(self._names[source] for source in agent.silent):
            return Health(WARN, f"Going on without {silent}.", values)
        if agent.softening < 0.9:
            return Health(WARN, "States come slower than fleet.rate: the gains are cut.", values)
        return Health(OK, "Following the leader.", values)

    def _on_news(self, source: int, message: Gossip | Motion) -> None:
        self._agent.hear(source, message)
        self._heard[source] = message.time
        self._step_if_ready()

    def _on_state(self, motion: Motion) -> None:
        self._fed = True
        if self._command and motion.time == self._command.time:
            self._send_command(self._command)  # The plant is asking again.
        else:
            self._waiting = motion
            self._step_if_ready()

    def _step_if_ready(self) -> None:
        behind = min(self._heard.values()) < self._agent.time
        if self._waiting is None or (behind and self.simulator_settings.lockstep):
            return
        motion, self._waiting = self._waiting, None
        self._command = self._agent.step(motion.time, motion.state)
        self._send_command(self._command)
        for neighbour, gossip in self._agent.gossip.items():
            self._send_gossip[neighbour](gossip)
