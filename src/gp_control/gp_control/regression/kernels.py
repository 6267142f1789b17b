"""GPyTorch kernels as plain descriptions, which can be saved, rebuilt and lowered to flat factors.

A description is a dict with the kernel's class, its `active_dims`, its hyperparameters and its
`parts`. A kernel with any part that is not listed here has none, and GPyTorch evaluates it.
"""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from gpytorch import kernels
from gpytorch.constraints import Positive
from gpytorch.kernels import Kernel

from gp_control.arrays import Array
from gp_control.errors import InputError
from gp_control.regression.compiled import records

Description = dict[str, Any]

_HYPERPARAMETERS = {
    "RBFKernel": ["lengthscale"],
    "MaternKernel": ["lengthscale"],
    "LinearKernel": ["variance"],
    "PolynomialKernel": ["offset"],
    "ScaleKernel": ["outputscale"],
    "AdditiveKernel": [],
    "ProductKernel": [],
}
_FACTOR_FIELDS = records.FACTOR.dtype.itemsize // 8
_MATERN = {0.5: records.MATERN_12, 1.5: records.MATERN_32, 2.5: records.MATERN_52}


@dataclass(frozen=True)
class Factor:
    """scale·ρ(Σ weight·(z − z′)²), or scale·(offset + Σ weight·z·z′)^power, over `columns`."""

    kind: int
    columns: np.ndarray
    weights: Array
    scale: float = 1.0
    offset: float = 0.0
    power: int = 1


def own_copies(kernel: Kernel | Sequence[Kernel], outputs: int) -> list[Kernel]:
    """Check a user's kernel or kernels, and copy them in double precision."""
    given: list = (
        list(kernel) if isinstance(kernel, list | tuple | torch.nn.ModuleList) else [kernel]
    )
    if len(given) not in (1, outputs):
        raise InputError(f"Got {len(given)} kernels for {outputs} outputs. Give one, or one each.")
    for one in given:
        if not isinstance(one, Kernel):
            raise InputError(f"kernel must be a gpytorch.kernels.Kernel, not {type(one).__name__}.")
        if one.batch_shape:
            raise InputError("kernel has a batch_shape. Give a list with one kernel an output.")
        for name, parameter in one.named_parameters():
            if parameter.isnan().any():
                raise InputError(f"The kernel's {name} is nan; it must be a number.")
    return [copy.deepcopy(one).double().cpu() for one in given]


def _parts(kernel: Kernel) -> list[Kernel]:
    return (
        [kernel.base_kernel] if hasattr(kernel, "base_kernel") else getattr(kernel, "kernels", [])
    )


def describe(kernel: Kernel) -> Description | None:
    name = type(kernel).__name__
    if name not in _HYPERPARAMETERS or type(kernel) is not getattr(kernels, name):
        return None
    parts = [describe(part) for part in _parts(kernel)]
    options = {key: getattr(kernel, key) for key in ("nu", "power") if hasattr(kernel, key)}
    if None in parts or options.get("power", 0) % 1:
        return None
    return {
        "class": name,
        "active_dims": None if kernel.active_dims is None else kernel.active_dims.tolist(),
        "options": options,
        "values": {key: getattr(kernel, key).flatten().tolist() for key in _HYPERPARAMETERS[name]},
        "parts": parts,
    }


def rebuild(description: Description) -> Kernel:
    """The kernel that a description came from, without its priors and limits."""
    name, values = description["class"], description["values"]
    options = dict(description["options"])
    for key in _HYPERPARAMETERS[name]:
        options[f"{key}_constraint"] = Positive()
        if len(values[key]) > 1:
            options["ard_num_dims"] = len(values[key])
    kernel = getattr(kernels, name)(*map(rebuild, description["parts"]), **options).double()
    if description["active_dims"] is not None:
        kernel.active_dims = torch.tensor(description["active_dims"])
    for key in _HYPERPARAMETERS[name]:
        value = torch.tensor(values[key], dtype=torch.float64)
        setattr(kernel, key, value.reshape(getattr(kernel, key).shape))
    return kernel


def declared_inputs(kernel: Kernel) -> int | None:
    """The number of inputs, if the kernel's lengthscales settle it."""
    if kernel.active_dims is not None:
        return None
    if (kernel.ard_num_dims or 1) > 1:
        return kernel.ard_num_dims
    return next(filter(None, map(declared_inputs, _parts(kernel))), None)


def _select(columns: np.ndarray, active_dims: Any) -> np.ndarray:
    if active_dims is None:
        return columns
    if np.max(active_dims) >= len(columns):
        raise InputError(f"The kernel reads input {np.max(active_dims)}, but z has {len(columns)}.")
    return columns[active_dims]


def _per_column(values: Any, columns: np.ndarray) -> Array:
    if np.size(values) not in (1, len(columns)):
        raise InputError(f"The kernel is for {np.size(values)} inputs, but gets {len(columns)}.")
    return np.ravel(values) * np.ones(len(columns))


def lower(description: Description, columns: np.ndarray) -> list[list[Factor]]:
    """Multiply a kernel on these columns of z out into a sum of products."""
    name, values, parts = description["class"], description["values"], description["parts"]
    columns = _select(columns, description["active_dims"])
    if name == "ScaleKernel":  # It applies its part's active_dims itself.
        terms = lower(parts[0] | {"active_dims": None}, columns)
        return [[replace(a, scale=a.scale * values["outputscale"][0]), *rest] for a, *rest in terms]
    lowered = [lower(part, columns) for part in parts]
    if name == "AdditiveKernel":
        return list(itertools.chain(*lowered))
    if name == "ProductKernel":
        return [list(itertools.chain(*terms)) for terms in itertools.product(*lowered)]
    if name == "LinearKernel":
        return [[Factor(records.POLYNOMIAL, columns, _per_column(values["variance"], columns))]]
    if name == "PolynomialKernel":
        offset, power = values["offset"][0], int(description["options"]["power"])
        return [[Factor(records.POLYNOMIAL, columns, np.ones(len(columns)), 1.0, offset, power)]]
    kind = records.RBF if name == "RBFKernel" else _MATERN[description["options"]["nu"]]
    return [[Factor(kind, columns, _per_column(values["lengthscale"], columns) ** -2.0)]]


def metric(kernel: Kernel, inputs: int) -> Array:
    """One over each input's shortest squared lengthscale; zero for an input that has none."""
    weights = np.zeros(inputs)

    def visit(part: Kernel, columns: np.ndarray, selected: bool) -> None:
        if not selected and part.active_dims is not None:
            columns = _select(columns, part.active_dims.numpy())
        if part.has_lengthscale and part.lengthscale.numel() in (1, len(columns)):
            lengthscales = _per_column(part.lengthscale.detach().numpy(), columns)
            np.maximum.at(weights, columns, lengthscales**-2.0)
        for inner in _parts(part):
            visit(inner, columns, isinstance(part, kernels.ScaleKernel))

    visit(kernel, np.arange(inputs), False)
    return weights


@dataclass(frozen=True)
class Lowered:
    """What compiled code needs of one kernel. No terms means that GPyTorch evaluates it."""

    terms: list[list[Factor]]
    metric: Array

    @classmethod
    def of(cls, kernel: Kernel, inputs: int) -> "Lowered":
        description = describe(kernel)
        terms = lower(description, np.arange(inputs)) if description else []
        return cls(terms, metric(kernel, inputs))

    @cached_property
    def table(self) -> np.ndarray:
        """The factors as `records.FACTOR`s, one a row. They point into `terms`."""
        rows = []
        for term in self.terms:
            for count, factor in enumerate(term, start=1):
                numbers = factor.kind, factor.scale, factor.offset, factor.power, count == len(term)
                arrays = factor.columns.ctypes.data, factor.weights.ctypes.data
                rows.append((*numbers, len(factor.columns), *arrays))
        return np.array(rows, records.FACTOR.dtype).view(np.int64).reshape(-1, _FACTOR_FIELDS)


def covariance(kernel: Kernel, a: Array, b: Array | None = None) -> Array:
    """GPyTorch's k(a, b), (len(a), len(b)); or without b, k(z, z) for each row of a."""
    with torch.no_grad():
        if b is None:
            return kernel(torch.tensor(a), diag=True).numpy()
        return kernel(torch.tensor(a), torch.tensor(b)).to_dense().numpy()


def times_input(kernel: Kernel, column: int) -> Kernel:
    """The kernel of f₁(z)·z[column], where f₁ has `kernel` and z[column] is a known factor.

    Give `kernel` the other columns as `active_dims`. Predicting at z[column] = 1 then gives the
    posterior of f₁ alone (thesis 2.31 and 2.32), also where the factor was zero in the samples.
    """
    factor = kernels.LinearKernel(active_dims=[column]).double().requires_grad_(False)
    factor.variance = torch.ones(1, dtype=torch.float64)
    return kernel * factor
