"""A linear plant under state feedback, disturbed through its one input."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm

from gp_control.arrays import Array, finite
from gp_control.bounds.checks import positive, shaped
from gp_control.bounds.tracking import Condition
from gp_control.errors import InputError

MOST_PARTS = 2**22


class LinearLoop:
    """ẋ = A x + b (u + f(x)) under u = −θᵀe + r_ref − μ(x), so that ė = (A − bθᵀ) e + b (f − μ).

    `dynamics` is A, `input_vector` is b and `gains` is θ. The reference obeys ẋ = A x + b r_ref.
    """

    def __init__(self, dynamics: ArrayLike, input_vector: ArrayLike, gains: ArrayLike) -> None:
        self.gains = finite("gains", gains)
        self.states = self.gains.size
        if self.gains.ndim != 1 or not self.states:
            raise InputError(f"gains has shape {self.gains.shape}. Give one number a state.")
        self.input_vector = shaped("input_vector", input_vector, (self.states,))
        dynamics = shaped("dynamics", dynamics, (self.states, self.states))
        self.matrix = dynamics - np.outer(self.input_vector, self.gains)
        self._poles, self._modes = np.linalg.eig(self.matrix)
        self._to_modes = np.linalg.norm(self._modes, 2) * np.linalg.pinv(self._modes)
        self.decay = float(-self._poles.real.max())

    @classmethod
    def integrators(cls, gains: ArrayLike) -> "LinearLoop":
        """A chain of integrators, as feedback linearisation leaves it. Position's gain is first."""
        states = max(np.size(gains), 1)
        return cls(np.eye(states, k=1), np.eye(states)[-1], gains)

    def start(self, error: ArrayLike | None) -> Array:
        return np.zeros(self.states) if error is None else shaped("start", error, (self.states,))

    def stable(self) -> Condition:
        return Condition("the loop's poles have negative real parts", -self.decay, 0.0)

    def diagonalisable(self) -> Condition:
        name = "the poles are distinct (condition number of the eigenvectors)"
        return Condition(name, float(np.linalg.cond(self._modes)), 1e6)

    def modal_size(self, vector: Array) -> float:
        """‖U‖‖U⁻¹v‖ for eigenvectors U. It bounds ‖exp(A t) v‖·exp(decay·t)."""
        return float(np.linalg.norm(self._to_modes @ vector))

    def response(self, vector: Array, step: float, count: int) -> tuple[Array, Array]:
        """For h(t) = exp(A t) v: its size at count + 1 knots, and a bound on ∫ size between them.

        A size is ‖h‖ followed by each |h_j|. On a part of length d, ∫|h| ≤ √(d·∫h²), and ∫h hᵀ is
        exact (Van Loan's block exponential). A part lasts a twentieth of the fastest time constant.
        """
        parts = int(np.ceil(20 * positive("step", step) * abs(self._poles).max())) or 1
        if count * parts > MOST_PARTS:
            raise InputError(
                f"{count * step:g} s is too long for a loop with a pole at "
                f"{abs(self._poles).max():g} rad/s. Bound a shorter time."
            )
        length, n = step / parts, self.states
        square = np.outer(vector, vector)
        block = expm(length * np.block([[-self.matrix, square], [0 * square, self.matrix.T]]))
        advance = block[n:, n:].T
        gramian = advance @ block[:n, n:]
        flows = np.eye(n)[None]
        while len(flows) <= count * parts:
            flows, advance = np.concatenate([flows, advance @ flows]), advance @ advance
        flows = flows[: count * parts + 1]
        energies = np.maximum(((flows[:-1] @ gramian) * flows[:-1]).sum(axis=2), 0.0)
        areas = _sizes(length * energies).reshape(count, parts, -1).sum(axis=1)
        return _sizes((flows[::parts] @ vector) ** 2), areas


def _sizes(squares: Array) -> Array:
    return np.sqrt(np.column_stack([squares.sum(axis=1), squares]))
