"""These tests follow the manual in new environments, with the packages from `make wheels`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tests" / "docs"))


@pytest.fixture(scope="session")
def shell():
    """Runs commands in one shell that knows nothing of this checkout, and returns their output."""
    kept = {name: os.environ[name] for name in ("HOME", "LANG", "PATH") if name in os.environ}
    pip = {"CONFIG_FILE": os.devnull, "NO_INDEX": "1", "FIND_LINKS": str(ROOT / ".wheels")}
    own = kept | {f"PIP_{name}": value for name, value in pip.items()} | {"OMP_NUM_THREADS": "1"}

    def shell(commands, folder, **environment):
        done = subprocess.run(
            [shutil.which("bash"), "-ec", "\n".join(commands)],
            cwd=folder,
            env=own | {name: str(value) for name, value in environment.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return shell


@pytest.fixture(scope="session")
def clone(shell):
    """Makes a repository of the working tree's files, committed or not."""

    def clone(folder):
        listed = "git -c safe.directory='*' ls-files --cached --others --exclude-standard"
        for name in shell([listed], ROOT).splitlines():
            if (ROOT / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
        author = "-c user.name=test -c user.email=test@gp-control.invalid -c commit.gpgsign=false"
        shell(["git init --template=", "git add .", f"git {author} commit -qm Test"], folder)
        return folder

    return clone
