"""Section 4.2.4: how the bound falls with the density of data, and where data is worth most."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from gpytorch.kernels import Kernel

from gp_control.arrays import Array
from gp_control.bounds import density
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.lyapunov_tubes import Quadratic
from gp_control.bounds.requirements import Confidence, gain_against, needed_density, ultimate_bound
from gp_control.laws.example import CIRCLE, LAP, LEAST_GAIN
from gp_control.laws.law import ControlLaw
from gp_control.laws.strategies import exact_model
from gp_control.regression.loggp import LoGGP
from gp_control.reproduce import level_search as search
from gp_control.reproduce import perturbed_loop as setting
from gp_control.reproduce.offline import DELTA, DOMAIN, NOISE_STD, follow_circle, grid
from gp_control.reproduce.perturbed_loop import KERNEL, LARGEST_DRIFT, equal_poles, exponent, sensor
from gp_control.reproduce.result import Figure, Plot, Result, held

SIDES = (8, 12, 17, 24, 34, 48)
POINTS = 4000
PRINTED = {
    "the grid": "0.2740",
    "49 more on the reference": "0.1977",
    "49 more on a grid": "0.2107",
}


class Case(NamedTuple):
    """One reading of the thesis's set-up: `grid_model`'s options, and the model's error bound."""

    fit: tuple[int, float]
    model_errors: Callable[[LoGGP], Array]
    note: str


CASES = {
    "our β": Case((2, NOISE_STD), search.library_errors, "Proposition 2.2, with β near 7."),
    "its β": Case(
        (2, NOISE_STD),
        search.printed_errors,
        "The thesis uses Theorem 2.2, whose β is near 13, and the bound is in proportion. It "
        "prints neither its fit nor, here, its noise. The next rows vary one each.",
    ),
    "its β, no ARD": Case(
        (1, NOISE_STD),
        search.printed_errors,
        "It names plain SE kernels here. With ARD, f is fitted as nearly flat along x₂.",
    ),
    "its β, twice the noise": Case(
        (2, 2 * NOISE_STD), search.printed_errors, "The other rows have the noise of 3.1.4."
    ),
}


def run(seed: int = 0) -> Result:
    decay, placement = decay_with_density(seed), placement_of_samples(seed)
    return Result(
        decay.plots + placement.plots,
        decay.figures + placement.figures,
        f"{setting.PRIOR} The second part adds samples to the model of 3.2.4, with its kernel, and "
        "searches rings about the reference.",
    )


def decay_with_density(seed: int) -> Result:
    """Figures 4.2 and 4.3."""
    confidence, rows = Confidence(KERNEL, NOISE_STD, DOMAIN, DELTA), []
    gain = gain_against(equal_poles, 10 * confidence.beta, 1.0)  # κ = 10 in (4.49)
    loop, path = equal_poles(gain), CIRCLE.states(np.linspace(0, LAP, POINTS))
    for side in SIDES:
        inputs, measure = grid(*[np.linspace(-4, 4, side)] * 2), sensor(100 * seed + side)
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


def placement_of_samples(seed: int) -> Result:
    """Figure 4.5 along one line, and the three bounds."""
    models = {fit: _three_models(seed, *fit) for fit in {case.fit for case in CASES.values()}}
    errors = {
        (fit, name): np.linalg.norm(follow_circle(search.learned_law(model))[1], axis=1)
        for fit in models
        for name, model in models[fit].items()
    }
    figures = []
    for title, case in CASES.items():
        for name, model in models[case.fit].items():
            level = search.highest_level(case.model_errors(model), rings=True)
            bound = Quadratic(search.LOOP).radius(level)
            held("Corollary 3.1", errors[case.fit, name], np.array(bound))
            note = case.note if name == "the grid" else ""
            figures.append(Figure(f"{title}: bound with {name}", PRINTED[name], bound, note))
    line, curves = np.linspace(0.0, 2.5, 60), dict[str, tuple[Array, Array]]()
    for name, model in models[CASES["its β"].fit].items():
        ratios = _log_ratios(model.distinct_kernels[0], model.leaves[0].inputs, search.LOOP, line)
        curves |= {f"{part}, {name}": (line, each) for part, each in zip("fg", ratios, strict=True)}
    return Result([Plot("Log-ratios along x₁ = x₂", "x₁", "ρ", curves, "")], figures)


def _three_models(seed: int, lengthscales: int, noise_std: float) -> dict[str, LoGGP]:
    """That of 3.2.4, and the same with 49 more samples at u = 0, by their names in `PRINTED`."""
    base, measure = (
        search.grid_model(seed, lengthscales, noise_std),
        sensor(100 * seed + 1, noise_std),
    )
    (kernel,), (leaf,), models = base.distinct_kernels, base.leaves, [base]
    between = np.linspace(-2.5, 2.5, 15)[1::2]
    for states in (CIRCLE.states(np.arange(49) * LAP / 49), grid(between, between)):
        inputs = np.vstack([leaf.inputs, np.column_stack([states, np.zeros(len(states))])])
        models.append(exact_model(kernel, noise_std, len(inputs)))
        models[-1].add(inputs, np.append(leaf.targets, [measure(state) for state in states]))
    return dict(zip(PRINTED, models, strict=True))


def _log_ratios(kernel: Kernel, inputs: Array, loop: LinearLoop, line: Array) -> list[Array]:
    """ρ_f and ρ_g where x₁ = x₂ = `line`, up to a constant each."""
    parts, states = (kernel.kernels[0], kernel.kernels[1].kernels[0]), np.column_stack([line, line])
    targets = np.array([CIRCLE.at(t) for t in np.linspace(0, LAP, 100)])
    actual = density.affine_densities(*parts, inputs, NOISE_STD, states)
    allowed = density.allowed_errors(loop, states, targets, LARGEST_DRIFT, LEAST_GAIN)
    required = [density.required_density(error, 1.0, 1.0) for error in allowed]
    return [density.log_ratio(*pair) for pair in zip(actual, required, strict=True)]
