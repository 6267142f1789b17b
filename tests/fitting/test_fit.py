"""A fitted model against the simulated plant that made its log, and against a real UR10e."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gp_control.cli import main
from gp_control.config import Config
from gp_control.control.prior import Prior
from gp_control.control.robot import Robot
from gp_control.control.trend import Trend
from gp_control.errors import FileError
from gp_control.files.joint_log import JointLog, read_log
from gp_control.fitting.fit import fit
from gp_control.fitting.physics import TrendFit
from gp_control.fitting.samples import average

CONFIG = Config.load("two_link")
ROBOT = CONFIG.build_robot()


with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from fit_simulated import first_lap, record, save


@pytest.fixture(scope="module")
def log():
    return record(CONFIG.updated({"reference.seed": 1}), 1)


@pytest.fixture(scope="module")
def other_path():
    return record(CONFIG, 1)


def test_the_command_finds_the_plant(log, other_path, tmp_path, capsys):
    model, logs = tmp_path / "model.gpm", [save(tmp_path / "log.csv", ROBOT, log)]
    logs += ["--validate", save(tmp_path / "other.csv", ROBOT, other_path)]
    assert main(["fit", *logs, "--config", "two_link", "--output", str(model), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["validation"]["learned_rms"] < found["validation"]["nominal_rms"] / 30
    assert found["validation"]["coverage_99"] >= 0.97
    assert abs(found["payload"] - CONFIG.plant.payload) < 2 * found["payload_std"] < 1
    speeds, plant = np.transpose(found["friction_speeds"])[2:], CONFIG.plant
    friction = plant.coulomb_friction * np.tanh(speeds / 0.05) + plant.viscous_friction * speeds
    assert np.transpose(found["friction_torques"])[2:] == pytest.approx(friction, rel=0.05)


def test_the_first_lap_from_a_fitted_model(arm_config, arm, tmp_path):
    """Against an empty learner, which is itself over 100 times better than no learning."""
    others = [record(arm_config.updated({"reference.seed": seed}), 1) for seed in (1, 2, 3)]
    paths = [save(tmp_path / f"{k}.csv", arm, other) for k, other in enumerate(others)]
    assert main(["fit", *paths, "--config", "arm", "--output", str(tmp_path / "arm.gpm")]) == 0
    assert first_lap(arm_config, tmp_path / "arm.gpm") < first_lap(arm_config, None) / 2


def test_a_payload_from_two_logs_of_one_motion(log):
    heavier = CONFIG.updated({"reference.seed": 1, "plant.payload": CONFIG.plant.payload + 1})
    before, after = (fit(ROBOT, [one]).findings.payload for one in (log, record(heavier, 1)))
    assert after - before == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("flaw", ["no gravity", "no velocities", "jitter and gaps"])
def test_flawed_logs(log, other_path, tmp_path, flaw):
    random, rows = np.random.default_rng(0), np.arange(len(log.times))
    if flaw == "no gravity":
        log = replace(log, efforts=log.efforts - [ROBOT.gravity(q) for q in log.positions])
    elif flaw == "no velocities":
        log = replace(log, velocities=None)
    else:
        log = replace(log, times=log.times + random.uniform(0, 0.0015, len(rows)))
        rows = np.repeat(rows, random.choice(3, len(rows), p=[0.05, 0.9, 0.05]))
        rows = rows[rows % 2000 < 1800]
    found = fit(
        ROBOT, [read_log(save(tmp_path / "log.csv", ROBOT, log, rows), ROBOT)], other_path
    ).findings
    assert found.logs[0].gravity == ("excluded" if flaw == "no gravity" else "included")
    assert found.logs[0].gaps == (2 if flaw == "jitter and gaps" else 0)
    assert found.validation.learned_rms < found.validation.nominal_rms / 30
    assert found.validation.coverage_99 >= 0.97
    assert f"{found.payload:+.2f} ±" in str(found)


def test_noise_at_rest_teaches_no_inertia():
    """Noise in a velocity is in both the acceleration and the residual."""
    random, times, pose = np.random.default_rng(0), np.arange(2000) / 100, np.array([0.3, 0.5])
    q, v, effort = random.normal(size=(3, len(times), 2)) * [[[1e-5]], [[1e-2]], [[1e-2]]]
    still = JointLog("still", times, pose + q, v, ROBOT.gravity(pose) + effort, 0)
    learned = fit(ROBOT, [still], gravity="included").learned
    state = np.array([[pose, [0, 0], [1, 1]]])
    mean, variance = learned.model.predict(
        state[0].ravel(), learned.trend.features(state, learned.root)[0]
    )
    assert np.all(abs(mean) < np.sqrt(variance)) and learned.trust < 0.01


def test_what_cannot_be_fitted(log, tmp_path, capsys):
    with pytest.raises(FileError, match="not motor currents"):
        fit(ROBOT, [replace(log, efforts=log.efforts / 12)])
    short, model = save(tmp_path / "short.csv", ROBOT, log, slice(500)), tmp_path / "model.gpm"
    for options, cause in ([], "--urdf"), (["--config", "two_link"], "At least 20"):
        assert main(["fit", short, "--output", str(model), *options]) == 1
        assert cause in capsys.readouterr().err and not model.exists()


def test_a_real_ur10e(tmp_path, capsys):
    beside = Path(__file__).parents[3] / "shared" / "data"
    folder = Path(os.environ.get("GP_CONTROL_DATA", beside)) / "ur10e"
    if not folder.is_dir():
        pytest.skip("The UR10e logs are not ours to ship. Set GP_CONTROL_DATA: see docs/fit.md.")
    options = ["--urdf", folder / "ur10e.urdf", "--output", tmp_path / "ur10e.gpm", "--json"]
    logs = [folder / "excitation.csv", "--validate", folder / "point-to-point.csv"]
    assert main(["fit", *map(str, logs + options)]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["validation"]["learned_rms"] <= found["validation"]["nominal_rms"] / 9
    assert found["validation"]["coverage_99"] >= 0.97

    robot = Robot.from_urdf(folder / "ur10e.urdf")
    loaded = average(robot, read_log(folder / "excitation-payload.csv", robot), 0.1)
    trend = Trend(robot)  # The mass needs no whole fit; only its error does.
    payload = TrendFit(trend, Prior(trend)).payload(loaded, np.zeros(trend.size))[0]
    assert payload - found["payload"] == pytest.approx(2.805, rel=0.1)
