"""The parameters that only nodes have. The others are the library's."""

from dataclasses import dataclass

from gp_control.errors import InputError, UnknownNameError
from gp_control.parameters import Group, Names, PerJoint, parameter

SLOW_NODES = ("gp_learner", "bound_monitor", "data_manager")


@dataclass(frozen=True)
class NodeSettings(Group):
    """How the nodes meet the robot, the operating system and the viewer."""

    prefix = "nodes"

    state_timeout: float = parameter(
        0.05, "Silence after which the joint states count as lost.", unit="s", low=0.005, high=600
    )
    follow_reference: bool = parameter(
        False,
        "When first enabled, follow the motion that `reference` describes instead of holding.",
    )
    realtime_priority: int = parameter(
        50,
        "SCHED_FIFO priority of the loop, if allowed; the other nodes are niced. 0: neither.",
        low=0,
        high=99,
    )
    watchdog: bool = parameter(True, "The controller is enabled only if a watchdog stands by.")
    certify_within: PerJoint = parameter(
        0.0, "Reject trajectories that cannot be certified within this. 0: none.", unit="rad", low=0
    )
    record: str = parameter("", "Folder in which each launch leaves a bag. Empty: none.")
    remote_store: bool = parameter(False, "The data manager runs elsewhere, so start none.")
    tube_magnification: float = parameter(
        10.0, "Factor on the tube's radius and the hand's error in rviz.", low=1.0, high=1e4
    )


@dataclass(frozen=True)
class SimulatorSettings(Group):
    """How the simulator node keeps time, and what it keeps."""

    prefix = "simulator"

    lockstep: bool = parameter(False, "Wait for the other nodes, not for the wall clock.")
    laps: float = parameter(0.0, "Laps of the reference to run. 0: no end.", low=0.0, high=1e4)
    record: str = parameter("", "File to write the run to when it ends. Empty: none.")
    wait_for: Names = parameter(SLOW_NODES, "Nodes to wait for, beside the controller.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in set(self.wait_for).difference(SLOW_NODES):
            raise UnknownNameError("node in simulator.wait_for", name, SLOW_NODES)
        if self.record and not self.laps:
            raise InputError("simulator.record needs a run that ends. Set simulator.laps too.")
