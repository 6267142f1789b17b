import json

import numpy as np
import pytest

from gp_control.cli import main
from gp_control.config import Config
from gp_control.simulation.loop import Scenario


@pytest.fixture(scope="module")
def certify(tmp_path_factory):
    scenario, model = Scenario(Config.load("two_link"), 3), tmp_path_factory.mktemp("m") / "m.gpm"
    controller = scenario.learning_controller()
    for _ in scenario.drive(controller.step):
        pass
    controller.save(model)

    def run(*words):
        return main(["certify", "--config", "two_link", "--model", str(model), *words])

    run.scenario = scenario
    return run


def test_a_known_path_is_certified_with_its_assumptions(certify, capsys):
    assert certify("--tolerance", "0.005") == 0
    printed = capsys.readouterr().out
    assert printed.startswith("Certified.")
    assert "starts on the trajectory" in printed


def test_the_suggested_bandwidth_meets_a_tolerance_that_was_missed(certify, capsys):
    assert certify("--tolerance", "0.001", "--json") == 3
    verdict = json.loads(capsys.readouterr().out)
    assert verdict["radius"] > 0.001
    gains = f"control.bandwidth={verdict['bandwidth_needed']}"
    assert certify("--tolerance", "0.001", "--set", gains) == 0


def test_a_new_path_lacks_data(certify, capsys, tmp_path):
    start, path = certify.scenario.reference.sample(0.0)[0], tmp_path / "reach.csv"
    header = ",".join(["time", *(f"{name}/position" for name in certify.scenario.robot.joints)])
    np.savetxt(path, [[0, *start], [3, *(start - 1.2)]], delimiter=",", header=header, comments="")
    assert certify(str(path), "--tolerance", "0.005", "--json") == 3
    verdict = json.loads(capsys.readouterr().out)
    assert verdict["lacking_data"][-1][1] == 3.0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--tolerance", "0"], "must be above 0"),
        (["--tolerance", "1", "2", "3"], "one for each of"),
        (["--tolerance", "1", "--config", "arm"], "robot"),
        (["--tolerance", "1", "--noise", "nan", "1"], "--noise"),
    ],
)
def test_bad_input_gives_one_message(certify, capsys, words, cause):
    assert certify(*words) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
