"""How far a pooled prediction can be from f: Proposition 5.1 and Lemma 5.1 of Lederer's thesis."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

from gp_control.arrays import Array, finite
from gp_control.bounds.checks import not_negative, positive
from gp_control.bounds.error_bound import ErrorBound
from gp_control.cooperative.consensus import TRUST, step_size
from gp_control.cooperative.network import Network
from gp_control.errors import InputError


def consensus_bound(
    network: Network, signals: Array, gain: float, rate: float, *, continuous: bool = False
) -> Array:
    """(5.48): how far estimates are from the average of `signals`, (times, agents, components).

    Returns E, (times, components), which bounds the norm over all agents while no message is
    lost. With Π taking out the agents' mean, the error obeys e ← (I − αL)e + ΠΔp, so

        E₀ = ‖Πp₀‖,    E ← (1 − αλ₂)E + ‖ΠΔp‖.

    `continuous` is for (5.50) itself, where a step shrinks E by exp(−gain·λ₂/rate). The signals'
    speed within a step is then estimated: the largest over that step and the two beside it.
    """
    signals = finite("signals", signals)
    if signals.ndim != 3 or signals.shape[1] != network.size:
        raise InputError(f"signals has shape {signals.shape}; give (times, {network.size}, n).")
    spread = signals - signals.mean(axis=1, keepdims=True)
    pushes = np.linalg.norm(np.diff(spread, axis=0, prepend=0.0), axis=1)
    if not continuous:
        kept = max(1 - step_size(network, gain, rate) * network.connectivity, 0.0)
    else:
        decay = positive("gain", gain) * network.connectivity / positive("rate", rate)
        moves = np.pad(pushes[1:], ((1, 1), (0, 0)))
        kept = np.exp(-decay)
        pushes[1:] = np.max([moves[:-2], moves[1:-1], moves[2:]], axis=0) * (1 - kept) / decay
    return lfilter([1.0], [1.0, -kept], pushes, axis=0)


def prediction_bound(
    bounds: Sequence[ErrorBound], states: Array, shares: Array, lag: Array, function_slope: float
) -> Array:
    """Bound |f(x_m) − μ̂_m| for each time and agent m. It fails with the sum of the bounds' deltas.

    The average share p̄ gives the mean μ̃ = Σ wᵢμᵢ(xᵢ), with weights wᵢ ∝ 1/σᵢ². An estimate p̄ + e
    gives μ̃ + (e₁ − μ̃e₂)/(p̄₂ + e₂). So, with the models' radii rᵢ,

        |f(x_m) − χ₁/χ₂| ≤ Σ wᵢ(rᵢ + L_f‖xᵢ − x_m‖) + (E₁ + |μ̃|E₂)/(p̄₂ − E₂).

    Keeping μ̂ within `TRUST`·σ_m of μ_m caps that at r_m + TRUST·σ_m, also while E₂ ≥ p̄₂, and can
    raise it to r_m − TRUST·σ_m at most.

    Args:
        bounds: Each agent's bound on its own model.
        states: Where they predict, (times, agents, states).
        shares: Their shares there, (times, agents, 2).
        lag: E, from `consensus_bound` on the shares.
        function_slope: L_f. It counts only where agents are apart.
    """
    if np.shape(shares) != (*states.shape[:2], 2) or len(bounds) != states.shape[1]:
        raise InputError("Give one bound an agent, and one share for each of the states.")
    radii = np.hstack([bound.predict(states[:, m])[1] for m, bound in enumerate(bounds)])
    apart = np.linalg.norm(states[:, :, None] - states[:, None], axis=-1)
    each = radii[:, None] + not_negative("function_slope", function_slope) * apart
    weights = shares[..., 1] / shares[..., 1].sum(axis=1, keepdims=True)
    weighted, precision = shares.mean(axis=1).T
    drift, room = lag[:, 0] + abs(weighted / precision) * lag[:, 1], precision - lag[:, 1]
    behind = np.divide(drift, room, out=np.full(len(room), np.inf), where=room > 0)
    pooled = np.einsum("tmi,ti->tm", each, weights) + behind[:, None]
    leeway = TRUST / np.sqrt(shares[..., 1])
    return np.clip(pooled, radii - leeway, radii + leeway)
