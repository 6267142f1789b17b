"""When the learner keeps a sample. No choice here looks at a sample's residual."""

from collections import deque
from collections.abc import Callable
from math import floor, inf

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.data_map import expected_error
from gp_control.control.episodes import Practice
from gp_control.control.robot import Robot
from gp_control.control.sampling import Sample, Window
from gp_control.control.settings import LearnerSettings
from gp_control.control.signals import Reference
from gp_control.control.trajectory import Trajectory
from gp_control.regression.loggp import LoGGP

MARGIN = 0.5  # Share of the desired error at which events start, so that data is never lacking.
URGENT = 5.0  # Times the error for a sample's noise. Above it, that sample is learned at once.
CATCH_UP = 4  # Samples of a finished episode that are learned in one window.
MOTIONS = 16  # The latest, whose practice is remembered.
SAME = 1e-3  # Two motions are one if no time, position, velocity or acceleration differs by this.


class TimeTrigger:
    """Keeps every sample, so one each `learner.window`. `lengthen` makes one of several windows."""

    practice: Practice | None = None
    """Of the latest motion, if episodes have a `learner.tolerance`."""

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

    def take_due(self) -> Practice | None:
        """A practice whose last episode has been learned, for the caller to `judge`."""
        return None

    def status(self) -> dict[str, float]:
        """Figures for the diagnostics."""
        return {}


class EventTrigger(TimeTrigger):
    """Keeps a sample where the model's `expected_error` is half of `learner.desired_error` or more.

    Few samples cannot average the sensors' noise away, so each must have little. Its variance falls
    with the cube of the sample's duration. An event therefore waits for the next window, and makes
    one sample of that, its own, and the one before if that is unused. It keeps its own alone where
    the motion is too quick for so long an average, or the model too poor to wait. A longer sample
    that the model knows well enough is not kept either.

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

        event, self._waiting, chosen = self._waiting, None, sample
        if event:
            chosen = min(self._choices(event, sample), key=lambda one: noise(one).max())
        error = cost(model.predict(chosen.inputs, chosen.features)[1]).max()
        if error < MARGIN:
            self._before = sample.window
            return []
        if not event and error < URGENT * noise(sample).max():
            self._waiting = sample
            return []
        self._count_event(noise(chosen) * self._desired)
        return [chosen]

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
        self._before = None


class EpisodeTrigger(TimeTrigger):
    """Holds samples back until their lap or trajectory is over, or another reference begins.

    They are then learned in order, a few each window, so that no control step takes long. With a
    `learner.tolerance` each motion has a `Practice`, and gives no more samples once that is met.
    """

    def restart(self) -> None:
        self._episode: tuple[int, int] | None = None
        self._end, self._bandwidth = inf, np.empty(0)
        self._running: list[Sample] = []
        self._finished: deque[Sample] = deque()
        self._practices: deque[Practice] = deque(maxlen=MOTIONS)
        self._due: list[Practice] = []
        self.practice = None

    def offer(self, sample: Sample, model: LoGGP, reference: Reference, now: float) -> list[Sample]:
        start, duration = reference.times[0], float(np.ptp(reference.times))
        lap = floor((now - start) / (duration or 1.0))
        if (reference.id, lap) != self._episode:
            self._end_episode(whole=now >= self._end)
            if duration and np.any(self._settings.tolerance):
                self.practice = self._practice_of(reference)
            moving = duration and (reference.periodic or lap == 0)
            self._episode = reference.id, lap
            self._end = start + (lap + 1) * duration if moving else inf
        if self.practice and self.practice.met and duration:
            self._running.clear()
        else:
            self._running.append(sample._replace(window=None))
        return [self._finished.popleft() for _ in range(min(CATCH_UP, len(self._finished)))]

    def flush(self) -> list[Sample]:
        self._end_episode(whole=False)
        waiting, self._finished = list(self._finished), deque()
        return waiting

    def take_due(self) -> Practice | None:
        self._due = [practice for practice in self._due if not practice.explanation]
        return self._due.pop(0) if self._due and not self._finished else None

    def status(self) -> dict[str, float]:
        status: dict[str, float] = {"samples_waiting": len(self._finished) + len(self._running)}
        if practice := self.practice:
            status |= {"episodes": practice.episodes, "tolerance_met": practice.met}
        return status

    def _end_episode(self, *, whole: bool) -> None:
        self._finished += self._running
        self._running = []
        if whole and (practice := self.practice) and not practice.explanation:
            practice.episodes += 1
            if practice not in self._due:
                self._due.append(practice)

    def _practice_of(self, reference: Reference) -> Practice:
        """That of the same motion at an earlier time and with the same gains, or a new one."""
        if not np.array_equal(reference.bandwidth, self._bandwidth):
            self._bandwidth, self._due = reference.bandwidth, []
            self._practices.clear()
        times, states = reference.times - reference.times[0], reference.states
        for practice in self._practices:
            known = practice.trajectory
            if known.states.shape == states.shape and all(
                abs(gap).max() < SAME for gap in (known.times - times, known.states - states)
            ):
                return practice
        trajectory = Trajectory(times, *states.swapaxes(0, 1), periodic=reference.periodic)
        tolerance = per_joint("learner.tolerance", self._settings.tolerance, self._robot.joints)
        self._practices.append(Practice(self._robot, trajectory, tolerance))
        return self._practices[-1]


TRIGGERS = {"time": TimeTrigger, "event": EventTrigger, "episode": EpisodeTrigger}
