"""The first lap after a restart by name, and a 100 kg wearer's model on other wearers.

Errors are RMS over a lap, as multiples of that on the fifth and last lap before the restart.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from storage_rig import Rig, rms

from gp_control.config import Config
from gp_control.control.reference import sample
from gp_control.simulation.loop import Scenario, simulate
from gp_control.storage.leaf_store import LeafStore

LAP_TICKS, SECOND_ROWS = 6000, 25


def after_following(reference, times, positions):
    """The errors on the lap from when `reference` began, and on that from the end of its blend."""
    errors = positions - sample(reference, times)[:, 0]
    starts = np.searchsorted(times, reference.blend_start + np.array([0, reference.blend_duration]))
    assert starts[1] + LAP_TICKS <= len(times)
    return np.array([rms(errors[start : start + LAP_TICKS]) for start in starts])


def in_motion(config, file):
    """The library's user who loads a model and does not wait for it."""
    scenario = Scenario(config, 1)
    controller = scenario.learning_controller()
    controller.load(file)
    for _ in scenario.drive(controller.step):
        pass
    return rms(scenario.run.errors)


def after_holding(config, file):
    """The library's user who holds still, in the middle of the motion, while it is `loading`."""
    scenario = Scenario(config.updated({"reference.shape": "hold"}), 1.5)
    controller, waited = scenario.learning_controller(), 0
    controller.load(file)
    for tick in scenario.drive(controller.step):
        if not (waited or controller.loading):
            waited = tick
            controller.follow(Scenario(config, 1).reference)
    return after_following(
        controller.controller.reference, scenario.run.times, scenario.run.positions
    )


def on_the_nodes(robot, config, folder):
    """As on a real robot, the controller holds until it is given a motion."""
    from gp_control_msgs.srv import Follow
    from storage_graph import laps_of, learner_values, probed, until_simulated

    from gp_control_ros import topics
    from gp_control_ros.conversion import pack_trajectory
    from gp_control_ros.graph import simulation
    from gp_control_ros.node import OK

    parameters = {"config": robot, "storage.model": robot, "reference.shape": "hold"}
    parameters |= {"storage.database": config.storage.database, "simulator.lockstep": "true"}
    parameters |= {"simulator.laps": "2.5", "simulator.record": str(folder / "run")}
    motion = pack_trajectory(laps_of(config, 3), dict)
    with probed(folder) as probe:
        references, memory = probe.listen(topics.REFERENCE), probe.listen(topics.MEMORY)
        probe.supervisor.launch(simulation(parameters))
        probe.until(lambda: learner_values(probe)["saved_as"] == robot)
        probe.until_health("gp_learner", OK)
        assert probe.call(Follow, topics.FOLLOW, asked=memory[-1].time, **motion).success
        run = until_simulated(probe, folder / "run")
    return after_following(references[-1], run.times, run.positions)


def restart(folder, robot, nodes):
    stored = {"storage.model": robot, "storage.database": str(folder / "leaves")}
    config, file = Config.load(robot).updated(stored), folder / f"{robot}.gpm"
    first = simulate(config, 5, save_model=file).errors
    before = rms(first[-LAP_TICKS:])
    print(f"{robot}: {1e6 * before:.1f} µrad. Afresh: {rms(first[:LAP_TICKS]) / before:.0f}")
    print(f"  library, in motion at once: {in_motion(config, file) / before:.0f}")
    both = "{:.2f} with the way onto the path, {:.2f} from there".format
    print("  library, after holding:", both(*after_holding(config, file) / before), flush=True)
    if nodes:
        print("  nodes:", both(*on_the_nodes(robot, config, folder) / before), flush=True)
    else:
        print(f"  gp-control simulate: {rms(simulate(config, 1).errors) / before:.2f}")


def wearers(store):
    """The controller is told 70 kg throughout."""
    config = Config.load("exoskeleton").updated({"storage.model": "heavy"})
    rig = Rig(config.updated({"plant.limb_error": 100 / 70 - 1}), store)
    rig.run(30)
    store.exchange(rig.residency.finish())
    for mass in (7, 50, 70, 85, 97, 100):
        rig = Rig(config.updated({"plant.limb_error": mass / 70 - 1}), store)
        errors = rig.run(4)[-SECOND_ROWS:]
        print(f"{mass} kg, {1e6 * rms(errors):.0f} µrad: {rig.residency.problem or 'resumed'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", action="store_true", help="restart the node graph instead")
    nodes = parser.parse_args().nodes
    with TemporaryDirectory() as folder:
        for robot in ("arm", "exoskeleton"):
            restart(Path(folder), robot, nodes)
        if not nodes:
            with LeafStore(Path(folder, "leaves")) as store:
                wearers(store)


if __name__ == "__main__":
    main()
