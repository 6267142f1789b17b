"""`make demo SIM=gazebo`: the node graph learns a robot that Gazebo moves."""

import numpy as np
import pytest

from gp_control.report.page import write_report
from gp_control_ros.experiment import compare


@pytest.fixture
def demo(in_gazebo, tmp_path):
    def run(config, laps, *overrides):
        parameters = dict(override.split("=") for override in (*in_gazebo, *overrides))
        parameters |= {"config": config, "simulator.laps": str(laps)}
        learning, baseline, _ = compare(parameters, tmp_path / "nodes.log")
        assert np.ptp(learning.positions, axis=0).min() > 0.05
        summary = write_report(learning, baseline, tmp_path / "report.html")
        print(summary)
        assert not summary.fault
        assert not baseline.fault
        assert summary.never_worse
        assert summary.exits.count == 0
        return summary

    return run


@pytest.mark.parametrize("config", ["arm", "exoskeleton"])
def test_the_fifth_lap_is_twenty_times_better_inside_a_valid_tube(demo, config):
    summary = demo(config, 5)
    assert summary.laps[4].times_better >= 20
    assert summary.valid_share >= 0.9
