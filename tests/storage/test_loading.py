"""Loaded models in the closed loop: checked against the robot's load, then faded in."""

import gc
import weakref

import numpy as np
import pytest

from gp_control.config import Config
from gp_control.control.learner import Learner
from gp_control.control.loading import FADE
from gp_control.errors import InputError
from gp_control.simulation.loop import Scenario
from gp_control.storage.model_file import read_model

HANGING = {"reference.shape": "hold", "reference.centre": [0.0, 0.0, 0.0, 0.15]}


def worn(mass, **more):
    """The controller is told 70 kg, whoever wears it. An empty one has no limb to resist."""
    limb = {"plant.limb_error": mass / 70 - 1}
    if not mass:
        limb = {"plant.limb_error": -0.9, "plant.stiffness": 0.0, "plant.viscous_friction": 0.0}
    return Config.load("exoskeleton").updated(limb | more)


def drive(config, seconds, file=None):
    scenario = Scenario(config, seconds / config.reference.lap)
    controller = scenario.learning_controller()
    if file:
        controller.load(file)
    for _ in scenario.drive(controller.step):
        pass
    return controller, scenario.run.positions - scenario.run.reference_positions


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    """The file of a 100 kg wearer, the controller that saved it, and its errors."""
    controller, errors = drive(worn(100), 12)
    path = tmp_path_factory.mktemp("models") / "heavy.gpm"
    controller.save(path)
    return path, controller, errors


@pytest.mark.parametrize("mass", [50, 0])
@pytest.mark.parametrize("shape", ["ellipse", "hold"])
def test_a_heavy_wearers_model_moves_nobody_else(heavy, mass, shape):
    config = worn(mass, **{"reference.shape": shape})
    controller, errors = drive(config, 0.6, heavy[0])
    assert "refused" in controller.learner.refusal and controller.learner.candidate is None
    np.testing.assert_array_equal(errors, drive(config, 0.6)[1])


def test_a_hanging_arm_proves_nothing(heavy):
    controller, _ = drive(worn(50, **HANGING), 1.0, heavy[0])
    assert controller.learner.candidate and not controller.learner.refusal


def test_its_own_wearer_tracks_as_before(heavy):
    controller, errors = drive(worn(100), 7, heavy[0])
    assert not controller.learner.refusal and len(controller.model) > len(heavy[1].model)
    assert errors[-6000:].std() < 2 * heavy[2][-6000:].std()


def test_a_model_that_is_a_little_off_is_only_a_start(heavy):
    controller, errors = drive(worn(97), 7, heavy[0])
    assert not controller.learner.refusal and controller.model.first_id > 0
    assert errors[-3000:].std() < 5 * heavy[2][-6000:].std()


def test_the_torque_fades_in_and_certificates_hold_meanwhile(heavy):
    scenario = Scenario(worn(100, **{"learner.enabled": False}), 2.5 / 6)
    controller, certificates, planned = scenario.learning_controller(), [], []
    for tick in scenario.drive(controller.step):
        if tick == 600:
            controller.load(heavy[0])
        if tick % 20 == 0:
            certificates.append(controller.certify(0.3))
            planned.append(controller.learner.compensation(0.1).torque[2, 1])
    full, begun = planned[-1], np.flatnonzero(planned)[0]
    assert begun * 0.02 > 0.75 and abs(full) > 1
    assert abs(np.diff(planned)).max() < 3 * 0.02 / FADE * abs(np.array(planned)).max()

    run = scenario.run
    fading = [c for c in certificates if c.valid and 0 < c.issued - begun * 0.02 < 0.8 * FADE]
    assert fading
    for certificate in fading:
        rows = np.rint(certificate.times * run.rate).astype(int)
        errors = abs(run.positions - run.reference_positions)[rows]
        assert (errors <= certificate.position_radius).all()


def test_planning_and_saving_use_a_loaded_model_in_full(heavy):
    path, controller, _ = heavy
    learner = Learner(controller.learner.robot)
    learner.load_state(stored := read_model(path, learner.robot))
    reference = Scenario(worn(100), 1).reference
    ours, theirs = (each.model_error(reference) for each in (learner, controller.learner))
    for name in ("lower", "mean", "covariance", "trend"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=0, atol=1e-9)
    np.testing.assert_array_equal(learner.state()["leaves.targets"], stored["leaves.targets"])


def test_features_are_recomputed_and_not_stored(heavy):
    path, controller, _ = heavy
    learner = Learner(controller.learner.robot)
    learner.load_state(read_model(path, learner.robot))
    features = [leaf.features for leaf in controller.model.leaves]
    for leaf, expected in zip(learner.candidate.model.leaves, features, strict=True):
        np.testing.assert_allclose(leaf.features, expected, rtol=0, atol=1e-12)
    assert read_model(path)["leaves.friction"].nbytes < sum(f.nbytes for f in features) / 10


def test_no_promise_keeps_a_late_leafs_torque_out(heavy):
    controller, _ = drive(worn(100, **{"learner.enabled": False}), 1.0, heavy[0])
    learner, model = controller.learner, controller.model
    expected = learner.compensation(6.0).torque
    leaf = model.resident_ids()[0]
    arrays = model.export_leaf(leaf)
    model.evict(leaf)
    assert abs(learner.plan(6.0)[0].torque - expected).max() > 0.01
    model.restore(leaf, arrays)
    np.testing.assert_allclose(learner.plan(6.0)[0].torque[3:], expected[3:], rtol=0, atol=1e-9)


def test_an_old_model_is_freed_without_the_garbage_collector():
    """With torch imported a full collection hardly ever comes, so a cycle is a leak."""
    controller, _ = drive(worn(70), 0.1)
    old = weakref.ref(controller.model)
    gc.disable()
    try:
        controller.learner.reset()
        assert old() is None
    finally:
        gc.enable()


def test_arrays_of_another_kind_change_nothing(heavy, two_link):
    learner = Learner(two_link)
    for arrays in (heavy[1].model.state(), read_model(heavy[0])):
        with pytest.raises(InputError):
            learner.load_state(arrays)
    assert learner.candidate is None
