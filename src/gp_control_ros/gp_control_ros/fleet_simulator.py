"""The fleet's simulator node: the example's leader, and one plant for each agent."""

from functools import partial
from math import inf, nan
from pathlib import Path
from time import monotonic

import numpy as np
from rclpy.executors import Executor

from gp_control.cooperative.example import LAP, leader, unknown
from gp_control.cooperative.signals import Command, Motion
from gp_control.cooperative.simulation import step_plants
from gp_control.errors import FileError
from gp_control_ros import fleet_topics
from gp_control_ros.node import BaseNode
from gp_control_ros.ros_parameters import declare

REPEAT_AFTER = 0.1  # s. States are best effort, so one that is waited on may need sending again.
MAX_BACKLOG = 0.02  # s of lost wall time that are made up for


class FleetSimulatorNode(BaseNode):
    """Starts once every agent has answered. In lockstep it waits for every answer.

    In real time a plant keeps its newest input, and brakes when that is `fleet.timeout` old.
    """

    real_time = True

    def __init__(self) -> None:
        super().__init__("fleet_simulator")
        fleet = self.config.fleet
        declare(self, (fleet, self.simulator_settings))
        if record := self.simulator_settings.record:
            try:
                Path(record).open("ab").close()
            except OSError as error:
                raise FileError(f"{record} cannot be written: {error.strerror}.") from None
        self._commands = [Command(-inf, nan, nan)] * fleet.size
        self._states = np.tile(leader(0.0).state, (fleet.size, 1))
        self._send_leader = self.sender(fleet_topics.LEADER_MOTION)
        self._send_states = [self.sender(fleet_topics.state(i)) for i in range(fleet.size)]
        for agent in range(fleet.size):
            self.listen(fleet_topics.command(agent), partial(self._commands.__setitem__, agent))

    def run(self, executor: Executor) -> None:
        fleet, options = self.config.fleet, self.simulator_settings
        ticks, period = options.laps * LAP * fleet.rate or inf, 1 / fleet.rate
        tick, late, squares, due, rows = 0, 0, 0.0, 0.0, []
        while tick < ticks and not self.stopping:
            time = tick / fleet.rate
            self._send_leader(leader(time))
            if options.lockstep or not tick:
                while not self._ask(executor, time, REPEAT_AFTER) and not self.stopping:
                    self._name_absent(time)
                due = monotonic()
            else:
                late += not self._ask(executor, time, period)
                due = max(due + period, monotonic() - MAX_BACKLOG)
            squares += np.sum((self._states - leader(time).state) ** 2)
            if options.record:
                rows.append((time, self._states, [c.prediction for c in self._commands]))
            inputs = [c.input if time - c.time <= fleet.timeout else nan for c in self._commands]
            self._states = step_plants(self._states, np.array(inputs), unknown, period)
            tick += 1
            while (left := due - monotonic()) > 0:
                executor.spin_once(left)
        if rows:
            times, states, predictions = zip(*rows, strict=True)
            with Path(options.record).open("wb") as file:
                np.savez(file, times=times, states=states, predictions=predictions)
        if tick > 1:
            self.get_logger().info(
                f"The fleet's RMS tracking error was {np.sqrt(squares / tick):.4f}. "
                f"In {late} of {tick} steps a command was late or missing."
            )

    def _ask(self, executor: Executor, time: float, patience: float) -> bool:
        """Send the states, and say whether all commands came within `patience` seconds."""
        deadline = monotonic() + patience
        for send, state in zip(self._send_states, self._states, strict=True):
            send(Motion(time, state))
        while self._absent(time) and (left := deadline - monotonic()) > 0:
            executor.spin_once(left)
        return not self._absent(time)

    def _absent(self, time: float) -> list[int]:
        return [agent for agent, command in enumerate(self._commands) if command.time != time]

    def _name_absent(self, time: float) -> None:
        message = f"Waiting for the agents {self._absent(time)}."
        self.get_logger().info(message, throttle_duration_sec=10.0)
