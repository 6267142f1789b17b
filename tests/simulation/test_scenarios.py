"""The shipped scenarios are what the manual says, and the loop that runs them repeats."""

import numpy as np
import pinocchio as pin
import pytest

from gp_control.config import Config
from gp_control.errors import InputError
from gp_control.report.summary import summarise
from gp_control.simulation.loop import Scenario, simulate, simulate_baseline
from gp_control.simulation.proportion import in_proportion
from gp_control.simulation.references import build_reference


def test_the_loaded_arm_is_as_hard_as_stated(arm_config):
    """Textbook computed torque, written out here, agrees with the baseline."""
    scenario = Scenario(arm_config, laps=1)

    def computed_torque(t, q, v):
        position, velocity, acceleration = scenario.reference.sample(t)
        wanted = acceleration - 50 * (v - velocity) - 625 * (q - position)
        return scenario.robot.inverse_dynamics(q, v, wanted)

    list(scenario.drive(computed_torque))
    lap = summarise(scenario.run).laps[0]
    assert not scenario.run.errors[0].any()
    assert 7e-3 < lap.rms < 8e-3
    assert 20e-3 < lap.peak < 26e-3
    assert summarise(simulate_baseline(arm_config, 1)).laps[0].rms == pytest.approx(lap.rms, 0.05)


def test_sines_have_their_amplitude_and_true_derivatives(arm_config, arm):
    reference = build_reference(arm, arm_config.reference)
    times = np.linspace(0, 12, 12001)
    q, v, a = reference.sample(times)
    np.testing.assert_allclose(abs(q - arm_config.reference.centre).max(axis=0), 0.4, rtol=1e-3)
    np.testing.assert_allclose(q[:6001], q[6000:], atol=1e-12)
    np.testing.assert_allclose(np.gradient(q, times, axis=0)[1:-1], v[1:-1], atol=1e-5)
    np.testing.assert_allclose(np.gradient(v, times, axis=0)[1:-1], a[1:-1], atol=1e-5)
    other = build_reference(arm, arm_config.updated({"reference.seed": 1}).reference)
    assert abs(other.sample(times)[0] - q).max() > 0.3


@pytest.mark.parametrize(("mass", "height"), [(50, 1.5), (70, 1.75), (100, 2.0)])
def test_the_wearer_s_hand_follows_the_ellipse_with_a_heavier_limb(mass, height):
    def moving_mass(robot):
        return pin.computeTotalMass(robot.model)

    config = Config.load("exoskeleton", [f"wearer.mass={mass}", f"wearer.height={height}"])
    scenario = Scenario(config, laps=1)
    robot, limb = scenario.robot, 0.05 * mass
    assert moving_mass(robot) == pytest.approx(4.1 + limb)
    assert moving_mass(scenario.plant.body) == pytest.approx(4.1 + 1.2 * limb)
    assert robot.hand_position(np.zeros(4))[2] == pytest.approx((0.818 - 0.386) * height)
    centre = robot.hand_position(config.reference.centre)
    for t in np.linspace(0, 6, 23):
        angle = 2 * np.pi * t / 6
        offset = np.cos(angle) * np.array([0, 0.2, 0]) + np.sin(angle) * np.array([0.05, 0, 0.1])
        hand = robot.hand_position(scenario.reference.sample(t)[0])
        np.testing.assert_allclose(hand, centre + offset, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("arm", "reference.amplitude=1.2", "joint4 .* its range is -3 to 0"),
        ("exoskeleton", "reference.major_axis=[0, 0.9, 0]", "cannot reach"),
        ("two_link", "reference.shape=ellipse", "cannot reach"),
    ],
)
def test_a_motion_that_the_robot_cannot_make_is_refused(name, change, message):
    with pytest.raises(InputError, match=message):
        Scenario(Config.load(name, [change]), laps=1)


def test_errors_in_proportion_give_back_about_the_loaded_arm(arm_config):
    scaled = in_proportion(Config.from_flat({"robot.urdf": arm_config.robot.urdf}))
    for name in ("payload", "coulomb_friction", "armature", "cable_torque"):
        ours, theirs = getattr(scaled.plant, name), getattr(arm_config.plant, name)
        np.testing.assert_allclose(ours, theirs, rtol=0.65)
    assert 4e-3 < summarise(simulate_baseline(scaled, 1)).laps[0].rms < 12e-3


def test_the_loop_learns_certifies_and_repeats_exactly(two_link_config, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    shown = []
    run = simulate(two_link_config, 2, lambda *progress: shown.append(progress))
    summary = summarise(run, simulate_baseline(two_link_config, 2))
    assert summary.times_better > 10
    assert summary.never_worse
    assert summary.valid_share > 0.9
    assert summary.exits.count == 0
    assert 0 < summary.memory.samples_kept <= summary.memory.samples_seen
    assert shown[-1][0] == pytest.approx(12)
    assert not list(tmp_path.iterdir())
    np.testing.assert_array_equal(simulate(two_link_config, 0.5).positions, run.positions[:3000])
