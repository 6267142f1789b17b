"""Section 3.1.4: the tubes of a linear loop, with data on half of the lap."""

from dataclasses import replace

import numpy as np

from gp_control.arrays import Array
from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.linear_tubes import cascade_tube, exact_tube, modal_tube
from gp_control.laws.example import CIRCLE, DRIFT_SLOPE, cascade_gains, drift
from gp_control.laws.law import ControlLaw
from gp_control.regression.loggp import LoGGP
from gp_control.reproduce import offline, online
from gp_control.reproduce.offline import DELTA, DOMAIN, GAIN, PATH, STEP
from gp_control.reproduce.result import Figure, Plot, Result, held, held_tube

SETTING = """25 samples on [0, 3] × [−4, 4], poles at −50 and −20. One kernel is fitted to the
samples, as in the thesis, so its tubes are checked but are no certificates. The other is that of
6.1.3."""
NOTES = {
    "fitted kernel: κL/λ in (3.13), slope from a grid": "It holds narrowly, and only with the "
    "thesis's τ = 0.01: a finer cover has a larger β. The thesis does not print its fit.",
    "fitted kernel: κL/λ in (3.13), proved slope": "It is the prior's slope, and larger. Only the "
    "exact response uses it; the theorems get the grid's.",
    "fitted kernel: Theorem 3.1, largest": "With so little room in (3.13), it leaves the domain.",
}


class _ThesisGrid(Box):
    """A domain whose cover has the thesis's τ = 0.01, where the library would choose the best."""

    def spacings(self) -> Array:
        return np.array([0.01])


def run(seed: int = 0) -> Result:
    inputs = offline.grid(np.linspace(0, 3, 5), np.linspace(-4, 4, 5))
    model, result = offline.likeliest_model(inputs, drift(inputs), seed), Result([], [], SETTING)
    _compare("fitted kernel", model, result)
    model.set_hyperparameters(online.KERNEL, offline.NOISE_STD)
    _compare("fixed kernel", model, result)
    return result


def _compare(kind: str, model: LoGGP, result: Result) -> None:
    loop = LinearLoop.integrators(cascade_gains(50, 20))
    times, errors = offline.follow_circle(ControlLaw(loop, model, GAIN))
    error, knots = np.linalg.norm(errors, axis=1), STEP * np.arange(len(PATH))

    bound = bayesian_bound(model, DOMAIN, DELTA, function_slope=DRIFT_SLOPE)
    (proved,) = bound.along(PATH, STEP, CIRCLE.speed)
    printed = bayesian_bound(
        model, _ThesisGrid(DOMAIN.lower, DOMAIN.upper), DELTA, function_slope=DRIFT_SLOPE
    )
    slope = offline.sampled_slope(lambda z: printed.predict(z)[1], 5.0)
    sampled = replace(printed.along(PATH, STEP, CIRCLE.speed)[0], slope=slope)
    mean, radius = (column[:, 0] for column in bound.predict(PATH))
    held("uniform error bound", missed := abs(drift(PATH) - mean), radius)
    slope = offline.sampled_slope(lambda z: drift(z) - model.predict_mean(z)[:, 0], 5.0)
    known = replace(proved, size=np.maximum(missed[:-1], missed[1:]), slope=slope)
    tubes = {
        "Theorem 3.1": ("conservative", modal_tube(loop, sampled)),
        "Theorem 3.2": ("below Theorem 3.1", cascade_tube(50, [20], sampled)),
        "Theorem 3.1, true model error": ("still conservative", modal_tube(loop, known)),
        "exact response": ("not given", exact_tube(loop, proved)),
    }
    share = loop.modal_size(loop.input_vector) / loop.decay
    rows = [
        ("κL/λ in (3.13), slope from a grid", "below 1", share * sampled.slope),
        ("κL/λ in (3.13), proved slope", "not given", share * proved.slope),
        ("largest error", "plotted", error.max()),
    ]
    tracking = Plot(f"Figure 3.4, top: {kind}", "time, s", "‖e‖", {"error": (times, error)})
    for name, (thesis, tube) in tubes.items():
        rows.append((f"{name}, largest", thesis, tube.radius.max()))
        if tube.valid:
            tracking.curves[name] = times, held_tube(name, tube, times, error)
    learning = Plot(f"Figure 3.4, bottom: {kind}", "time, s", "|f − μ|", {})
    learning.curves.update({"model error": (knots, missed), "its bound": (knots, radius)})
    result.plots.extend([tracking, learning])
    for name, thesis, ours in rows:
        result.figures.append(Figure(full := f"{kind}: {name}", thesis, ours, NOTES.get(full, "")))
