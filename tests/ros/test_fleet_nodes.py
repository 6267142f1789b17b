"""Four agents as separate processes, against the same agents in one process."""

import numpy as np
import pytest
from ros_probe import probed

from gp_control.cooperative.agent import Agent
from gp_control.cooperative.example import leader, sector_model, unknown
from gp_control.cooperative.settings import FleetSettings
from gp_control.cooperative.simulation import simulate
from gp_control.errors import InputError
from gp_control_ros.fleet_graph import fleet
from gp_control_ros.supervisor import Supervisor

LINE = {"fleet.links": "[0-1, 1-2, 2-3]", "fleet.leader_links": "[1]"}


def test_the_nodes_hear_neighbours_only_and_match_the_library(tmp_path):
    models = [*map(sector_model, range(3)), sector_model(0, samples=50, seed=1)]
    models[3].save(tmp_path / "own.gpm")
    record = tmp_path / "run.npz"
    run = {"simulator.lockstep": "true", "simulator.laps": "0.05", "simulator.record": str(record)}
    with probed(tmp_path) as probe:
        graph = fleet(LINE | run)
        graph.nodes[3] = fleet(LINE | run | {"fleet.model": str(tmp_path / "own.gpm")}).nodes[3]
        probe.supervisor.launch(graph)
        probe.until(lambda: probe.supervisor.processes["fleet_simulator"].poll() == 0)
        expected = {
            "agent_0": {"/agent_0/state", "/agent_1/to_agent_0"},
            "agent_1": {"/agent_1/state", "/agent_0/to_agent_1", "/agent_2/to_agent_1"},
        }
        expected["agent_1"].add("/leader/motion")
        for name, topics in expected.items():
            heard = probe.node.get_subscriber_names_and_types_by_node(name, "/")
            assert {topic for topic, _ in heard} == topics
    settings, nodes = FleetSettings(links=("0-1", "1-2", "2-3"), leader_links=(1,)), np.load(record)
    agents = [Agent(index, model, settings) for index, model in enumerate(models)]
    library = simulate(agents, unknown, leader, np.arange(126) / 400)
    assert nodes["states"] == pytest.approx(library.states, abs=1e-9)
    assert nodes["predictions"] == pytest.approx(library.predictions, abs=1e-9)


def test_a_graph_in_two_parts_starts_no_agent():
    with Supervisor() as supervisor, pytest.raises(InputError, match="not connected"):
        supervisor.check(fleet({"fleet.links": "[0-1, 2-3]"}))
