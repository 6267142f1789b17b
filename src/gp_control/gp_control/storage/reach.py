"""Which leaves the learner should have in memory, and which it can spare."""

from math import inf
from sys import maxsize

import numpy as np

from gp_control.errors import InputError
from gp_control.storage.protocols import Learner
from gp_control.storage.settings import StorageSettings

GROWTH = {0.4: 10.0, 0.8: 600.0}
"""Leaves split while the reachable ones have kept under one of these shares of the budget for its
seconds. A split cannot be undone, and burdens every path through its leaf. Were a quiet path
enough, the tree would creep on until busy ones no longer fit. So for long after a busy stretch
only a region that is still coarse may split."""


class Reach:
    """Intersects the tube with the tree of the learner's present model, within the budget.

    Attributes:
        capacity: How many leaves may be resident. Each counts as full, for so it may become.
    """

    def __init__(self, settings: StorageSettings, learner: Learner) -> None:
        self._learner, self._model, self._margin = learner, learner.model, settings.margin
        self._last_wanted: dict[int, float] = {}
        self._last_above = dict.fromkeys(GROWTH, -inf)
        self.capacity, model = maxsize, self._model
        if fitting := [budget // leaf for _, budget, leaf in _budgets(settings, learner)]:
            self.capacity = max(1, min(fitting))
            model.leaf_limit = self.capacity

    def wanted(self, duration: float) -> list[int]:
        """The leaves that are reachable within `duration` seconds, or the soonest that fit."""
        boxes, model = self._learner.reachable(duration), self._model
        if boxes is None:
            return model.resident_ids()[: self.capacity]
        # Twice the size, so that a leaf just beside the tube is here when the tube widens.
        slack = (boxes[1] - boxes[0]) / 2
        lower, upper = boxes[0] - slack, boxes[1] + slack
        leaves = model.leaves_within(lower, upper).tolist()
        if len(leaves) > self.capacity:
            stretches = zip(np.array_split(lower, 8), np.array_split(upper, 8), strict=True)
            in_turn = np.concatenate([model.leaves_within(*stretch) for stretch in stretches])
            leaves = list(dict.fromkeys(in_turn.tolist()))
        return leaves[: self.capacity]

    def limit_growth(self, now: float, wanted: list[int]) -> None:
        """Let leaves split only while the budget, and so the link, can keep up with more."""
        if self._model.leaf_limit is None:
            return
        self._last_above |= {share: now for share in GROWTH if len(wanted) >= share * self.capacity}
        calm = any(now - last >= GROWTH[share] for share, last in self._last_above.items())
        self._model.leaf_limit = self.capacity if calm else 0

    def spare(self, now: float, wanted: list[int]) -> list[int]:
        """The resident leaves that may go.

        If there is room they stay for the margin, since samples are learned after the fact.
        """
        keep = set(wanted)
        self._last_wanted = {
            leaf: now if leaf in keep else self._last_wanted.get(leaf, now)
            for leaf in self._model.resident_ids()
        }
        crowded = len(keep.union(self._last_wanted)) > self.capacity
        return [
            leaf
            for leaf, last in self._last_wanted.items()
            if leaf not in keep and (crowded or now - last >= self._margin)
        ]


def check_budget(settings: StorageSettings, learner: Learner) -> None:
    """Refuse a budget that cannot be kept."""
    for name, budget, leaf in _budgets(settings, learner):
        if budget < leaf:
            raise InputError(f"storage.{name} is {budget}, but one leaf takes {leaf}.")


def _budgets(settings: StorageSettings, learner: Learner) -> list[tuple[str, int, int]]:
    """Each budget that is set, with what a leaf takes of it."""
    both = (
        ("budget", settings.budget, learner.model.leaf_size),
        ("budget_bytes", settings.budget_bytes, learner.model.leaf_bytes),
    )
    return [budget for budget in both if budget[1]]
