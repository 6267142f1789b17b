"""When the robot's learner keeps samples, and what it says of the data that it lacks."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.linalg import expm

from gp_control.config import Config
from gp_control.control.data_map import expected_error, stretches
from gp_control.control.episodes import judge_episodes, practise
from gp_control.control.reference import unblended
from gp_control.control.sampling import Sample, Window, Windows
from gp_control.control.signals import Ticks
from gp_control.control.trajectory import Trajectory
from gp_control.control.triggers import EventTrigger
from gp_control.errors import InputError
from gp_control.report.data import lacking_in_last_lap
from gp_control.report.page import write_report
from gp_control.simulation.loop import simulate

TWO_LINK = Config.load("two_link")


def with_trigger(config, trigger):
    return config.updated({"learner.trigger": trigger})


def test_the_expected_error_is_that_of_the_settled_loop():
    inertia, bandwidth = np.array([[2.0, 0.6], [0.6, 0.5]]), np.array([25.0, 12.0])
    torques = np.random.default_rng(0).normal(size=(2, 2))
    root = np.sqrt(np.outer(bandwidth, bandwidth))
    forces = np.hstack([-inertia * root**2, -2 * inertia * root, torques])
    system = np.vstack([np.eye(2, 6, 2), np.linalg.solve(inertia, forces), np.zeros((2, 6))])
    deviations = np.linalg.norm(expm(20 * system)[:2, 4:], axis=1)
    assert expected_error(inertia, bandwidth, torques @ torques.T) == pytest.approx(3 * deviations)


def test_stretches_are_the_runs_below_zero():
    ratios = np.column_stack([np.arange(6), [-1, -1, 0, 2, -3, 1]])
    assert [times.tolist() for times in stretches(ratios)] == [[0, 1], [4]]


def test_events_match_50_hz_and_beat_an_even_spread_on_the_loaded_arm(loop):
    events = loop(with_trigger(Config.load("arm"), "event"))
    learner, errors = events.controller.learner, [events.rms(6.0) for _ in range(5)]
    assert len(learner.model) == learner.trigger.events <= 50 * 30 / 5
    for window, factor in ((0.02, 2.0), (30 / learner.trigger.events, 0.8)):
        steady = loop(Config.load("arm").updated({"learner.window": window}))
        steady.run(24.0)
        assert errors[-1] < factor * steady.rms(6.0)
    assert learner.trigger.mean_interval > 0.2 > learner.trigger.shortest_interval >= 0.04
    certificate = events.controller.certify()
    assert certificate.valid, certificate.reason
    assert np.all(abs(events.run(1.0)) < certificate.position_radius.min(axis=0))


def test_no_residual_has_a_say_in_events_and_one_event_reaches_the_least_error(loop):
    rig, random = loop(TWO_LINK), np.random.default_rng(0)
    learner, reference = rig.controller.learner, unblended(rig.reference, np.full(2, 25.0))
    inputs = np.hstack(rig.reference.sample(np.arange(100) * 0.04))
    features = 0.01 * random.normal(size=(2, learner.model.trend_size))
    kept = []
    for size in (0.0, 100.0):
        learner.reset()
        model, trigger = learner.model, EventTrigger(rig.robot, learner.settings, None)
        for row, point in enumerate(inputs):
            offered = Sample(point, size * random.normal(size=2), features, np.full(2, 1e-4))
            for sample in trigger.offer(offered, model, reference, 0.0):
                model.add(*sample[:3], extra_variance=sample.variance)
                left = np.diag(model.predict(z := sample.inputs, features)[1])
                error = expected_error(rig.robot.inertia(z[:2]), reference.bandwidth, left)
                assert np.all(error <= trigger.least_error)
                kept.append(row)
    assert 2 < len(kept) < 200
    assert kept[: len(kept) // 2] == kept[len(kept) // 2 :]


@pytest.mark.parametrize("lap", [6.0, 1.5])
def test_an_events_longer_sample_states_its_error(loop, lap):
    """A plant that equals its URDF has no residual, so a sample's residual is its error."""
    changes = {"plant.perfect": True, "reference.lap": lap, "learner.desired_error": 1e-6}
    rig, longer = loop(with_trigger(TWO_LINK, "event").updated(changes)), []
    trigger = rig.controller.learner.trigger
    lengthen = trigger._lengthen
    trigger._lengthen = lambda windows: longer.append(lengthen(windows)) or longer[-1]
    rig.run(6.0)
    misses = np.array([sample.residual / np.sqrt(sample.variance) for sample in longer])
    assert len(misses) > 50
    assert np.sqrt(np.mean(misses**2)) < 1.1 and abs(misses).max() < 4


def test_windows_are_joined_only_where_no_step_is_missing():
    def windows(duration, first=0):
        cutter = Windows(duration, 1000.0)
        cutter.add(Ticks(0, 0, 0, 0, "", True, times[first:], *steps[:, first:]))
        return list(iter(cutter.pop, None))

    times, steps = np.arange(82) / 1000, np.random.default_rng(0).normal(size=(5, 82, 2))
    parts, (whole,) = windows(0.02), windows(0.081)
    assert len(parts) == 4 and all(later.follows(one) for one, later in pairwise(parts))
    assert not (windows(0.02, 22)[0].follows(parts[0]) or parts[0].follows(parts[1]))
    joined = Window.joined(parts)
    assert all(map(np.array_equal, joined, whole))


@pytest.mark.parametrize("trigger", ["event", "episode"])
def test_samples_that_are_not_kept_still_test_the_model(loop, trigger):
    rig = loop(with_trigger(TWO_LINK, trigger))
    rig.run(8.0)
    assert not rig.controller.learner.doubt
    step = rig.plant.step
    rig.plant.step = lambda torque: step(torque + np.array([0.0, 1.0]))
    rig.run(0.15)
    assert "touched" in rig.controller.learner.doubt
    assert not rig.controller.certify().valid


def test_an_episode_is_learned_when_it_is_over(loop):
    rig = loop(with_trigger(TWO_LINK, "episode"))
    first = rig.rms(5.9)
    assert len(rig.controller.model) == 0
    rig.run(2.1)
    assert 145 <= len(rig.controller.model) <= 150
    assert rig.rms(2.0) < first / 50


def test_practice_meets_a_tolerance_or_says_why_it_never_will(loop):
    rig = loop(with_trigger(TWO_LINK, "episode"))
    result = practise(rig.controller, rig.reference, 1.5e-3, lambda: rig.run(6.0))
    assert result.met, result.explanation
    assert not result.verdicts[0].feasible
    assert abs(rig.run(6.0)).max() < result.verdicts[-1].radius <= 1.5e-3
    result = practise(rig.controller, rig.reference, 1e-5, lambda: rig.run(1.0))
    assert not result.met
    assert "never" in result.explanation
    with pytest.raises(InputError):
        practise(rig.controller, rig.reference, 0.0, pytest.fail)


def test_each_of_two_motions_that_take_turns_is_learned_until_it_meets_the_tolerance(loop):
    rig = loop(with_trigger(TWO_LINK, "episode").updated({"learner.tolerance": 2e-3}))
    controller, home = rig.controller, rig.plant.position.copy()
    rig.follow(Trajectory.hold(home))
    rig.run(1.0)
    findings, sizes = [], []
    for ends in 5 * [(home, home + 0.3), (home + 0.3, home)]:
        rig.follow(Trajectory(rig.plant.time + np.array([0.0, 1.0]), ends))
        for _ in range(15):
            rig.run(0.1)
            findings += filter(None, [judge_episodes(controller)])
        sizes.append(len(controller.model))
        assert len(findings) < 2 or controller.learner.trigger.practice.met
    assert len(findings) == 2 and all("is met after" in finding for finding in findings)
    assert sizes[0] < sizes[-3] == sizes[-1]
    assert controller.assess(controller.learner.trigger.practice.trajectory, 2e-3).feasible
    controller.learner.reset()
    rig.run(0.1)
    assert not controller.learner.trigger.practice.met


def test_a_tolerance_that_nothing_would_read_is_refused():
    for changes in ({}, {"learner.trigger": "episode", "learner.tolerance": [1e-3, 0.0]}):
        with pytest.raises(InputError, match=r"learner\.tolerance needs"):
            TWO_LINK.updated({"learner.tolerance": 1e-3, **changes})


def test_the_report_says_where_data_is_lacking(tmp_path):
    run = simulate(TWO_LINK.updated({"monitor.rate": 5.0}), 3)
    ratios = np.array([use.data_ratio for use in run.memory])
    assert np.nanmedian(ratios[:30]) < 0 < ratios[60:].min()
    assert lacking_in_last_lap(run) == []
    run.certificates, run.arrivals = [], []
    run.memory[65:71] = [use._replace(data_ratio=-1.0) for use in run.memory[65:71]]
    write_report(run, None, tmp_path / "lacking.html")
    assert "lacking from 1.00 to 2.00 s" in (tmp_path / "lacking.html").read_text()
