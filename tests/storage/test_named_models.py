"""Saving and resuming by name, with the real learner on the exoskeleton."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from storage_rig import Rig, rms

from gp_control.cli import main
from gp_control.config import Config
from gp_control.control.learner import Learner
from gp_control.simulation.loop import simulate
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.messages import Reply
from gp_control.storage.model_file import read_model
from gp_control.storage.transfer import export_model


def start(store, *settings, name="ada", **link):
    named = [f"storage.model={name}"] if name else []
    return Rig(Config.load("exoskeleton", [*named, *settings]), store, **link)


def finish(rig):
    assert rig.store.exchange(rig.residency.finish()).place


def names(store):
    return [model.model for model in store.models() if model.model]


def assert_stored_as_in_memory(rig, name):
    export_model(rig.store, "robot", name, file := rig.store.path.with_suffix(".gpm"))
    stored, held = read_model(file, rig.learner.robot), rig.learner.state()
    assert stored.keys() == held.keys()
    for key, array in held.items():
        np.testing.assert_array_equal(stored[key], array, key)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with LeafStore(tmp_path_factory.mktemp("first") / "leaves") as store:
        rig = start(store, "learner.leaf_size=30")
        last_lap = rms(rig.run(12)[-150:])
        assert rig.residency.fetches > 5
        rig.residency.recall(store.exchange)
        finish(rig)
        assert_stored_as_in_memory(rig, "ada")
    return store.path, last_lap


@pytest.fixture
def store(first_run, tmp_path):
    with LeafStore(shutil.copy(first_run[0], tmp_path)) as store:
        store._db.execute("PRAGMA synchronous = OFF")  # No crashes here, and many commits.
        yield store


def test_a_restart_resumes_and_tracks_as_before(store, first_run):
    config = Config.load("exoskeleton", ["storage.model=ada", f"storage.database={store.path}"])
    run = simulate(config, 1)
    assert run.times[0] == 0 and run.memory[0].samples_kept > 290
    assert rms(run.errors) < 2 * first_run[1] and names(store) == ["ada"]


def test_it_says_to_hold_still_until_the_model_has_faded_in(store):
    rig = start(store)
    rig.run(0.6)
    assert rig.residency.naming.saved == "ada" and "Hold still" in rig.residency.problem
    rig.run(0.4)
    assert (rig.controller.loading, rig.residency.problem, rig.residency.lost) == (False, "", 0)


def test_nothing_is_loaded_unless_named(store):
    rig = start(store, name="")
    rig.run(0.6)
    assert len(rig.learner.model) < 20 and rig.learner.candidate is None


@pytest.mark.parametrize(
    ("other", "cause"), [("plant.limb_error=-0.7", "refused"), ("wearer.mass=50", "another robot")]
)
def test_a_refused_model_stays_whole(store, other, cause):
    before = store.read("robot", "ada")
    rig = start(store, other)
    rig.run(1)
    finish(rig)
    spare = rig.residency.naming.name
    assert cause in rig.residency.problem and spare in rig.residency.problem
    assert store.read("robot", "ada") == before and names(store) == ["ada", spare]


def test_a_changed_plant_leaves_the_named_model_alone(store):
    payloads = "plant.payload_times=[1.5, 3.5]", "plant.payload_masses=[1.0, 0.0]"
    rig = start(store, "learner.new_payload_after=0.4", *payloads)
    rig.run(1.48)
    before, first_ids = store.read("robot", "ada"), set()
    for _ in range(2):
        rig.run(1.9)
        first_ids.add(rig.learner.model.first_id)
    rig.residency.recall(store.exchange)
    finish(rig)
    assert len(first_ids - {0}) == 2 and store.read("robot", "ada") == before
    _, spare = names(store)
    assert_stored_as_in_memory(rig, spare)


def test_saving_under_another_name_keeps_the_first_and_overwrites_nothing_unasked(store):
    rig = start(store)
    rig.run(1)
    before, naming = store.read("robot", "ada"), rig.residency.naming
    naming.save("bo")
    rig.run(0.2)
    naming.save("ada")
    rig.run(0.2)
    assert "already" in rig.residency.problem and naming.saved == naming.name == "bo"
    naming.load("nobody")
    rig.run(0.2)
    assert "no stored model nobody" in rig.residency.problem and naming.name == "bo"
    assert store.read("robot", "ada") == before
    naming.save("ada", replace=True)
    rig.run(1.2)
    assert naming.saved == "ada" and store.read("robot", "ada") != before


def test_over_a_slow_and_lossy_link_both_sides_agree_in_the_end(store):
    class Lossy:
        def exchange(self, request, dice=random.Random(1)):  # noqa: B008
            reply = store.exchange(request) if dice.random() > 0.15 else None
            return reply if reply and dice.random() > 0.15 else Reply("nobody", 0)

    rig = start(Lossy(), "storage.checkpoint=0.5", "storage.budget=600", delay=0.1)
    rig.run(9)
    assert rig.residency.naming.saved == "ada" and rig.most_samples <= 600
    rig.store = store
    rig.residency.recall(store.exchange)
    finish(rig)
    assert_stored_as_in_memory(rig, "ada")
    assert rig.residency.lost == 0


def test_the_command_line_moves_a_model_out_and_in(store, tmp_path, capsys):
    def models(*words):
        return main(["models", *map(str, words), "--database", str(store.path)])

    file, again = tmp_path / "ada.gpm", tmp_path / "copy.gpm"
    assert models("export", "ada", file) == 0
    assert models("import", "ada", file) == 1 and "already" in capsys.readouterr().err
    assert models("import", "copy", file) == 0
    assert models("export", "copy", again) == 0
    np.testing.assert_equal(read_model(again), read_model(file))
    assert models("delete", "ada") == models("list") == 0
    assert "copy" in (listing := capsys.readouterr().out) and "ada" not in listing
    rig = start(store, name="copy")
    rig.run(0.6)
    assert len(rig.learner.model) > 290


def test_a_simulation_saves_its_offloaded_leaves_too_and_starts_from_them(tmp_path):
    config, file = Config.load("two_link", ["learner.leaf_size=10"]), tmp_path / "model"
    last = simulate(config, 0.6, save_model=file).memory[-1]
    assert last.samples_in_memory < read_model(file)["tree.size"].sum()
    assert simulate(config, 0.1, model=file).memory[-1].samples_kept >= last.samples_kept


def test_a_store_and_a_learners_file_of_version_1_predict_as_when_saved(tmp_path):
    """Users have files like these. If it fails, mend the reader and leave the files alone."""
    folder, robot = Path(__file__).parent, Config.load("two_link").build_robot()
    saved = read_model(folder / "version_1_learner.gpm")
    with LeafStore(shutil.copy(folder / "version_1.sqlite", tmp_path)) as store:
        export_model(store, "robot", "tool", tmp_path / "tool")
    for arrays in (saved, read_model(tmp_path / "tool")):
        learner = Learner(robot)
        learner.load_state(arrays)
        loaded, states = learner.candidate, saved["example.states"]
        query = states.reshape(len(states), -1), loaded.trend.features(states, loaded.root)
        np.testing.assert_allclose(loaded.model.predict(*query), saved["example.prediction"], 1e-6)
