"""Reference motions, twice differentiable between their ends."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from gp_control.arrays import Array, finite
from gp_control.errors import InputError

WAYPOINT_SPACING = 0.1
"""Positions at least this many seconds apart are waypoints, so the motion rests at its ends."""


@njit(cache=True, inline="always")
def quintic(
    start: tuple[float, float, float], end: tuple[float, float, float], span: float, elapsed: float
) -> tuple[float, float, float]:
    """Position, velocity and acceleration on the quintic between two such triples."""
    x = elapsed / span
    rise = end[0] - start[0]
    v0, v1 = start[1] * span, end[1] * span
    a0, a1 = start[2] * span * span, end[2] * span * span
    c3 = 10 * rise - 6 * v0 - 4 * v1 - 1.5 * a0 + 0.5 * a1
    c4 = -15 * rise + 8 * v0 + 7 * v1 + 1.5 * a0 - a1
    c5 = 6 * rise - 3 * v0 - 3 * v1 - 0.5 * a0 + 0.5 * a1
    return (
        start[0] + x * (v0 + x * (0.5 * a0 + x * (c3 + x * (c4 + x * c5)))),
        (v0 + x * (a0 + x * (3 * c3 + x * (4 * c4 + x * 5 * c5)))) / span,
        (a0 + x * (6 * c3 + x * (12 * c4 + x * 20 * c5))) / (span * span),
    )


@njit(cache=True)
def write_state(times: Array, states: Array, periodic: bool, t: float, state: Array) -> None:
    """Write the trajectory's position, velocity and acceleration at `t` into `state` (3, n)."""
    if periodic:
        t = times[0] + (t - times[0]) % (times[-1] - times[0])
    elif t < times[0] or t > times[-1] or len(times) == 1:
        held = 0 if t < times[0] else len(times) - 1
        for j in range(state.shape[1]):
            state[0, j], state[1, j], state[2, j] = states[held, 0, j], 0.0, 0.0
        return
    i = min(int(np.searchsorted(times, t, side="right")), len(times) - 1) - 1
    for j in range(state.shape[1]):
        state[0, j], state[1, j], state[2, j] = quintic(
            (states[i, 0, j], states[i, 1, j], states[i, 2, j]),
            (states[i + 1, 0, j], states[i + 1, 1, j], states[i + 1, 2, j]),
            times[i + 1] - times[i],
            t - times[i],
        )


@njit(cache=True)
def sample_states(times: Array, states: Array, periodic: bool, at: Array) -> Array:
    """The trajectory's states (len(at), 3, n)."""
    result = np.empty((len(at), 3, states.shape[2]))
    for row in range(len(at)):
        write_state(times, states, periodic, at[row], result[row])
    return result


class Trajectory:
    """Joint positions over time, joined by quintics. Outside `times` it holds its end positions.

    Args:
        times: Rising, in seconds on the clock that the controller is stepped with; (points,).
        positions: (points, joints), rad or m.
        velocities: The same shape. Default: from a cubic spline through the positions, which
            starts and ends at rest if the points there are `WAYPOINT_SPACING` or more apart.
        accelerations: The same shape. Default: from a cubic spline.
        periodic: Repeat for ever. The last point must equal the first.
    """

    def __init__(
        self,
        times: ArrayLike,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
        *,
        periodic: bool = False,
    ) -> None:
        self.times = finite("times", times)
        self.periodic = periodic
        if self.times.ndim != 1 or len(self.times) < 1 + periodic:
            raise InputError(f"times must be a list of at least {1 + periodic} numbers.")
        if np.any(stalls := np.diff(self.times) <= 0):
            i = int(np.argmax(stalls))
            raise InputError(
                f"times must rise, but times[{i + 1}] = {self.times[i + 1]:g} "
                f"follows {self.times[i]:g}."
            )
        q = finite("positions", positions)
        if q.ndim != 2 or len(q) != len(self.times):
            raise InputError(f"positions has shape {q.shape}, not ({len(self.times)}, joints).")
        q = self._checked("positions", q, q.shape)
        if velocities is None:
            v, a = self._derivatives(q, rests=True)
        else:
            v = self._checked("velocities", velocities, q.shape)
        if accelerations is not None:
            a = self._checked("accelerations", accelerations, q.shape)
        elif velocities is not None:
            a = self._derivatives(v, rests=False)[0]
        self.states = np.stack([q, v, a], axis=1)

    @classmethod
    def hold(cls, position: ArrayLike) -> "Trajectory":
        """Stay at one position."""
        return cls([0.0], finite("position", position)[None])

    def sample(self, times: ArrayLike) -> tuple[Array, Array, Array]:
        """Position, velocity and acceleration: each (joints,), or (len(times), joints)."""
        at = finite("times", times)
        states = sample_states(self.times, self.states, self.periodic, at.ravel())
        q, v, a = np.moveaxis(states.reshape(*at.shape, 3, -1), -2, 0)
        return q, v, a

    def _checked(self, name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
        array = finite(name, values)
        if array.shape != shape:
            raise InputError(f"{name} has shape {array.shape}, but positions has {shape}.")
        if self.periodic:
            if not np.allclose(array[-1], array[0], rtol=0, atol=1e-6):
                raise InputError(f"A periodic trajectory must end with the {name} it starts with.")
            array[-1] = array[0]
        return array

    def _derivatives(self, values: Array, *, rests: bool) -> tuple[Array, Array]:
        if len(values) == 1:
            return np.zeros_like(values), np.zeros_like(values)
        from scipy.interpolate import CubicSpline  # A third of a second to import.

        ends = [
            "clamped" if rests and gap >= WAYPOINT_SPACING * (1 - 1e-6) else "not-a-knot"
            for gap in np.diff(self.times)[[0, -1]]
        ]
        spline = CubicSpline(self.times, values, bc_type="periodic" if self.periodic else ends)
        curvature = spline(self.times, 2)
        # Leaving rest with a step in acceleration would be a step in torque.
        curvature[[0, -1]] *= np.array([[self.periodic or end != "clamped"] for end in ends])
        return spline(self.times, 1), curvature
