"""Time every interface on small and large inputs. Each of these prints a table.

python benchmarks/interfaces.py joints [N ...]     calls and commands, on arms of N joints
python benchmarks/interfaces.py samples [N ...]    those whose work grows with N samples or rows
python benchmarks/interfaces.py services [N ...]   the running graph's services, for N joints

Calls and commands are in processor time, a command's start-up included. Services are in wall time.
"""

import resource
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
from fit_simulated import record, save
from gpytorch.kernels import RBFKernel
from interface_inputs import chain, repeated_log, repeated_run, write_recording

from gp_control import LoGGP, Trajectory
from gp_control.cli.certify import NOT_FEASIBLE
from gp_control.config import Config
from gp_control.files.joint_log import JointLog, read_log
from gp_control.files.trajectory_csv import read_trajectory
from gp_control.report.page import write_report
from gp_control.simulation.loop import Scenario, simulate

TIMES = defaultdict(list)


def processor_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


@contextmanager
def timed(name, clock=processor_time):
    start = clock()
    yield
    TIMES[name].append(clock() - start)


def command(name, *words):
    with timed(f"`gp-control {name}`"):
        program = [Path(sys.executable).with_name("gp-control"), *name.split(), *map(str, words)]
        done = subprocess.run(program, capture_output=True, text=True)
    refused = name == "certify" and done.returncode == NOT_FEASIBLE
    assert done.returncode == 0 or refused, done.stdout + done.stderr


def calls(file, folder):
    with timed("`Config.load` and `build_robot`"):
        config = Config.load(file)
        config.build_robot()
    scenario = Scenario(config, 1)
    with timed("`LearningController(...)`"):
        controller = scenario.learning_controller()
    steps, certificates = [], []

    def step(*state):
        start = process_time()
        torque = controller.step(*state)
        steps.append(process_time() - start)
        return torque

    for _ in range(2):
        scenario.run.times += scenario.plant.time
        for tick in scenario.drive(step):
            if tick % 40 == 0 and len(steps) > len(scenario.run.times):
                start = process_time()
                controller.certify()
                certificates.append(process_time() - start)
    TIMES["`step`, mean of two laps"].append(np.mean(steps))
    TIMES["`certify`, mean of the second"].append(np.mean(certificates))
    with timed("`assess` a lap"):
        controller.assess(scenario.reference, 0.1)
    with timed("`save`"):
        controller.save(folder / "model.gpm")
    with timed("`load`"):
        controller.load(folder / "model.gpm")


def joints(count, folder):
    file, model = chain(count, folder), folder / "model.gpm"
    calls(file, folder)
    config, store = Config.load(file), ("--database", folder / "leaves.sqlite")
    log = save(folder / "log.csv", config.build_robot(), record(config, 1))
    command("--help")
    command("parameters")
    command("simulate --laps 1", "--config", file, "--report", folder / "report.html")
    command("certify", "--config", file, "--model", model, "--tolerance", 0.5)
    command("fit", log, "--config", file, "--output", folder / "fitted.gpm")
    command("models import", "name", model, *store)
    command("models list", *store)
    command("models export", "name", folder / "exported.gpm", *store)
    command("models delete", "name", *store)


def regression(count, folder):
    random = np.random.default_rng(0)
    z = random.uniform(-1, 1, (count, 21))
    y = np.sin(z @ random.normal(size=(21, 7)) / 3) + 0.1 * random.normal(size=(count, 7))
    model = LoGGP(RBFKernel(ard_num_dims=21), noise_std=0.1, outputs=7)
    with timed("`LoGGP.add`, 21 inputs and 7 outputs"):
        model.add(z, y)
    with timed("`predict` at 1,000 points"):
        model.predict(z[:1000] + 0.01)
    with timed("`fit`"):
        model.fit()
    with timed("`save`"):
        model.save(folder / "model.gpm")
    with timed("`LoGGP.load`"):
        LoGGP.load(folder / "model.gpm")


def readers(count, folder):
    config = Config.load(chain(7, folder))
    robot, log = config.build_robot(), repeated_log(record(config, 1), count)
    run = repeated_run(simulate(config, 1), count)
    motion = Scenario(config, 1).reference.sample(log.times)
    with timed("`Trajectory` from positions, 7 joints"):
        Trajectory(log.times, motion[0])
    path = save(folder / "motion.csv", robot, JointLog("", log.times, *motion[:2], None, 0))
    with timed("`read_trajectory`"):
        read_trajectory(path, robot)
    table, bag = save(folder / "log.csv", robot, log), folder / "bag"
    write_recording(bag, config, robot, log)
    with timed("`read_log`, CSV"):
        read_log(table, robot)
    with timed("`read_log`, bag"):
        read_log(bag, robot)
    with timed("`write_report`"):
        write_report(run, None, folder / "report.html")
    return table, bag


def samples(count, folder):
    regression(count, folder)
    table, bag = readers(count, folder)
    smoothing = min(0.1, count / 25_000)  # A fit needs 20 samples.
    options = "--config", chain(7, folder), "--smoothing", smoothing
    command("fit", table, *options, "--output", folder / "fitted.gpm")
    command("report --csv", folder / "steps.csv", bag, "--report", folder / "report.html")


def services(count, folder):
    """Each is called once, after the first lap of a simulation in real time."""
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "ros"))
    from gp_control_msgs import srv
    from ros_probe import probed
    from std_srvs.srv import SetBool, Trigger

    from gp_control_ros import graph, topics
    from gp_control_ros.joint_messages import write_trajectory

    file = chain(count, folder)
    scenario = Scenario(Config.load(file), 1)
    robot, run = scenario.robot, scenario.run
    ends = np.array([0.0, 3.0]), run.reference_positions[[0, 300]]
    motion = write_trajectory(Trajectory(*ends), robot.joints)
    header = ",".join(["time", *(f"{joint}/position" for joint in robot.joints)])
    hand = np.column_stack([ends[0], robot.hand_position(ends[1][[1, 1]])])
    for name, heads, rows in (
        ("motion.csv", header, np.column_stack(ends)),
        ("hand.csv", "time,hand/x,hand/y,hand/z", hand),
    ):
        np.savetxt(folder / name, rows, delimiter=",", header=heads, comments="")
    requests = [
        (srv.Certify, topics.CERTIFY, {"trajectory": motion, "tolerance": [0.1]}),
        (srv.FollowFile, topics.FOLLOW_CSV, {"path": str(folder / "motion.csv")}),
        (srv.FollowFile, topics.FOLLOW_HAND_CSV, {"path": str(folder / "hand.csv")}),
        (SetBool, topics.PAUSE_LEARNING, {"data": True}),
        (srv.SaveModel, topics.SAVE_MODEL, {"name": "name"}),
        (srv.ListModels, topics.LIST_MODELS, {}),
        (Trigger, topics.RESET_MODEL, {}),
        (srv.LoadModel, topics.LOAD_MODEL, {"name": "name"}),
        (srv.DeleteModel, topics.DELETE_MODEL, {"name": "name"}),
        (SetBool, topics.SHADOW, {"data": False}),
        (Trigger, topics.STOP, {}),
        (Trigger, topics.ENABLE, {}),
    ]
    with probed(folder) as probe:
        store = {"storage.database": str(folder / "leaves.sqlite")}
        probe.supervisor.launch(graph.simulation({"config": str(file)} | store))
        sizes = probe.listen(topics.MEMORY)
        clients = [probe.node.create_client(kind, name) for kind, name, _ in requests]
        probe.until(lambda: sizes and sizes[-1].time > run.lap)
        for client, (kind, name, request) in zip(clients, requests, strict=True):
            probe.until(client.service_is_ready)
            with timed(f"`{name}`", perf_counter):
                answer = client.call_async(kind.Request(**request))
                probe.until(answer.done)
            if not getattr(answer.result(), "success", True):
                print(f"{name} refused: {answer.result().message}", file=sys.stderr)


def in_words(seconds):
    size, unit = next(pair for pair in ((1, "s"), (1e-3, "ms"), (0, "µs")) if seconds >= pair[0])
    return f"{float(f'{seconds / (size or 1e-6):.2g}'):g} {unit}"


def warm_up(table, folder):
    """Imports and compiled code are loaded once, and not counted."""
    if table is joints:
        calls(chain(3, folder), folder)
    elif table is samples:
        regression(300, folder)
        readers(300, folder)
    TIMES.clear()


TABLES = {
    "joints": (joints, [2, 7, 14]),
    "samples": (samples, [10**3, 10**4, 10**5, 10**6]),
    "services": (services, [2, 14]),
}


if __name__ == "__main__":
    measure, sizes = TABLES[sys.argv[1]]
    sizes = [int(float(word)) for word in sys.argv[2:]] or sizes
    with TemporaryDirectory() as scratch:
        warm_up(measure, Path(scratch))
    for size in sizes:
        with TemporaryDirectory() as scratch:
            measure(size, Path(scratch))
    print("| |", *(f"{size:,} |" for size in sizes), "\n|" + "---|" * (len(sizes) + 1))
    for name, seconds in TIMES.items():
        print(f"| {name} |", *(f"{in_words(each)} |" for each in seconds))
