"""The tracking bound of a `LinearLoop` that learns as it runs, with sensor noise and delay."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from gp_control.bounds.checks import not_negative, positive
from gp_control.bounds.linear_loop import LinearLoop
from gp_control.bounds.linear_tubes import exact_tube
from gp_control.bounds.tracking import Condition, ErrorProfile, Tube


@dataclass(frozen=True)
class SampleError:
    """What holds, with probability 1 − delta, for every model that a run passes through.

    |f(z) − μ(z)| ≤ size + slope·‖z − z_n‖ for each of its samples z_n, of which it can take
    `samples`; f has the Lipschitz constant `function_slope`; and a measured state is within
    `state_noise` of the true one.
    """

    size: float
    slope: float
    function_slope: float
    samples: int
    state_noise: float = 0.0
    delta: float = 0.0

    def __post_init__(self) -> None:
        for field in fields(self):
            not_negative(field.name, getattr(self, field.name))


def online_tube(
    loop: LinearLoop,
    error: SampleError,
    *,
    duration: float,
    sample_period: float,
    speed: float,
    reach: float,
    computing_time: float = 0.0,
    tube: Callable[[LinearLoop, ErrorProfile], Tube] = exact_tube,
) -> Tube:
    """Propositions 6.1 and 6.2 of Lederer's thesis in one; `tube=constant_tube` gives their form.

    The run starts on the reference, with a sample and a prediction there. ‖ẋ_ref‖ ≤ `speed`, and
    `error` holds within `reach` of the reference. A sample comes every T_s = `sample_period`. Each
    computation learns what has come, predicts at the state measured as it began, and takes at most
    T_c = `computing_time`, so the prediction in use is at most 2T_c old. With noise ε, the
    disturbance D and the state's speed F bound each other:

        D ≤ η + L (F T_s + 2ε) + L_f (2F T_c + ε) + ‖θ‖ε,    F ≤ speed + (‖b‖ + ∫‖ḣ‖) D.
    """
    period, noise = positive("sample_period", sample_period), error.state_noise
    count = int(np.ceil(positive("duration", duration) / period))
    staleness = error.slope * period
    staleness += 2 * error.function_slope * not_negative("computing_time", computing_time)
    size = (
        error.size + (2 * error.slope + error.function_slope + np.linalg.norm(loop.gains)) * noise
    )
    size += staleness * not_negative("speed", speed)
    room = Condition("the model has room for the run's samples", count, error.samples + 1)
    conditions = [room, loop.stable()]
    if loop.stable().holds:
        areas = loop.response(loop.matrix @ loop.input_vector, period, count)[1]
        feedback = staleness * (np.linalg.norm(loop.input_vector) + areas[:, 0].sum())
        conditions.append(Condition("sampling and computing keep up (loop gain)", feedback, 1.0))
        size /= 1 - feedback if feedback < 1 else 1
    reach = max(not_negative("reach", reach) - noise, 0.0)
    sizes = np.full(count, size)
    return tube(loop, ErrorProfile(period, sizes, 0.0, reach, error.delta, None, tuple(conditions)))
