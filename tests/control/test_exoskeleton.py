import numpy as np
import pytest

from gp_control.config import Config
from gp_control.simulation.wearer import ActiveWearer, Grip

EXOSKELETON = Config.load("exoskeleton")
ELBOW, NONE = np.array([0.0, 0.0, 0.0, 1.0]), np.zeros(4)


def act(run, wearer, seconds):
    """Return the errors and the cuff torques."""
    errors, torques = [], []
    for _ in range(round(1000 * seconds)):
        run.plant.external_torque[:] = torque = wearer.torque(run.plant)
        torques.append(torque)
        errors.append(run.plant.position - run.reference.sample(run.plant.time)[0])
        run.plant.step(run.controller.step(run.plant.time, *run.plant.measure()))
    return np.array(errors), np.array(torques)


@pytest.mark.parametrize("mass", [50, 100])
def test_one_set_of_gains_serves_light_and_heavy_wearers(loop, mass):
    config = EXOSKELETON.updated({"wearer.mass": mass})
    learning = loop(config)
    learning.run(6.0)
    assert loop(config, learning=False).rms(6.0) > 30 * learning.rms(6.0)


@pytest.mark.parametrize(
    "grip",
    [
        (2.0, 0.3, NONE, np.full(4, 10.0), NONE),
        (0.4, 0.05, 40 * ELBOW, ELBOW, 0.25 * ELBOW),
        (1.0, 0.05, 400 * ELBOW, 5 * ELBOW, NONE),
    ],
    ids=["resists", "spasm", "blocks"],
)
def test_the_learner_does_not_fight_the_wearer(loop, grip):
    peaks = []
    for learning in (True, False):
        run = loop(EXOSKELETON, learning)
        run.run(3.0)
        errors, torques = act(run, Grip(3.0, *grip), grip[0] + 0.5)
        peaks.append([abs(torques).max(), abs(np.diff(errors[-500:], axis=0)).max()])
    assert np.all(np.divide(*peaks) <= 1.2)


def test_a_resistance_that_creeps_in_early_is_not_paid_back_on_release(loop):
    travels = []
    for learning in (True, False):
        run = loop(EXOSKELETON, learning)
        errors, _ = act(run, Grip(0.5, 4.0, 4.0, NONE, np.full(4, 10.0), NONE), 5.3)
        if not learning:
            errors -= loop(EXOSKELETON, learning).run(5.3)
        travels.append(np.ptp(errors[4300:], axis=0).max())
    assert travels[0] <= 1.2 * travels[1]


def test_assistance_scales_the_learned_torque(loop):
    half = loop(EXOSKELETON.updated({"control.assistance": 0.5}))
    half.run(6.0)
    assert half.rms(6.0) / loop(EXOSKELETON, learning=False).rms(6.0) == pytest.approx(
        0.5, abs=0.05
    )


def test_an_active_wearer_is_learned_despite_their_tremor(loop):
    sizes = []
    for learning in (False, True):
        run = loop(EXOSKELETON, learning)
        wearer = ActiveWearer(run.reference, 0.5, 1000.0, seed=0)
        sizes.append(abs(act(run, wearer, 13.0)[0][7000:]).mean())
    assert sizes[0] > 5 * sizes[1]
