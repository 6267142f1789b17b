"""Feedback linearisation of one joint from a configuration, with the arm's limits on its state."""

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.config import Config
from gp_control.control.limits import highest_bandwidth
from gp_control.control.prior import squared_exponential
from gp_control.errors import InputError
from gp_control.laws.controller import PlantController
from gp_control.laws.law import ControlLaw, LearnedGain, affine_kernel
from gp_control.laws.reference import StateReference
from gp_control.regression.loggp import LoGGP

LEAST_GAIN = 0.5  # Share of the nominal gain. Half of it doubles the feedback.


class LinearisedJoint:
    """Commands zero until `resume`, and after a `fault`. Its model outlives faults."""

    def __init__(self, config: Config) -> None:
        self.config, settings = config, config.linearisation
        if not settings.command_limit or not settings.input_gain:
            raise InputError("Set linearisation.command_limit and linearisation.input_gain.")
        self._bandwidth, self._error, self._lowest, self._highest, self._speed = (
            per_joint(f"control.{name}", getattr(config.control, name), (settings.joint,))[0]
            for name in (
                "bandwidth",
                "max_error",
                "lowest_position",
                "highest_position",
                "max_speed",
            )
        )
        self.check_timing(config.control.rate, config.control.command_delay)
        self.law, self.fault = self._new_law(), "It has not been enabled."
        self._running: tuple[float, StateReference, PlantController] | None = None
        scratch = self._new_law()  # So that no tick waits for compiled code to load.
        scratch.learn(np.zeros((2, 2)), np.zeros(1), np.array([0.0, 1.0]))
        scratch.estimate(np.zeros(2))

    def check_timing(self, rate: float, delay: float) -> None:
        """Refuse a loop that is too slow for the bandwidth."""
        control = self.config.updated(
            {"control.rate": rate, "control.command_delay": delay}
        ).control
        if self._bandwidth > (highest := highest_bandwidth(control)):
            raise InputError(
                f"At {rate:g} Hz with a delay of {delay:g} s, control.bandwidth must be at most "
                f"{highest:.3g} rad/s."
            )

    def resume(self) -> None:
        """Start the sine anew, about the next state."""
        self.fault, self._running = "", None

    def stop(self, reason: str) -> None:
        self.fault = self.fault or reason

    def step(self, t: float, state: Array) -> float:
        """The command for a finite position and velocity."""
        if self.fault:
            return 0.0
        self._running = start, reference, controller = self._running or self._begin(t, state[0])
        if abs(state[0] - reference.at(t - start)[0]) > self._error:
            self.stop(f"The error has passed control.max_error ({self._error:g}).")
        if not self._lowest <= state[0] <= self._highest or abs(state[1]) > self._speed:
            self.stop(f"The state, {state.tolist()}, is beyond the range or control.max_speed.")
        return 0.0 if self.fault else controller.step(t - start, state)

    def _begin(self, t: float, position: float) -> tuple[float, StateReference, PlantController]:
        config, settings = self.config, self.config.linearisation
        reference = StateReference.sine(settings.amplitude, settings.frequency, centre=position)
        rate, limit, window = config.control.rate, settings.command_limit, config.learner.window
        controller = PlantController(self.law, reference, rate=rate, limit=limit, window=window)
        controller.learning = config.learner.enabled
        return t, reference, controller

    def _new_law(self) -> ControlLaw:
        settings = self.config.linearisation
        loop = LinearLoop.integrators([self._bandwidth**2, 2 * self._bandwidth])
        lengths, nominal = np.array(settings.lengthscales), settings.input_gain
        kernel = squared_exponential(settings.drift_std, lengths, range(2))
        if not settings.gain_std:
            return ControlLaw(loop, LoGGP(kernel, settings.noise_std), nominal)
        of_gain = squared_exponential(settings.gain_std, lengths, range(2))
        model = LoGGP(affine_kernel(kernel, of_gain, 2), settings.noise_std)
        model.leaf_limit = 1  # More leaves would put torch into every tick.
        return ControlLaw(loop, model, LearnedGain(nominal, LEAST_GAIN * nominal))
