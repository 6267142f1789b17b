"""One agent of a fleet: its model, its side of the consensus, and its control law."""

from collections import deque
from collections.abc import Callable
from math import ceil, inf
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array
from gp_control.bounds.checks import shaped
from gp_control.cooperative.consensus import Consensus, pooled_mean, to_share
from gp_control.cooperative.law import RATE_MARGIN, FollowerLaw, advance
from gp_control.cooperative.network import Network
from gp_control.cooperative.settings import FleetSettings
from gp_control.cooperative.signals import Command, Gossip, Motion
from gp_control.errors import InputError

if TYPE_CHECKING:
    from gp_control.regression.loggp import LoGGP

LEADER = -1
Known = Callable[[Array], float]


def checked_law(settings: FleetSettings, network: Network) -> FollowerLaw:
    """The settings' law, if it works at their rate."""
    law = FollowerLaw(settings.control_gain, settings.error_filter)
    law.check_rate(network, settings.rate)
    if settings.timeout <= RATE_MARGIN / settings.rate:
        raise InputError(
            f"fleet.timeout must last more than two steps, {RATE_MARGIN / settings.rate:g} s."
        )
    return law


class Agent:
    """Law (5.55) for a plant whose last state obeys ẋ = drift(x) + input_gain(x)·u + f(x):

        u = (gains·ε − drift(x) − μ̂)/input_gain(x),

    where μ̂ pools the predictions of f that all agents make at their own states. A step uses only
    messages from before its own time, carried forward to it, so their order of arrival does not
    matter. An agent that has no news of the leader by any path holds its position.

    Args:
        index: Its number in the graph.
        model: Its own model of f. It may go on learning.
        network: A graph with any weights, in place of the one in `settings`.

    Attributes:
        sources: Its neighbours, and `LEADER` if it hears the leader.
        silent: Those of them that it has not heard within the timeout.
        softening: The factor on its gains, below 1 while states come too slowly for them.
        gossip: What to send to each neighbour after a step.
    """

    def __init__(
        self,
        index: int,
        model: "LoGGP",
        settings: FleetSettings,
        *,
        network: Network | None = None,
        drift: Known = lambda _: 0.0,
        input_gain: Known = lambda _: 1.0,
    ) -> None:
        network = network or Network.from_settings(settings)
        self.model, self.law = model, checked_law(settings, network)
        if (model.inputs, model.outputs, model.trend_size) != (self.law.states, 1, 0):
            raise InputError(
                f"The model must map {self.law.states} states to one output, with no trend. It has "
                f"{model.inputs} inputs, {model.outputs} outputs and a trend of {model.trend_size}."
            )
        self._consensus = Consensus(network, index, settings.consensus_gain, settings.rate)
        self._weights = {i: network.adjacency[index, i] for i in network.neighbours(index)}
        if network.hears_leader[index]:
            self._weights[LEADER] = 1.0
        self.sources = list(self._weights)
        self._drift, self._input_gain = drift, input_gain
        self._period, self._timeout = 1 / settings.rate, settings.timeout
        self._leader_timeout = settings.timeout + network.size * self._period
        backlog = ceil(settings.timeout * settings.rate)
        self._inboxes: dict[int, deque[Any]] = {i: deque(maxlen=backlog) for i in self.sources}
        self._newest: dict[int, Any] = {}
        self._started = self._leader_time = self.time = -inf
        self._anchor: Array | None = None
        self.silent: list[int] = []
        self.softening = 1.0
        self.gossip: dict[int, Gossip] = {}

    @property
    def holding(self) -> bool:
        """Whether it is holding its position for want of a leader."""
        return self._anchor is not None

    def hear(self, source: int, message: Gossip | Motion) -> None:
        """Take a neighbour's `Gossip`, or the `Motion` of the source `LEADER`."""
        if source not in self._inboxes or isinstance(message, Gossip) == (source == LEADER):
            raise InputError(
                f"Got {type(message).__name__} from {source}. This agent hears {self.sources}: "
                f"Motion from the leader, {LEADER}, and Gossip from the others."
            )
        shaped("state", message.state, (self.law.states,))
        shaped("[time, drive]", (message.time, message.drive), (2,))
        if isinstance(message, Gossip):
            shaped("offer", message.offer, (2,))
        self._inboxes[source].append(message)

    def step(self, time: float, state: ArrayLike) -> Command:
        """The command for a measured state. Bad input is refused with nothing changed."""
        state = shaped("state", state, (self.law.states,))
        if not self.time < time < inf:
            raise InputError(f"time is {time}; it must come after the last step's, {self.time}.")
        drift, gain = shaped(
            "[drift, input_gain]", (self._drift(state), self._input_gain(state)), (2,)
        )
        if not gain:
            raise InputError(f"input_gain is 0 at {state}: the plant cannot be steered there.")
        share = to_share(*self.model.predict(state))[0]
        if self.time == -inf:
            self._started = time
        else:
            self.softening = min(1.0, RATE_MARGIN * self._period / (time - self.time))
        self.time = time
        self._read_inboxes()
        prediction = float(pooled_mean(self._consensus.update(share), share))
        drive = self.softening * float(self.law.gains @ self._disagreement(state))
        self.gossip = {
            i: Gossip(time, state, drive, offer, i not in self.silent, self._leader_time)
            for i, offer in self._consensus.offers.items()
        }
        return Command(time, (drive - drift - prediction) / gain, prediction)

    def _read_inboxes(self) -> None:
        self.silent = []
        for source, inbox in self._inboxes.items():
            heard = self._newest[source].time if source in self._newest else -inf
            if fresh := [message for message in inbox if heard < message.time < self.time]:
                self._take(source, max(fresh, key=lambda message: message.time))
                heard = self._newest[source].time
            self._inboxes[source] = deque((m for m in inbox if m.time >= self.time), inbox.maxlen)
            if self.time - (self._started if heard == -inf else heard) > self._timeout:
                self.silent.append(source)
                self._consensus.drop(source)

    def _take(self, source: int, message: Any) -> None:
        self._newest[source] = message
        if source == LEADER:
            self._leader_time = max(self._leader_time, message.time)
            return
        if message.leader_time <= message.time:
            self._leader_time = max(self._leader_time, message.leader_time)
        if message.hears_you:
            self._consensus.settle(source, message.offer)
        else:
            self._consensus.drop(source)

    def _disagreement(self, state: Array) -> Array:
        """ε. A neighbour's drive counts for one step only: any longer, it would feed itself."""
        heard = [source for source in self._newest if source not in self.silent]
        if self.time == self._started:  # Nothing can have been heard yet, so do not brake.
            return np.zeros(len(state))
        if not heard or self.time - max(self._leader_time, self._started) > self._leader_timeout:
            if self._anchor is None:
                self._anchor = state * np.eye(len(state))[0]
            return self._anchor - state
        self._anchor, total = None, np.zeros(len(state))
        for source in heard:
            message = self._newest[source]
            age = self.time - message.time
            driven = age if source == LEADER else min(age, self._period)
            now = advance(advance(message.state, message.drive, driven), 0.0, age - driven)
            total += self._weights[source] * (now - state)
        return total
