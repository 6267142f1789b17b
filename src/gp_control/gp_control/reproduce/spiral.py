"""Section 5.1.7: event-triggered learning on a spiral, with an exact GP and with LoG-GPs."""

from math import cos, exp, sin

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.requirements import Confidence
from gp_control.bounds.triggered import least_error
from gp_control.control.prior import squared_exponential
from gp_control.laws.example import cascade_gains, drift, linearised_plant
from gp_control.laws.law import ControlLaw
from gp_control.laws.reference import StateReference
from gp_control.laws.simulation import simulate
from gp_control.laws.strategies import OnlineLearning, exact_model
from gp_control.regression.loggp import LoGGP
from gp_control.reproduce.offline import DELTA
from gp_control.reproduce.perturbed_loop import sensor
from gp_control.reproduce.result import Figure, Plot, Result, held

DURATION, DESIRED, NOISE, CHECK_EVERY = 200.0, 7.5e-3, 1e-3, 100
KERNEL = squared_exponential(5.0, np.array([0.5, 0.5]), range(2))
LOOP = LinearLoop.integrators(cascade_gains(10, 1))
EXACT_SEEDS = (
    "The count depends on the noise drawn. Seeds 0 to 11 give 963 to 1,082, with a mean of 1,013 "
    "and a deviation of 36, so the thesis's one run lies 1.7 deviations below our mean."
)
RECIPE_SEEDS = "Seeds 0 to 4 give 1,499 to 1,779, and errors from 7.2e-3 to 8.7e-3."


def _spiral(t: float) -> Array:
    """x₁ = (1 + 9/(1 + exp(10 − t/10)))·sin(t/2), and its two derivatives."""
    share, sine, cosine = 1 / (1 + exp(10 - t / 10)), sin(t / 2), cos(t / 2)
    radius, growth = 1 + 9 * share, 0.9 * share * (1 - share)
    bend = growth * (1 - 2 * share) / 10 - radius / 4
    return np.array(
        [radius * sine, growth * sine + radius * cosine / 2, bend * sine + growth * cosine]
    )


SPIRAL = StateReference(_spiral)


def follow(model: LoGGP, confidence: Confidence, seed: int) -> tuple[Array, Array, Array]:
    """Times, ‖e‖, and the times of the events. The model's bound is checked on the way."""
    law = ControlLaw(LOOP, model)
    learning = OnlineLearning(law, SPIRAL, sensor(seed, NOISE), desired_error=DESIRED)

    def control(t: float, state: Array) -> float:
        if round(t * 1000) % CHECK_EVERY == 0:
            mean, variance = model.predict(state)
            radius = confidence.radius(np.sqrt(variance[0]))
            held("model's error bound", abs(mean - drift(state)), np.array(radius))
        return learning(t, state)

    result = simulate(linearised_plant, control, _spiral(0.0)[:-1], DURATION)
    return result.times, np.linalg.norm(result.errors(SPIRAL), axis=1), np.array(learning.times)


def run(seed: int = 0) -> Result:
    confidence = Confidence(KERNEL, NOISE, Box([-11, -6], [11, 6]), DELTA, 1_000_000)
    models = {
        "exact GP": (exact_model(KERNEL, NOISE, 3000), "951", EXACT_SEEDS),
        "the thesis's LoG-GP": (
            LoGGP(KERNEL, NOISE, seed=seed, recipe=True),
            "1,662",
            RECIPE_SEEDS,
        ),
        "our LoG-GP, product": (LoGGP(KERNEL, NOISE, aggregation="gpoe"), "not run", ""),
        "our LoG-GP, mixture": (LoGGP(KERNEL, NOISE), "not run", ""),
    }
    errors, counts, figures = {}, {}, []
    for name, (model, printed, note) in models.items():
        times, norms, events = follow(model, confidence, seed)
        errors[name] = times[1::200], norms[1:].reshape(-1, 200).max(axis=1)
        counts[name] = events, np.arange(1, len(events) + 1)
        figures += [
            Figure(f"Samples, {name}", printed, len(events), note),
            Figure(f"Largest error after 12 s, {name}", "under 8e-3", norms[times > 12].max()),
        ]
    figures.append(
        Figure(
            "Least error that Theorem 4.5 guarantees",
            "may exceed 7.5e-3",
            least_error(confidence, LOOP),
            "So the errors above are results, not guarantees.",
        )
    )
    return Result(
        [
            Plot("Largest error in each 0.2 s", "time, s", "‖e‖", errors),
            Plot("Events so far", "time, s", "samples", counts, ""),
        ],
        figures,
        "The start is not printed; ours is on the reference. The model's error bound is checked "
        "ten times a second.",
    )
