"""A `ControlLaw` that learns as it goes, and certifies its tracking error."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.bounds.checks import positive, shaped
from gp_control.bounds.domain import Box
from gp_control.errors import InputError
from gp_control.laws.beliefs import Belief
from gp_control.laws.certificate import HeldLoop, PlantCertificate
from gp_control.laws.law import ControlLaw
from gp_control.laws.reference import StateReference

WAITING_SAMPLES = 1000
ROUNDING = 1.001  # Share of the period by which two times may differ.


class PlantController:
    """Follows a reference with one input, and learns from the states and its own commands.

    Args:
        law: The gains and the model.
        reference: What to follow.
        rate: The least rate of `step`, Hz.
        limit: The largest command, in size.
        window: The time over which one sample is averaged, s.
        state_noise: The most that a measured state is off: one number, or one a state.

    Attributes:
        learning: False keeps the model as it is.
    """

    def __init__(
        self,
        law: ControlLaw,
        reference: StateReference,
        *,
        rate: float,
        limit: float,
        window: float = 0.04,
        state_noise: ArrayLike = 0.0,
    ) -> None:
        states, noise = law.loop.states, finite("state_noise", state_noise)
        noise = shaped("state_noise", noise if noise.ndim else np.full(states, noise), (states,))
        if noise.min() < 0:
            raise InputError(f"state_noise is {noise.tolist()}; it must be zero or more.")
        shaped("The reference, x_ref with r_ref appended,", reference.at(0.0), (states + 1,))
        period = ROUNDING / positive("rate", rate)
        self._loop = HeldLoop(law, reference, period, noise, positive("limit", limit))
        self._window_ticks = max(round(positive("window", window) * rate), 1)
        self.learning = True
        self._ticks: list[tuple[float, Array, float]] = []
        self._waiting: deque[tuple[Array, Array, Array]] = deque(maxlen=WAITING_SAMPLES)
        self._promised: list[PlantCertificate] = []

    def step(self, t: float, state: ArrayLike) -> float:
        """The command to hold from the time `t`, at which `state` was measured."""
        loop, law = self._loop, self._loop.law
        t, state = float(shaped("t", t, ())), shaped("state", state, (law.loop.states,))
        elapsed = t - self._ticks[-1][0] if self._ticks else loop.period
        if elapsed <= 0:
            raise InputError(f"t must rise, but {t} follows {self._ticks[-1][0]}.")
        target = loop.reference.at(t)
        if elapsed > loop.period:
            self._withdraw(f"A step came after {elapsed:.3g} s, later than the rate allows.")
        self._check_promises(t, state - target[:-1])
        self._learn(t, state)
        command = float(shaped("The command", law.command(state, target), ()))
        command = min(max(command, -loop.limit), loop.limit)
        self._ticks.append((t, state, command))
        return command

    def certify(self, horizon: float, domain: Box, belief: Belief) -> PlantCertificate:
        """A tube from the last step on, within the `domain` of states on which `belief` holds.

        While a valid one runs, new samples wait. `step` withdraws it if the error leaves it.
        """
        if not self._ticks:
            raise InputError("A certificate starts from the last step. Call step first.")
        time, state, _ = self._ticks[-1]
        certificate = self._loop.certify(time, state, positive("horizon", horizon), domain, belief)
        if certificate.valid:
            self._promised.append(certificate)
        return certificate

    def _check_promises(self, t: float, error: Array) -> None:
        self._promised = [promise for promise in self._promised if t <= promise.times[-1]]
        if any(
            (abs(error) > p.radius_at(t) + self._loop.state_noise).any() for p in self._promised
        ):
            self._withdraw(f"The error left the tube at {t:g} s, so an assumption is wrong.")

    def _withdraw(self, reason: str) -> None:
        while self._promised:
            self._promised.pop().reason = reason

    def _learn(self, t: float, state: Array) -> None:
        """A window that has lasted too long may hide anything, and is dropped."""
        if len(self._ticks) >= self._window_ticks:
            times, states, commands = zip(*self._ticks, strict=True)
            if self.learning and t - times[0] <= 2 * self._window_ticks * self._loop.period:
                window = np.array([*states, state]), np.array(commands), np.array([*times, t])
                self._waiting.append(window)
            self._ticks = []
        if self._waiting and self.learning and not self._promised:
            self._loop.law.learn(*self._waiting.popleft())
