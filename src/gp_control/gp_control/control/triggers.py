"""When the learner keeps a sample. No choice here looks at a sample's residual."""

from collections import deque
from math import floor, inf

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.data_map import expected_error
from gp_control.control.robot import Robot
from gp_control.control.sampling import Sample
from gp_control.control.settings import LearnerSettings
from gp_control.control.signals import Reference
from gp_control.regression.loggp import LoGGP

CATCH_UP = 4  # Samples of a finished episode that are learned in one window.


class TimeTrigger:
    """Keeps every sample, so one each `learner.window`."""

    def __init__(self, robot: Robot, settings: LearnerSettings) -> None:
        self._robot, self._settings = robot, settings
        self.restart()

    def restart(self) -> None:
        """The model is new, or the plant has changed."""

    def offer(self, sample: Sample, model: LoGGP, reference: Reference, now: float) -> list[Sample]:
        """Take a sample that has been tested against `model`, and return those to learn now."""
        return [sample]

    def flush(self) -> list[Sample]:
        """Give up the samples that wait."""
        return []

    def status(self) -> dict[str, float]:
        """Figures for the diagnostics."""
        return {}


class EventTrigger(TimeTrigger):
    """Keeps a sample if the model's `expected_error` there is `learner.desired_error` or more.

    A kept sample leaves less variance than that of its own noise. The expected error for that
    noise is therefore the least that one event is sure to reach. Below it, events may come in
    every window until enough noise has been averaged. They never come faster.

    Attributes:
        events: The samples kept.
        least_error: (n,), that least error, for the latest sample.
        shortest_interval: Between two events so far, s.
    """

    def restart(self) -> None:
        joints = self._robot.joints
        self._desired = per_joint("learner.desired_error", self._settings.desired_error, joints)
        self.events, self.least_error, self.shortest_interval = 0, np.full(len(joints), inf), inf
        self._offers = self._last_event = 0

    @property
    def mean_interval(self) -> float:
        """Between events so far, s."""
        return self._offers * self._settings.window / self.events if self.events else inf

    def offer(self, sample: Sample, model: LoGGP, reference: Reference, now: float) -> list[Sample]:
        n = len(sample.residual)
        variance = model.predict(sample.inputs, sample.features)[1]
        noise = sample.variance + np.square(model.settings.noise_std)
        covariances: Array = np.array([variance, noise])[:, None] * np.eye(n)
        inertia = self._robot.inertia(sample.inputs[:n])
        error, self.least_error = expected_error(inertia, reference.bandwidth, covariances)
        self._offers += 1
        if np.all(error < self._desired):
            return []
        if self.events:
            interval = (self._offers - self._last_event) * self._settings.window
            self.shortest_interval = min(self.shortest_interval, interval)
        self.events, self._last_event = self.events + 1, self._offers
        return [sample]

    def status(self) -> dict[str, float]:
        return {
            "events": self.events,
            "least_error": float(self.least_error.max()),
            "shortest_interval": self.shortest_interval,
            "mean_interval": self.mean_interval,
        }


class EpisodeTrigger(TimeTrigger):
    """Holds samples back until their lap or trajectory is over, or another reference begins.

    They are then learned in order, a few each window, so that no control step takes long.
    """

    def restart(self) -> None:
        self._episode: tuple[int, int] | None = None
        self._running: list[Sample] = []
        self._finished: deque[Sample] = deque()

    def offer(self, sample: Sample, model: LoGGP, reference: Reference, now: float) -> list[Sample]:
        start, duration = reference.times[0], float(np.ptp(reference.times)) or 1.0
        if (episode := (reference.id, floor((now - start) / duration))) != self._episode:
            self._finished += self._running
            self._episode, self._running = episode, []
        self._running.append(sample)
        return [self._finished.popleft() for _ in range(min(CATCH_UP, len(self._finished)))]

    def flush(self) -> list[Sample]:
        waiting = [*self._finished, *self._running]
        self.restart()
        return waiting

    def status(self) -> dict[str, float]:
        return {"samples_waiting": len(self._finished) + len(self._running)}


TRIGGERS = {"time": TimeTrigger, "event": EventTrigger, "episode": EpisodeTrigger}
