"""The same scenario through the node graph twice: with learning, and without."""

import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from gp_control_msgs.msg import Recording

from gp_control.simulation.run import Run
from gp_control_ros.graph import simulation
from gp_control_ros.recording import load_recording
from gp_control_ros.supervisor import NodeError, Supervisor

BASELINE = {
    "gazebo.window": "false",
    "learner.enabled": "false",
    "storage.enabled": "false",
    "storage.model": "",
    "simulator.lockstep": "true",
}


def compare(parameters: Mapping[str, str], log: Path) -> tuple[Run, Run, Recording]:
    """The run with learning, the one without, and the first one's recording.

    The nodes log to the file `log`, and the simulator shows its progress on standard error.
    """
    with log.open("w") as output:
        try:
            learning, recording = record(parameters, output, "With learning")
            baseline, _ = record(
                {**parameters, **BASELINE}, output, "Without learning, in lockstep"
            )
        except NodeError as error:
            raise NodeError(f"{error} See {log}.") from None
    return learning, baseline, recording


def record(parameters: Mapping[str, str], output: IO[str], title: str) -> tuple[Run, Recording]:
    """Run the graph to its end. The store is temporary unless `parameters` name it or a model."""
    with TemporaryDirectory(prefix="gp_control_") as folder:
        database, file = Path(folder, "leaves.sqlite"), Path(folder, "run.cdr")
        store = {} if parameters.get("storage.model") else {"storage.database": str(database)}
        own = {**store, **parameters, "simulator.record": str(file)}
        graph = simulation(own)
        with Supervisor(output) as supervisor:
            supervisor.check(graph)
            print(
                f"{title}: starting {len(graph.nodes)} nodes in ROS domain {supervisor.domain} "
                "(the first start compiles for some minutes)",
                file=sys.stderr,
            )
            supervisor.launch(graph, shown="simulator")
            supervisor.wait("simulator")
        return load_recording(file)


def graph_facts(recording: Recording) -> dict[str, str]:
    """The figures that only a run over ROS has, by topic."""
    factor = len(recording.times) / recording.rate / recording.wall_seconds
    facts = {"Clock": f"real-time factor {factor:.3f}"}
    for memory in recording.memory[-1:]:
        facts["Leaves"] = (
            f"{memory.leaves_stored} sent to the data manager, {memory.leaves_fetched} fetched back"
        )
    return facts
