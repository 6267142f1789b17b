"""Every example in README.md and docs/ runs, or is declared in lacking.py. A new one needs no test.

A page's blocks run in order in one empty folder, and its Python blocks in one namespace.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import names
import pytest
from lacking import is_declared
from manual import PAGES, ROOT, Block, blocks, prose, shortened

from gp_control.config import Config
from gp_control.files.table import read_table
from gp_control_ros.experiment import record

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def as_a_new_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    shutil.copy(ROOT / "urdf" / "two_link.urdf", "my_arm.urdf")


def record_a_run():
    """What a launch with record:=runs leaves."""
    run = {"config": "two_link", "simulator.laps": "1", "simulator.lockstep": "true"}
    with Path("nodes.log").open("w") as log:
        record(run | {"nodes.record": "runs"}, log, "Recording")


def run_commands(block):
    for command in block.commands:
        if is_declared(command) or block.installs:
            continue
        if re.search(r" runs\b", command) and not Path("runs").exists():
            record_a_run()
        line = re.sub("^make ", f"make -C {shlex.quote(str(ROOT))} ", shortened(command))
        done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def run(block, namespace, capsys):
    file = Path(f"example.{block.language}")
    file.write_text(block.text, encoding="utf-8")
    match block.language:
        case "sh":
            run_commands(block)
        case "python":
            exec(compile(block.text, file, "exec"), namespace)
            printed = capsys.readouterr().out.splitlines()
            for promised in re.findall(r"^print\(.*\n# (.*)", block.text, re.MULTILINE):
                assert promised in printed
        case "yaml":
            assert Config.load(file) != Config()
        case "csv":
            assert len(read_table(file, bool).lines) == len(block.text.splitlines()) - 1
        case language:
            assert language == "text", (
                f"Say what this is: sh, python, yaml, csv, text\n{block.text}"
            )


@every_page
def test_the_examples_run(page, capsys):
    namespace = {}
    for block in blocks(page):
        run(block, namespace, capsys)


@every_page
def test_what_the_commands_name_exists(page):
    inline = re.findall(r"`((?:gp-control|make|python|ros2|docker|hadolint) [^`]*)`", prose(page))
    options = [f"gp-control simulate {o}" for o in re.findall(r"`(--set \S+=[^`]*)`", prose(page))]
    for command in [*inline, *options, *(c for block in blocks(page) for c in block.commands)]:
        print(command)
        names.check(command)


@every_page
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.parametrize(
    ("language", "text", "cause"),
    [
        ("", "gp-control simulate", "Say what this is"),
        ("sh", "no-such-program", "not found"),
        ("python", "print(1)\n# 2\n", "'2' in"),
    ],
)
def test_a_wrong_example_fails(language, text, cause, capsys):
    with pytest.raises(AssertionError, match=cause):
        run(Block(language, text), {}, capsys)


@pytest.mark.parametrize(
    "command",
    [
        "gp-control fit log.csv --wrong",
        'make demo ARGS="--set control.wrong=1"',
        "make wrong",
        "docker compose -f docker/wrong.yaml up",
        "ros2 launch gp_control_bringup robot.launch.py wrong:=1",
        "ros2 launch gp_control_bringup robot.launch.py gravity:=wrong",
        "ros2 service call /controller/wrong std_srvs/srv/Trigger",
        "ros2 service call /controller/shadow std_srvs/srv/SetBool '{wrong: true}'",
    ],
)
def test_a_wrong_name_fails(command):
    with pytest.raises(Exception, match="wrong"):
        names.check(command)
