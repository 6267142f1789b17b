"""Controller, learner and monitor in one process, wired by calls."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from gp_control.arrays import Array, per_joint
from gp_control.control.controller import Controller
from gp_control.control.learner import Learner
from gp_control.control.monitor import Monitor
from gp_control.control.preflight import Verdict
from gp_control.control.robot import Robot
from gp_control.control.settings import ControlSettings, LearnerSettings, MonitorSettings
from gp_control.control.signals import Certificate
from gp_control.control.trajectory import Trajectory
from gp_control.regression.loggp import LoGGP
from gp_control.storage.model_file import read_model, write_model

CHECK_PERIOD = 0.02  # s between hand-overs of steps to the monitor and the learner


class LearningController:
    """Tracks a reference, learns what the URDF lacks as it goes, and certifies the result.

    Learning is synchronous and repeatable. Its work is spread over the steps, one stage each.

    Args:
        robot: The nominal model.
        reference: What to track. Without one, the first state is held.
        rate: How often `step` is called, Hz. Default: 1000.
        bandwidth: Of the critically damped error, rad/s: one number, or one a joint. Default: 25.
        control: The controller's other settings.
        learner: The learner's settings.
        monitor: The certificates' settings.

    Attributes:
        withdrawals: The latest certificates that withdrew earlier ones, for the caller to drain.
    """

    def __init__(
        self,
        robot: Robot,
        reference: Trajectory | None = None,
        rate: float | None = None,
        bandwidth: ArrayLike | None = None,
        *,
        control: ControlSettings | None = None,
        learner: LearnerSettings | None = None,
        monitor: MonitorSettings | None = None,
    ) -> None:
        control = control or ControlSettings()
        if rate is not None:
            control = replace(control, rate=rate)
        if bandwidth is not None:
            gains = per_joint("bandwidth", bandwidth, robot.joints)
            control = replace(control, bandwidth=tuple(gains.tolist()))
        self.controller = Controller(robot, control)
        if reference is not None:
            self.controller.follow(reference)
        self.learner = Learner(robot, control, learner)
        self.monitor = Monitor(robot, control, monitor)
        self.withdrawals: deque[Certificate] = deque(maxlen=100)
        self._period = max(1, round(CHECK_PERIOD * control.rate))
        self._lookahead = self.learner.settings.window + 2 * self._period / control.rate
        self._steps = 0
        self._work: deque[Iterator[bool]] = deque()
        self._planned_from = (0, 0, 0)
        self._planned_until = 0.0

    @property
    def learning(self) -> bool:
        """Whether new samples are learned. The model is used either way."""
        return self.learner.enabled

    @learning.setter
    def learning(self, enabled: bool) -> None:
        self.learner.enabled = bool(enabled)

    @property
    def model(self) -> LoGGP:
        """The learner's LoG-GP."""
        return self.learner.model

    @property
    def loading(self) -> bool:
        """Whether a loaded model has yet to be checked and faded in. Hold still until then."""
        return self.learner.loading

    @property
    def fault(self) -> str:
        """Why it has stopped tracking and only supports the robot, or empty."""
        return self.controller.fault

    def follow(self, reference: Trajectory) -> None:
        """Blend into another reference. Its times are on the same clock as those of `step`."""
        self.controller.follow(reference)

    def step(self, t: float, q: ArrayLike, v: ArrayLike | None = None) -> Array:
        """The torque (joints,) to hold from the state at time `t` until the next.

        Raises:
            InputError: For NaN, a wrong shape, or a time that does not rise. Nothing is changed.
        """
        torque = self.controller.step(t, q, v)
        self._steps += 1
        if self._steps % self._period == 1 % self._period:
            self._finish_work()
            self._work.append(self._hand_over(replan=True))
        if len(self._work) > 0 and next(self._work[0], True):
            self._work.popleft()
        return torque

    def certify(self, horizon: float | None = None) -> Certificate:
        """The certificate from the last step on, for `horizon` seconds (default: one)."""
        horizon = self.monitor.checked_horizon(horizon)
        self._work.append(self._hand_over(replan=False))
        self._finish_work()
        if self.fault:
            return self.monitor.refuse(
                f"The controller has stopped tracking: {self.fault}", horizon
            )
        if self.controller.about_to_change:
            return self.monitor.refuse("The new reference starts with the next step.", horizon)
        if planned := self.learner.plan(horizon):
            self.controller.accept(planned[0])
            self._report(self.monitor.update(planned[1], in_force=True))
        return self.monitor.certify(horizon)

    def assess(self, trajectory: Trajectory, tolerance: Array | float) -> Verdict:
        """Judge a whole trajectory before following it, for the model and gains as they are."""
        model = self.learner.model_error(trajectory)
        return self.monitor.assess(trajectory, model, tolerance, self.learner.noise_std)

    def save(self, path: str | Path) -> None:
        """Write what has been learned, with the robot's fingerprint."""
        write_model(path, self.learner.state(), self.learner.robot)

    def load(self, path: str | Path) -> None:
        """Go on from a saved model, if the coming steps show that it fits the robot's load.

        It waits as `learner.candidate` for about 0.2 s. Then it fades in as `model`, or
        `learner.refusal` says why not. Hold still while it is `loading`.

        Raises:
            FileError: If the file is damaged or of another robot. Nothing is changed.
        """
        self.learner.load_state(read_model(path, self.learner.robot))

    def _report(self, withdrawal: Certificate | None) -> None:
        if withdrawal:
            self.withdrawals.append(withdrawal)

    def _finish_work(self) -> None:
        while self._work:
            for _ in self._work.popleft():
                pass

    def _hand_over(self, *, replan: bool) -> Iterator[bool]:
        """Pass the latest steps on, and the resulting plan back; yields False between stages."""
        reference, batches = self.controller.reference, self.controller.take_ticks()
        if reference is None or not batches:
            return
        for ticks in batches:
            if ticks.reference_id == reference.id:
                self.monitor.follow(reference)
                self.learner.follow(reference)
            self._report(self.monitor.observe(ticks))
            yield False
            for _ in self.learner.digest(ticks):
                yield False
        self._report(self.monitor.withdraw(self.learner.doubt))
        now = batches[-1].times[-1]
        basis = reference.id, self.learner.model_id, self.learner.samples_seen
        running_out = now + 2 * CHECK_PERIOD > self._planned_until
        if replan and (basis != self._planned_from or running_out):
            yield False
            for _ in self.learner.prepare(self._lookahead):
                yield False
            if compensation := self.learner.compensation(self._lookahead):
                self.controller.accept(compensation)
                self._planned_from, self._planned_until = basis, now + self._lookahead
