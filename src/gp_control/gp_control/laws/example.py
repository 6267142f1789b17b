"""The plant of section 3.1.4 of Lederer's thesis: ẋ₁ = x₂, ẋ₂ = f(x) + g(x) u."""

import math

import numpy as np

from gp_control.arrays import Array
from gp_control.laws.reference import StateReference

LAP = 2 * np.pi
CIRCLE = StateReference.sine(2.0, 1.0)
DRIFT_SLOPE = math.hypot(2, 1 / 4)
"""The Lipschitz constant of `drift`, which the thesis rounds down to 2."""
LEAST_GAIN, GAIN_SLOPE = 10.0, 2.5


def drift(state: Array) -> Array:
    """f(x) = 1 − sin 2x₁ + 1/(1 + exp(−x₂)), for one state or for (n, 2)."""
    return 1.5 - np.sin(2 * state.T[0]) + np.tanh(state.T[1] / 2) / 2


def input_gain(state: Array) -> Array:
    """g(x) = 20 (1 + sin(x₂/4)/2), for one state or for (n, 2)."""
    return 20 + 10 * np.sin(state.T[1] / 4)


def plant(state: Array, command: float) -> Array:
    return np.array([state[1], drift(state) + input_gain(state) * command])


def linearised_plant(state: Array, command: float) -> Array:
    """The same with g = 1, as in (4.80)."""
    return np.array([state[1], drift(state) + command])


def cascade_gains(gain: float, coefficient: float) -> list[float]:
    """θ for the thesis's k_c and θ̃, which are the rates of the loop's two poles."""
    return [gain * coefficient, gain + coefficient]
