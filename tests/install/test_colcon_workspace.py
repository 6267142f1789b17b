"""The manual's recipe for ROS 2 users. The wheels in this environment are their installation."""

import os
import sys
from xml.etree import ElementTree

import pytest
from lacking import is_declared
from manual import PAGES, blocks, shortened

RECIPE = [
    shortened(command)
    for page in PAGES
    for block in blocks(page)
    if block.installs and "-m colcon" in block.text
    for command in block.commands
    if not is_declared(command)
]
UNDERLAY = {
    "AMENT_PREFIX_PATH": sys.prefix,
    "CMAKE_PREFIX_PATH": sys.prefix,
    "PATH": f"{sys.prefix}/bin:{os.environ['PATH']}",
}
SOURCE = "source install/setup.bash"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, clone, shell):
    workspace = tmp_path_factory.mktemp("workspace")
    clone(workspace / "src" / "gp_control")
    assert SOURCE in RECIPE
    shell(RECIPE, workspace, **UNDERLAY)
    return workspace


@pytest.mark.parametrize("package", ["gp_control", "gp_control_ros"])
def test_colcon_has_run_the_package_s_tests(workspace, package):
    counts = (
        ElementTree.parse(workspace / "build" / package / "pytest.xml").find("testsuite").attrib
    )
    assert (counts["errors"], counts["failures"]) == ("0", "0")
    assert int(counts["tests"]) > int(counts["skipped"])


def test_the_installed_packages_hold_all_their_files(workspace):
    for package in ("gp_control", "gp_control_ros"):
        source = workspace / "src" / "gp_control" / "src" / package / package
        (installed,) = workspace.glob(f"install/{package}/lib/python3*/site-packages/{package}")
        for folder, _, files in os.walk(source, followlinks=True):
            if "__pycache__" not in folder:
                there = installed / os.path.relpath(folder, source)
                assert [name for name in files if not (there / name).exists()] == []
    share = workspace / "install" / "gp_control_bringup" / "share" / "gp_control_bringup"
    assert (share / "launch" / "simulation.launch.py").is_file()


def test_the_installed_command_and_nodes_run(workspace, shell):
    commands = [
        SOURCE,
        "command -v gp-control",
        "python3 -c 'import gp_control_msgs.msg as m, gp_control as g; print(m, g)'",
        "gp-control parameters >/dev/null",
        "install/gp_control_ros/lib/gp_control_ros/check --ros-args --disable-external-lib-logs"
        " -p config:=exoskeleton -p nodes.watchdog:=false",
    ]
    loopback = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": 214}
    output = shell(commands, workspace, **UNDERLAY, **loopback)
    assert output.count(f"{workspace}/install/") == 3, output
