"""The viewer node: the robot, its reference and the path that its hand took, for rviz."""

from collections import deque
from math import inf

import numpy as np

from gp_control.arrays import Array
from gp_control.control.data_map import data_ratios, stretches
from gp_control.control.reference import sample
from gp_control.control.signals import ModelError, Reference, Ticks
from gp_control_ros import topics
from gp_control_ros.markers import LINE_WIDTH, TEXT_HEIGHT, Drawing, caption_position
from gp_control_ros.node import BaseNode
from gp_control_ros.robot_markers import RobotShapes

FRAME_RATE = 15.0
TRAIL = 4.0  # s
REFERENCE_POINTS = 200
REFERENCE, TRAVELLED = (0.1, 0.35, 0.85), (0.9, 0.5, 0.0)
LACKING, LACKING_KNOTS = (0.65, 0.1, 0.75), slice(1, None, 4)


class ViewerNode(BaseNode):
    """Only listens. It draws the hand's error as many times too large as the monitor its tube."""

    def __init__(self) -> None:
        super().__init__("viewer")
        self._robot = robot = self.build_robot()
        self._shapes = RobotShapes(robot)
        self._legend_at = caption_position(robot)
        self._reference: Reference | None = None
        self._plan: ModelError | None = None
        self._path = np.empty((0, 3))
        self._position = np.zeros(len(robot.joints))
        self._time = -inf
        self._trail: deque[Array] = deque(maxlen=round(TRAIL * topics.BATCH_RATE))
        self._send = self.sender(topics.SCENE)
        self.listen(topics.REFERENCE, self._on_reference)
        self.listen(topics.TICKS, self._on_ticks)
        self.listen(topics.MODEL_ERROR, self._on_plan)
        self.every(1 / FRAME_RATE, self._draw)

    def _on_reference(self, reference: Reference) -> None:
        self._reference = reference
        start = reference.blend_start + reference.blend_duration * reference.periodic
        end = start + np.ptp(reference.times) if reference.periodic else reference.times[-1]
        end = max(end, reference.blend_start + reference.blend_duration)
        times = np.linspace(start, end, REFERENCE_POINTS)
        self._path = self._robot.hand_position(sample(reference, times)[:, 0])

    def _on_plan(self, plan: ModelError) -> None:
        self._plan = plan

    def _on_ticks(self, ticks: Ticks) -> None:
        if ticks.times[-1] < self._time:
            self._trail.clear()
        self._time, self._position = ticks.times[-1], ticks.positions[-1]
        hand = self._robot.hand_position(self._position)
        if self._reference and self._reference.id == ticks.reference_id and not ticks.fault:
            wanted = self._robot.hand_position(sample(self._reference, ticks.times[-1:])[0, 0])
            self._trail.append(wanted + self.settings.tube_magnification * (hand - wanted))

    def _lacking_data(self) -> list[Array]:
        """The stretches of the hand's way ahead on which the model lacks data."""
        robot, reference, plan = self._robot, self._reference, self._plan
        if not (reference and plan and plan.reference_id == reference.id):
            return []
        ratios = data_ratios(robot, self.config.learner, reference, plan, LACKING_KNOTS)
        ahead = stretches(ratios[ratios[:, 0] >= self._time])
        return [robot.hand_position(sample(reference, times)[:, 0]) for times in ahead]

    def _draw(self) -> None:
        if self._time == -inf:
            return
        drawing = Drawing(self._robot.root, lifetime=1.0)
        self._shapes.draw(drawing, self._position)
        travelled = f"Path travelled (error x {self.settings.tube_magnification:g})"
        legend = [(travelled, TRAVELLED), ("Reference", REFERENCE)]
        for stretch in (lacking := self._lacking_data()):
            drawing.line("lacking data", stretch, LACKING, 2 * LINE_WIDTH)
        for row, (text, colour) in enumerate(legend + [("Data lacking", LACKING)] * bool(lacking)):
            above = np.array([0.0, 0.0, (2.5 + 1.1 * row) * TEXT_HEIGHT])
            drawing.text("legend", text, self._legend_at + above, colour)
        drawing.line("reference", self._path, REFERENCE, 0.6 * LINE_WIDTH)
        drawing.line("travelled", np.array(self._trail), TRAVELLED)
        self._send(drawing.message)
