"""ROS parameters from the library's declarations."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from gp_control.config import Config
from gp_control.errors import GpControlError, UnknownNameError
from gp_control.parameters import KINDS, Group
from gp_control_ros.settings import NodeSettings, SimulatorSettings

_ROS_OWN = ("use_sim_time", "start_type_description_service")
_OURS: tuple[type[Group], ...] = (NodeSettings, SimulatorSettings)


class Settings(NamedTuple):
    """All that a node was started with."""

    config: Config
    nodes: NodeSettings
    simulator: SimulatorSettings


def read_settings(node: Node) -> Settings:
    """Check a node's overrides, and lay them over the file that its `config` parameter names."""
    # rclpy's public way to see misspelt overrides, declaring them all, raises on an empty list.
    given: dict[str, Any] = {
        name: () if parameter.value is None else parameter.value  # ROS has no empty list.
        for name, parameter in node._parameter_overrides.items()
        if name not in _ROS_OWN
    }
    source = str(given.pop("config", ""))
    _check_names(given)
    ours = NodeSettings.of(given), SimulatorSettings.of(given)
    own = {name for group in _OURS for name, _, _ in group.declarations()}
    others = {name: value for name, value in given.items() if name not in own}
    config = (Config.load(source) if source else Config()).updated(others)
    about = "Parameter file, or the name of a shipped one, under all other parameters."
    _declare(node, "config", source, about)
    declare(node, [config.law])
    return Settings(config, *ours)


def declare(
    node: Node, groups: Iterable[Group], setters: Mapping[str, Callable[[Any], None]] | None = None
) -> None:
    """Show the values in force to `ros2 param`. Only those that have `setters` can be changed."""
    live = setters or {}
    for group in groups:
        for name, kind, key in group.declarations():
            details, value = key.metadata, getattr(group, key.name)
            low, high = details["range"]
            limits = [KINDS[kind], details["unit"], ", ".join(details["choices"])]
            limits.append(f"from {low:g} to {high:g}" if low > -float("inf") else "")
            about = details["description"], "; ".join(filter(None, limits))
            _declare(node, name, value, *about, live=name in live)

    def change(parameters: list[Any]) -> SetParametersResult:
        try:
            for changed in parameters:
                if changed.name in live:
                    live[changed.name](changed.value)
        except GpControlError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(change)


def _declare(
    node: Node, name: str, value: Any, description: str, limits: str = "", live: bool = False
) -> None:
    descriptor = ParameterDescriptor(
        description=description,
        additional_constraints=limits,
        read_only=not live,
        dynamic_typing=live,
    )
    value = list(value) if isinstance(value, tuple) else value
    node.declare_parameter(name, value, descriptor, ignore_override=True)


def _check_names(names: Iterable[str]) -> None:
    groups = (*Config.groups().values(), *_OURS)
    declared = ["config", *(name for group in groups for name, _, _ in group.declarations())]
    for name in names:
        if name not in declared:
            siblings = [other for other in declared if other.split(".")[0] == name.split(".")[0]]
            raise UnknownNameError("parameter", name, siblings or declared)
