"""The manual's pages, and the examples and commands in them."""

import re
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_FENCE = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str

    @property
    def commands(self):
        """Those of a shell block, one a line and without comments."""
        lines = self.text.replace("\\\n", " ").splitlines() if self.language == "sh" else []
        return [command for line in lines if (command := re.sub(r"(^|\s)#.*", "", line).strip())]

    @property
    def installs(self):
        """Whether it needs an environment of its own. tests/install runs those that do."""
        return any(re.match("pip |python3 -m colcon ", command) for command in self.commands)


def blocks(page):
    found = _FENCE.findall(page.read_text(encoding="utf-8"))
    return [Block(language, dedent(text)) for language, text in found]


def prose(page):
    return _FENCE.sub("", page.read_text(encoding="utf-8"))


def shortened(command):
    """The command with options that cut it short. A simulation keeps laps that it names."""
    demo = "--laps 0.25 --lockstep --set gazebo.window=false --report $PWD/out/demo/report.html"
    if command.startswith("make demo"):
        given = re.search(r'ARGS="(.*?)"', command)
        return f'{command} ARGS="{given[1] if given else ""} {demo}"'
    if command.startswith("gp-control demo"):
        return f"{command} {demo}"
    if command.startswith("gp-control simulate") and "--laps" not in command:
        return f"{command} --laps 0.25"
    if command.startswith("python3 -m colcon test"):
        return f"{command} --pytest-args -k 'test_config or test_messages'"
    return command
