"""The loaded arm through the five nodes, in lockstep, judged by the simulator's true states."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from diagnostic_msgs.msg import KeyValue
from gp_control_msgs.srv import Certify, DeleteModel, ListModels, LoadModel, SaveModel
from ros_probe import probed
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import Marker

from gp_control.config import Config
from gp_control.control.learner import Learner
from gp_control.control.monitor import Monitor
from gp_control.control.trajectory import Trajectory
from gp_control.report.summary import summarise
from gp_control_ros import topics
from gp_control_ros.experiment import BASELINE, record
from gp_control_ros.gp_learner import PLAN_MARGIN
from gp_control_ros.graph import simulation
from gp_control_ros.joint_messages import write_trajectory
from gp_control_ros.node import OK, WARN
from gp_control_ros.recording import load_recording

FIVE_LAPS = {"simulator.laps": "5", "simulator.lockstep": "true"}
LAP_TICKS = 6000


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("five_laps")
    files = {"storage.database": f"{folder}/leaves.sqlite", "simulator.record": f"{folder}/run"}
    with probed(folder) as probe, ThreadPoolExecutor() as pool, (folder / "plain").open("w") as log:
        for topic in (topics.REFERENCE, topics.COMPENSATION, topics.MARKERS):
            probe.listen(topic)
        ticks = probe.listen(topics.TICKS._replace(qos=5000))
        probe.supervisor.launch(simulation(FIVE_LAPS | files))
        plain = pool.submit(record, FIVE_LAPS | BASELINE, log, "Without learning")
        probe.until(lambda: probe.supervisor.processes["simulator"].poll() == 0)
        run, recording = load_recording(folder / "run")
        probe.until(lambda: ticks[-1].times[-1] > run.times[-1] - 0.015)  # It may lag behind.
        yield SimpleNamespace(run=run, recording=recording, baseline=plain.result()[0], probe=probe)


@pytest.fixture(scope="module")
def replica(graph):
    """A learner of the library that is given what the node was, and keeps every leaf."""
    config, heard = Config.load("arm"), graph.probe.heard
    learner = Learner(config.build_robot(), config.control, config.learner)
    learner.follow(heard[topics.REFERENCE.name][-1])
    for ticks in heard[topics.TICKS.name]:
        learner.observe(ticks)
    return learner


def lap_rms(run):
    return np.sqrt((run.errors.reshape(5, -1) ** 2).mean(axis=1))


def test_the_fifth_lap_is_thirty_times_better_and_no_lap_is_worse(graph):
    learned, plain = lap_rms(graph.run), lap_rms(graph.baseline)
    assert np.all((plain > 0.006) & (plain < 0.009))
    assert learned[4] <= plain[4] / 30
    assert np.all(learned <= 1.05 * plain + 2e-5)


def test_after_the_first_lap_a_narrow_tube_is_nearly_always_there(graph):
    summary = summarise(graph.run, graph.baseline)
    assert summary.valid_share >= 0.95
    assert summary.shortest_horizon >= 0.5
    assert max(summary.median_radius) <= 0.02


def test_the_true_error_never_leaves_a_tube_that_was_issued_as_valid(graph):
    run = graph.run
    errors, valid = abs(run.errors), [c for c in run.certificates if c.valid]
    assert len(valid) > 500
    for certificate in valid:
        later = (run.times >= certificate.issued) & (run.times <= certificate.expiry)
        for joint, radius in enumerate(certificate.position_radius.T):
            bound = np.interp(run.times[later], certificate.times, radius)
            assert np.all(errors[later, joint] <= bound)


def test_in_lockstep_every_state_is_answered_and_every_certificate_is_on_time(graph):
    run = graph.run
    assert len(run.times) == 5 * LAP_TICKS
    assert np.isfinite(run.step_seconds).all()
    ages = [at - c.issued for c, at in zip(run.certificates, run.arrivals, strict=True) if c.valid]
    assert max(ages) < 0.04


def test_leaves_go_to_the_data_manager_and_come_back_in_time(graph):
    memory = graph.recording.memory[-1]
    assert memory.leaves_stored >= 10
    assert memory.leaves_fetched >= 10
    sizes = [use.bytes_in_memory for use in graph.recording.memory]
    assert min(np.diff(sizes)) < 0
    assert graph.probe.until_health("gp_learner", OK)["leaves_late"] == "0"
    served = graph.probe.until_health("data_manager", OK)
    assert int(served["leaves_fetched"]) >= memory.leaves_fetched
    (model,) = graph.probe.call(ListModels, topics.LIST_MODELS).models
    assert model.leaves > 1


def test_neither_dds_nor_offloading_changes_what_is_learned(graph, replica):
    published = graph.probe.heard[topics.COMPENSATION.name][-1]
    assert replica.samples_seen > 700
    # The plan's last knots are new, so no earlier promise holds them back.
    planned = replica.plan(1.0 + PLAN_MARGIN)[0]
    last = published.first_knot + len(published.torque) - 1 - planned.first_knot
    np.testing.assert_allclose(published.torque[-1], planned.torque[last], atol=0.01)


def test_every_leaf_learned_from_the_graph_agrees_with_gpytorch(replica):
    model, compared = replica.model, 0
    for leaf in model.leaves:
        ids, weights = model.weights(leaf.inputs)
        alone = weights[:, list(ids).index(leaf.id)] == 1.0
        points, no_trend = leaf.inputs[alone], 0 * leaf.features[alone]
        with torch.no_grad():
            exact = [gp.eval()(torch.tensor(points)).mean.numpy() for gp in leaf.to_gpytorch()]
        np.testing.assert_allclose(model.predict_mean(points, no_trend).T, exact, atol=1e-8, rtol=0)
        compared += len(points)
    assert len(model.leaves) > 5
    assert compared > 200


def test_its_mean_is_continuous_across_the_splits(replica):
    """Along a line, the largest step between neighbours shrinks with their distance."""
    model = replica.model
    first, last = model.leaves[0], model.leaves[-1]
    ends = np.array([first.inputs[0], last.inputs[-1]])
    assert len(model.weights(np.linspace(*ends, 200))[0]) > 1
    no_trend, steps = np.zeros((200, *first.features.shape[1:])), []
    for _ in range(3):
        line = np.linspace(*ends, 200)
        jumps = abs(np.diff(model.predict_mean(line, no_trend), axis=0)).max(axis=1)
        steps.append(jumps.max())
        ends = line[jumps.argmax() :][:2]
    assert steps[2] < steps[0] / 1000


def test_the_certificate_message_names_its_joints_and_assumptions(graph):
    certificate = graph.recording.certificates[-1]
    assert certificate.valid
    assert certificate.joint_names == [f"joint{j}" for j in range(1, 8)]
    assert certificate.expiry - certificate.issued == pytest.approx(1.0)
    assert (certificate.delta, certificate.header.frame_id) == (0.01, "base")
    assert any("inertia" in assumption for assumption in certificate.assumptions)
    radius = np.reshape(certificate.position_radius.data, certificate.position_radius.shape)
    assert radius.shape == (len(certificate.times), 7)
    assert list(certificate.widest_radius) == radius.max(axis=0).tolist()


def test_certify_fetches_the_leaves_and_gives_the_librarys_verdict(graph, replica):
    robot, heard, config = replica.robot, graph.probe.heard, Config.load("arm")
    lap = heard[topics.REFERENCE.name][-1]
    states = np.concatenate([lap.states, lap.states[-1:] * [[1], [0], [0]]])
    trajectory = Trajectory([*lap.times, 7.0], *states.swapaxes(0, 1))
    monitor = Monitor(robot, config.control, config.monitor)
    monitor.follow(lap)
    for ticks in heard[topics.TICKS.name]:
        monitor.observe(ticks)
    expected = monitor.assess(trajectory, replica.model_error(trajectory), 1e-4)

    def certify(tolerance):
        message = write_trajectory(trajectory, robot.joints)
        return graph.probe.call(Certify, topics.CERTIFY, trajectory=message, tolerance=tolerance)

    fetched = int(graph.probe.until_health("gp_learner", OK)["leaves_fetched"])
    verdict = certify([1e-4])
    assert int(graph.probe.until_health("gp_learner", OK)["leaves_fetched"]) > fetched
    assert (verdict.feasible, verdict.joint) == (False, expected.joint)
    radius = np.reshape(verdict.certificate.position_radius.data, (-1, 7))
    np.testing.assert_allclose(radius, expected.certificate.position_radius, rtol=0.05)
    assert "one for each" in certify([0.1, 0.1]).explanation


def test_the_markers_show_the_tube_ahead_of_the_hand(graph):
    drawn = graph.probe.heard[topics.MARKERS.name]
    early = drawn[0].markers[-1]
    assert early.color.r > early.color.g
    assert "No certificate" in early.text

    markers = drawn[-1].markers
    spheres = [marker for marker in markers if marker.type == Marker.SPHERE]
    assert all(sphere.color.g > sphere.color.r for sphere in spheres)
    assert "10 times" in markers[-1].text
    first = spheres[0].pose.position
    run, centre = graph.run, [first.x, first.y, first.z]
    certificate = min(run.certificates[-9:], key=lambda c: abs(c.hand_position[0] - centre).max())
    hand = run.robot.hand_position(run.positions[round(certificate.issued * run.rate)])
    assert np.linalg.norm(hand - centre) < certificate.hand_radius[0] + 1e-4
    assert spheres[-1].scale.x == pytest.approx(2 * 10 * certificate.hand_radius[-1])


def test_diagnostics_say_that_all_is_well(graph):
    assert graph.probe.until_health("controller", OK)["learned torque"] == "plan"
    assert float(graph.probe.until_health("bound_monitor", OK)["radius of joint7"]) < 0.02


def test_models_are_saved_and_deleted_by_name_while_no_steps_come(graph):
    """It resets the learner, so it comes last."""
    call, health = graph.probe.call, graph.probe.health
    assert "not a path" in call(SaveModel, topics.SAVE_MODEL, name="../drill").message
    assert call(SetBool, topics.PAUSE_LEARNING, data=True).success
    assert call(SaveModel, topics.SAVE_MODEL, name="drill").success
    graph.probe.until(
        lambda: KeyValue(key="saved_as", value="drill") in health["gp_learner"].values
    )
    graph.probe.until_health("gp_learner", OK, "Learning is off")
    (model,) = call(ListModels, topics.LIST_MODELS).models
    assert model.model == "drill"
    assert model.samples >= graph.recording.memory[-1].samples_kept
    assert "in use" in call(DeleteModel, topics.DELETE_MODEL, name="drill").message

    assert call(Trigger, topics.RESET_MODEL).success
    graph.probe.until_health("gp_learner", WARN, "drill stays as it was")
    assert call(LoadModel, topics.LOAD_MODEL, name="saw").success
    graph.probe.until_health("gp_learner", WARN, "no stored model saw")
    assert model in call(ListModels, topics.LIST_MODELS).models
    assert call(DeleteModel, topics.DELETE_MODEL, name="drill").success
    assert model not in call(ListModels, topics.LIST_MODELS).models
