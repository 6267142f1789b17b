"""The graph of robot.launch.py on a Franka-like driver. The tests are one session, in order."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from gp_control_msgs.msg import ControlStep
from gp_control_msgs.srv import FollowFile
from rclpy.serialization import deserialize_message
from ros_driver import Driver
from ros_probe import probed
from rosbags.highlevel import AnyReader
from std_msgs.msg import String
from std_srvs.srv import SetBool

from gp_control.cli import main
from gp_control.config import Config
from gp_control.control.reference import sample
from gp_control.control.signals import Source
from gp_control.control.trajectory import Trajectory
from gp_control.files.joint_log import read_log
from gp_control_ros import graph, topics
from gp_control_ros.conversion import to_message, to_nanoseconds
from gp_control_ros.joint_messages import write_trajectory
from gp_control_ros.node import ERROR, OK, WARN

DRIVER = {
    "driver.gravity": "added_by_robot",
    "driver.effort": "total",
    "driver.measure": "rate",
    "driver.states_topic": "fast/joint_states",
    "control.torque_rate_limit": "990.0",
}
STEP = 0.99


@pytest.fixture(scope="module")
def left(tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("robot"), Config.load("arm").updated(DRIVER)
    parameters = DRIVER | {
        "namespace": "left",
        "robot.armature": str(list(config.robot.armature)),
        "nodes.state_timeout": "600",
        "nodes.realtime_priority": "0",
        "nodes.record": str(folder / "bags"),
        "storage.database": str(folder / "leaves.sqlite"),
    }
    with probed(folder) as probe:
        latched = probe.node.create_publisher(
            String, "left/robot_description", topics.DESCRIPTION.qos
        )
        latched.publish(String(data=config.build_robot().description))
        processes = {process.executable: process for process in graph.robot(parameters).nodes}
        for process in processes.values():
            probe.supervisor.start(process)
        driver = Driver(probe, config, "left")
        driver.folder, driver.processes = folder, processes
        driver.heard = SimpleNamespace(
            references=driver.listen(topics.REFERENCE),
            ticks=driver.listen(topics.TICKS),
            plans=driver.listen(topics.COMPENSATION),
            certificates=driver.listen(topics.CERTIFICATE),
        )
        driver.planner = driver.publisher(topics.TRAJECTORY)
        for name in ("gp_learner", "watchdog", "recorder"):
            driver.until_health(name, OK)
        driver.until_health("bound_monitor", WARN)
        yield driver


def run(left, seconds):
    """Close the loop, and let the learner and the monitor keep up."""
    positions = []
    for _ in range(round(seconds * 10)):
        positions.append(left.run(0.1))
        left.probe.until(lambda: caught_up(left))
    return np.concatenate(positions)


def caught_up(left):
    heard = left.heard
    planned = heard.plans and heard.plans[-1].first_knot > 100 * left.time - 20
    return planned and heard.certificates[-1].issued > left.time - 0.06


def until_valid(left):
    for _ in range(80):
        run(left, 0.1)
        if left.heard.certificates[-1].valid:
            return
    raise AssertionError(left.heard.certificates[-1].reason)


def move(left, *offsets):
    """Publish waypoints a second apart."""
    times = np.arange(1.0, len(offsets) + 1)
    motion = Trajectory(times, left.plant.position + np.outer(offsets, np.ones(7)))
    left.planner.publish(write_trajectory(motion, left.robot.joints))


def until_followed(left):
    known = len(left.heard.references)
    while len(left.heard.references) == known:
        left.pause(0.02)
        left.run(0.001)


def rejected(left, words):
    left.probe.until(lambda: words in left.probe.log.read_text())


def test_launching_sends_no_torque_and_shadowing_learns_the_load_without_any(left):
    left.until_health("controller", WARN, "No usable joint states")
    assert not left.call(topics.ENABLE).success
    while not left.call(topics.SHADOW, SetBool, data=True).success:
        left.stream(250)
    body, wave = left.plant.body, np.linspace(0.1, 0.2, 7)
    while left.call(topics.SHADOW, SetBool, data=True).success and not left.heard.plans:
        start = left.time
        for _ in range(1000):
            angle = 2 * np.pi * (left.time - start)
            v, a = wave * np.sin(angle), wave * 2 * np.pi * np.cos(angle)
            q = left.pose + wave * (1 - np.cos(angle)) / (2 * np.pi)
            left.stream(1, q=q, v=v, effort=body.inverse_dynamics(q, v, a))
    load = body.gravity(left.pose) - left.robot.gravity(left.pose)
    left.probe.until(
        lambda: abs(left.heard.plans[-1].torque[0] - load).max() < 0.2 * max(abs(load))
    )
    left.stream(50, q=left.pose, v=0 * wave, effort=0 * wave)
    values = left.until_health("controller", WARN, "Stiffness")
    assert values["state"] == "shadow"
    assert int(values["skipped"]) > 0
    assert not left.commands
    assert not left.probe.node.count_subscribers("/clock")
    assert not any(certificate.valid for certificate in left.heard.certificates)


def test_enabled_it_holds_the_pose_and_leaves_gravity_to_the_robot(left):
    left.call(topics.SHADOW, SetBool, data=False)
    move(left, 0.1)
    rejected(left, "not tracking")
    stiffness = 625 * left.robot.inertia(left.pose)[0, 0]
    assert f"joint1 {stiffness:.4g} N·m/rad" in left.enable().message
    assert abs(run(left, 1.0) - left.pose).max() < 0.01
    assert abs(np.array(left.commands[0].data)).max() <= STEP
    total = left.heard.ticks[-1].torques.mean(axis=0)
    np.testing.assert_allclose(total, left.plant.body.gravity(left.pose), atol=1.0)


def test_it_follows_a_message_a_csv_file_and_a_hand_path(left):
    move(left, 3.0)
    rejected(left, "Its range is")
    move(left, 0.15)
    until_followed(left)
    np.testing.assert_allclose(run(left, 1.2)[-1], left.pose + 0.15, atol=0.01)

    file = left.folder / "motion.csv"
    header = ",".join(["time", *(f"{joint}/position" for joint in left.robot.joints)])
    rows = [[0.0, *left.pose + 0.1], [0.6, *left.pose]]
    np.savetxt(file, rows, delimiter=",", header=header, comments="")
    assert left.call(topics.FOLLOW_CSV, FollowFile, path=str(file)).success
    np.testing.assert_allclose(run(left, 1.1)[-1], left.pose, atol=0.01)

    hand, way = left.robot.hand_position(left.pose), np.array([0.0, 0.05, 0.03])
    rows = [[0.0, *hand], [0.7, *hand + way]]
    np.savetxt(file, rows, delimiter=",", header="time,hand/x,hand/y,hand/z", comments="")
    assert "lacks" in left.call(topics.FOLLOW_CSV, FollowFile, path=str(file)).message
    assert left.call(topics.FOLLOW_HAND_CSV, FollowFile, path=str(file)).success
    travelled = left.robot.hand_position(run(left, 1.1)) - hand
    np.testing.assert_allclose(travelled[-1], way, atol=0.003)
    assert abs(np.cross(travelled, way / np.linalg.norm(way))).max() < 0.004


def test_the_option_rejects_what_cannot_be_certified(left):
    until_valid(left)
    assert not left.set("trajectory_server", "nodes.certify_within", -1.0).successful
    assert left.set("trajectory_server", "nodes.certify_within", 0.001).successful
    known = len(left.heard.references)
    move(left, 0.05)
    rejected(left, "It is not certified")
    run(left, 0.1)
    assert len(left.heard.references) == known
    left.set("trajectory_server", "nodes.certify_within", 0.05)
    move(left, 0.01)
    until_followed(left)
    left.set("trajectory_server", "nodes.certify_within", 0.0)


def test_gains_change_while_it_runs_if_the_loop_can_carry_them(left):
    for bad, words in (500, "at most"), ([20.0, 20.0], "one for each"), ("soft", "numbers"):
        assert words in left.set("controller", "control.bandwidth", bad).reason
    assert not left.set("controller", "control.max_error", 9.0).successful
    assert left.set("controller", "control.bandwidth", 30).successful
    run(left, 1.1)
    assert left.heard.references[-1].bandwidth.tolist() == [30.0] * 7


def test_a_push_withdraws_the_certificate_before_20_ms_of_further_states(left):
    until_valid(left)
    certificate, known = left.heard.certificates[-1], len(left.heard.certificates)
    radius = np.array(certificate.widest_radius)
    left.plant.external_torque[3] = 30.0
    centre = sample(left.heard.references[-1], np.array([left.time]))[0, 0]
    while np.all(abs(left.plant.position - centre) <= radius):
        left.run(0.001)
    left.run(0.011)
    left.plant.external_torque[3] = 0.0
    left.probe.until(lambda: not all(c.valid for c in left.heard.certificates[known:]))


def test_the_watchdog_carries_the_load_after_a_kill_and_hands_back(left):
    until_valid(left)
    left.until_health("watchdog", OK)
    left.probe.kill("controller")
    left.until_health("watchdog", ERROR, "controller has ended")
    pose = left.plant.position.copy()
    assert abs(left.run(0.7) - pose).max() < 0.02  # Without the learned load: over 0.1.
    left.probe.until(lambda: "watchdog has taken over" in left.heard.certificates[-1].reason)
    assert not left.heard.certificates[-1].valid
    left.plant.external_torque[0] = 10.0
    pushed = left.run(0.3)[:, 0]
    left.plant.external_torque[0] = 0.0
    assert 0 < np.diff(pushed).max() < 0.002  # It yields, damped, and does not spring back.
    assert left.run(0.2)[-1, 0] >= pushed[-1] > pose[0] + 0.01

    left.probe.supervisor.start(left.processes["controller"])
    left.until_health("controller", WARN, "Sending no torque")
    while not left.call(topics.ENABLE).success:
        left.run(0.25)
    left.run(0.02)
    left.until_health("watchdog", OK)
    known = len(left.commands)
    left.run(0.3)
    while not caught_up(left):  # Steps sent before DDS has matched the nodes reach nobody.
        left.run(0.01)
        left.pause(0.1)
    until_valid(left)
    stamps = [command.layout.dim[0].label for command in left.commands[known:]]
    assert len(set(stamps)) == len(stamps)


def test_fit_reads_the_record(left):
    (file,) = left.folder.glob("bags/*/*.db3")
    with closing(sqlite3.connect(file, timeout=60)) as database:
        database.execute("VACUUM INTO ?", [str(copy := left.folder / "copy.db3")])
    log = read_log(copy, left.robot)
    assert log.period == pytest.approx(0.001)
    assert log.positions[0] == pytest.approx(left.pose, abs=0.1)
    assert len(log.times) > 5000


def test_the_report_of_a_record_that_was_cut_off_in_a_commit(left, tmp_path, capsys):
    cut, page, table = tmp_path / "runs" / "<i>&", tmp_path / "page.html", tmp_path / "steps.csv"
    with closing(sqlite3.connect(left.folder / "copy.db3")) as database:
        database.execute("PRAGMA cache_size = 1")
        database.execute("DELETE FROM messages")  # Spills into the file, and is never committed.
        cut.mkdir(parents=True)
        for file in left.folder.glob("copy.db3*"):
            shutil.copy(file, cut)
    assert main(["report", str(cut), "--report", str(page), "--csv", str(table)]) == 0
    assert len(list(cut.iterdir())) == 2
    text = page.read_text()
    for words in ("measured states", "watchdog has taken over", "samples seen", "&lt;i&gt;&amp;"):
        assert words in text
    assert not re.search(r"<i>|\blap\b|true error|\bnan\b", re.sub(r'src=".*?"', "", text))

    log = read_log(table, left.robot)
    sent = {"positions": log.positions, "velocities": log.velocities, "torques": log.efforts}
    for name, exported in sent.items():
        heard = np.concatenate([getattr(ticks, name) for ticks in left.heard.ticks])
        np.testing.assert_allclose(exported[:5000], heard[:5000], atol=1e-9)
    columns = np.loadtxt(table, delimiter=",", skiprows=1)[:, 1:].reshape(-1, 8, 7)
    columns = columns[np.isfinite(columns[:, 3, 0])]
    np.testing.assert_allclose(columns[:, 5:].sum(axis=1), columns[:, 2], atol=1e-9)
    rms = np.sqrt(np.mean((columns[:, 0] - columns[:, 3]) ** 2))
    assert f"{rms * 1e3:.3g} mrad RMS over the run" in capsys.readouterr().out

    assert main(["report", str(tmp_path)]) == 1
    assert "holds no recording" in capsys.readouterr().err


def test_no_command_breaks_a_limit_whatever_arrives(left):
    random, plans = np.random.default_rng(0), left.publisher(topics.COMPENSATION)
    last = left.heard.plans[-1]
    for size in (np.nan, 1e300, -1e9):
        wild = replace(last, model_id=7, torque=last.torque + size, trend=last.trend + size)
        plans.publish(to_message(wild, topics.COMPENSATION.message_type))
        left.pause(0.02)
        for _ in range(20):
            left.ask()
    left.time += 1e5
    left.ask()
    for exponent in random.uniform(-3, 7, 100):
        left.send(np.full(7, np.nan), np.zeros(7))
        left.ask(*random.uniform(-1, 1, (2, 7)) * 10**exponent)
    left.until_health("controller", ERROR, "control.max_error")
    left.ask()
    left.until_health("controller", ERROR, "control.max_error")
    left.check_limits(STEP)


def test_the_record_survives_a_kill_of_the_recorder(left):
    (file,) = left.folder.glob("bags/*/*.db3")
    with closing(sqlite3.connect(file, timeout=60)) as database:
        query = (
            "SELECT data FROM messages JOIN topics ON topic_id = topics.id "
            "WHERE name = '/recorded/control' ORDER BY messages.id DESC LIMIT 1"
        )

        def recorded_until():
            step = deserialize_message(database.execute(query).fetchall()[0][0], ControlStep)
            return to_nanoseconds(step.header.stamp) / 1e9

        left.probe.until(lambda: recorded_until() >= left.heard.ticks[-1].times[-1] - 0.02)
        left.probe.kill("recorder")
        recorded_until()  # Rolls back a commit that the kill has cut short.
    with AnyReader([file]) as bag:
        messages = {name: [] for name in bag.topics}
        for connection, _, data in bag.messages():
            if not connection.topic.endswith("joint_states"):
                messages[connection.topic].append(bag.deserialize(data, connection.msgtype))
    assert json.loads(messages["/recorded/parameters"][0].data)["driver.effort"] == "total"
    assert any(certificate.valid for certificate in messages["/recorded/certificate"])
    events = [status.message for m in messages["/recorded/diagnostics"] for status in m.status]
    assert any("watchdog has taken over" in event for event in events)

    free = (t for t in left.heard.ticks[::-1] if not (t.fault or t.limited.any()))
    steps = {round(to_nanoseconds(s.header.stamp) / 1e6): s for s in messages["/recorded/control"]}
    sent = np.concatenate([ticks.times for ticks in left.heard.ticks])
    assert {round(1000 * time) for time in sent[sent < sent[-1] - 0.02]} <= steps.keys()
    ticks = next(t for t in free if t.source == Source.PLAN and t.model_id != 7)
    step = steps[round(1000 * ticks.times[-1])]
    error = ticks.positions[-1] - step.reference_position
    speed = ticks.velocities[-1] - step.reference_velocity
    law = -left.robot.inertia(step.reference_position) @ (625 * error + 50 * speed)
    np.testing.assert_allclose(step.feedback, law, atol=1e-6)
    np.testing.assert_allclose(step.nominal + step.feedback + step.learned, ticks.torques[-1])
