"""`gp-control demo` as a user meets it."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from time import sleep

import pytest

from gp_control_ros.supervisor import Supervisor

COMMAND = [sys.executable, "-c", "import sys, gp_control.cli as c; sys.exit(c.main())", "demo"]
QUICK = ["--config", "two_link", "--lockstep"]


def demo(folder, *arguments):
    """Start it in a session of its own, like a terminal's foreground job."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *arguments], cwd=folder, start_new_session=True, **pipes)


def living_nodes(session):
    """The names of the session's nodes, by process id."""
    nodes = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            words = (folder / "cmdline").read_text().split("\0")
            if os.getsid(int(folder.name)) == session and "gp_control_ros" in words:
                nodes[int(folder.name)] = words[words.index("gp_control_ros") + 1]
        except OSError:
            continue
    return nodes


def test_it_prints_a_summary_and_writes_the_report(tmp_path):
    process = demo(tmp_path, *QUICK, "--laps", "0.25")
    summary, progress = process.communicate()
    assert process.returncode == 0, progress
    assert "1.5 / 1.5 s" in progress
    for words in ("without learning", "Certificate", "real-time factor", "out/demo/report.html"):
        assert words in summary
    assert (tmp_path / "out/demo/report.html").read_text().count("data:image/svg") >= 4
    assert not living_nodes(process.pid)


@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGTERM", "SIGKILL", "dead node"])
def test_it_leaves_no_process(tmp_path, ending):
    process, log = demo(tmp_path, *QUICK, "--laps", "20"), tmp_path / "out/demo/nodes.log"
    while len(nodes := living_nodes(process.pid)) < 5:
        assert process.poll() is None, process.communicate()
        sleep(0.05)
    if ending == "Ctrl-C":  # In motion. The others come while the nodes are starting.
        while "Tracking." not in log.read_text() and process.poll() is None:
            sleep(0.1)
        os.killpg(process.pid, signal.SIGINT)
    elif ending == "dead node":
        os.kill(next(pid for pid in nodes if nodes[pid] == "data_manager"), signal.SIGKILL)
    else:
        process.send_signal(getattr(signal, ending))
    errors = process.communicate()[1]
    assert process.returncode == {"dead node": 1, "SIGKILL": -9}.get(ending, 130)
    assert "Traceback" not in errors + log.read_text()
    assert ("data_manager ended early, with SIGKILL" in errors) == (ending == "dead node")
    for _ in range(600 * (ending == "SIGKILL")):  # Then the kernel tells them, and nobody waits.
        if living_nodes(process.pid):
            sleep(0.05)
    assert not living_nodes(process.pid)


@pytest.mark.parametrize(
    ("mistake", "expected"),
    [
        ("robot.urdf=missing.urdf", ["missing.urdf"]),
        ("robot.urdf=broken.urdf", ["broken.urdf"]),
        ("robot.joints=[joint1, elbow]", ["'elbow'", "joint1, joint2"]),
        ("control.bandwith=20", ["'control.bandwith'", "Did you mean 'control.bandwidth'"]),
        ("control.bandwidth=[25, 12.5]", ["control.bandwidth has 2 values", "joint7"]),
    ],
)
def test_a_mistake_stops_it_with_one_message(tmp_path, mistake, expected):
    (tmp_path / "broken.urdf").write_text("<robot name='arm'><link")
    process = demo(tmp_path, "--set", mistake)
    output, errors = process.communicate()
    assert (process.returncode, output) == (1, "")
    (message,) = errors.splitlines()
    assert all(words in message for words in expected), message


def test_a_node_started_by_hand_refuses_a_misspelt_parameter_file(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("/**:\n  ros__parameters:\n    nodes:\n      state_timout: 1.0\n")
    arguments = ["data_manager", "--ros-args", "--params-file", file]
    with Supervisor() as supervisor:
        command = [sys.executable, "-m", "gp_control_ros", *arguments]
        node = subprocess.run(command, env=supervisor.environment, capture_output=True, text=True)
    assert node.returncode == 2
    (message,) = node.stderr.splitlines()
    assert "Did you mean 'nodes.state_timeout'" in message
