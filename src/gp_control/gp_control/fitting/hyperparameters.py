"""Each joint's kernel and noise, by the marginal likelihood under priors and limits.

For one joint, with the trend's weights integrated out, the residuals are normal with covariance

    K + ΦΦᵀ + diag(known variance + noise² + sticking·stiction²).

K is the learner's kernel and one more part, a function of the pose and the joint's own speed: the
friction of a gear grows with its load. The likelihood of one path favours long lengthscales and
small variances that fail on the next path, so each stays near the value that it starts from.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from gpytorch import ExactMarginalLogLikelihood
from gpytorch.constraints import Positive
from gpytorch.distributions import MultivariateNormal
from gpytorch.kernels import Kernel
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.models import ExactGP
from gpytorch.priors import NormalPrior
from linear_operator import to_linear_operator
from scipy.optimize import minimize
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from gp_control.arrays import Array
from gp_control.control.prior import SHARP_LENGTH, Prior, squared_exponential
from gp_control.control.robot import Robot
from gp_control.fitting.samples import Samples
from gp_control.regression.kernels import describe, rebuild

SAMPLES = 400
EVALUATIONS = 30  # of the likelihood, about, for each joint
LOADED, LOADED_LENGTH = 0.05, 0.3  # Friction as a share of the weight that a joint bears; rad/s
# Each prior's standard deviation in the logarithm, and the limits as factors on its centre.
FREEDOM = {"outputscale": (2.0, 0.1, 1e3), "lengthscale": (0.7, 0.25, 2.0)}
NOISE_RANGE = 1e8  # The largest variance of noise, over that of the prior's floor.


@dataclass(frozen=True)
class Hyperparameters:
    """One kernel a joint, and the noise of a sample."""

    kernels: list[Kernel]
    noise_std: Array  # (n,), N·m
    stiction_std: Array  # (n,), N·m, added in quadrature where a joint rests or turns round

    def extra_variance(self, samples: Samples) -> Array:
        """Each sample's variance (samples, n) beyond `noise_std`."""
        return samples.variances + samples.sticking * self.stiction_std**2


def fit_hyperparameters(
    robot: Robot,
    prior: Prior,
    samples: Samples,
    features: Array,
    advance: Callable[[float], object],
) -> Hyperparameters:
    """Fit to a few hundred `samples` and their `features`. `advance` is told each share done."""
    n, kernels, noises = len(prior.noise_std), [], []
    for j, (kernel, loaded) in enumerate(zip(prior.kernels(), _load_kernels(robot), strict=True)):
        if loaded is not None:
            kernel += loaded
        joint = _Joint(kernel, prior.noise_std[j] ** 2, samples, features[:, j], j)
        joint.maximise_posterior()
        kernels.append(rebuild(describe(kernel) or {}))
        noises.append([joint.likelihood.noise.item(), joint.raw_stiction.exp().item()])
        advance(1 / n)
    return Hyperparameters(kernels, *np.sqrt(noises).T)


def _load_kernels(robot: Robot) -> list[Kernel | None]:
    """For each joint that bears weight, a kernel that varies with the pose as that weight does."""
    poses, n, step = robot.sample_positions(64), len(robot.joints), 1e-3
    nudges = np.vstack([np.zeros(n), step * np.eye(n)])
    weights = np.array([[robot.gravity(q + nudge) for nudge in nudges] for q in poses])
    sizes = np.sqrt(np.mean(weights[:, 0] ** 2, axis=0))
    slopes = np.sqrt(np.mean((weights[:, 1:] - weights[:, :1]) ** 2, axis=0)) / step
    kernels: list[Kernel | None] = []
    for j, size in enumerate(sizes):
        if size < 1e-6 * robot.effort_limit[j]:
            kernels.append(None)
            continue
        lengths = np.append(np.clip(size / (slopes[:, j] + 1e-3 * size), 0.1, 30), LOADED_LENGTH)
        kernels.append(squared_exponential(LOADED * size, lengths, [*range(n), n + j]))
    return kernels


class _Joint(ExactGP):
    """One joint's residuals. Every raw parameter is a logarithm."""

    def __init__(
        self, kernel: Kernel, floor: float, samples: Samples, features: Array, j: int
    ) -> None:
        targets = samples.residuals[:, j]
        noise = GaussianLikelihood(noise_constraint=Positive(torch.exp, torch.log)).double()
        super().__init__(torch.tensor(samples.inputs), torch.tensor(targets), noise)
        self._fixed = torch.tensor(features @ features.T + np.diag(samples.variances[:, j]))
        self._sticking = torch.tensor(samples.sticking[:, j])
        left = targets - features @ np.linalg.lstsq(features, targets, rcond=1e-4)[0]
        noise.noise = torch.tensor(np.diff(left).var() / 2 + floor)
        self.raw_stiction = torch.nn.Parameter(noise.raw_noise.detach().clone())
        self.kernel = kernel
        self._free = [noise.raw_noise, self.raw_stiction]
        self._limits = [(np.log(floor), np.log(floor * NOISE_RANGE))] * 2
        for part in kernel.kernels:
            self._set_free(part, "outputscale", 0.0)
            self._set_free(part.base_kernel, "lengthscale", SHARP_LENGTH)

    def forward(self, inputs: torch.Tensor) -> MultivariateNormal:
        stiction = torch.diag(self.raw_stiction.exp() * self._sticking)
        covariance = self.kernel(inputs).to_dense() + self._fixed + stiction
        return MultivariateNormal(torch.zeros_like(self._sticking), to_linear_operator(covariance))

    def maximise_posterior(self) -> None:
        evidence = ExactMarginalLogLikelihood(self.likelihood, self)

        def loss(values: Array) -> tuple[float, Array]:
            vector_to_parameters(torch.tensor(values), self._free)
            value = -len(self._sticking) * evidence(self(*self.train_inputs), self.train_targets)
            slopes = torch.autograd.grad(value, self._free)
            return value.item(), parameters_to_vector(slopes).numpy()

        start = parameters_to_vector(self._free).detach().numpy()
        options = {"maxfun": EVALUATIONS, "ftol": 1e-4}
        best = minimize(loss, start, jac=True, bounds=self._limits, options=options).x
        vector_to_parameters(torch.tensor(best), self._free)

    def _set_free(self, owner: Kernel, name: str, least: float) -> None:
        value, raw = getattr(owner, name).detach(), f"raw_{name}"
        spread, low, high = FREEDOM[name]
        owner.register_constraint(raw, Positive(torch.exp, torch.log))
        setattr(owner, name, value)
        owner.register_prior(f"{name}_prior", NormalPrior(value.log(), spread), raw)
        self._free.append(getattr(owner, raw))
        self._limits += [
            (np.log(max(low * x, least)), np.log(high * x)) for x in value.ravel().numpy()
        ]
