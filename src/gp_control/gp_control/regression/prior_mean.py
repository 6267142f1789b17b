"""The prior mean: constants, which compiled code adds, or GPyTorch means."""

import copy
from typing import Any

import numpy as np
import torch
from gpytorch.means import ConstantMean, Mean, ZeroMean

from gp_control.arrays import Array, finite
from gp_control.errors import InputError
from gp_control.regression.settings import per_output, whole


def _simplified(mean: Any) -> Any:
    if type(mean) is ConstantMean and not mean.batch_shape:
        return mean.constant.item()
    return 0.0 if type(mean) is ZeroMean else mean


def _constant(value: float) -> Mean:
    module = ConstantMean().double()
    module.constant = torch.tensor(value, dtype=torch.float64)
    return module


class PriorMean:
    """Either `modules` has one GPyTorch mean an output, or it is empty and `constants` apply."""

    def __init__(self, mean: Any, outputs: int) -> None:
        outputs = whole("outputs", outputs, 1)
        listed = isinstance(mean, list | tuple)
        means = [_simplified(one) for one in (mean if listed else [mean])]
        self.modules: list[Mean] = []
        self.constants = np.zeros(outputs)
        if not any(isinstance(one, Mean) for one in means):
            self.constants = per_output("mean", means if listed else means[0], outputs)
        elif len(means) in (1, outputs):
            self.modules = [
                copy.deepcopy(one).double().cpu()
                if isinstance(one, Mean)
                else _constant(per_output("mean", one, 1)[0])
                for one in means * (outputs // len(means))
            ]
        else:
            raise InputError(
                f"Got {len(means)} means for {outputs} outputs. Give one, or one each."
            )
        self.is_zero = not self.modules and not self.constants.any()

    def module(self, output: int) -> Mean:
        """A GPyTorch mean of the caller's own."""
        if self.modules:
            return copy.deepcopy(self.modules[output])
        return _constant(self.constants[output])

    def __call__(self, points: Array) -> Array:
        """(n, outputs), or constants that broadcast to it."""
        if not self.modules:
            return self.constants
        with torch.no_grad():
            columns = [module(torch.tensor(points)).numpy() for module in self.modules]
        return finite("The prior mean", np.stack(columns, axis=1))

    def shift(self, values: Array, points: Array, sign: float) -> Array:
        """Add the mean to values, (n, outputs), or take it from them."""
        return values if self.is_zero else values + sign * self(points)
