"""`learner.tolerance` on the node graph."""

from ros_probe import probed

from gp_control_ros.graph import simulation
from gp_control_ros.node import OK

EPISODES = {
    "config": "two_link",
    "reference.lap": "3.0",
    "learner.trigger": "episode",
    "learner.tolerance": "0.03",
    "storage.enabled": "false",
    "simulator.lockstep": "true",
    "simulator.wait_for": "[gp_learner]",
}


def test_no_more_is_learned_once_the_tolerance_is_met(tmp_path):
    with probed(tmp_path) as probe:
        for node in simulation(EPISODES).nodes:
            if node.executable in ("gp_learner", "controller", "simulator"):
                probe.supervisor.start(node)
        probe.until_health("gp_learner", OK, "The tolerance is met")
        met, later = (probe.until_health("gp_learner", OK, "is met") for _ in range(2))
    assert float(later["time"]) > float(met["time"])
    assert (later["samples_kept"], later["samples_waiting"]) == (met["samples_kept"], "0")
