"""Turns a motion that something else commands into steps for the learner."""

from time import time_ns

import numpy as np

from gp_control.arrays import Array, finite
from gp_control.control.reference import unblended
from gp_control.control.robot import Robot
from gp_control.control.signals import Reference, Source, Ticks
from gp_control.control.timing import Timing
from gp_control.control.trajectory import Trajectory
from gp_control.errors import InputError

MOVING = 0.02  # rad/s
AT_REST = "The robot is at rest, where brakes or stiction may carry it."


class Shadow:
    """Collects states and their measured efforts. `effort` is as `driver.effort`.

    Attributes:
        reference: The first pose, held; None before the first state.
    """

    def __init__(self, robot: Robot, effort: str, timing: Timing) -> None:
        if effort == "unknown":
            raise InputError(
                "A state's effort may be a current, a torque with or without gravity, or zero. "
                "If it is in N·m, set driver.effort to total or without_gravity."
            )
        self._robot, self._lacks_gravity, self._timing = robot, effort != "total", timing
        self.reference: Reference | None = None
        self._steps: list[tuple[float, list[Array]]] = []
        self._time, self._position = -np.inf, np.zeros(len(robot.joints))

    def add(self, t: float, q: Array, v: Array | None, effort: Array | None) -> None:
        """Take one state."""
        if v is None or effort is None or not effort.any():
            raise InputError("Shadowing needs velocities, and efforts that are not all zero.")
        q, v, effort = finite("position", q), finite("velocity", v), finite("effort", effort)
        if t <= self._time or np.any(abs(effort) > 2 * self._robot.effort_limit):
            raise InputError("Stamps must rise, and efforts must be in N·m, within the limits.")
        q -= 2 * np.pi * np.round((q - self._position) / (2 * np.pi)) * self._robot.continuous
        if self.reference is None:
            self.reference = unblended(Trajectory.hold(q))
            self.reference.id = time_ns()
            self.reference.rate, self.reference.command_delay = self._timing
        if self._lacks_gravity:
            effort += self._robot.gravity(q)
        self._time, self._position = t, q
        self._steps.append((t, [q, v, effort]))

    def take_ticks(self) -> list[Ticks]:
        """The states since the last call. Those at rest are marked so that none is learned."""
        if not (self._steps and self.reference):
            return []
        times, rows = zip(*self._steps, strict=True)
        self._steps = []
        q, v, effort = np.array(rows).transpose(1, 0, 2).copy()
        fault = "" if abs(v.mean(axis=0)).max() > MOVING else AT_REST
        about = self.reference.id, 0, 0, int(Source.SHADOW), fault, True
        return [Ticks(*about, np.array(times), q, v, effort, 0 * q, 0 * q)]
