"""Dynamic average consensus that forgets lost messages, and the prediction that it pools."""

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.checks import positive
from gp_control.cooperative.network import Network

TRUST = 8.0
"""How many of its own deviations the fleet may move an agent's prediction."""


def to_share(mean: Array, variance: Array) -> Array:
    """What an expert adds to a product of experts, p = (μ/σ², 1/σ²), along a new last axis."""
    return np.stack([mean / variance, 1 / variance], axis=-1)


def pooled_mean(estimate: Array, share: Array) -> Array:
    """χ₁/χ₂ for an estimate χ of the average share, kept near the mean of the agent's own share.

    A lagging χ₂ can pass through zero, where the bare quotient would command anything.
    """
    own, leeway = share[..., 0] / share[..., 1], TRUST / np.sqrt(share[..., 1])
    usable = estimate[..., 1] > 0
    quotient = estimate[..., 0] / np.where(usable, estimate[..., 1], 1.0)
    return np.where(usable, np.minimum(np.maximum(quotient, own - leeway), own + leeway), own)


def step_size(network: Network, gain: float, rate: float) -> float:
    """α = (1 − exp(−2·D·gain/rate))/(2D), where D is the largest sum of one agent's weights.

    That is gain/rate at a high rate. As L ≤ 2D, I − αL has eigenvalues in [0, 1] at every rate.
    """
    ceiling = 2 * network.laplacian.max() or 1.0
    return -np.expm1(-ceiling * positive("gain", gain) / positive("rate", rate)) / ceiling


class Consensus:
    """One agent's estimate χ of the average of all agents' signals p.

    The thesis's state χ̃ in (5.50) must sum to zero over the fleet, and one lost message spoils
    that for ever. Here it is kept as one flow z a link, and both ends settle each flow anew:

        χ = p − Σᵢ zᵢ,    offerᵢ = zᵢ + 2α·aᵢ·χ,    zᵢ ← (offerᵢ − neighbour i's offer)/2.

    After an exchange the two ends' flows cancel, whatever they were. With no loss this is Euler's
    step of (5.50), χ ← (I − αL)χ + Δp.

    Attributes:
        offers: What to send to each neighbour after an `update`.
    """

    def __init__(self, network: Network, agent: int, gain: float, rate: float) -> None:
        size = step_size(network, gain, rate)
        self._pulls = {i: 2 * size * network.adjacency[agent, i] for i in network.neighbours(agent)}
        self._flows: dict[int, Array] = {}
        self.offers: dict[int, Array] = {}

    def settle(self, neighbour: int, offer: Array) -> None:
        """Take a neighbour's newest offer. Without one, its link's flow stays as it is."""
        if neighbour in self.offers:
            self._flows[neighbour] = (self.offers[neighbour] - offer) / 2

    def drop(self, neighbour: int) -> None:
        """Take back all that has flowed to a neighbour that has left."""
        self._flows.pop(neighbour, None)

    def update(self, signal: Array) -> Array:
        """The estimate χ, given this agent's signal now."""
        estimate = signal - sum(self._flows.values())
        self.offers = {i: self._flows.get(i, 0.0) + c * estimate for i, c in self._pulls.items()}
        return estimate
