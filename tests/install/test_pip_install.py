"""Each of the manual's pip recipes, in a new venv, and what it says to run, outside the clone."""

import shutil
import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest
from manual import PAGES, ROOT, blocks, shortened

RECIPES = {
    block.commands[0]: block.commands
    for page in PAGES
    for block in blocks(page)
    if block.installs and "-m colcon" not in block.text
}


@pytest.fixture(scope="module")
def home(tmp_path_factory, clone):
    home = tmp_path_factory.mktemp("home")
    clone(home / "clone")
    (home / "tools").mkdir()
    for tool in ("git", "uname"):
        (home / "tools" / tool).symlink_to(shutil.which(tool))
    return home


@pytest.fixture
def environment(home):
    """Always at one path, so that Numba's cache lasts from one recipe to the next."""
    venv.create(home / "venv", symlinks=True, with_pip=True)
    yield home / "venv"
    shutil.rmtree(home / "venv")


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_recipe_ends_in_a_report(recipe, home, environment, shell, tmp_path):
    pip = [command for command in RECIPES[recipe] if command.startswith("pip ")]
    uses = [shortened(command) for command in RECIPES[recipe] if command not in pip]
    no_compiler = f"{environment}/bin:{home}/tools"
    with_compiler = f"{no_compiler}:{Path(shutil.which('c++')).parent}"
    path = with_compiler if "gp_control_msgs" in recipe else no_compiler
    shell(pip, home / "clone", PATH=path, PIP_COMPILE=0)

    output = shell(uses, tmp_path, PATH=no_compiler, NUMBA_CACHE_DIR=home / "numba")
    assert "× better" in output
    (report,) = tmp_path.glob("out/*/report.html")
    assert "Tracking report: arm" in report.read_text(encoding="utf-8")


def test_a_source_archive_gives_the_same_wheel(home, shell, tmp_path):
    pip, build = f"{sys.executable} -m pip", f"{sys.executable} -m hatchling build"
    commands = [
        f"{pip} install --ignore-installed --target {tmp_path}/hatch hatchling",
        f"PYTHONPATH={tmp_path}/hatch {build} --directory {tmp_path}/direct",
        f"{pip} wheel --no-deps --wheel-dir {tmp_path}/indirect {tmp_path}/direct/*.tar.gz",
    ]
    shell(commands, home / "clone")
    one, other = (sorted(ZipFile(wheel).namelist()) for wheel in tmp_path.glob("*direct/*.whl"))
    assert one == other
    assert "gp_control/data/config/arm.yaml" in one


def test_no_dependency_had_to_be_compiled():
    """An index takes no wheel with the plain tag `linux`, so one that has it was built here."""
    wheels = [wheel.name for wheel in ROOT.glob(".wheels/*.whl")]
    assert wheels and [name for name in wheels if "-linux_" in name] == []


def test_the_manual_has_a_recipe_for_each_way():
    for way in ("pip wheel", "git+", "gp_control_msgs"):
        assert any(way in recipe for recipe in RECIPES)
