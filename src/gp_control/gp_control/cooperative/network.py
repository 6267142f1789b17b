"""Who talks to whom."""

import re

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components

from gp_control.arrays import finite
from gp_control.cooperative.settings import FleetSettings
from gp_control.errors import InputError


class Network:
    """A connected, undirected graph of agents, of which those in `leader_links` hear the leader.

    Attributes:
        adjacency: The links' weights A, (agents, agents).
        hears_leader: b, 1 or 0 for each agent.
        laplacian: L = diag(A·1) − A.
        grounded: L + diag(b), which is positive definite.
    """

    def __init__(self, adjacency: ArrayLike, leader_links: ArrayLike) -> None:
        self.adjacency = weights = finite("adjacency", adjacency)
        if weights.ndim != 2 or not weights.size or not np.array_equal(weights, weights.T):
            raise InputError("adjacency must be a symmetric matrix: every link works both ways.")
        if weights.min() < 0 or weights.diagonal().any():
            raise InputError("adjacency must have no negative entry, and zeros on its diagonal.")
        self.size = len(weights)
        parts, labels = connected_components(weights > 0, directed=False)
        if parts > 1:
            groups = " and ".join(str(np.flatnonzero(labels == i).tolist()) for i in range(parts))
            raise InputError(f"The graph is not connected: no link joins the agents {groups}.")
        linked = finite("leader_links", leader_links)
        if not linked.size or not np.isin(linked, range(self.size)).all():
            raise InputError(
                f"leader_links is {linked.tolist()}. "
                f"Name at least one agent, by its number from 0 to {self.size - 1}."
            )
        self.hears_leader = np.isin(range(self.size), linked).astype(float)
        self.laplacian = np.diag(weights.sum(axis=1)) - weights
        self.grounded = self.laplacian + np.diag(self.hears_leader)

    @classmethod
    def from_settings(cls, settings: FleetSettings) -> "Network":
        """The graph that `fleet.links` and `fleet.leader_links` describe."""
        size = settings.size
        ring = [(agent, (agent + 1) % size) for agent in range(size)] if size > 1 else []
        adjacency = np.zeros((size, size))
        for one, other in [_ends(link, size) for link in settings.links] or ring:
            adjacency[one, other] = adjacency[other, one] = settings.link_weight
        return cls(adjacency, settings.leader_links)

    def neighbours(self, agent: int) -> list[int]:
        if agent not in range(self.size):
            raise InputError(f"There is no agent {agent}. They run from 0 to {self.size - 1}.")
        return np.flatnonzero(self.adjacency[agent]).tolist()

    @property
    def connectivity(self) -> float:
        """λ₂, the Laplacian's least positive eigenvalue. A lone agent always agrees with itself."""
        return float(np.linalg.eigvalsh(self.laplacian)[1]) if self.size > 1 else np.inf


def _ends(link: str, size: int) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", link)
    one, other = map(int, found.groups()) if found else (0, 0)
    if one == other or max(one, other) >= size:
        raise InputError(
            f"fleet.links holds {link!r}. Join two different agents from 0 to {size - 1}, like 0-1."
        )
    return one, other
