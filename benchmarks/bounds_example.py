"""All tubes on the example of section 3.1.4 of Lederer's thesis, beside the true error.

python benchmarks/bounds_example.py
"""

from dataclasses import replace

import numpy as np
from bounds_functions import NOISE, fitted, grid, stationary
from bounds_plants import SPEED, STEP, STIFF, reference, simulate
from gpytorch.kernels import RBFKernel
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_tubes import cascade_tube, constant_tube, exact_tube, modal_tube
from gp_control.bounds.lyapunov_tubes import Quadratic, decay_tube, level_set_tube
from gp_control.regression.kernels import covariance

INTERVALS = 315  # one lap


def perturbation(states):
    return 1 - np.sin(2 * states[:, 0]) + 1 / (1 + np.exp(-states[:, 1]))


def learned_model():
    inputs = grid(np.linspace(0, 3, 5), np.linspace(-4, 4, 5))
    targets = perturbation(inputs) + NOISE * np.random.default_rng(0).normal(size=25)

    def kernel(logs):
        return stationary(RBFKernel, np.exp(logs[:2]), np.exp(logs[2]), ard_num_dims=2)

    def surprise(logs):
        gram = covariance(kernel(logs), inputs, inputs) + NOISE**2 * np.eye(25)
        return -multivariate_normal.logpdf(targets, cov=gram)

    return fitted(kernel(minimize(surprise, np.zeros(3)).x), inputs, targets[:, None])


def main():
    model = learned_model()
    bound = bayesian_bound(model, Box([-5, -5], [5, 5]), 0.01, function_slope=2.02)
    (profile,) = bound.along(reference(STEP * np.arange(INTERVALS + 1)), STEP, SPEED)

    def missed(t, errors):
        states = reference(t) + errors
        return perturbation(states) - model.predict_mean(states)[:, 0]

    errors = simulate(STIFF, missed, 1, INTERVALS)[:, 0]
    print(f"model error: up to {profile.size.max():.3g}, slope {profile.slope:.3g}")
    print(
        f"true error: position {abs(errors[:, 0]).max():.3g}, norm {np.hypot(*errors.T).max():.3g}"
    )
    unit = replace(profile, size=np.ones(INTERVALS), slope=0.0)
    for title, given in (("a unit disturbance", unit), ("the learned model", profile)):
        print(f"\nLargest radii for {title}\n\n| tube | position | norm |\n|---|---|---|")
        for name, tube in {
            "exact": exact_tube(STIFF, given),
            "modal": modal_tube(STIFF, given),
            "constant": constant_tube(STIFF, given),
            "cascade": cascade_tube(50, [20], given),
            "level set": level_set_tube(Quadratic(STIFF), [given]),
            "decay": decay_tube(Quadratic(STIFF), [given]),
        }.items():
            radii = f"{tube.state_radius[:, 0].max():.4g} | {tube.radius.max():.4g}"
            print(f"| {name} | {radii if tube.valid else tube.reason + ' |'} |")


if __name__ == "__main__":
    main()
