"""The data manager node in another network namespace, behind delay, loss and a partition.

The loaded arm's node graph runs in real time. Everything happens in namespaces of its own, which
have no way out. It needs root, and Debian's nftables, vde-switch and vde-wirefilter.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from gp_control_msgs.srv import JudgeModel, SaveModel
from storage_graph import laps_of, learner_values, probed, until_simulated

from gp_control.config import Config
from gp_control.control.learner import Learner
from gp_control.control.signals import ModelError
from gp_control.report.summary import summarise
from gp_control.simulation.loop import simulate_baseline
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.model_file import read_model
from gp_control.storage.transfer import export_model
from gp_control_ros import topics
from gp_control_ros.conversion import from_message, pack_trajectory
from gp_control_ros.graph import simulation

ROBOT, MANAGER = "10.77.0.1", "10.77.0.2"
LAP, LAPS = 40.0, 3
SCENARIO = {"reference.lap": LAP, "learner.leaf_size": 30}
"""A long lap and small leaves, so that some are away even when they are fetched 15 s ahead."""
PARTITION = (50.0, 80.0)
CUT = """add table inet cut
add chain inet cut in { type filter hook input priority 0; }
add chain inet cut out { type filter hook output priority 0; }
add rule inet cut in iifname near drop
add rule inet cut out oifname near drop"""


def shell(command):
    subprocess.run(command, shell=True, check=True)


def start(stack, command, **options):
    process = subprocess.Popen(command.split(), stdin=subprocess.PIPE, **options)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def connect(stack, folder, delay, loss):
    """Make the manager's namespace, and a link to it. Returns the command prefix that enters it."""
    shell("ip link set lo up && mount -t tmpfs shm /dev/shm")
    far = start(stack, "unshare --net --mount sleep infinity").pid
    start(stack, f"vde_switch --hub --tap near --sock {folder}/hub", stdout=subprocess.DEVNULL)
    shell(f"timeout 60 sh -c 'until [ -e {folder}/hub/ctl ]; do sleep 0.1; done'")
    start(stack, f"wirefilter -v {folder}/hub:tap://far -d {1e3 * delay:g} -l {100 * loss:g}")
    shell("timeout 60 sh -c 'until ip link show far >/dev/null 2>&1; do sleep 0.1; done'; sleep 1")
    enter = f"nsenter --target {far} --net --mount --wd={Path.cwd()}"
    shell(f"ip link set far netns {far} && {enter} mount -t tmpfs shm /dev/shm")
    for prefix, link, address in (("", "near", ROBOT), (enter, "far", MANAGER)):
        for words in ("link set lo up", f"addr add {address}/30 dev {link}", f"link set {link} up"):
            shell(f"{prefix} ip {words}")
    return enter


def drive(probe, record):
    """Run the graph to the simulator's end, and cut the link on the way."""
    parameters = SCENARIO | {"storage.model": "tool", "nodes.remote_store": True}
    parameters |= {"simulator.laps": LAPS, "simulator.record": record}
    memory = probe.listen(topics.MEMORY)
    probe.supervisor.launch(simulation({name: str(value) for name, value in parameters.items()}))
    rules = dict(zip(PARTITION, (CUT, "flush ruleset"), strict=True))
    for time in sorted({*rules, *range(10, round(LAPS * LAP), 10)}):
        probe.until(lambda time=time: memory and memory[-1].time >= time)
        if time in rules:
            subprocess.run(["nft", "-f", "-"], input=rules[time], text=True, check=True)
        values = learner_values(probe)
        counts = (f"{values[f'leaves_{name}']} {name}" for name in ("stored", "fetched", "late"))
        print(
            f"{time:3.0f} s: {', '.join(counts)}, round trip {values['store_delay']} s.",
            probe.health["gp_learner"].message,
            flush=True,
        )
    return until_simulated(probe, record)


def compare(probe, config, database):
    """The stored model must say along the whole lap what the learner node says."""
    reference = laps_of(config, 1)
    request = pack_trajectory(reference, dict)
    answer = probe.call(JudgeModel, topics.JUDGE_MODEL, **request)
    assert answer.success and not answer.message, answer.message
    assert probe.call(SaveModel, topics.SAVE_MODEL, name="afterwards").success
    probe.until(lambda: learner_values(probe)["saved_as"] == "afterwards")
    with LeafStore(database) as store:
        export_model(store, "robot", "afterwards", file := database.with_suffix(".gpm"))
    learner, values = Learner(config.build_robot()), learner_values(probe)
    learner.load_state(read_model(file, learner.robot))
    theirs, stored = from_message(ModelError, answer.model_error), learner.model_error(reference)
    for name in ("lower", "mean", "trend"):
        np.testing.assert_allclose(getattr(stored, name), getattr(theirs, name), rtol=0, atol=1e-6)
    assert len(learner.candidate.model) == int(values["samples_kept"])
    print(
        f"Both sides have {values['samples_kept']} samples, and their torques differ by "
        f"{abs(stored.lower - theirs.lower).max():.0e} N·m; {values['leaves_lost']} leaves lost."
    )


def judge(run, config):
    summary = summarise(run, simulate_baseline(config, LAPS))
    print("times better by lap:", *(f"{lap.times_better:.0f}" for lap in summary.laps))
    print("% valid by lap:", *(f"{100 * lap.valid_share:.0f}" for lap in summary.laps))
    print(f"{summary.exits.count} exits, {len(run.missed_ticks)} missed ticks. {run.fault}")
    for reason, count in Counter(c.reason for c in run.certificates if not c.valid).most_common(3):
        print(f"{count} times: {reason}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=0.1, help="each way, s")
    parser.add_argument("--loss", type=float, default=0.05, help="share of packets, each way")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.inside:
        os.execvp("unshare", ["unshare", "--net", "--mount", sys.executable, *sys.argv, "--inside"])
    config = Config.load("arm").updated(SCENARIO)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        enter = connect(stack, folder, arguments.delay, arguments.loss)
        probe, database = stack.enter_context(probed(folder)), folder / "leaves"
        environment = probe.supervisor.environment
        environment.update(ROS_STATIC_PEERS=f"{ROBOT};{MANAGER}", ROS_LOG_DIR=str(folder))
        node = f"{sys.executable} -m gp_control_ros data_manager --ros-args"
        start(stack, f"{enter} {node} -p storage.database:={database}", env=environment)
        judge(drive(probe, folder / "run"), config)
        compare(probe, config, database)


if __name__ == "__main__":
    main()
