"""Computed torque with a learned feedforward, limits and a latched fault. Never waits."""

from collections import deque
from dataclasses import replace
from math import exp, inf, isfinite
from time import time_ns
from typing import NamedTuple

import numpy as np
import pinocchio as pin
from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.control import law
from gp_control.control.feedforward import Feedforward
from gp_control.control.limits import Limits, checked_bandwidth
from gp_control.control.reference import (
    blend_into,
    check_trajectory,
    pack,
    sample,
)
from gp_control.control.robot import Robot
from gp_control.control.settings import ControlSettings
from gp_control.control.signals import Compensation, Reference, Source, Ticks
from gp_control.control.trajectory import Trajectory
from gp_control.control.trend import Trend
from gp_control.control.yielding import Yielding
from gp_control.errors import InputError

LOG_STEPS = 256
LONG_GAP = 0.05  # s without a step, after which the reference is rejoined from the measured state
SUPPORT_DAMPING = 12.0  # 1/s at most, which is stable with states a tenth of a second late
VELOCITY_FILTER = 10.0  # Cut-off of the velocity estimate, in bandwidths.


class Handover(NamedTuple):
    """What another controller needs to go on supporting the robot without a jolt."""

    command: Array  # (n,), the last one
    position: Array  # (n,)
    bandwidth: Array  # (n,)
    step_limit: Array  # (n,)
    trend: Array  # (parameters,), the learned load


class Controller:
    """Turns joint states into torques; see `law` for the formula.

    With `adds_gravity` the robot adds its own gravity torque, so commands leave it out. The
    torque limit then binds both the command and the sum, and the rate limit the command.

    Attributes:
        reference: What is being tracked; None before the first step.
        fault: Why it has stopped tracking and only supports the robot, or empty.
    """

    def __init__(
        self, robot: Robot, settings: ControlSettings | None = None, *, adds_gravity: bool = False
    ) -> None:
        self.settings = settings = settings or ControlSettings()
        self._adds_gravity, self._added = adds_gravity, np.zeros(len(robot.joints))
        self.limits = Limits.of(robot, settings)
        self.robot = self.limits.narrow(robot)
        self._bandwidth = checked_bandwidth(robot, settings, settings.bandwidth)
        self._limits = np.array(self.limits)
        self._half_tick = 0.5 / settings.rate
        n, size = len(robot.joints), robot.model.nq
        self._arguments = np.zeros((4, size))
        self._pin_state = (
            self._arguments[law.PIN_POSITION],
            *self._arguments[law.PIN_VELOCITY :, :n],
        )
        self._pin_reference = self._arguments[law.PIN_REFERENCE]
        self._times = np.empty(LOG_STEPS)
        self._log = np.zeros((LOG_STEPS, 5, n))
        self._rows = [(step, step[law.POSITION], step[law.VELOCITY]) for step in self._log]
        self._forget()
        self.step(0.0, np.zeros(n), np.zeros(n))  # Compiles everything before the first torque.
        self._forget()

    def _forget(self) -> None:
        n = len(self.robot.joints)
        self.reference: Reference | None = None
        self.fault = ""
        self._trajectory: Trajectory | None = None
        self._yielding = Yielding(n)
        self._changed = True
        self._time = -inf
        self._position = np.full(n, np.nan)
        self._error = np.zeros((2, n))
        self._last = np.full(n, 0.0 if self._adds_gravity else np.nan)
        self._learned = Feedforward(Trend(self.robot), self.settings.assistance)
        self._logged = 0
        self._velocity_measured = True
        self._batches: deque[Ticks] = deque(maxlen=64)

    @property
    def source(self) -> Source:
        """Where the learned torque comes from."""
        return self._learned.source

    @property
    def about_to_change(self) -> bool:
        """Whether the next step begins a new reference."""
        return self._changed

    @property
    def handover(self) -> Handover:
        """The present state, in arrays that the next step may change."""
        steps, trend = self._limits[law.STEP_LIMIT], self._learned.parameters
        return Handover(self._last, self._position, self._bandwidth, steps, trend)

    def take_over(self, earlier: Handover) -> None:
        """Go on from another controller's command, pose and load; in a fault, its gains too."""
        self._last[:], self._position = earlier.command, earlier.position.copy()
        self._learned.parameters = earlier.trend.copy()
        if self.fault:
            self._gains = self._bandwidth = earlier.bandwidth.copy()
            self._limits[law.STEP_LIMIT] = earlier.step_limit

    def set_timing(self, rate: float, command_delay: float) -> None:
        """Go by a measured rate and delay from the next step on, if they can carry the gains.

        The driver's tick may be shorter than the states', so the torque's step never grows.
        """
        settings = replace(self.settings, rate=rate, command_delay=command_delay)
        checked_bandwidth(self.robot, settings, self._bandwidth.tolist())
        steps = self._limits[law.STEP_LIMIT]
        np.minimum(steps, Limits.of(self.robot, settings).step, out=steps)
        self.settings, self._half_tick, self._changed = settings, 0.5 / rate, True

    def rewind(self) -> None:
        """In a fault, let the next step have any time: the driver's clock has been set back."""
        if self.fault:
            self._close_batch()
            self._time = -inf

    def follow(self, trajectory: Trajectory) -> None:
        """Blend into `trajectory` from the next step on. Its times are on the steps' clock."""
        check_trajectory(self.robot, trajectory)
        ends = trajectory.times[-1]
        if len(trajectory.times) > 1 and not trajectory.periodic and ends < self._time:
            raise InputError(
                f"The trajectory ended at t = {ends:g} s, and it is now {self._time:g} s. "
                "Its times must be on the same clock as the steps'."
            )
        if self.reference and not self.fault:
            self._blend(trajectory, self._time, self._target(self._time))
        self._trajectory, self._changed = trajectory, True

    def set_bandwidth(self, bandwidth: ArrayLike) -> None:
        """Change the gains from the next step on, rad/s."""
        self._bandwidth = checked_bandwidth(self.robot, self.settings, bandwidth)
        self._changed = True

    def describe_stiffness(self, q: Array) -> str:
        """The diagonal of K_p at `q`, in words."""
        robot = self.robot
        stiffness = self._bandwidth**2 * robot.inertia(q).diagonal()
        units = np.where(robot.prismatic, "N/m", "N·m/rad")
        parts = zip(robot.joints, stiffness, units, strict=True)
        text = ", ".join(f"{joint} {value:.4g} {unit}" for joint, value, unit in parts)
        hint = "" if robot.armature.any() else " No robot.armature is set: expect a soft wrist."
        return f"Stiffness, in the commands' order: {text}.{hint}"

    def accept(self, compensation: Compensation) -> None:
        """Take the learner's latest plan. One that is malformed changes nothing."""
        self._learned.check(compensation)
        if not self.fault:  # What a robot in trouble teaches is not its load.
            self._learned.accept(compensation, self.reference, self._time, self._close_batch)

    def step(self, t: float, q: ArrayLike, v: ArrayLike | None = None) -> Array:
        """The torque (n,) for the state at time `t`. Without `v`, velocity is estimated."""
        t = float(t)
        if not self._time < t < inf:
            raise InputError(
                f"t is {t}; it must be finite and after the last step's, {self._time}."
            )
        if self._logged == LOG_STEPS or self._velocity_measured == (v is None):
            self._close_batch()
            self._velocity_measured = v is not None
        if (self._changed or t - self._time > LONG_GAP) and not (self.fault and self.reference):
            self._change_reference(
                t, self._vector("q", q), None if v is None else self._vector("v", v)
            )
        step, position, velocity = self._rows[self._logged]
        since_last, smoothing = t - self._time, 0.0
        try:
            if len(q) != len(position) or (v is not None and len(v) != len(q)):  # type: ignore[arg-type]
                raise ValueError
            position[:] = q
            velocity[:] = 0.0 if v is None else v
        except (TypeError, ValueError):
            self._refuse(q, v)
        if v is None:
            smoothing = 1 - exp(-VELOCITY_FILTER * self._bandwidth.max() * since_last)
        robot, error, limits = self.robot, self._error, self._limits
        status = law.compare(
            self._packed,
            t,
            since_last,
            smoothing,
            robot.layout,
            limits,
            step,
            error,
            self._arguments,
        )
        if status == law.NOT_FINITE:
            self._refuse(q, v)
        self._time = self._times[self._logged] = t
        self._position = position
        self._logged += 1
        if status != law.TRACKING or self.fault:
            speed = self._pin_state[1][robot.order]
            if not self.fault:
                breach = self.limits.breach(
                    status, position[status], speed[status], error[0, status]
                )
                self.stop(f"{robot.joints[status]} {breach}.")
            return self._support(speed, step)

        middle, learned = t + self._half_tick, self._learned
        if middle > learned.end:
            assert self.reference is not None
            learned.extend(self.reference, middle)
        if self._adds_gravity:
            self._added = pin.computeGeneralizedGravity(robot.model, robot.data, self._pin_state[0])
        nominal = pin.rnea(robot.model, robot.data, *self._pin_state)
        inertia = pin.crba(robot.model, robot.data, self._pin_reference)
        self._command(nominal, inertia, error, learned.torque, middle - learned.start, step)
        return self._last.copy()

    def stop(self, reason: str) -> None:
        """Stop tracking until `resume`: carry the robot and its learned load, and damp it."""
        self.fault = self.fault or reason

    def resume(self) -> None:
        """Leave a fault, and hold the pose of the next step until `follow` is called."""
        if self.fault:
            self._close_batch()
            self.fault, self.reference, self._trajectory, self._changed = "", None, None, True
            self._yielding = Yielding(len(self._last))

    def support_torque(self) -> Array:
        """One tick towards the torque that holds the last pose, for when states have stopped."""
        if not isfinite(self._position[0]):
            raise InputError("There is no pose to support before the first step.")
        return self._support(np.zeros_like(self._last), np.empty_like(self._log[0]))

    def take_ticks(self) -> list[Ticks]:
        """The steps since the last call."""
        self._close_batch()
        batches = list(self._batches)
        self._batches.clear()
        return batches

    def _support(self, velocity: Array, step: Array) -> Array:
        robot, load = self.robot, self._learned.load_at(self._position)
        configuration = robot.configuration(self._position)
        gravity = pin.computeGeneralizedGravity(robot.model, robot.data, configuration)
        if self._adds_gravity:
            self._added = gravity
        inertia = pin.crba(robot.model, robot.data, configuration)
        load = self._yielding.carried(
            load, self._position, np.atleast_2d(inertia).diagonal()[robot.order]
        )
        damped = np.array(
            [0 * velocity, velocity * min(SUPPORT_DAMPING / self._gains.max(), 1) / 2]
        )
        self._command(gravity, inertia, damped, np.array([load, load]), 0.0, step)
        return self._last.copy()

    def _command(
        self, nominal: Array, inertia: Array, error: Array, plan: Array, into: float, step: Array
    ) -> None:
        if inertia.ndim == 1:  # Pinocchio flattens the matrix of a single joint.
            inertia = inertia[None]
        gains, layout, limits = self._gains, self.robot.layout, self._limits
        law.command(
            nominal,
            self._added,
            inertia,
            layout,
            gains,
            error,
            plan,
            into,
            limits,
            self._last,
            step,
        )

    def _target(self, t: float) -> Array:
        assert self.reference is not None
        return sample(self.reference, np.array([t]))[0]

    def _blend(self, trajectory: Trajectory, t: float, state: Array) -> Reference:
        # Ids come from the clock, so that a restarted controller repeats none.
        reference = blend_into(self.robot, trajectory, t, state, self._bandwidth, time_ns())
        reference.rate, reference.command_delay = self.settings.rate, self.settings.command_delay
        return reference

    def _change_reference(self, t: float, q: Array, v: Array | None) -> None:
        self._close_batch()
        trajectory = self._trajectory = self._trajectory or Trajectory.hold(q)
        if self.reference and t - self._time <= LONG_GAP:
            state = self._target(t)
        else:
            state = np.array([q, 0 * q if v is None else v, trajectory.sample(t)[2]])
            self._error[:] = 0.0
        try:
            self.reference = self._blend(trajectory, t, state)
        except InputError as error:
            self.stop(str(error))
            self.reference = self._blend(Trajectory.hold(q), t, np.array([q, 0 * q, 0 * q]))
        self._packed, self._gains = pack(self.reference), self._bandwidth
        self._changed, self._learned.end = False, -inf

    def _close_batch(self) -> None:
        if self._logged and self.reference:
            columns = self._log[: self._logged].transpose(1, 0, 2).copy()
            self._position = columns[law.POSITION, -1]
            learned = self._learned
            ids = self.reference.id, learned.model_id, learned.plan_id, int(learned.source)
            times = self._times[: self._logged].copy()
            self._batches.append(Ticks(*ids, self.fault, self._velocity_measured, times, *columns))
        self._logged = 0

    def _vector(self, name: str, value: ArrayLike) -> Array:
        vector = finite(name, value)
        if vector.shape != self._last.shape or abs(vector).max() >= 1e8:
            raise InputError(f"{name} is {vector}; give one value for each of {self.robot.joints}.")
        return vector

    def _refuse(self, q: ArrayLike, v: ArrayLike | None) -> None:
        """Say what is wrong with a state that the fast path has rejected."""
        self._vector("q", q)
        self._vector("v", np.nan if v is None else v)
