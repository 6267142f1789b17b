"""The fleet's node graph. Like `graph`, it imports the standard library only."""

from collections.abc import Mapping

from gp_control_ros.graph import Graph, Process, is_on, ros_arguments

AGENT = "agent_"
"""An agent's node is named this, and then its number."""


def fleet(parameters: Mapping[str, str]) -> Graph:
    """The fleet's simulator, and `fleet.size` consensus nodes. The fleet outlives any of those."""
    given = {"fleet.size": "4", **parameters}
    if is_on(given, "simulator.lockstep"):
        given.setdefault("nodes.realtime_priority", "0")
    try:
        size = int(float(given["fleet.size"]))
    except (ValueError, OverflowError):
        size = 0  # The check says what is wrong.
    arguments = ros_arguments(given)
    agents = [Process("consensus", arguments, name=f"{AGENT}{i}") for i in range(min(size, 1000))]
    simulator = Process("fleet_simulator", arguments, essential=True)
    return Graph(Process("fleet_check", arguments), [*agents, simulator])
