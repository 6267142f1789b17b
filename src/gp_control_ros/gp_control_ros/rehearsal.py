"""Compiles the learner's code before the robot moves."""

from dataclasses import replace

import numpy as np

from gp_control.config import Config
from gp_control.control.controller import Controller
from gp_control.control.learner import Learner
from gp_control.control.robot import Robot
from gp_control.storage.model_file import decode, encode

LEAF_SIZE = 10


def rehearse_learner(robot: Robot, config: Config) -> None:
    """Let a spare learner learn, split, plan, evict and restore, on a robot that trembles."""
    settings = replace(config.learner, enabled=True, leaf_size=LEAF_SIZE)
    learner, controller = (
        Learner(robot, config.control, settings),
        Controller(robot, config.control),
    )
    pose, random = robot.sample_positions(1)[0], np.random.default_rng(0)
    times = np.arange(0.0, 2 * LEAF_SIZE * settings.window, 1 / config.control.rate)
    for stretch in np.array_split(times, LEAF_SIZE):
        for time in stretch:
            tremor = random.normal(0.0, 1e-5, (2, len(pose)))
            controller.step(time, pose + tremor[0], tremor[1])
        assert controller.reference is not None
        learner.follow(controller.reference)
        for ticks in controller.take_ticks():
            learner.observe(ticks)

    model, boxes = learner.model, learner.reachable(config.monitor.horizon)
    assert boxes is not None
    leaf = int(model.leaves_within(*boxes)[0])
    stored = encode(model.export_leaf(leaf))
    model.evict(leaf)
    learner.plan(config.monitor.horizon)
    model.restore(leaf, decode(stored, "A rehearsed leaf"))
