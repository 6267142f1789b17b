"""When the robot's learner keeps samples, and what it says of the data that it lacks."""

import numpy as np
import pytest
from scipy.linalg import expm

from gp_control.config import Config
from gp_control.control.data_map import expected_error, stretches
from gp_control.control.episodes import practise
from gp_control.control.reference import unblended
from gp_control.control.sampling import Sample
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


def test_events_beat_the_samples_budget_on_the_loaded_arm(loop):
    events = loop(with_trigger(Config.load("arm"), "event"))
    steady = loop(Config.load("arm").updated({"learner.window": 0.02}))
    errors = [[each.rms(6.0) for _ in range(5)][-1] for each in (events, steady)]
    learner = events.controller.learner
    assert len(learner.model) == learner.trigger.events <= 50 * 30 / 5
    assert errors[0] < 2 * errors[1]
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
        model, trigger = learner.model, EventTrigger(rig.robot, learner.settings)
        for row, z in enumerate(inputs):
            sample = Sample(z, size * random.normal(size=2), features, np.full(2, 1e-4))
            if trigger.offer(sample, model, reference, 0.0):
                model.add(*sample[:3], extra_variance=sample.variance)
                left = np.diag(model.predict(z, features)[1])
                error = expected_error(rig.robot.inertia(z[:2]), reference.bandwidth, left)
                assert np.all(error <= trigger.least_error)
                kept.append(row)
    assert 2 < len(kept) < 200
    assert kept[: len(kept) // 2] == kept[len(kept) // 2 :]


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


def test_the_report_says_where_data_is_lacking(tmp_path):
    run = simulate(TWO_LINK.updated({"monitor.rate": 5.0}), 3)
    ratios = np.array([use.data_ratio for use in run.memory])
    assert np.nanmedian(ratios[:30]) < 0 < ratios[60:].min()
    assert lacking_in_last_lap(run) == []
    run.certificates, run.arrivals = [], []
    run.memory[65:71] = [use._replace(data_ratio=-1.0) for use in run.memory[65:71]]
    write_report(run, None, tmp_path / "lacking.html")
    assert "lacking from 1.00 to 2.00 s" in (tmp_path / "lacking.html").read_text()
