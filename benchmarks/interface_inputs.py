"""Arms with any number of joints, and logs, runs and recordings of any length."""

import json
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from gp_control.config import Config
from gp_control.files.joint_log import JointLog
from gp_control.simulation.proportion import in_proportion

CONTROL_STEP = Path(__file__).parents[1] / "src/gp_control_msgs/msg/ControlStep.msg"


def chain(joints, folder):
    """The configuration of an arm 1 m long, whose axes take turns, with the loaded arm's errors."""
    length, parts = 1 / joints, ['<robot name="chain"><link name="l0"/>']
    for j in range(1, joints + 1):
        mass = 20 * length * (1.2 - j * length)
        inertia = mass * (0.002 + length**2 / 12)
        parts.append(
            f'<link name="l{j}"><inertial><origin xyz="0.01 0 {length / 2}"/><mass value="{mass}"/>'
            f'<inertia ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"/>'
            f'</inertial></link><joint name="j{j}" type="revolute"><parent link="l{j - 1}"/>'
            f'<child link="l{j}"/><origin xyz="0 0 {length}"/><axis xyz="0 {j % 2} {1 - j % 2}"/>'
            '<limit lower="-2.5" upper="2.5" effort="150" velocity="3"/></joint>'
        )
    urdf, file = folder / f"chain{joints}.urdf", folder / f"chain{joints}.yaml"
    urdf.write_text("".join([*parts, "</robot>"]))
    config = in_proportion(Config.from_flat({"robot.urdf": str(urdf)}))
    changed = dict(set(config.flat().items()) - set(Config().flat().items()))
    file.write_text(json.dumps({"/**": {"ros__parameters": changed}}))
    return file


def repeated_log(lap, rows):
    """One lap at 1 kHz over and over, each time with noise of its own in the efforts."""
    index = np.arange(rows) % len(lap.times)
    efforts = np.random.default_rng(0).normal(lap.efforts[index], 0.05)
    states = lap.positions[index], lap.velocities[index]
    return JointLog("log", np.arange(rows) / 1000, *states, efforts, 0)


def repeated_run(lap, ticks):
    """The run of one lap over and over, with its certificates."""
    index, end = np.arange(ticks) % len(lap.times), ticks / lap.rate
    certificates = [
        replace(c, issued=c.issued + start, expiry=c.expiry + start, times=c.times + start)
        for start in np.arange(0, end, lap.lap)
        for c in lap.certificates
        if c.issued + start < end
    ]
    series = ("positions", "reference_positions", "step_seconds")
    series = {name: getattr(lap, name)[index] for name in series}
    times = np.arange(ticks) / lap.rate
    return replace(lap, times=times, certificates=certificates, arrivals=[], memory=[], **series)


def write_recording(path, config, robot, log):
    """A bag as the recorder leaves it, of the log's steps. It holds no certificates."""
    types = get_typestore(Stores.ROS2_JAZZY)
    step, state = "gp_control_msgs/msg/ControlStep", "sensor_msgs/msg/JointState"
    types.register(get_types_from_msg(CONTROL_STEP.read_text(), step))
    make, text = types.types, "std_msgs/msg/String"
    header = make["std_msgs/msg/Header"](make["builtin_interfaces/msg/Time"](0, 0), "")
    with Writer(path, version=8) as bag:

        def topic(name, kind):
            return bag.add_connection(f"/recorded/{name}", kind, typestore=types)

        texts = {"parameters": json.dumps(config.flat()), "robot_description": robot.description}
        for name, content in texts.items():
            bag.write(topic(name, text), 0, types.serialize_cdr(make[text](content), text))
        states, steps, lap = topic("joint_states", state), topic("control", step), []
        for q, v, effort in zip(log.positions[:6000], log.velocities, log.efforts, strict=False):
            messages = (
                make[state](header, list(robot.joints), q, v, effort),
                make[step](header, q + 1e-4, v, effort, 0 * q, 0 * q),
            )
            lap.append([bytes(types.serialize_cdr(m, m.__msgtype__)) for m in messages])
        for row in range(len(log.times)):
            stamp = struct.pack("<iI", *divmod(row * 10**6, 10**9))
            for connection, data in zip((states, steps), lap[row % len(lap)], strict=True):
                bag.write(connection, row * 10**6, data[:4] + stamp + data[12:])
