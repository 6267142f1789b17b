"""Section 4.2.4: how the bound falls with the density of data, and where data is worth most."""

import numpy as np
from gpytorch.kernels import Kernel

from gp_control.arrays import Array
from gp_control.bounds import density
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.lyapunov_tubes import Quadratic
from gp_control.bounds.requirements import Confidence, gain_against, needed_density, ultimate_bound
from gp_control.laws.example import CIRCLE, LAP, LEAST_GAIN, cascade_gains
from gp_control.laws.law import ControlLaw, LearnedGain
from gp_control.laws.strategies import exact_model
from gp_control.reproduce import perturbed_loop as setting
from gp_control.reproduce.lyapunov_bounds import NOMINAL_GAIN, grid_level, grid_model
from gp_control.reproduce.offline import DELTA, DOMAIN, NOISE_STD, follow_circle, grid
from gp_control.reproduce.perturbed_loop import KERNEL, LARGEST_DRIFT, equal_poles, exponent, sensor
from gp_control.reproduce.result import Figure, Plot, Result, held

SIDES = (8, 12, 17, 24, 34, 48)
POINTS = 4000
_POLAR = np.outer(np.geomspace(3e-3, 0.4, 150), np.exp(2j * np.pi * np.arange(24) / 24)).ravel()
OFFSETS = np.column_stack([_POLAR.real, _POLAR.imag])
NOTES = (
    "The bound is about proportional to the model's error bound, for which the thesis prints "
    "neither the kernel, the noise nor β. Ours is Proposition 2.2's, with a tuned grid constant.",
    "V can grow only within 0.02 of the reference, which the thesis's cells of 0.05 do not "
    "resolve. We search rings around the reference.",
    "The order is the thesis's. The gap is smaller: our fit finds f nearly flat along x₂, so grid "
    "samples off the reference tell almost as much.",
)


def run() -> Result:
    decay, placement = decay_with_density(), placement_of_samples()
    return Result(
        decay.plots + placement.plots,
        decay.figures + placement.figures,
        f"{setting.PRIOR} The second part adds samples to the model of 3.2.4, with its kernel.",
    )


def decay_with_density() -> Result:
    """Figures 4.2 and 4.3."""
    confidence, rows = Confidence(KERNEL, NOISE_STD, DOMAIN, DELTA), []
    gain = gain_against(equal_poles, 10 * confidence.beta, 1.0)  # κ = 10 in (4.49)
    loop, path = equal_poles(gain), CIRCLE.states(np.linspace(0, LAP, POINTS))
    for side in SIDES:
        inputs, measure = grid(*[np.linspace(-4, 4, side)] * 2), sensor(side)
        model = exact_model(KERNEL, NOISE_STD, len(inputs))
        model.add(inputs, np.array([measure(state) for state in inputs]))
        variance = model.predict(path)[1][:, 0]
        levels = density.density(KERNEL, inputs, NOISE_STD, path[::10])
        held("variance bound", variance[::10], 2 / (levels * confidence.prior_std**2))
        between = confidence.slope * CIRCLE.speed * LAP / (POINTS - 1) / 2
        bound = ultimate_bound(confidence, loop, np.sqrt(variance.max()) + between)
        error = setting.error_norms(setting.lap(ControlLaw(loop, model))).max()
        held("ultimate bound", error, np.array(bound))
        assured = ultimate_bound(confidence, loop, (2 / levels.min()) ** 0.5 / confidence.prior_std)
        rows.append((levels.min(), error, bound, assured))
    levels, errors, bounds, assured = np.transpose(rows)
    unaided = [gain_against(equal_poles, LARGEST_DRIFT, bound) for bound in bounds]
    curves = {
        "error": (levels, errors),
        "bound": (levels, bounds),
        "Theorem 4.3": (levels, assured),
    }
    gains = {"with the model": (bounds, gain + 0 * bounds), "without": (bounds, unaided)}
    return Result(
        [
            Plot(
                "Error and the density of a grid", "least density on the path", "‖e‖", curves, "xy"
            ),
            Plot("Gain needed for a bound", "bound", "k", gains, "xy"),
        ],
        [
            Figure(
                "p in bound ∝ densityᵖ",
                "−0.5",
                exponent(levels[1:], bounds[1:]),
                "Without the coarsest grid, whose gaps are wider than a lengthscale.",
            ),
            Figure("p in error ∝ densityᵖ", "similar", exponent(levels, errors)),
            Figure(
                "Density that Theorem 4.3 asks for the last bound, over that used",
                "not given",
                needed_density(confidence, loop, bounds[-1]) / levels[-1],
                "The density counts only the nearest samples; the posterior uses all.",
            ),
            Figure(
                "Gain for the last bound without a model, over that with one",
                "far above 1",
                unaided[-1] / gain,
                "k_c = θ̃ makes a double pole, so we use the exact response.",
            ),
        ],
    )


def placement_of_samples() -> Result:
    """Figure 4.5 along one line, and the three bounds."""
    base, loop = grid_model(), LinearLoop.integrators(cascade_gains(30, 5))
    (kernel,), (leaf,), measure = base.distinct_kernels, base.leaves, sensor(1)
    between = np.linspace(-2.5, 2.5, 15)[1::2]
    additions = {
        "the grid": (np.empty((0, 2)), "0.2740"),
        "49 more on the reference": (CIRCLE.states(np.arange(49) * LAP / 49), "0.1977"),
        "49 more on a grid": (grid(between, between), "0.2107"),
    }
    line, bounds, curves = np.linspace(0.0, 2.5, 60), [], {}
    for name, (states, _) in additions.items():
        inputs = np.vstack([leaf.inputs, np.column_stack([states, np.zeros(len(states))])])
        model = exact_model(kernel, NOISE_STD, len(inputs))
        model.add(inputs, np.append(leaf.targets, [measure(state) for state in states]))
        bounds.append(Quadratic(loop).radius(grid_level(model, loop, OFFSETS)))
        errors = follow_circle(ControlLaw(loop, model, LearnedGain(NOMINAL_GAIN, LEAST_GAIN)))[1]
        held("Corollary 3.1", np.linalg.norm(errors, axis=1), np.array(bounds[-1]))
        for part, ratios in zip("fg", _log_ratios(kernel, inputs, loop, line), strict=True):
            curves[f"{part}, {name}"] = line, ratios
    figures = [
        Figure(f"Bound with {name}", printed, bound, note)
        for (name, (_, printed)), bound, note in zip(additions.items(), bounds, NOTES, strict=True)
    ]
    return Result([Plot("Log-ratios along x₁ = x₂", "x₁", "ρ", curves, "")], figures)


def _log_ratios(kernel: Kernel, inputs: Array, loop: LinearLoop, line: Array) -> list[Array]:
    """ρ_f and ρ_g where x₁ = x₂ = `line`, up to a constant each."""
    parts, states = (kernel.kernels[0], kernel.kernels[1].kernels[0]), np.column_stack([line, line])
    targets = np.array([CIRCLE.at(t) for t in np.linspace(0, LAP, 100)])
    actual = density.affine_densities(*parts, inputs, NOISE_STD, states)
    allowed = density.allowed_errors(loop, states, targets, LARGEST_DRIFT, LEAST_GAIN)
    required = [density.required_density(error, 1.0, 1.0) for error in allowed]
    return [density.log_ratio(*pair) for pair in zip(actual, required, strict=True)]
