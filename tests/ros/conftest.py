"""These tests run real nodes over real DDS, on loopback and in domains of their own."""

from importlib.util import find_spec

import pytest

if find_spec("rclpy") is None:
    collect_ignore_glob = ["*.py"]


@pytest.fixture(scope="module", autouse=True)
def loopback(tmp_path_factory):
    from gp_control_ros.graph import LOOPBACK

    own = {"ROS_LOG_DIR": str(tmp_path_factory.mktemp("ros_logs"))}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (LOOPBACK | own).items():
            patch.setenv(name, value)
        yield
