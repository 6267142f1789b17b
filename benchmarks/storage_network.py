"""The data manager node in another network namespace, behind delay, loss and a partition.

The loaded arm's closed loop runs in this process, in step with the wall clock, and reaches the
manager over DDS as the learner node does. Everything happens in namespaces of its own, which have
no way out. It needs root, and Debian's nftables, vde-switch and vde-wirefilter.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

import numpy as np

ROBOT, MANAGER = "10.77.0.1", "10.77.0.2"
PARTITION = (45.0, 75.0)
PARAMETERS = {"config": "arm", "storage.model": "tool", "reference.lap": "30.0"}
"""The lap is long, so that leaves are away when the link breaks."""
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


def drive(seconds, database):
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    from gp_control.report.summary import summarise
    from gp_control.simulation.loop import Scenario, record_certificates, simulate_baseline
    from gp_control_ros.graph import ros_arguments
    from gp_control_ros.dds import use_profile
    from gp_control_ros.node import BaseNode
    from gp_control_ros.store_client import StoreClient

    use_profile()
    rclpy.init(args=["--ros-args", *ros_arguments(PARAMETERS)])
    node, executor = BaseNode("gp_learner"), SingleThreadedExecutor()
    executor.add_node(node)
    config, laps = node.config, seconds / node.config.reference.lap
    scenario = Scenario(config, laps)
    controller = scenario.learning_controller()
    client = StoreClient(node, controller.learner, config.monitor.horizon, lambda: None)
    residency, events = client.residency, [(PARTITION[0], CUT), (PARTITION[1], "flush ruleset")]
    assert client._client.wait_for_service(120), "The manager was never discovered."
    begun, behind = monotonic(), 0.0
    for tick in scenario.drive(controller.step):
        if tick % round(config.control.rate / config.monitor.rate) and not controller.withdrawals:
            continue
        now = scenario.run.times[tick]
        if events and now >= events[0][0]:
            subprocess.run(["nft", "-f", "-"], input=events.pop(0)[1], text=True, check=True)
        behind = max(behind, monotonic() - begun - now)
        executor.spin_once(0)
        while (left := begun + now - monotonic()) > 0:
            executor.spin_once(left)
        client.step(now)
        record_certificates(controller, scenario.run, now)
        if tick % 10_000 == 0:
            print(
                f"{now:4.0f} s: {residency.stores} stores, {residency.fetches} fetches, "
                f"{residency.late} late, round trip {residency.delay:.2f} s. {residency.problem}",
                flush=True,
            )
    residency.naming.save("tool")
    deadline = monotonic() + 60
    while residency.naming.saving or client.waiting:
        assert monotonic() < deadline, "The last checkpoint never arrived."
        executor.spin_once(0.1)
    compare(controller.learner, database)
    summary = summarise(scenario.run, simulate_baseline(config, laps))
    print("times better by lap:", *(f"{lap.times_better:.0f}" for lap in summary.laps))
    print("% valid by lap:", *(f"{100 * lap.valid_share:.0f}" for lap in summary.laps))
    exits = summary.exits.count
    print(f"{exits} exits; {residency.lost} leaves lost; at most {behind:.1f} s behind the clock")


def compare(learner, database):
    """The stored model must have the learner's tree and trend, and its resident leaves' samples."""
    from gp_control.control.learned import Learned
    from gp_control.storage.leaf_store import LeafStore
    from gp_control.storage.model_file import read_model
    from gp_control.storage.transfer import export_model

    with LeafStore(database) as store:
        export_model(store, "robot", "tool", file := database.with_suffix(".gpm"))
    arrays, ours = read_model(file, learner.robot), learner.learned.outline()
    for name in ("tree.position", "tree.revision", "tree.owned", "trend.mean", "trend.root"):
        np.testing.assert_array_equal(arrays[name], ours[name])
    settled = {name: array for name, array in arrays.items() if not name.startswith("waiting.")}
    stored = Learned.from_state(learner.learned.trend, settled).model
    for leaf in map(learner.model.leaf, learner.model.resident_ids()):
        np.testing.assert_array_equal(stored.leaf(leaf.id).targets, leaf.targets)
    print(f"Both sides agree on {len(stored.leaves)} leaves and {len(stored)} samples.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=0.1, help="each way, s")
    parser.add_argument("--loss", type=float, default=0.05, help="share of packets, each way")
    parser.add_argument("--seconds", type=float, default=120.0)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.inside:
        os.execvp("unshare", ["unshare", "--net", "--mount", sys.executable, *sys.argv, "--inside"])
    with TemporaryDirectory() as folder, ExitStack() as stack:
        enter, database = (
            connect(stack, folder, arguments.delay, arguments.loss),
            Path(folder, "db"),
        )
        os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOG_DIR=folder)
        os.environ.update(ROS_STATIC_PEERS=f"{ROBOT};{MANAGER}", ROS_DISCOVERY_SERVER="")
        node = f"{sys.executable} -m gp_control_ros data_manager --ros-args"
        start(
            stack, f"{enter} {node} -p storage.database:={database} -p nodes.realtime_priority:=0"
        )
        sleep(1)
        drive(arguments.seconds, database)


if __name__ == "__main__":
    main()
