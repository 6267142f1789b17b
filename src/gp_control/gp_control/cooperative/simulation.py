"""A fleet in one process: sampled as the nodes run it, or in continuous time as the thesis has it.

The plants are integrator chains whose last state obeys ẋ = u + f(x).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.integrate import solve_ivp

from gp_control.arrays import Array
from gp_control.cooperative.agent import LEADER, Agent
from gp_control.cooperative.consensus import pooled_mean, to_share
from gp_control.cooperative.law import FollowerLaw
from gp_control.cooperative.network import Network
from gp_control.cooperative.signals import Motion
from gp_control.errors import InputError
from gp_control.laws.simulation import advance

if TYPE_CHECKING:
    from gp_control.regression.loggp import LoGGP

Field = Callable[[Array], Array]
"""From all agents' states, (..., agents, states), to one number an agent."""
Leader = Callable[[float], Motion]


@dataclass(frozen=True)
class FleetRun:
    """`states` is (times, agents, states), `predictions` (times, agents)."""

    times: Array
    states: Array
    predictions: Array

    def tracking_error(self, leader: Leader) -> Array:
        """The norm of all agents' errors together, (times,)."""
        path = np.array([leader(time).state for time in self.times])
        return np.linalg.norm(self.states - path[:, None], axis=(1, 2))


def _rates(states: Array, last: Array) -> Array:
    return np.column_stack([states[:, 1:], last])


def step_plants(states: Array, inputs: Array, unknown: Field, period: float) -> Array:
    """One Runge-Kutta step with held inputs. A plant whose input is NaN has its brake on."""
    moved = advance(lambda x, u: _rates(x, u + unknown(x)), states, inputs, period)
    return np.where(np.isnan(inputs)[:, None], states * np.eye(states.shape[1])[0], moved)


def simulate(
    agents: Sequence[Agent],
    unknown: Field,
    leader: Leader,
    times: Array,
    delivered: Callable[[float, int, int], bool] = lambda time, sender, receiver: True,
) -> FleetRun:
    """Step the agents at `times`, from the leader's state. Messages arrive if `delivered`."""
    states = np.tile(leader(times[0]).state, (len(times), len(agents), 1))
    predictions = np.empty(states.shape[:2])
    for tick, time in enumerate(times):
        commands = [agent.step(time, x) for agent, x in zip(agents, states[tick], strict=True)]
        predictions[tick] = [command.prediction for command in commands]
        for receiver, agent in enumerate(agents):
            for sender in agent.sources:
                if delivered(time, sender, receiver):
                    news = leader(time) if sender == LEADER else agents[sender].gossip[receiver]
                    agent.hear(sender, news)
        if tick + 1 < len(times):
            inputs = np.array([command.input for command in commands])
            states[tick + 1] = step_plants(states[tick], inputs, unknown, times[tick + 1] - time)
    return FleetRun(times, states, predictions)


def shares(models: Sequence["LoGGP"], states: Array) -> Array:
    """Each agent's share at its own state: from (..., agents, states) to (..., agents, 2)."""
    each = [model.predict(states[..., m, :].copy()) for m, model in enumerate(models)]
    return to_share(*np.concatenate(each, axis=-1))


@dataclass(frozen=True)
class Pooling:
    """Consensus (5.50) on these models' predictions, in continuous time."""

    models: Sequence["LoGGP"]
    gain: float


def integrate(
    network: Network,
    law: FollowerLaw | None,
    compensation: Pooling | Field,
    unknown: Field,
    leader: Leader,
    times: Array,
) -> FleetRun:
    """Solve (5.50) and (5.55) from the leader's state, by a method that high gains do not slow.

    With no `law` the agents stay on the leader's state, and only predict.
    """
    shape = (network.size, len(leader(times[0]).state) + 2)  # an agent's error, then its χ̃

    def predict(states: Array, lags: Array) -> tuple[Array, Array]:
        if not isinstance(compensation, Pooling):
            return compensation(states), np.zeros_like(lags)
        own = shares(compensation.models, states)
        return pooled_mean(own - lags, own), compensation.gain * network.laplacian @ (own - lags)

    def rates(time: float, flat: Array) -> Array:
        errors, lags = np.split(flat.reshape(shape), [-2], axis=1)
        motion = leader(time)
        predictions, lag_rates = predict(motion.state + errors, lags)
        last = np.zeros(network.size)
        if law:
            residual = unknown(motion.state + errors) - predictions
            last = residual - motion.drive - network.grounded @ errors @ law.gains
        return np.hstack([_rates(errors, last), lag_rates]).ravel()

    tolerance = np.broadcast_to([1e-9] * (shape[1] - 2) + [1e-5] * 2, shape).ravel()
    span, start = (times[0], times[-1]), np.zeros(shape).ravel()
    solution = solve_ivp(rates, span, start, "BDF", times, rtol=1e-7, atol=tolerance)
    if not solution.success:
        raise InputError(f"The fleet's equations could not be solved: {solution.message}")
    errors, lags = np.split(solution.y.T.reshape(-1, *shape), [-2], axis=2)
    states = np.array([leader(time).state for time in times])[:, None] + errors
    return FleetRun(times, states, predict(states, lags)[0])
