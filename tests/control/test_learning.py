import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from gp_control import LearningController, Trajectory
from gp_control.config import Config
from gp_control.control.controller import Controller
from gp_control.control.kinematics import hand_jacobian
from gp_control.control.learner import Learner
from gp_control.control.reference import unblended
from gp_control.control.settings import ControlSettings
from gp_control.control.signals import Source, Ticks
from gp_control.regression.background import BackgroundFit
from gp_control.simulation.references import build_reference

LAP = 6.0


def laps(run, count):
    return np.array([run.rms(LAP) for _ in range(count)])


def test_the_loaded_arm_learns_its_path_and_something_of_others(loop, arm_config):
    plain, learning = loop(arm_config, learning=False), loop(arm_config)
    gain = plain.rms(LAP) / laps(learning, 5)
    assert gain[0] > 3
    assert gain[4] > 200

    other = build_reference(plain.robot, arm_config.updated({"reference.seed": 1}).reference)
    learning.controller.learning, kept = False, len(learning.controller.model)
    for run in (plain, learning):
        run.follow(other)
        run.run(2.5)
    assert plain.rms(LAP) / learning.rms(LAP) > 5
    assert len(learning.controller.model) == kept


@pytest.mark.parametrize(
    ("change", "least"),
    [
        ({"plant.velocity_noise": 5e-3}, 30),
        ({"plant.measures_velocity": False}, 30),
        ({"plant.delay": 0.002}, 30),
        ({"robot.armature": 0.0}, 30),
        ({"plant.stiction": True}, 10),
        ({"plant.perfect": True}, 0),
    ],
    ids=str,
)
def test_it_learns_in_hard_conditions_and_is_never_worse(loop, arm_config, change, least):
    config = arm_config.updated(change)
    plain, learned = laps(loop(config, learning=False), 3), laps(loop(config), 3)
    assert np.all(learned <= 1.05 * plain + 2e-5)
    assert plain[-1] > least * learned[-1]


def test_a_payload_that_is_picked_up_is_relearned(loop, arm_config):
    plain, learning = loop(arm_config, learning=False), loop(arm_config)
    learning.run(2 * LAP)
    for run in (plain, learning):
        run.plant.set_payload(2.5)
    assert plain.rms(LAP) / laps(learning, 2)[-1] > 100


def test_a_lasting_push_is_neither_fought_nor_learned(loop, arm_config):
    push = {"plant.push_times": [12.0], "plant.push_duration": 3.0}
    run = loop(arm_config.updated(push))
    run.run(12.0)
    model = run.controller.learner.model_id
    early, late = abs(run.run(3.0)).max(axis=1)[500:].reshape(2, -1).mean(axis=1)
    assert late > 0.5 * early > 1e-3
    run.run(0.5)
    assert run.rms(2.0) < 5e-5
    assert run.controller.learner.model_id == model


def test_a_blocked_robot_does_not_wind_up(loop, two_link_config):
    run = loop(two_link_config.updated({"reference.shape": "hold"}))
    run.run(2.0)
    wall, forces = run.plant.position + 0.01, []
    for _ in range(6000):
        run.plant.external_torque[:] = [2e4, 3e3] * (wall - run.plant.position)
        run.plant.external_torque -= [50, 5] * run.plant.velocity
        run.plant.step(run.controller.step(run.plant.time, *run.plant.measure()))
        forces.append(run.plant.external_torque[0])
    assert np.mean(forces[-500:]) < 1.05 * np.mean(forces[200:350])


@pytest.mark.parametrize("since", [0.0, 2.5])
@pytest.mark.parametrize("name", ["arm", "two_link"])
def test_an_arm_that_is_held_neither_fights_nor_flies(loop, name, since):
    results = []
    for learning in (True, False):
        run = loop(Config.load(name, ["reference.shape=hold", "plant.payload=0"]), learning)
        plant, body, forces = run.plant, run.plant.body, []
        start, hand = plant.position.copy(), body.hand_position(plant.position)
        run.follow(Trajectory([since + 0.1, since + 2], [start, start + 0.15]))
        while plant.time < since + 5:
            jacobian = hand_jacobian(body, plant.position)
            force = 5e3 * (hand - body.hand_position(plant.position))
            forces.append((force - 100 * jacobian @ plant.velocity) * (plant.time >= since))
            plant.external_torque[:] = forces[-1] @ jacobian
            plant.step(run.controller.step(plant.time, *plant.measure()))
        getattr(run.controller, "controller", run.controller).stop("A test.")
        plant.external_torque[:], start = 0.0, plant.position.copy()
        run.run(1.0)
        results.append([np.linalg.norm(forces[-1]), abs(plant.position - start).max()])
    (force, flight), (plain_force, plain_flight) = results
    assert force < 1.3 * plain_force
    assert flight < plain_flight + 0.25


def test_a_wrong_load_is_shed_in_a_fault(loop, arm_config):
    run = loop(arm_config.updated({"reference.shape": "hold", "plant.payload": 3.0}))
    run.run(2.0)
    run.controller.controller.stop("A test.")
    run.run(0.5)
    run.plant.set_payload(0.0)
    start = run.plant.position.copy()
    run.run(2.0)
    assert abs(run.plant.position - start).max() < 0.35
    assert abs(run.plant.velocity).max() < 0.1


def test_rate_and_bandwidth_count_beside_other_settings(two_link):
    controller = LearningController(two_link, None, 500, 8, control=ControlSettings(max_speed=2))
    chosen = controller.controller.settings
    assert (chosen.rate, chosen.bandwidth, chosen.max_speed) == (500, (8, 8), 2)


def test_without_its_learner_the_controller_carries_the_load(loop, arm_config):
    run = loop(arm_config)
    run.run(LAP)
    run.controller = controller = run.controller.controller
    assert isinstance(controller, Controller)
    assert run.rms(0.3) < 7e-3 / 30
    assert run.rms(LAP) < 7e-3 / 3
    assert controller.source == Source.TREND

    controller.stop("A test.")
    run.run(0.5)
    start = run.plant.position.copy()
    run.run(1.0)
    assert abs(run.plant.position - start).max() < 0.05


def test_a_run_is_repeatable(loop, two_link_config):
    np.testing.assert_array_equal(loop(two_link_config).run(5.0), loop(two_link_config).run(5.0))


def test_nothing_compiles_after_the_constructor():
    script = Path(__file__).with_name("count_compilations.py")
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "[]"


def test_a_background_fit_of_the_running_model_does_not_jolt_the_torque(loop, two_link_config):
    run, errors = loop(two_link_config), []
    run.run(8.0)
    kernel = run.controller.model.kernels[0].state_dict()
    with BackgroundFit(run.controller.model, steps=30, leaves=2, iterations=5) as refit:
        refit.start()
        while refit.step():
            errors.append(abs(run.run(0.01)).max())
            time.sleep(0.02)  # The fit runs at a low priority.
    changed = run.controller.model.kernels[0].state_dict()
    assert any(not value.equal(changed[name]) for name, value in kernel.items())
    assert max(errors) < 1e-4


@pytest.mark.parametrize(("factor", "learned"), [(1.1, 0.1), (-1.0, 0.0), (0.08, 0.0), (2.0, 0.0)])
def test_shadowing_ignores_an_effort_that_cannot_be_the_torque(arm_config, arm, factor, learned):
    pose, learner, n = np.array(arm_config.reference.centre), Learner(arm), len(arm.joints)
    steps = np.zeros((5, 500, n))
    steps[0], steps[2] = pose, factor * arm.gravity(pose)
    learner.follow(unblended(Trajectory.hold(pose)))
    learner.observe(Ticks(0, 0, 0, Source.SHADOW, "", True, np.arange(500) / 1000, *steps))
    torque = learner.compensation(0.1).torque
    np.testing.assert_allclose(torque[-1], learned * arm.gravity(pose), atol=0.01)
