"""The fleet of section 5.2.4 of Lederer's thesis: double integrators that follow a circle."""

from typing import TYPE_CHECKING

import numpy as np

from gp_control.arrays import Array
from gp_control.cooperative.signals import Motion

if TYPE_CHECKING:
    from gp_control.regression.loggp import LoGGP

LAP = 2 * np.pi
NOISE_STD = 0.1
FUNCTION_SLOPE = float(np.hypot(1, 1 / 80))
"""The Lipschitz constant of `unknown`."""


def unknown(states: Array) -> Array:
    """f(x) = sin x₁ + 1/(2(1 + exp(x₂/10))), for states (..., 2)."""
    return np.sin(states[..., 0]) + (1 - np.tanh(states[..., 1] / 20)) / 4


def leader(time: float) -> Motion:
    return Motion(time, np.array([np.sin(time), np.cos(time)]), -np.sin(time))


def sector_model(agent: int, agents: int = 4, samples: int = 500, seed: int = 0) -> "LoGGP":
    """An exact GP on noisy samples from one sector of [−1, 1]². Four agents get a quadrant each."""
    from gp_control.control.prior import squared_exponential  # The simulator needs no torch.
    from gp_control.laws.strategies import exact_model

    rng = np.random.default_rng([seed, agent])
    states = np.empty((0, 2))
    while len(states) < samples:
        drawn = rng.uniform(-1, 1, (samples, 2))
        turns = np.arctan2(drawn[:, 1], drawn[:, 0]) / (2 * np.pi) % 1
        states = np.vstack([states, drawn[np.floor(agents * turns) == agent]])[:samples]
    model = exact_model(squared_exponential(0.5, np.full(2, 0.5), range(2)), NOISE_STD, samples)
    model.add(states, unknown(states) + NOISE_STD * rng.normal(size=samples))
    return model
