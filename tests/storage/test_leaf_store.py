import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gp_control.errors import FileError, InputError, UnknownNameError
from gp_control.storage.leaf_store import ABANDONED, IN_USE, LeafStore
from gp_control.storage.messages import LeafRecord, Request
from gp_control.storage.settings import StorageSettings


def leaf(id, revision=1, size=10):
    return LeafRecord(id, revision, 5, bytes([id, revision]) * size)


def request(sequence, robot="arm", run="a", generation=1, **contents):
    return Request(robot, run, generation, sequence, **contents)


def checkpoint(sequence, name="drill", **contents):
    return request(sequence, name=name, outline=b"outline %d" % sequence, **contents)


def contents(store, **key):
    return store.exchange(request(0, fetch=tuple(range(10)), **key)).leaves


@pytest.fixture
def store(tmp_path):
    with LeafStore(tmp_path / "new" / "leaves.sqlite") as store:
        yield store


def test_leaves_outlast_the_manager(store):
    assert store.exchange(request(1, put=(leaf(1), leaf(2)))).place
    store.close()
    with LeafStore(store.path) as again:
        assert contents(again) == (leaf(1), leaf(2))


@pytest.mark.parametrize("other", [{"robot": "exo", "run": "b"}, {"run": "b"}])
def test_robots_and_runs_are_kept_apart(store, other):
    store.exchange(request(1, put=(leaf(1), leaf(2))))
    assert contents(store, **other) == ()
    store.exchange(request(1, put=(leaf(1, 7),), drop=(2,), **other))
    assert contents(store) == (leaf(1), leaf(2))
    assert contents(store, **other) == (leaf(1, 7),)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.integers(1, 8), min_size=1, max_size=12))
def test_repeated_and_overtaken_requests_change_nothing(tmp_path_factory, order):
    def numbered(n):
        return request(n, put=(leaf(0, n), leaf(n)), drop=tuple(range(1, n)), generation=n // 4)

    with LeafStore(tmp_path_factory.mktemp("store") / "leaves") as store:
        newest = 0
        for n in order:
            newest = max(newest, n)
            assert bool(store.exchange(numbered(n)).place) == (n == newest)
            assert contents(store, generation=newest // 4) == (leaf(0, newest), leaf(newest))


def test_a_replaced_model_is_deleted(store):
    store.exchange(request(1, put=(leaf(1, 9), leaf(2))))
    store.exchange(request(2, put=(leaf(1, 3),), generation=2))
    assert contents(store, generation=2) == (leaf(1, 3),)
    assert contents(store, generation=1) == ()


@pytest.mark.parametrize("name", ["../x", "/tmp/x", "a b", ".", "x\n", "x" * 65])
def test_names_are_never_paths(store, name):
    for key in ({"robot": name}, {"name": name}):
        reply = store.exchange(checkpoint(1, put=(leaf(1),), **key))
        assert not reply.place and "not a path" in reply.error
    for key in ({"robot": name}, {"model": name}):
        with pytest.raises(InputError, match="not a path"):
            StorageSettings(**key)
    assert store.models() == []


def test_a_named_model_changes_only_at_a_checkpoint(store):
    store.exchange(checkpoint(1, put=(leaf(1), leaf(2))))
    store.exchange(request(2, put=(leaf(1, 2), leaf(3)), drop=(2,)))
    assert store.read("arm", "drill") == (b"outline 1", [leaf(1), leaf(2)])
    store.exchange(checkpoint(3, put=(leaf(4),), drop=(2,)))
    assert store.read("arm", "drill") == (b"outline 3", [leaf(1, 2), leaf(3), leaf(4)])


def test_whoever_resumes_a_model_is_its_only_writer(store):
    store.exchange(checkpoint(1, put=(leaf(1),)))
    old = store.exchange(request(1, run="b", load="drill")).version
    store.exchange(checkpoint(2, put=(leaf(1, 2),)))
    store.exchange(request(3, put=(leaf(9),)))
    reply = store.exchange(request(2, run="b", generation=2, resumes=old, load="drill"))
    assert reply.refused and reply.outline == b"outline 2"
    assert store.exchange(request(3, run="b", generation=3, resumes=reply.version)).place
    assert store.exchange(checkpoint(4, put=(leaf(1, 3),))).refused
    store.exchange(checkpoint(4, run="b", generation=3))
    assert store.read("arm", "drill")[1] == [leaf(1, 2)]


def test_a_name_is_taken_over_only_on_request_and_never_from_a_running_learner(store):
    store.exchange(checkpoint(1, put=(leaf(1),)))
    assert "in use" in store.exchange(checkpoint(1, run="b", replace=True)).error
    store.exchange(request(2, final=True))
    assert "already" in store.exchange(checkpoint(2, run="b")).error
    assert store.read("arm", "drill")[1] == [leaf(1)]
    store.exchange(checkpoint(3, run="b", put=(leaf(2),), replace=True))
    assert store.read("arm", "drill")[1] == [leaf(2)]


def test_models_are_listed_and_deleted_and_the_file_shrinks(store):
    store.exchange(checkpoint(1, put=(leaf(1, size=500_000), leaf(2)), final=True))
    store.exchange(checkpoint(1, "saw", run="b", put=(leaf(1),)))
    listed = [(m.model, m.leaves, m.samples, m.size_bytes) for m in store.models()]
    assert listed == [("drill", 2, 10, 1_000_029), ("saw", 1, 5, 29)]
    with pytest.raises(UnknownNameError, match="Did you mean 'arm/drill'"):
        store.delete("arm", "dril")
    store.delete("arm", "drill")
    assert [m.model for m in store.models()] == ["saw"]
    assert store.path.stat().st_size < 100_000


def test_a_running_model_cannot_be_deleted(store):
    store.exchange(checkpoint(1, put=(leaf(1),)))
    with pytest.raises(InputError, match="in use"):
        store.delete("arm", "drill")
    with LeafStore(store.path, clock=lambda: time.time() + IN_USE + 1) as later:
        later.delete("arm", "drill")
    assert store.models() == []


def test_an_unnamed_run_ends_with_nothing_left(store):
    put = request(1, put=(leaf(1),))
    for message in (put, request(2, final=True), put):
        store.exchange(message)
    assert store.models() == []


def test_only_long_silent_unnamed_runs_are_cleared_away(tmp_path):
    date = 0.0
    with LeafStore(tmp_path / "leaves", clock=lambda: date) as store:
        for robot in ("crashed", "alive"):
            store.exchange(request(1, robot, robot, put=(leaf(1),)))
        store.exchange(checkpoint(1, robot="named"))
        date = ABANDONED + 1
        store.exchange(request(2, "alive", "alive"))
        store.exchange(request(1, "new", "new"))
        assert [m.robot for m in store.models()] == ["alive", "named"]


def test_a_full_disk_loses_nothing_and_still_serves(store):
    store.exchange(request(1, put=(leaf(1), leaf(2))))
    store._db.execute("PRAGMA max_page_count = 20")  # SQLite then fails as on a full disk.
    big = request(2, put=(leaf(1, 2), leaf(3, size=500_000)), drop=(2,), fetch=(1, 2, 3))
    reply = store.exchange(big)
    assert not reply.place and "disk is full" in reply.error and "Free some" in reply.error
    assert reply.leaves == (leaf(1), leaf(2))
    store._db.execute("PRAGMA max_page_count = 100000")
    reply = store.exchange(replace(big, sequence=3))
    assert reply.place and not reply.error and reply.leaves == big.put


@pytest.mark.parametrize(
    ("change", "cause"),
    [("PRAGMA application_id = 0", "not a leaf store"), ("PRAGMA user_version = 2", "newer")],
)
def test_foreign_and_newer_databases_are_left_alone(store, change, cause):
    with closing(sqlite3.connect(store.path)) as database:
        database.execute(change)
    before = store.path.read_bytes()
    with pytest.raises(FileError, match=cause):
        LeafStore(store.path)
    assert store.path.read_bytes() == before


def test_other_files_are_left_alone(tmp_path):
    path = tmp_path / "notes"
    path.write_text("not a database")
    for place in (path, path / "below", tmp_path):
        with pytest.raises(FileError, match="Cannot open"):
            LeafStore(place)
    assert path.read_text() == "not a database"


def test_the_default_database_is_in_the_data_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert StorageSettings().database_path == tmp_path / "gp_control" / "leaves.sqlite"
