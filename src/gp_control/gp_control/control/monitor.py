"""Issues certificates, and withdraws them when the robot or the loop breaks an assumption."""

from collections import deque
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.certifier import Certifier, NoTubeError, no_certificate, time_grid
from gp_control.control.envelope import Envelope
from gp_control.control.preflight import Preflight, Verdict
from gp_control.control.reference import knot_times, tracking_errors, unblended
from gp_control.control.robot import Robot
from gp_control.control.sampling import SensorNoise
from gp_control.control.settings import ControlSettings, MonitorSettings
from gp_control.control.signals import Certificate, ModelError, Reference, Source, Ticks
from gp_control.control.trajectory import Trajectory
from gp_control.control.trend import Trend
from gp_control.control.tube import Start
from gp_control.control.watch import NO_VELOCITIES, Watch, not_tracking
from gp_control.errors import InputError

MAX_AGE = 0.1  # over the bandwidth. A later torque ends a certificate instead of widening it.
NEW_REFERENCE = "The reference or the gains have changed."
NEW_MODEL = "The model has been replaced."


class Monitor:
    """Turns the learner's model error into a tube ahead of the robot; see docs/certificate.md."""

    def __init__(
        self,
        robot: Robot,
        control: ControlSettings | None = None,
        settings: MonitorSettings | None = None,
    ) -> None:
        self.robot = robot
        self.control = control or ControlSettings()
        self.settings = settings or MonitorSettings()
        per_joint("monitor.friction_slope", self.settings.friction_slope, robot.joints)
        self._trend = Trend(robot)
        self._forget()
        self._rehearse()
        self._forget()

    def _forget(self) -> None:
        n = len(self.robot.joints)
        self._noise = SensorNoise(n)
        self._watch = Watch(self.robot.joints, self.control.rate)
        self._plans: deque[ModelError] = deque(maxlen=16)
        self._certifier: Certifier | None = None
        self._ticks: Ticks | None = None
        self._recent = np.empty((0, 3, n))  # Position error, velocity error, learned torque.

    @property
    def envelope(self) -> Envelope | None:
        """The plants that the last certificate answered for."""
        return self._certifier.envelope if self._certifier else None

    def follow(self, reference: Reference) -> None:
        """Take the controller's new reference."""
        if self._certifier is None or reference.id != self._certifier.reference.id:
            self._certifier = Certifier(self._trend, reference, self.settings)
            if rate := reference.rate:
                delay, self._watch.rate = reference.command_delay, rate
                self.control = replace(self.control, rate=rate, command_delay=delay)

    def update(self, model_error: ModelError, *, in_force: bool = False) -> Certificate | None:
        """Take a plan. If it ends a live certificate, return the withdrawal.

        The plan counts once the controller's steps name it, or at once if `in_force`.
        """
        self._plans.append(model_error)
        reason = model_error.doubt
        if in_force and self._ticks:
            if self._ticks.model_id != model_error.model_id:
                reason = NEW_MODEL
            self._ticks = replace(
                self._ticks, model_id=model_error.model_id, plan_id=model_error.plan_id
            )
        return self.withdraw(reason)

    def observe(self, ticks: Ticks) -> Certificate | None:
        """Check control steps. If they end a live certificate, return its withdrawal."""
        earlier, self._ticks, reason = self._ticks, ticks, ""
        live = self._watch.expiry >= ticks.times[0]
        if earlier and earlier.reference_id != ticks.reference_id:
            reason, self._recent = NEW_REFERENCE, self._recent[:0]
        elif earlier and earlier.model_id != ticks.model_id:
            reason = NEW_MODEL
        if reason:
            self._watch.release()
        if self._certifier and self._certifier.reference.id == ticks.reference_id:
            errors = tracking_errors(self._certifier.reference, ticks)
            self._noise.observe(errors)
            latest = np.concatenate([errors, ticks.learned[:, None]], axis=1)
            self._recent = np.concatenate([self._recent[-int(self.control.rate / 25) :], latest])
            found = self._watch.check(ticks, errors[:, 0])
            reason = reason or found
        else:  # The watchdog's steps are among these.
            reason = not_tracking(ticks) or NEW_REFERENCE
        return self.refuse(reason, 0.0) if reason and live else None

    def withdraw(self, reason: str) -> Certificate | None:
        """If there is a `reason` and a live certificate, end it and return the withdrawal."""
        live = self._ticks and self._watch.expiry >= self._ticks.times[-1]
        return self.refuse(reason, 0.0) if reason and live else None

    def refuse(self, reason: str, horizon: float) -> Certificate:
        """A certificate that is not valid, and so ends all earlier ones."""
        self._watch.release()
        times = time_grid(self._ticks.times[-1] if self._ticks else 0.0, horizon)
        if self._certifier:
            return self._certifier.refusal(times, reason)
        return no_certificate(times, len(self.robot.joints), self.settings.delta, reason)

    def checked_horizon(self, horizon: float | None) -> float:
        """`horizon` if it is in range, or the settings' for None."""
        if horizon is None or horizon == self.settings.horizon:
            return self.settings.horizon
        return replace(self.settings, horizon=horizon).horizon

    def certify(self, horizon: float | None = None) -> Certificate:
        """The certificate from the last step on, for `horizon` seconds. Look at `valid` first."""
        horizon = self.checked_horizon(horizon)
        try:
            return self._certificate(horizon)
        except NoTubeError as refusal:
            return self.refuse(str(refusal), horizon)

    def assess(
        self,
        trajectory: Trajectory,
        model: ModelError,
        tolerance: Array | float,
        noise_std: Array | None = None,
    ) -> Verdict:
        """Judge a whole trajectory in advance, with the gains, noise and timing as they are now.

        Args:
            trajectory: The motion.
            model: `Learner.model_error(trajectory)`.
            tolerance: The largest error, rad or m: one number, or one a joint.
            noise_std: (2, n), of position and velocity, in place of what has been measured.
        """
        if self._ticks and not self._ticks.velocity_measured:
            model = replace(model, doubt=NO_VELOCITIES)
        if noise_std is None:
            if not self._noise.settled:
                raise InputError("The sensors' noise is not known yet. Run for a second first.")
            noise_std = self._noise.ceiling()
        bandwidth = per_joint("control.bandwidth", self.control.bandwidth, self.robot.joints)
        if self._certifier:
            bandwidth = self._certifier.reference.bandwidth
        age = self._watch.longest_hold(self._hold_limit(bandwidth)) + self.control.command_delay
        setting = self.robot, self.control, self.settings
        return Preflight(*setting, trajectory, model, noise_std, age).verdict(tolerance, bandwidth)

    def _hold_limit(self, bandwidth: Array) -> float:
        return MAX_AGE / bandwidth.max() - self.control.command_delay

    def _certificate(self, horizon: float) -> Certificate:
        certifier, ticks, watch = self._certifier, self._ticks, self._watch
        if not (certifier and ticks and certifier.reference.id == ticks.reference_id):
            stopped = not_tracking(ticks) if ticks else ""
            raise NoTubeError(stopped or "Waiting for the controller's steps.")
        delay = self.control.command_delay
        longest = self._hold_limit(certifier.reference.bandwidth)
        if objection := watch.objection(longest):
            raise NoTubeError(objection)
        if not self._noise.settled:
            raise NoTubeError("The sensors' noise is still being measured.")
        model, hold = self._plan_in_force(ticks), watch.longest_hold(longest)
        steps = 2 + int((hold + delay) * self.control.rate)
        if len(self._recent) < steps:
            raise NoTubeError("Waiting for the controller's steps.")
        start = Start(self._recent[-steps:, :2], self._recent[-steps:, 2], self._noise.ceiling())
        times = time_grid(ticks.times[-1], horizon)
        certificate, tube = certifier.certify(times, model, start, hold + delay)
        if certificate.valid:
            watch.promise(times, tube, model, hold)
        else:
            watch.release()
        return certificate

    def _plan_in_force(self, ticks: Ticks) -> ModelError:
        """The latest plan that the controller has taken. All later ones keep its promises."""
        if self._plans and self._plans[-1].doubt:
            raise NoTubeError(self._plans[-1].doubt)
        for model in reversed(self._plans):
            same = (model.reference_id, model.model_id) == (ticks.reference_id, ticks.model_id)
            if same and model.plan_id <= ticks.plan_id:
                return model
        raise NoTubeError("Waiting for the learner's plan.")

    def _rehearse(self) -> None:
        """Certify a robot at rest, so that nothing is left to compile."""
        n, times = len(self.robot.joints), knot_times(0, 5)
        none, trend = np.zeros((9, n)), np.zeros(self._trend.size)
        reference = unblended(Trajectory.hold(np.zeros(n)))
        self.follow(reference)
        ticks = Ticks(0, 1, 1, Source.PLAN, "", True, times, *np.zeros((5, 5, n)))
        self.observe(ticks)
        known = none, np.zeros((9, n, n)), trend, none[:2], none[0]
        plan = ModelError(0, 1, 1, "", -1, none, none, *known)
        start = Start(self._recent[:, :2], self._recent[:, 2], self._noise.ceiling())
        with suppress(NoTubeError):
            Certifier(self._trend, reference, self.settings).certify(times, plan, start, 1e-3)
