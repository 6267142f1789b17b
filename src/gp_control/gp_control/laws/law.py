"""Certainty-equivalent control of ẋ = A x + b (f(x) + g(x) u), with f learned, and g if need be.

Equations are those of A. Lederer, *Gaussian Processes in Control*, TUM 2023.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from gpytorch.kernels import AdditiveKernel, Kernel, LinearKernel, ProductKernel

from gp_control.arrays import Array
from gp_control.bounds.checks import not_negative, positive
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.errors import InputError
from gp_control.regression.loggp import LoGGP


@dataclass(frozen=True)
class KnownGain:
    """g(x) = function(x), which is at least `least` and has the Lipschitz constant `slope`."""

    function: Callable[[Array], float]
    least: float
    slope: float

    def __post_init__(self) -> None:
        positive("least", self.least)
        not_negative("slope", self.slope)


@dataclass(frozen=True)
class LearnedGain:
    """g(x) = nominal + what an `affine_kernel` learns. The law never divides by under `least`."""

    nominal: float
    least: float

    def __post_init__(self) -> None:
        if positive("least", self.least) > positive("nominal", self.nominal):
            raise InputError(f"least, {self.least}, must not exceed nominal, {self.nominal}.")


def affine_kernel(drift: Kernel, gain: Kernel, states: int) -> Kernel:
    """k_f(x, x′) + u·k_g(x, x′)·u′ on the input (x, u), from two kernels on the state."""
    drift, gain = deepcopy(drift), deepcopy(gain)
    for kernel in (drift, gain):
        if kernel.active_dims is None:
            kernel.active_dims = torch.arange(states)
    control = LinearKernel(active_dims=(states,)).double()
    control.variance = torch.ones(1, dtype=torch.float64)
    return AdditiveKernel(drift, ProductKernel(gain, control))


class ControlLaw:
    """u = (r_ref − θᵀe − μ_f(x)) / ĝ(x), for the error e = x − x_ref.

    With a gain of one this is compensation in a linear system (3.4). With `LinearLoop.integrators`
    it is feedback linearisation, for a known gain (3.76) or a learned one (3.54 to 3.56).

    Args:
        loop: A, b and θ.
        model: One output, on the state; for a `LearnedGain` on (x, u), with an `affine_kernel`.
        gain: A positive number, a `KnownGain` or a `LearnedGain`.

    Attributes:
        samples: How many `learn` has added.
    """

    def __init__(
        self, loop: LinearLoop, model: LoGGP, gain: float | KnownGain | LearnedGain = 1.0
    ) -> None:
        if not isinstance(gain, KnownGain | LearnedGain):
            constant = positive("gain", gain)
            gain = KnownGain(lambda _: constant, constant, 0.0)
        learned, kernel = isinstance(gain, LearnedGain), model.distinct_kernels[0]
        if not loop.stable().holds:
            raise InputError(f"These gains are unsafe. It must hold that {loop.stable()}.")
        inputs = loop.states + learned
        if model.outputs != 1 or model.trend_size or (model.inputs or inputs) != inputs:
            raise InputError(f"Give a model with {inputs} inputs, one output and no trend.")
        if learned and not (isinstance(kernel, AdditiveKernel) and len(kernel.kernels) == 2):
            raise InputError("A LearnedGain needs a model whose kernel is an affine_kernel.")
        self.loop, self.model, self.gain, self.samples = loop, model, gain, 0
        self._dynamics = loop.matrix + np.outer(loop.input_vector, loop.gains)

    def estimate(self, state: Array) -> tuple[float, float]:
        """μ_f and ĝ at a state."""
        model, gain = self.model, self.gain
        if isinstance(gain, KnownGain):
            return model.predict_mean(state)[0], gain.function(state)
        unit = np.append(state, 1.0)
        if len(model.leaves) == 1:  # One leaf's mean is affine in u, and this is compiled.
            drift = model.predict_mean(np.append(state, 0.0))[0]
            learned = model.predict_mean(unit)[0] - drift
        else:
            drift, learned = (model.predict_component(unit, term)[0][0] for term in (0, 1))
        return drift, max(gain.nominal + learned, gain.least)

    def command(self, state: Array, target: Array) -> float:
        """u, for `target` = x_ref with r_ref appended."""
        drift, gain = self.estimate(state)
        return (target[-1] - self.loop.gains @ (state - target[:-1]) - drift) / gain

    def learn(self, states: Array, commands: Array, times: Array) -> None:
        """Add one sample: the average over a stretch of n held `commands` between n + 1 states.

        Its target is the part of Δx/Δt along b that A x and the gain known beforehand leave over.
        """
        middles, along = (states[:-1] + states[1:]) / 2, self.loop.input_vector
        shares = np.diff(times) / (times[-1] - times[0])
        point = shares @ middles
        change = (states[-1] - states[0]) / (times[-1] - times[0]) - self._dynamics @ point
        if isinstance(self.gain, KnownGain):
            known = commands * [self.gain.function(state) for state in middles]
        else:
            known, point = commands * self.gain.nominal, np.append(point, shares @ commands)
        self.model.add(point, float(along @ change / (along @ along) - shares @ known))
        self.samples += 1
