"""All parameters of one robot, and the ROS 2 parameter file that holds them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, get_type_hints

import yaml

from gp_control.arrays import per_joint
from gp_control.control.robot import Robot
from gp_control.control.settings import (
    ControlSettings,
    DriverSettings,
    LearnerSettings,
    MonitorSettings,
    RobotSettings,
)
from gp_control.control.urdf import read_description
from gp_control.cooperative.settings import FleetSettings
from gp_control.errors import FileError, InputError, UnknownNameError
from gp_control.gazebo.description import with_flywheels
from gp_control.gazebo.settings import GazeboSettings
from gp_control.laws.settings import LawSettings, LinearisationSettings
from gp_control.parameters import KINDS, Group, Names, Numbers, PerJoint, parameter
from gp_control.simulation.settings import PlantSettings, ReferenceSettings
from gp_control.storage.settings import StorageSettings

SHIPPED = Path(__file__).parent / "data" / "config"
MAX_BYTES = 100_000


@dataclass(frozen=True)
class WearerSettings(Group):
    """An exoskeleton's wearer: the xacro arguments `wearer_mass` and `wearer_height`."""

    prefix = "wearer"

    mass: float = parameter(70.0, "Stated body mass.", unit="kg", low=15.0, high=250.0)
    height: float = parameter(1.75, "Stated body height.", unit="m", low=0.9, high=2.4)


@dataclass(frozen=True)
class Config:
    """The parameters, in groups. Each has a dotted name such as `control.bandwidth`."""

    robot: RobotSettings = field(default_factory=RobotSettings)
    wearer: WearerSettings = field(default_factory=WearerSettings)
    control: ControlSettings = field(default_factory=ControlSettings)
    driver: DriverSettings = field(default_factory=DriverSettings)
    learner: LearnerSettings = field(default_factory=LearnerSettings)
    monitor: MonitorSettings = field(default_factory=MonitorSettings)
    storage: StorageSettings = field(default_factory=StorageSettings)
    plant: PlantSettings = field(default_factory=PlantSettings)
    reference: ReferenceSettings = field(default_factory=ReferenceSettings)
    gazebo: GazeboSettings = field(default_factory=GazeboSettings)
    fleet: FleetSettings = field(default_factory=FleetSettings)
    law: LawSettings = field(default_factory=LawSettings)
    linearisation: LinearisationSettings = field(default_factory=LinearisationSettings)

    @classmethod
    def groups(cls) -> dict[str, type[Group]]:
        """Each group's class, by its name here. That is its prefix, if it has one."""
        return get_type_hints(cls)

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> "Config":
        """Build from values by dotted name. The others keep their defaults."""
        for name in values:
            _kind(name)
        groups: dict[str, Any] = {key: group.of(values) for key, group in cls.groups().items()}
        return cls(**groups)

    @classmethod
    def load(cls, source: str | Path, overrides: Iterable[str] = ()) -> "Config":
        """Read a parameter file or a shipped configuration, then apply `name=value` overrides."""
        path = config_path(source)
        values = _read_file(path)
        if values.get("robot.urdf"):
            values["robot.urdf"] = str((path.parent / values["robot.urdf"]).resolve())
        return cls.from_flat(values | parse_overrides(overrides))

    def flat(self) -> dict[str, Any]:
        """Every parameter's value by dotted name."""
        groups = (getattr(self, group.name) for group in fields(self))
        return {n: getattr(g, entry.name) for g in groups for n, _, entry in g.declarations()}

    def updated(self, values: Mapping[str, Any]) -> "Config":
        """A copy with some values replaced, by dotted name."""
        return self.from_flat({**self.flat(), **values})

    def build_robot(self, description: str | None = None) -> Robot:
        """The nominal model, from `robot.urdf` or from a URDF's text. Checks per-joint lengths."""
        settings, origin = self.robot, "The robot description"
        if self.law.linearises:
            raise InputError(
                "control_law is feedback_linearisation, which only linearisation.launch.py and a "
                "controller node on its own can run. For an arm, set it to computed_torque."
            )
        if description is None:
            if not (origin := settings.urdf):
                raise InputError("robot.urdf is not set. Give the path of a URDF or xacro file.")
            wearer = {f"wearer_{name}": str(value) for name, value in vars(self.wearer).items()}
            description = read_description(origin, wearer)
        robot = Robot(
            description,
            settings.joints,
            settings.armature,
            effort_limit=settings.effort_limit,
            hand=settings.hand,
            origin=origin,
        )
        for name, value in self.flat().items():
            if _kind(name) == PerJoint:
                per_joint(name, value, robot.joints)
        return with_flywheels(robot) if self.gazebo.enabled else robot


_DECLARED = {n: kind for group in Config.groups().values() for n, kind, _ in group.declarations()}


def config_path(source: str | Path) -> Path:
    """The file of a shipped configuration's name, or of a path."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    path = shipped.get(str(source), Path(source))
    if not path.is_file():
        raise FileError(
            f"The configuration file {source} does not exist. "
            f"Give the path of a parameter file, or one of: {', '.join(shipped)}."
        )
    return path.resolve()


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    """Turn `name=value` texts, with values as in YAML, into values by dotted name."""
    values = {}
    for override in overrides:
        name, equals, text = (part.strip() for part in override.partition("="))
        if not equals:
            raise InputError(f"{override!r} has no value. Write it like control.bandwidth=20.")
        values[name] = text if _kind(name) is str else _value(name, _compose(text, repr(override)))
    return values


def _kind(name: str) -> Any:
    """The declared type. An unknown name is offered its group's names, or else the groups."""
    if name in _DECLARED:
        return _DECLARED[name]
    prefix = name.split(".")[0]
    if related := [known for known in _DECLARED if prefix in known.split(".")]:
        raise UnknownNameError("parameter", name, related)
    groups = dict.fromkeys(known.split(".")[0] for known in _DECLARED)
    raise UnknownNameError("parameter group", prefix, groups)


def _read_file(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise FileError(f"{path} is larger than {MAX_BYTES // 1000} kB, the limit for parameters.")
    try:
        node = _compose(path.read_bytes(), str(path))
    except OSError as error:
        raise FileError(f"{path} cannot be read: {error.strerror}.") from None
    for key in ("/**", "ros__parameters"):
        if not isinstance(node, yaml.MappingNode) or [k.value for k, _ in node.value] != [key]:
            raise FileError(
                f"{path} must hold all parameters under one `/**:` and, below it, one "
                "`ros__parameters:`, since every node reads the same values."
            )
        node = node.value[0][1]
    values = {}
    for name, value in _entries(node, ""):
        if name in values:
            raise FileError(f"{path} sets {name} again on line {value.start_mark.line + 1}.")
        values[name] = _value(name, value)
    return values


def _compose(text: str | bytes, origin: str) -> Any:
    """Parse YAML, but leave scalars as text: the declaration says what they are, not their look."""
    try:
        return yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        where = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise FileError(f"{origin} is no valid YAML{where}: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise FileError(f"{origin} is no UTF-8 text: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise FileError(f"{origin} is nested too deeply for parameters.") from None


def _entries(node: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield dotted names and their nodes, from groups written nested or with dots."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if not prefix and isinstance(key, yaml.ScalarNode) and key.value in Config.groups():
                yield from _entries(value, f"{key.value}.")
            else:
                yield f"{prefix}{key.value if isinstance(key, yaml.ScalarNode) else '?'}", value
    elif node.value:
        raise FileError(f"Expected `name: value` pairs on line {node.start_mark.line + 1}.")


def _value(name: str, node: Any) -> Any:
    kind = _kind(name)
    if isinstance(node, yaml.ScalarNode) and (node.value or kind is str):
        if kind is bool:
            return yaml.SafeLoader.bool_values.get(node.value.lower(), node.value)
        return [node.value] if kind in (Names, Numbers) else node.value
    if isinstance(node, yaml.SequenceNode) and all(
        isinstance(item, yaml.ScalarNode) for item in node.value
    ):
        return [item.value for item in node.value]
    raise InputError(f"{name} must be {KINDS[kind]}.")
