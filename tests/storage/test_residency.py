"""A real LoG-GP learns round a 6 s path beside a twin that keeps everything in memory."""

import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from gpytorch.kernels import RBFKernel
from hypothesis import given, settings
from hypothesis import strategies as st

from gp_control import LoGGP
from gp_control.errors import InputError
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.reach import Reach
from gp_control.storage.residency import Residency
from gp_control.storage.settings import StorageSettings

CYCLE, HORIZON, LEAF_SIZE = 0.04, 1.3, 20


def path(times):
    angle = 2 * np.pi * np.asarray(times) / 6
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)


def new_model():
    kernel = RBFKernel(ard_num_dims=2)
    kernel.lengthscale = 0.03
    return LoGGP(kernel, 0.05, leaf_size=LEAF_SIZE, trend_size=2)


def features(points):
    return points[..., None, :]


class Rig:
    """`network()` gives the delays of the copies of a message: none if it is lost.

    It stands for the learner too, with a model of two inputs.
    """

    samples_seen, loading = 0, False

    def __init__(self, folder, **storage):
        self.store = LeafStore(folder / "leaves")
        self.store._db.execute("PRAGMA synchronous = OFF")  # No crashes here, and many commits.
        self.model, self.twin = new_model(), new_model()
        self.residency = Residency(StorageSettings(**storage), HORIZON, self)
        self.network = lambda: [0.0]
        self.requests, self.replies = [], []
        self.noise = np.random.default_rng(0)
        self.time = self.difference = 0.0
        self.most_samples = 0

    @property
    def learned(self):
        return self.model

    def reachable(self, duration):
        points = path(self.time + np.arange(0, duration + 0.1, 0.05))
        lower, upper = np.minimum(points[:-1], points[1:]), np.maximum(points[:-1], points[1:])
        return lower - 0.02, upper + 0.02

    def run(self, seconds):
        for _ in range(round(seconds / CYCLE)):
            self.time += CYCLE
            request = self.residency.step(self.time)
            if request:
                self.requests += [(self.time + delay, request) for delay in self.network()]
            for request in self._arrived(self.requests):
                reply = self.store.exchange(request)
                self.replies += [(self.time + delay, reply) for delay in self.network()]
            for reply in self._arrived(self.replies):
                self.residency.receive(reply)
            self._learn()
            self.compare(path(self.time + np.linspace(0, HORIZON, 14)))
            self.most_samples = max(self.most_samples, self.model.resident_samples)

    def _arrived(self, queue):
        due = sorted((item for item in queue if item[0] <= self.time), key=lambda item: item[0])
        queue[:] = [item for item in queue if item[0] > self.time]
        return [message for _, message in due]

    def _learn(self):
        point = path(self.time) + self.noise.uniform(-0.01, 0.01, 2)
        target = np.sin(9 * point[:1]) + point[1] + self.noise.normal(0, 0.05)
        for model in (self.model, self.twin):
            model.add(point, target, features(point))

    def compare(self, points):
        ours, theirs = (m.predict(points, features(points)) for m in (self.model, self.twin))
        self.difference = max(self.difference, np.abs(np.subtract(ours, theirs)).max())

    @property
    def away(self):
        return sum(not leaf.resident for leaf in self.model.leaves)

    def sql(self, statement):
        with closing(sqlite3.connect(self.store.path)) as database, database:
            return database.execute(statement).fetchall()

    def assert_evicted_leaves_are_stored(self):
        stored = dict(self.sql("SELECT id, revision FROM leaves"))
        for leaf in self.model.leaves:
            assert leaf.resident or stored[leaf.id] == leaf.revision

    def recall(self):
        self.residency.recall(self.store.exchange)
        assert all(leaf.resident for leaf in self.model.leaves)


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    rig.store.close()


def test_leaves_leave_and_return_in_time_and_change_no_prediction(rig):
    rig.run(36)
    residency = rig.residency
    assert residency.fetches > 50 and residency.stores >= rig.away
    assert rig.model.resident_samples < 0.5 * rig.twin.resident_samples
    assert (residency.late, residency.lost, residency.problem) == (0, 0, "")
    rig.recall()
    rig.compare(path(np.linspace(0, 6, 500)))
    assert rig.difference < 1e-9


def test_the_lead_follows_the_delay(rig):
    rig.network = lambda: [0.3]
    rig.run(24)
    assert rig.residency.delay == pytest.approx(0.6, abs=3 * CYCLE)
    assert rig.residency.fetches > 10 and rig.residency.late == 0
    assert rig.difference < 1e-9
    rig.network = lambda: [0.0]
    rig.run(12)
    assert rig.residency.delay < 2 * CYCLE


@settings(derandomize=True, deadline=None, max_examples=12)
@given(
    st.lists(st.lists(st.sampled_from([0.0, 0.1, 0.5, 2.0, 7.0]), max_size=2), max_size=6),
    st.sampled_from([0, 5 * LEAF_SIZE]),
    st.integers(0, 99),
)
def test_no_network_makes_it_lose_a_leaf_or_pass_the_budget(tmp_path_factory, fates, budget, seed):
    rig, dice = Rig(tmp_path_factory.mktemp("store"), budget=budget), random.Random(seed)
    with rig.store:
        rig.run(6)
        rig.network = lambda: dice.choice([*fates, [0.0]])
        for _ in range(30):
            rig.run(0.4)
            rig.assert_evicted_leaves_are_stored()
        assert rig.most_samples <= (budget or np.inf)
        assert budget or rig.residency.late or rig.difference < 1e-9
        rig.recall()
    assert rig.residency.lost == 0
    serials = np.concatenate([leaf.serials[leaf.owned] for leaf in rig.model.leaves])
    assert len(set(serials)) == len(serials)


def test_a_leaf_that_changed_on_the_way_is_not_evicted(rig):
    rig.run(6)
    sent = None
    while not sent or rig.model.leaf(sent.id).owned.sum() == LEAF_SIZE:  # A full one would split.
        assert rig.time < 12
        rig.time += CYCLE
        if request := rig.residency.step(rig.time):
            rig.residency.receive(rig.store.exchange(request))
        sent = request.put[0] if request and request.put else None
    leaf = rig.model.leaf(sent.id)
    point = 1.05 * leaf.inputs[leaf.owned].mean(axis=0)
    rig.model.add(point, [1.0], features(point))
    assert rig.model.leaf(sent.id).revision > sent.revision
    rig.residency.step(rig.time)
    assert rig.model.leaf(sent.id).resident


def test_it_recovers_when_the_manager_returns(rig):
    rig.run(12)
    rig.store.close()
    rig.network = list
    away = rig.away
    rig.run(8)
    assert rig.away - away <= 1 and rig.residency.late >= away > 0
    assert "not answered" in rig.residency.problem
    rig.store, rig.network = LeafStore(rig.store.path), lambda: [0.0]
    rig.run(1)
    late = rig.residency.late
    rig.run(6)
    assert (rig.residency.late, rig.residency.lost, rig.residency.problem) == (late, 0, "")


def test_a_full_disk_keeps_leaves_in_memory(rig):
    rig.store._db.execute("PRAGMA max_page_count = 1")
    rig.run(18)
    assert "disk is full" in rig.residency.problem
    assert rig.residency.late == 0 and rig.difference < 1e-9
    rig.assert_evicted_leaves_are_stored()
    rig.store._db.execute("PRAGMA max_page_count = 100000")
    rig.run(3)
    assert rig.away > 3 and rig.residency.problem == ""


@pytest.mark.parametrize("harm", ["DELETE FROM leaves", "UPDATE leaves SET data = zeroblob(99)"])
def test_leaves_that_the_store_lost_are_learned_again(rig, harm):
    rig.run(12)
    rig.sql(harm)
    rig.run(12)
    assert rig.residency.lost > 0 and "lost" in rig.residency.problem
    rig.recall()
    assert all(leaf.size for leaf in rig.model.leaves)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_new_model_never_meets_the_old_leaves(rig, in_place):
    rig.network = lambda: [0.1, 1.5]
    rig.run(12)
    if in_place:
        rig.model.forget()
        rig.twin.forget()
    else:
        rig.model, rig.twin = new_model(), new_model()
    rig.difference = 0.0
    rig.run(12)
    rig.recall()
    assert rig.residency.lost == 0 and rig.difference < 1e-9
    assert rig.store.models()[0].leaves <= len(rig.model.leaves)


def test_a_clock_that_starts_again_does_not_stall_it(rig):
    rig.run(12)
    rig.time -= 12
    rig.run(6)
    assert rig.residency.late == 0 and rig.difference < 1e-9


def test_replies_for_another_run_are_ignored(rig):
    exchange = rig.store.exchange
    rig.store.exchange = lambda request: exchange(replace(request, run="other"))
    rig.run(9)
    assert rig.away == 0


def test_learning_goes_on_within_a_tight_budget(tmp_path):
    rig = Rig(tmp_path, budget=10 * LEAF_SIZE)
    with rig.store:
        rig.run(60)
        assert rig.most_samples <= 10 * LEAF_SIZE < len(rig.model)
        assert rig.residency.late == 0
        rig.recall()
    assert max(leaf.serials.max() for leaf in rig.model.leaves) > 59 / CYCLE


def test_after_a_busy_stretch_only_a_coarse_region_splits(rig):
    reach = Reach(StorageSettings(budget=10 * LEAF_SIZE), rig)

    def splits(now, reachable):
        reach.limit_growth(now, list(range(reachable)))
        return rig.model.leaf_limit > 0

    assert splits(0, 7) and not splits(1, 8)
    assert not splits(30, 7) and not splits(35, 3) and splits(45, 3)
    assert not splits(590, 7) and splits(610, 7)


def test_over_a_long_delay_a_change_of_path_is_made_up_in_two_round_trips(tmp_path):
    rig, points = Rig(tmp_path, budget=24 * LEAF_SIZE), path(np.linspace(0, 6, 300))
    rig.model.leaf_limit = None
    for shift in (0, 5):
        rig.model.add(points + shift, points[:, :1], features(points))
    here, rig.network = rig.reachable, lambda: [1.0]
    rig._learn, rig.compare = lambda: None, lambda _: None
    with rig.store:
        rig.reachable = lambda duration: np.add(here(duration), 5)
        rig.run(15)
        fetches, rig.reachable = rig.residency.fetches, here
        rig.run(4.3)
    assert rig.residency.fetches - fetches > 16 and rig.residency.problem == ""


def test_a_budget_in_bytes_holds_too(tmp_path):
    leaf = new_model().leaf_bytes
    with pytest.raises(InputError, match=f"one leaf takes {leaf}"):
        Rig(tmp_path, budget_bytes=leaf - 1)
    rig = Rig(tmp_path, budget=100 * LEAF_SIZE, budget_bytes=6 * leaf + 1)
    with rig.store:
        for _ in range(300):
            rig.run(CYCLE)
            assert rig.model.resident_bytes <= 6 * leaf
    assert rig.twin.resident_bytes > 12 * leaf


def test_a_leaf_that_came_back_unchanged_is_not_written_again(rig):
    rig.run(12)
    rig._learn = lambda: None
    rig.run(6)
    stores, fetches = rig.residency.stores, rig.residency.fetches
    rig.run(6)
    assert rig.residency.stores == stores and rig.residency.fetches > fetches + 5


def test_disabled_it_asks_for_nothing(tmp_path):
    rig = Rig(tmp_path, enabled=False)
    with rig.store:
        rig.run(6)
        assert rig.residency.finish() is None
    assert rig.sql("SELECT * FROM runs") == []
