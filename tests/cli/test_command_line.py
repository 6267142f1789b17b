"""`gp-control`, as a user types it."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from gp_control.cli import COMMANDS, main
from gp_control.config import Config

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--set robot.urdf=amr.urdf", ["amr.urdf does not exist", "cut.urdf, orphan.urdf"]),
        ("--urdf cut.urdf", ["cut.urdf is no readable URDF", "line"]),
        ("--set robot.urdf=orphan.urdf", ["orphan.urdf is no valid URDF", "nowhere"]),
        ("--set robot.joints=[joint1,elbow]", ["Unknown joint 'elbow'", "joint6, joint7"]),
        ("--set control.bandwith=20", ["Did you mean 'control.bandwidth'", "control.rate"]),
        ("--set control.bandwidth=[20,20]", ["control.bandwidth has 2 values", "or 7", "joint7"]),
        ("--set plant.stiffness=[1,2]", ["plant.stiffness has 2 values"]),
        ("--set plant.payload_times=[1]", ["plant.payload_masses has 0 values"]),
        ("--set control.bandwidth", ["has no value"]),
        ("--set reference.shape=circle", ["sines, ellipse, hold"]),
        ("--config arn", ["arn does not exist", "arm, exoskeleton, ", "two_link"]),
        ("--config two_link --urdf cut.urdf", ["--urdf or --config"]),
        ("--laps 0", ["0 laps"]),
        ("--laps nan", ["nan laps"]),
        ("--report .", ["is a folder"]),
    ],
)
def test_a_mistake_gives_one_message_with_cause_and_choices(words, expected, arm, capfd):
    Path("cut.urdf").write_text(arm.description[:900])
    Path("orphan.urdf").write_text(arm.description.replace('link="link3"', 'link="nowhere"', 1))
    assert main(["simulate", *words.split()]) == 1
    out, err = capfd.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)
    assert all(part in err for part in expected), err


@pytest.mark.parametrize(
    "words", [["--help"], *([name, "--help"] for name in COMMANDS if name != "models")]
)
def test_help_loads_no_heavy_library(words):
    program = "from gp_control.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", program, *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "usage: gp-control" in done.stdout
    assert not re.search(r"\| +(numpy|numba|torch|matplotlib|rclpy)$", done.stderr, re.MULTILINE)


def test_simulate_prints_json_alone_and_writes_its_report(capsys):
    assert main(["simulate", "--config", "two_link", "--laps", "0.5", "--seed", "3", "--json"]) == 0
    out, err = capsys.readouterr()
    figures = json.loads(out)
    assert figures["times_better"] > 1
    assert figures["exits"]["count"] == 0
    assert "Tracking report: two_link" in Path(figures["report"]).read_text(encoding="utf-8")
    assert "3.0 / 3 s" in err


def test_a_fault_is_reported_and_fails_the_command(capsys):
    words = "simulate --config two_link --laps 0.1 --set control.max_error=0.001"
    assert main(words.split()) == 3
    assert "control.max_error" in capsys.readouterr().out


def test_the_parameter_page_is_current(capsys):
    assert main(["parameters"]) == 0
    page = (DOCS / "parameters.md").read_text(encoding="utf-8")
    assert capsys.readouterr().out == page, "Run: gp-control parameters > docs/parameters.md"


def test_any_urdf_runs_with_scaled_errors(two_link, capsys):
    Path("mine.urdf").write_text(two_link.description)
    words = "simulate --urdf mine.urdf --set robot.joints=[elbow] --laps 0.5 --json"
    assert main(words.split()) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["joints"] == ["elbow"]
    assert figures["times_better"] > 2


def test_the_manual_s_plant_variants_are_valid():
    page = (DOCS / "simulation.md").read_text(encoding="utf-8")
    variants = re.findall(r"^\|.*\| `(--set .*)` \|$", page, re.MULTILINE)
    assert len(variants) > 8
    for variant in variants:
        config = Config.load("arm", shlex.split(variant)[1::2])
        assert config != Config.load("arm")
        config.build_robot()
