"""The parameters that all agents of a fleet share."""

from dataclasses import dataclass

from gp_control.parameters import Group, Names, Numbers, parameter


@dataclass(frozen=True)
class FleetSettings(Group):
    """A [fleet](fleet.md) of agents, numbered from 0. A single robot reads none of these."""

    prefix = "fleet"

    size: int = parameter(4, "Number of agents.", low=1, high=1000)
    links: Names = parameter((), "Pairs of neighbours, written like `0-1`. Empty: a ring.")
    link_weight: float = parameter(0.5, "Weight of each link. The leader's is 1.", low=1e-6)
    leader_links: Numbers = parameter((0.0, 2.0), "The agents that hear the leader.", low=0)
    rate: float = parameter(400.0, "States, and so steps, a second.", unit="Hz", low=1, high=1e6)
    consensus_gain: float = parameter(
        400.0, "How fast predictions are pooled. The rate caps its effect.", unit="1/s", low=1e-6
    )
    control_gain: float = parameter(100.0, "Gain on the filtered error.", unit="1/s", low=1e-6)
    error_filter: Numbers = parameter(
        (1.75,), "The filtered error's coefficients, position's first: one fewer than the states."
    )
    timeout: float = parameter(
        0.2, "Silence after which a neighbour or the leader has left.", unit="s", low=1e-5, high=60
    )
    model: str = parameter("", "This agent's `LoGGP` file. Empty: its share of the example's data.")
