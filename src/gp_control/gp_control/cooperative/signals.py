"""What an agent hears and says. Times are in seconds, on a clock that the fleet shares."""

from dataclasses import dataclass

from gp_control.arrays import Array


@dataclass(frozen=True)
class Motion:
    """A position and its derivatives. `drive` is the derivative of the last, where it is known."""

    time: float
    state: Array
    drive: float = 0.0


@dataclass(frozen=True)
class Gossip:
    """An agent's motion, and what else it tells one neighbour.

    Attributes:
        offer: Its side of the consensus on their link, (2,).
        hears_you: False while the link works one way only.
        leader_time: The time of the newest word from the leader that has reached it by any path.
    """

    time: float
    state: Array
    drive: float
    offer: Array
    hears_you: bool
    leader_time: float


@dataclass(frozen=True)
class Command:
    """The `input` for the state at `time`, and the pooled `prediction` of f that it cancels."""

    time: float
    input: float
    prediction: float
