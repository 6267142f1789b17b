"""What a plant with one input is to follow."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array
from gp_control.bounds.checks import not_negative, shaped


@dataclass(frozen=True)
class StateReference:
    """A motion with ẋ_ref = A x_ref + b r_ref. `at(t)` gives x_ref with r_ref appended.

    For a plant in canonical form that is a position and its derivatives. A certificate needs
    ‖ẋ_ref‖ ≤ speed, |r_ref| ≤ drive and |ṙ_ref| ≤ drive_slope.
    """

    at: Callable[[float], Array]
    speed: float = np.inf
    drive: float = np.inf
    drive_slope: float = np.inf

    @classmethod
    def sine(
        cls, amplitude: float, frequency: float, states: int = 2, centre: float = 0.0
    ) -> "StateReference":
        """x₁ = centre + amplitude·sin(frequency·t) in canonical form; frequency is in rad/s."""
        orders, frequency = np.arange(states + 1), not_negative("frequency", frequency)
        sizes = not_negative("amplitude", amplitude) * frequency**orders
        phases, offset = orders * np.pi / 2, shaped("centre", centre, ()) * (orders == 0)
        speed = max(np.linalg.norm(sizes[1::2]), np.linalg.norm(sizes[2::2]))
        return cls(
            lambda t: offset + sizes * np.sin(frequency * t + phases),
            float(speed),
            sizes[-1],
            sizes[-1] * frequency,
        )

    def states(self, times: ArrayLike) -> Array:
        """x_ref, (len(times), states)."""
        return np.array([self.at(t)[:-1] for t in np.ravel(times)])
