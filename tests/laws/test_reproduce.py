"""The command, the baseline, and short forms of the sections. The whole run is a benchmark."""

import numpy as np
import pytest

from gp_control.bounds.tracking import Tube
from gp_control.cli import main
from gp_control.errors import GpControlError
from gp_control.reproduce import delay, sensor_noise
from gp_control.reproduce.result import held_tube
from gp_control.reproduce.spectrum import SparseSpectrum


def test_the_command_draws_a_page_from_a_users_data(tmp_path, capsys):
    random, data, page = np.random.default_rng(0), tmp_path / "own.npz", tmp_path / "page.html"
    inputs = random.uniform(-2, 2, (2000, 2))
    targets = np.sin(2 * inputs[:, 0]) + 0.1 * random.normal(size=2000)
    np.savez(data, inputs=inputs, targets=targets)
    assert main(["reproduce", "5.1.6", "--data", str(data), "--report", str(page)]) == 0
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    errors = [float(row[3]) for row in rows if "SMSE" in "".join(row[1:2])]
    assert errors == pytest.approx([0.01 / targets.var()] * 5, rel=0.25)
    text = page.read_text(encoding="utf-8")
    assert text.count('<img src="data:image/svg') == 2 and "ISSGP: MSLL" in text


def test_mistakes_are_named(tmp_path, capsys):
    (junk := tmp_path / "junk.npz").write_text("1,2\n")
    report = ["--report", str(tmp_path / "page.html")]
    cases = {
        "Did you mean": ["3.1.5"],
        "--data": ["5.1.6"],
        "no .npz": ["5.1.6", "--data", str(junk)],
    }
    for words, arguments in cases.items():
        assert main(["reproduce", *arguments, *report]) == 1
        assert words in capsys.readouterr().err


def test_issgp_is_batch_regression_on_its_features():
    random, model = np.random.default_rng(0), SparseSpectrum(np.array([1.0, 2.0]), 1.5, 0.1, 20)
    inputs, targets = random.normal(size=(31, 2)), random.normal(size=30)
    for z, y in zip(inputs[1:], targets, strict=True):
        model.add(z, y)
    features = np.array([model.features(z) for z in inputs])
    gram = features @ features.T * 1.5**2 / 20
    weights = np.linalg.solve(gram[1:, 1:] + 0.01 * np.eye(30), gram[0, 1:])
    truth = weights @ targets, 1.5**2 - weights @ gram[0, 1:]
    assert model.predict(inputs[0]) == pytest.approx(truth)


def test_an_error_beyond_its_tube_fails_the_section():
    tube = Tube(np.arange(3.0), np.array([2.0, 1.0]), np.ones((2, 1)), 0.0, ())
    times = np.array([0.5, 1.5])
    assert held_tube("tube", tube, times, np.array([1.5, 0.5])).tolist() == [2, 1]
    with pytest.raises(GpControlError, match="does not hold"):
        held_tube("tube", tube, times, np.array([0.5, 1.5]))


def test_only_the_synchronous_loop_fails_under_delay():
    assert delay.lap(0.1, 0, synchronous=True).error.max() > 100
    assert delay.lap(0.1, 0, synchronous=False).error.max() < 0.1
    assert np.isfinite(delay.checked_radius(delay.lap(0.001, 0, synchronous=False), 0.001))


def test_the_error_grows_in_proportion_to_the_noise():
    (exponent,) = (row.ours for row in sensor_noise.run(runs=1).figures if "exponent" in row.name)
    assert exponent == pytest.approx(1, abs=0.15)
