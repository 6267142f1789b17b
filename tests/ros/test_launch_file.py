"""The launch files under ROS 2's own launch. Skipped where that is not installed."""

import json
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

launch_pytest = pytest.importorskip("launch_pytest")

from launch import LaunchDescription  # noqa: E402
from launch.actions import IncludeLaunchDescription  # noqa: E402
from launch.launch_description_sources import PythonLaunchDescriptionSource  # noqa: E402
from ros_probe import probed  # noqa: E402
from rosbags.highlevel import AnyReader  # noqa: E402

from gp_control.config import config_path  # noqa: E402
from gp_control.cooperative.example import leader  # noqa: E402
from gp_control.files.recording import read_recording  # noqa: E402
from gp_control.report.recorded import recorded_run  # noqa: E402
from gp_control_ros import topics  # noqa: E402
from gp_control_ros.node import OK, WARN  # noqa: E402

LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "simulation.launch.py"


@pytest.fixture
def probe(tmp_path, monkeypatch):
    with probed(tmp_path) as probe:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(probe.supervisor.domain))
        yield probe


@launch_pytest.fixture
def description(probe, tmp_path):
    arguments = {
        "config": "two_link",
        "simulator.lockstep": "true",
        "monitor.horizon": "0.5",
        "storage.database": str(tmp_path / "leaves.sqlite"),
    }
    source = PythonLaunchDescriptionSource(str(LAUNCH_FILE))
    included = IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return LaunchDescription([included, launch_pytest.actions.ReadyToTest()])


@pytest.mark.launch(fixture=description)
def test_the_launched_graph_learns_and_certifies(probe):
    certificates = probe.listen(topics.CERTIFICATE)
    probe.until(lambda: certificates and certificates[-1].valid)
    assert len(certificates[-1].joint_names) == 2
    assert certificates[-1].expiry - certificates[-1].issued == pytest.approx(0.5)
    for name in ("controller", "gp_learner", "bound_monitor", "data_manager"):
        probe.until_health(name, OK)


def ros2_launch(*arguments, file="simulation"):
    command = ["ros2", "launch", "gp_control_bringup", f"{file}.launch.py", *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert "Traceback" not in result.stdout
    return result


def test_ros2_launch_ends_with_the_simulator(probe):
    database = f"storage.database:={probe.log.parent}/leaves.sqlite"
    result = ros2_launch("simulator.laps:=0.1", "simulator.lockstep:=true", database)
    assert result.returncode == 0
    assert result.stdout.count("finished cleanly") == 6, result.stdout


def test_ros2_launch_names_a_mistake_once_and_starts_no_node(probe):
    result = ros2_launch("control.bandwith:=20")
    assert result.returncode != 0
    assert result.stdout.count("Did you mean 'control.bandwidth'") == 1
    assert result.stdout.count("process started") == 1


def test_the_exoskeleton_is_built_for_its_wearer(probe):
    folder = probe.log.parent
    files = f"storage.database:={folder}/leaves.sqlite", f"record:={folder}/bags"
    run = "simulator.laps:=0.1", "simulator.lockstep:=true", "mass:=90", "height:=1.9"
    assert ros2_launch(*files, *run, file="exoskeleton").returncode == 0
    with AnyReader(list(folder.glob("bags/*"))) as bag:
        connection, _, data = next(bag.messages(bag.topics["/recorded/parameters"].connections))
        parameters = json.loads(bag.deserialize(data, connection.msgtype).data)
    assert (parameters["wearer.mass"], parameters["wearer.height"]) == (90, 1.9)
    recorded = recorded_run(read_recording(folder / "bags"))
    assert recorded.lap == pytest.approx(parameters["reference.lap"])
    assert not recorded.fault


def test_linearisation_takes_its_law_and_settings_from_a_file(probe):
    def lap_error(*arguments):
        run = "simulator.laps:=0.2", "simulator.lockstep:=true"
        result = ros2_launch(*run, *arguments, file="linearisation")
        assert result.returncode == 0, result.stdout
        return float(re.findall(r"RMS error was (\S+)\.", result.stdout)[0])

    own, shipped = probe.log.parent / "own.yaml", config_path("linearisation").read_text()
    own.write_text(shipped + "    learner:\n      enabled: false\n")
    assert lap_error() < lap_error(f"config:={own}") / 2
    result = ros2_launch("config:=arm", file="linearisation")
    assert result.returncode != 0 and result.stdout.count("needs control_law") == 1


def test_the_fleet_follows_its_leader_and_a_graph_in_two_parts_is_refused(probe):
    record = probe.log.parent / "fleet.npz"
    run = "simulator.laps:=0.1", "simulator.lockstep:=true", f"simulator.record:={record}"
    result = ros2_launch(*run, file="fleet")
    assert result.returncode == 0
    assert result.stdout.count("finished cleanly") == 6, result.stdout
    with np.load(record) as saved:
        errors = saved["states"] - [[leader(time).state] for time in saved["times"]]
    assert errors.shape == (252, 4, 2) and abs(errors).max() < 0.05

    result = ros2_launch("fleet.links:=[0-1, 2-3]", file="fleet")
    assert result.returncode != 0
    assert result.stdout.count("not connected") == result.stdout.count("process started") == 1


def test_a_robot_starts_only_once_gravity_is_stated_and_then_sends_nothing(probe):
    urdf = f"urdf:={LAUNCH_FILE.parents[1]}/urdf/two_link.urdf"
    result = ros2_launch(urdf, file="robot")
    assert result.returncode != 0
    assert result.stdout.count("Say who compensates gravity") == 1

    commands = probe.listen(topics.COMMANDS._replace(name="arm/torques"))
    given = "gravity:=commanded", "joints:=elbow,shoulder", "namespace:=arm", "commands:=torques"
    database = f"storage.database:={probe.log.parent}/leaves.sqlite"
    command = ["ros2", "launch", "gp_control_bringup", "robot.launch.py", urdf, database, *given]
    with subprocess.Popen(command) as launch:
        try:
            probe.until_health("arm/watchdog", OK)
            probe.until_health("arm/controller", WARN, "No usable joint states")
            probe.until(lambda: probe.node.count_publishers("/arm/torques") == 2)
        finally:
            launch.send_signal(signal.SIGINT)
    assert not commands
