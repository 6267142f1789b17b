from dataclasses import replace

import numpy as np
import pytest

from gp_control import Trajectory
from gp_control.control.controller import Controller
from gp_control.control.learner import Learner
from gp_control.control.monitor import Monitor
from gp_control.control.settings import ControlSettings
from gp_control.errors import InputError


@pytest.fixture
def trained(loop, two_link_config):
    run = loop(two_link_config)
    run.run(7.0)
    assert run.controller.certify().valid
    return run


def largest_share(certificate, run, errors):
    """Of the radius, that the true `errors` of the run's last stretch take up."""
    radii = [np.interp(run.times, certificate.times, r) for r in certificate.position_radius.T]
    return (abs(errors) / np.transpose(radii)).max()


def seconds_until_withdrawal(run, limit):
    start = run.plant.time
    while not run.controller.withdrawals and run.plant.time < start + limit:
        run.run(0.001)
    return run.plant.time - start


def test_the_loaded_arm_stays_in_a_tight_tube(loop, arm_config):
    run, radii = loop(arm_config), []
    run.run(24.0)
    for _ in range(6):
        certificate = run.controller.certify(horizon=1.0)
        assert certificate.valid, certificate.reason
        assert certificate.expiry == pytest.approx(certificate.issued + 1.0)
        assert largest_share(certificate, run, run.run(1.0)) < 1
        radii.append(np.column_stack([certificate.position_radius, certificate.hand_radius]))
    assert np.all(np.median(np.concatenate(radii), axis=0) < [4e-3] * 7 + [1.5e-3])
    assert not run.controller.withdrawals


def test_joints_that_stick_are_certified_in_motion_and_at_rest(loop, two_link_config):
    run = loop(two_link_config.updated({"plant.stiction": True}))
    lap, friction = run.reference, np.array(two_link_config.plant.coulomb_friction)
    run.follow(Trajectory.hold(run.plant.position.copy()))
    run.run(2.0)  # What friction holds meanwhile must not be taken for load.
    run.follow(lap)
    run.run(9.0)
    for resting in [False] * 4 + [True] * 2:
        if resting and run.reference is lap:
            assert not run.controller.withdrawals
            run.follow(Trajectory.hold(run.plant.position.copy()))
            run.run(2.0)
        certificate = run.controller.certify()
        assert certificate.valid, certificate.reason
        assert certificate.position_radius.max() < 0.02
        assert largest_share(certificate, run, run.run(1.0)) < 1
    assert not run.plant.velocity.any()
    steps = run.controller.monitor.envelope.friction.step
    assert np.all((friction < steps) & (steps < 2 * friction))


def test_nothing_is_certified_before_anything_is_known(loop, two_link_config):
    run = loop(two_link_config)
    for seconds in (0.0, 0.001, 0.1):
        if seconds:
            run.run(seconds)
        certificate = run.controller.certify()
        assert not certificate.valid
        assert certificate.reason
        assert certificate.position_radius.shape == (len(certificate.times), 2)
        assert np.isinf(certificate.position_radius).all()


def test_a_push_withdraws_it_and_it_returns(trained):
    certificate = trained.controller.certify()
    trained.plant.external_torque[0] = 5.0
    exit_time = None
    while not trained.controller.withdrawals:
        if largest_share(certificate, trained, trained.run(0.001)) > 1:
            exit_time = exit_time or trained.times[0]
    assert "left the tube" in trained.controller.withdrawals[0].reason
    assert trained.times[0] - exit_time <= 0.02
    assert not trained.controller.certify().valid
    trained.plant.external_torque[0] = 0.0
    trained.run(2.0)
    assert trained.controller.certify().valid


def test_a_fault_inside_the_tube_is_found(trained):
    certificate = trained.controller.certify()
    trained.plant.external_torque[1] = 0.04
    assert seconds_until_withdrawal(trained, 1.0) < 1.0
    assert "not what the model predicts" in trained.controller.withdrawals[0].reason
    assert largest_share(certificate, trained, trained.run(0.05)) < 1


@pytest.mark.parametrize(
    "event",
    [
        lambda c, plant: c.follow(Trajectory.hold(plant.position)),
        lambda c, plant: c.controller.set_bandwidth(20.0),
        lambda c, plant: c.controller.stop("A test."),
        lambda c, plant: c.learner.reset(),
    ],
    ids=["reference", "gains", "stop", "reset"],
)
@pytest.mark.parametrize("asked", [False, True])
def test_a_change_ends_it(trained, event, asked):
    event(trained.controller, trained.plant)
    if asked:
        assert not trained.controller.certify().valid
    else:
        assert seconds_until_withdrawal(trained, 1.0) < 0.03


def test_a_gap_withdraws_it_and_widens_the_next(trained):
    before = trained.controller.certify()
    trained.plant.step(trained.torques[-1])
    assert seconds_until_withdrawal(trained, 1.0) < 0.03
    assert "no fresh joint state for 2.0 ms" in trained.controller.withdrawals[0].reason
    after = trained.controller.certify()
    assert after.valid
    assert np.median(after.position_radius) > 1.05 * np.median(before.position_radius)


def test_a_state_that_came_late_withdraws_it(trained):
    trained.controller.controller.step(trained.plant.time, *trained.plant.measure())
    (ticks,) = trained.controller.controller.take_ticks()
    withdrawal = trained.controller.monitor.observe(replace(ticks, lateness=0.019))
    assert "no fresh joint state for 20.0 ms" in withdrawal.reason


def test_habitual_long_gaps_get_none(trained):
    for _ in range(20):
        trained.run(0.01)
        for _ in range(4):
            trained.plant.step(trained.torques[-1])
    assert "keeps missing" in trained.controller.certify().reason


def test_a_saturating_motor_ends_it(trained):
    q, v = trained.plant.measure()
    trained.plant.step(trained.controller.step(trained.plant.time, q, v + 1.0))
    assert "limit acts" in trained.controller.certify().reason


def test_the_radius_is_from_the_users_trajectory_while_blending(trained):
    times, states = trained.reference.times, trained.reference.states
    trained.follow(Trajectory(times + 0.03, *states.swapaxes(0, 1), periodic=True))
    trained.run(0.01)
    certificate = trained.controller.certify()
    assert certificate.valid, certificate.reason
    assert 0.5 < largest_share(certificate, trained, trained.run(1.0)) < 1


@pytest.mark.parametrize("spacing", [0.0005, 0.001, 0.002])
def test_a_reference_that_is_rough_between_samples_gets_none(trained, spacing):
    times = np.arange(0, 10, spacing)
    positions = trained.reference.sample(times)[0]
    jerky = Trajectory(times, positions, 0 * positions, 0 * positions)
    assert not trained.controller.assess(jerky, 0.05).feasible


def test_an_abrupt_end_gets_none(trained):
    times = np.arange(0, 7.8, 0.02)
    trained.follow(Trajectory(times, *trained.reference.sample(times)))
    trained.run(0.1)
    assert trained.controller.certify(0.5).valid
    assert "velocity jumps at t = 7.78" in trained.controller.certify(1.0).reason


def test_one_bandwidth_a_joint_is_certified(loop, two_link_config):
    run = loop(two_link_config.updated({"control.bandwidth": [22.0, 30.0]}))
    run.run(8.0)
    certificate = run.controller.certify()
    assert certificate.valid, certificate.reason
    assert largest_share(certificate, run, run.run(1.0)) < 1


def test_random_torque_is_allowed_for_once_it_is_known(loop, two_link_config, trained):
    run, random = loop(two_link_config), np.random.default_rng(0)

    def shaken():
        run.plant.external_torque[:] = random.normal(0, [0.2, 0.05])
        return run.run(0.02)

    for _ in range(900):
        shaken()
    certificate = run.controller.certify()
    assert certificate.valid, certificate.reason
    assert max(largest_share(certificate, run, shaken()) for _ in range(50)) < 1
    quiet = trained.controller.certify()
    assert np.median(certificate.position_radius) > 3 * np.median(quiet.position_radius)


def test_a_torque_other_than_the_certified_one_ends_it(loop, two_link_config):
    run = loop(two_link_config, learning=False)
    controller, learner, monitor = run.controller, Learner(run.robot), Monitor(run.robot)
    assert isinstance(controller, Controller)

    def exchange(offset=0.0):
        run.run(0.04)
        for part in (learner, monitor):
            part.follow(controller.reference)
        batches = controller.take_ticks()
        withdrawals = [monitor.observe(ticks) for ticks in batches]
        for ticks in batches:
            learner.observe(ticks)
        compensation, model_error = learner.plan(1.3)
        controller.accept(replace(compensation, torque=compensation.torque + offset))
        monitor.update(model_error)
        return next(filter(None, withdrawals), None)

    for _ in range(180):
        exchange()
    assert monitor.certify().valid
    assert exchange(offset=0.02) is None
    assert "not the certified one" in exchange().reason


def test_a_trajectory_is_judged_in_advance(trained):
    controller, lap = trained.controller, trained.reference
    verdict = controller.assess(lap, 0.01)
    assert verdict.feasible
    assert verdict.radius == verdict.certificate.position_radius.max()
    controller.learning = False
    trained.run(5.0)
    errors = trained.run(6.0)
    trained.times -= 12.0
    assert largest_share(verdict.certificate, trained, errors) < 1

    strict = controller.assess(lap, 0.7 * verdict.radius)
    assert not strict.feasible
    controller.controller.set_bandwidth(strict.bandwidth_needed)
    trained.run(0.05)
    assert controller.assess(lap, 0.7 * verdict.radius).feasible


def test_no_verdict_rests_on_a_model_that_waits_for_its_check(trained):
    trained.controller.learner.load_state(trained.controller.learner.state())
    verdict = trained.controller.assess(trained.reference, 0.01)
    assert not verdict.feasible
    assert "not passed its check" in verdict.explanation


def test_a_verdict_knows_the_controllers_limits(trained):
    model = trained.controller.learner.model_error(trained.reference)

    def assess(**limits):
        monitor = Monitor(trained.robot, ControlSettings(**limits))
        return monitor.assess(trained.reference, model, 0.01, np.full((2, 2), 1e-5))

    assert assess().feasible
    assert "torque-rate limit" in assess(torque_rate_limit=2.0).explanation
    with pytest.raises(InputError, match="Its limit is"):
        assess(max_speed=0.1)


def test_the_advice_names_the_stretch_that_lacks_data(loop, two_link_config):
    run = loop(two_link_config.updated({"reference.amplitude": 1.0}))
    run.run(4.0)
    verdict = run.controller.assess(run.reference, 0.012)
    assert not verdict.feasible
    assert verdict.dominant == "the model's uncertainty"
    assert 4.0 < verdict.time < 6.0
    assert any(start < 5.0 < end for start, end in verdict.lacking_data)
    assert np.diff(verdict.lacking_data).sum() < 3.5


@pytest.mark.parametrize("horizon", [0.0, -1.0, np.nan, 1e9])
def test_a_bad_horizon_is_refused(trained, horizon):
    with pytest.raises(InputError, match=r"monitor\.horizon"):
        trained.controller.certify(horizon)
