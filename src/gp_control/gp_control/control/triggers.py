"""When the learner keeps a sample. No choice here looks at a sample's residual."""

from collections import deque
from collections.abc import Callable
from math import floor, inf

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.data_map import expected_error
from gp_control.control.robot import Robot
from gp_control.control.sampling import Sample, Window
from gp_control.control.settings import LearnerSettings
from gp_control.control.signals import Reference
from gp_control.regression.loggp import LoGGP

MARGIN = 0.5  # Share of the desired error at which events start, so that data is never lacking.
URGENT = 5.0  # Times the error for a sample's noise. Above it, that sample is learned at once.
CATCH_UP = 4  # Samples of a finished episode that are learned in one window.


class TimeTrigger:
    """Keeps every sample, so one each `learner.window`. `lengthen` makes one of several windows."""

    def __init__(
        self, robot: Robot, settings: LearnerSettings, lengthen: Callable[[list[Window]], Sample]
    ) -> None:
        self._robot, self._settings, self._lengthen = robot, settings, lengthen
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
    """Keeps a sample where the model's `expected_error` is half of `learner.desired_error` or more.

    Few samples cannot average the sensors' noise away, so each must have little. Its variance falls
    with the cube of the sample's duration. An event therefore waits for the next window, and makes
    one sample of that, its own, and the one before if that is unused. It keeps its own alone where
    the motion is too quick for so long an average, or the model too poor to wait.

    Attributes:
        events: The samples kept.
        least_error: (n,), the expected error for the last kept sample's noise. A sample leaves less
            variance than that, so one event is sure to reach it.
        shortest_interval: Between two events so far, s.
    """

    def restart(self) -> None:
        joints = self._robot.joints
        self._desired = per_joint("learner.desired_error", self._settings.desired_error, joints)
        self.events, self.least_error, self.shortest_interval = 0, np.full(len(joints), inf), inf
        self._offers = self._last_event = 0
        self._before: Window | None = None
        self._waiting: Sample | None = None

    @property
    def mean_interval(self) -> float:
        """Between events so far, s."""
        return self._offers * self._settings.window / self.events if self.events else inf

    def offer(self, sample: Sample, model: LoGGP, reference: Reference, now: float) -> list[Sample]:
        self._offers += 1
        inertia = self._robot.inertia(sample.inputs[: len(self._desired)])

        def cost(variance: Array) -> Array:
            """The expected error (n,), over the desired one."""
            return expected_error(inertia, reference.bandwidth, np.diag(variance)) / self._desired

        def noise(candidate: Sample) -> Array:
            return cost(candidate.variance + np.square(model.settings.noise_std))

        if self._waiting:
            sample = min(self._choices(self._waiting, sample), key=lambda one: noise(one).max())
        elif (error := cost(model.predict(sample.inputs, sample.features)[1]).max()) < MARGIN:
            self._before = sample.window
            return []
        elif error < URGENT * noise(sample).max():
            self._waiting = sample
            return []
        self._count_event(noise(sample) * self._desired)
        return [sample]

    def status(self) -> dict[str, float]:
        return {
            "events": self.events,
            "least_error": float(self.least_error.max()),
            "shortest_interval": self.shortest_interval,
            "mean_interval": self.mean_interval,
        }

    def _choices(self, event: Sample, following: Sample) -> list[Sample]:
        """The event's own sample, and the longer one if its window has a neighbour."""
        before, own, after = self._before, event.window, following.window
        if not (own and after and after.follows(own)):
            return [event]
        windows = [before, own, after] if before and own.follows(before) else [own, after]
        return [event, self._lengthen(windows)]

    def _count_event(self, least_error: Array) -> None:
        if self.events:
            interval = (self._offers - self._last_event) * self._settings.window
            self.shortest_interval = min(self.shortest_interval, interval)
        self.events, self._last_event, self.least_error = self.events + 1, self._offers, least_error
        self._before = self._waiting = None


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
        self._running.append(sample._replace(window=None))
        return [self._finished.popleft() for _ in range(min(CATCH_UP, len(self._finished)))]

    def flush(self) -> list[Sample]:
        waiting = [*self._finished, *self._running]
        self.restart()
        return waiting

    def status(self) -> dict[str, float]:
        return {"samples_waiting": len(self._finished) + len(self._running)}


TRIGGERS = {"time": TimeTrigger, "event": EventTrigger, "episode": EpisodeTrigger}
