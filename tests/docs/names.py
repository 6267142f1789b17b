"""Without running a command: do the files, options, parameters and services in it exist?"""

import ast
import io
import re
import shlex
from contextlib import redirect_stdout, suppress
from importlib import import_module
from itertools import pairwise

import yaml
from manual import ROOT

from gp_control.cli import COMMANDS, main
from gp_control.config import Config, config_path
from gp_control_ros import topics
from gp_control_ros.graph import EXECUTABLES, SHORT_NAMES
from gp_control_ros.settings import NodeSettings, SimulatorSettings

NODE_PARAMETERS = {
    name for group in (NodeSettings, SimulatorSettings) for name, _, _ in group.declarations()
}
TOPICS = {topic.name: topic for topic in vars(topics).values() if isinstance(topic, topics.Topic)}
SERVICES = [name for name in vars(topics).values() if isinstance(name, str)]
FOLDERS = ("benchmarks/", "config/", "docker/", "launch/", "requirements-", "src/", "urdf/")


def check(command):
    program, *words = shlex.split(re.sub(r"^\w+=\S+ ", "", command))
    for word in words:
        path = re.sub(r"^(\./|src/gp_control/(?=requirements))", "", word)
        assert not path.startswith(FOLDERS) or (ROOT / path).exists(), f"There is no {word}"
    if program in PROGRAMS and words:
        PROGRAMS[program](*words)


def gp_control(*words):
    assert words[0] in COMMANDS or words[0].startswith("--"), f"There is no command {words[0]}"
    with redirect_stdout(io.StringIO()) as usage, suppress(SystemExit):
        main([*words[: 2 if words[0] == "models" else 1], "--help"])
    for word in words:
        if word.startswith("--") and word != "--version":
            assert word in re.findall(r"--[\w-]+", usage.getvalue()), f"There is no option {word}"
    given = [value for word, value in pairwise(words) if word == "--set" and not value.isupper()]
    parameters(dict(setting.split("=", 1) for setting in given if "=" in setting))


def make(*words):
    makefile = (ROOT / "Makefile").read_text(encoding="utf-8")
    for name, equals, value in (word.partition("=") for word in words):
        assert (f"$({name})" if equals else f"\n{name}:") in makefile, f"make knows no {name}"
        if name == "ARGS" and words[0] == "demo":
            gp_control("demo", *shlex.split(value))


def python(script, *words):
    if script.endswith(".py"):
        source = (ROOT / script).read_text(encoding="utf-8")
        for option in (word for word in words if word.startswith("--")):
            assert option in source, f"{script} has no option {option}"


def ros2(*words):
    match words:
        case "launch", package, file, *arguments:
            assert package == "gp_control_bringup"
            launch(ROOT / "launch" / file, dict(word.split(":=") for word in arguments))
        case "run", package, executable, *_:
            assert package == "gp_control_ros" and executable in EXECUTABLES
        case "service", "call", name, kind, *request:
            assert name.lstrip("/") in SERVICES, f"There is no service {name}"
            module, _, service = kind.rpartition("/")
            fields = getattr(import_module(module.replace("/", ".")), service).Request.__slots__
            assert {f"_{field}" for field in yaml.safe_load("".join(request) or "{}")} <= {*fields}
        case "topic", "echo", name, *options:
            message = (TOPICS.get(name) or TOPICS[name.lstrip("/")]).message_type()
            assert "--field" not in options or hasattr(message, options[-1])
        case "param", "set", node, *setting:
            assert node.lstrip("/") in EXECUTABLES, f"There is no node {node}"
            parameters(dict(pairwise(setting)))
        case _:
            assert len(words) <= 2, "There is no check for this kind of ros2 command"


def launch(file, arguments):
    """The file is read, not run: that takes ROS's launch package."""
    sources = [file.read_text(encoding="utf-8")]
    if "RVIZ_ARGUMENTS" in sources[0]:
        sources.append((ROOT / "src/gp_control_ros/gp_control_ros/launching.py").read_text("utf-8"))
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    declared = {node.value for node in nodes if isinstance(node, ast.Constant)}
    for name, value in arguments.items():
        assert name in {*declared, "config"} or "." in name, f"{file.name} does not take {name}"
        if name == "config" and not value.endswith(".yaml"):
            config_path(value)
    named = {SHORT_NAMES.get(name, name): value for name, value in arguments.items()}
    parameters({name: value for name, value in named.items() if "." in name})


def parameters(given):
    """A value in capitals is a placeholder. Gazebo is on, since its own parameters need that."""
    exempt = NODE_PARAMETERS | {name for name in Config().flat() if given.get(name, "").isupper()}
    settings = [f"{name}={value}" for name, value in given.items() if name not in exempt]
    Config.load("arm", ["gazebo.enabled=true", *settings])


PROGRAMS = {"gp-control": gp_control, "make": make, "python": python, "ros2": ros2}
