"""A small closed loop: a plant with one input, under a command that is held between ticks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.bounds.checks import positive
from gp_control.laws.reference import StateReference

Plant = Callable[[Array, Any], ArrayLike]
"""ẋ for a state and a command."""


class Run(NamedTuple):
    """n + 1 times and true states, and the n commands between them."""

    times: Array
    states: Array
    commands: Array

    def errors(self, reference: StateReference) -> Array:
        """x − x_ref, (n + 1, states)."""
        return self.states - reference.states(self.times)


def advance(plant: Plant, state: Array, command: float | Array, step: float) -> Array:
    """The state after one step of the classical Runge–Kutta method."""
    first = np.asarray(plant(state, command))
    second = np.asarray(plant(state + step / 2 * first, command))
    third = np.asarray(plant(state + step / 2 * second, command))
    fourth = np.asarray(plant(state + step * third, command))
    return state + step / 6 * (first + 2 * (second + third) + fourth)


def simulate(
    plant: Plant,
    control: Callable[[float, Array], float],
    state: ArrayLike,
    duration: float,
    rate: float = 1000.0,
    start: float = 0.0,
) -> Run:
    """Run from `state` at the time `start`. At each tick `control(t, x)` gets the true state."""
    ticks = round(positive("duration", duration) * positive("rate", rate))
    times, commands = start + np.arange(ticks + 1, dtype=np.float64) / rate, np.empty(ticks)
    states = np.tile(finite("state", state), (ticks + 1, 1))
    for i in range(ticks):
        commands[i] = command = float(control(times[i], states[i].copy()))
        states[i + 1] = advance(plant, states[i], command, 1 / rate)
    return Run(times, states, commands)
