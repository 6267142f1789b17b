"""The leader-follower law, for agents that feedback linearisation has made integrator chains."""

from math import factorial

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array
from gp_control.bounds.checks import positive
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.cooperative.network import Network
from gp_control.errors import InputError

RATE_MARGIN = 2.0


def advance(state: Array, drive: float, time: float) -> Array:
    """A chain's state after `time`, while the derivative of its last entry is `drive`."""
    chain = [*state.tolist(), drive]
    return np.array(
        [
            sum(value * time**k / factorial(k) for k, value in enumerate(chain[first:]))
            for first in range(len(state))
        ]
    )


class FollowerLaw:
    """(5.54): an agent drives its last state at the rate k·ν + θ̃·ε₂…d, with ν = [θ̃, 1]·ε.

    k is `gain`, θ̃ is `error_filter`, and ε = Σᵢ aᵢ(xᵢ − x) + b(x_leader − x) is its disagreement
    with those that it hears. Together that is `gains`·ε. The fleet's error falls apart into one
    loop for each eigenvalue λ of the grounded Laplacian, with the gains λ·`gains`.
    """

    def __init__(self, gain: float, error_filter: ArrayLike) -> None:
        self.gain, self.filter = positive("gain", gain), LinearLoop.integrators(error_filter)
        if not self.filter.stable().holds:
            raise InputError(
                f"error_filter is {self.filter.gains.tolist()}, which is not stable. Give the "
                "coefficients of a polynomial whose roots have negative real parts, lowest first."
            )
        self.states = self.filter.states + 1
        self.gains = gain * np.append(self.filter.gains, 1.0) + np.append(0.0, self.filter.gains)

    def check_rate(self, network: Network, rate: float) -> None:
        """Refuse gains that a command held for one step, or for two, makes unstable."""
        strengths = [1.0, *np.linalg.eigvalsh(network.grounded)]  # 1: an agent that holds still
        for period in (1 / positive("rate", rate), RATE_MARGIN / rate):
            coast = np.column_stack([advance(unit, 0.0, period) for unit in np.eye(self.states)])
            push = np.outer(advance(np.zeros(self.states), 1.0, period), self.gains)
            if abs(np.linalg.eigvals([coast - s * push for s in strengths])).max() >= 1:
                limit = 2 * rate / (RATE_MARGIN * max(strengths)) - self.filter.gains[-1]
                advice = f"Keep the gain below {limit:.3g}, or raise the rate."
                raise InputError(
                    f"A control gain of {self.gain:g} is not safely stable on this graph at "
                    f"{rate:g} Hz. {advice if self.gain >= limit else 'Slow the error filter.'}"
                )
