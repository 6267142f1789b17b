"""Plants whose torque residual is a draw from the learner's own prior, trend and kernels.

    τ = RNEA_nominal(q, v, a) + Y(q, v, a) θ + g(q, v, a)

θ is Gaussian, and kept only if it is a robot. Each squared-exponential term of g is a sum of waves
with Gaussian amplitudes and frequencies from its spectrum, which gives it the kernel's covariance.
The robots must have revolute joints with limits, in Pinocchio's order.
"""

import numpy as np
import pinocchio as pin
from numba import njit

from gp_control.control.prior import Prior
from gp_control.control.trend import (
    FRICTION,
    FRICTION_WIDTHS,
    HELD,
    LINK_TERMS,
    OFFSET,
    SPRING,
    STEP,
    STEP_ROUNDING,
    VISCOUS,
    Trend,
)

SHARP = 1  # The term of a joint's kernel that depends on its own speed alone.
WAVES = 96  # for each term
CANDIDATES = 256  # drawn at once
INERTIA_RANGE = (0.7, 2.5)  # Wider than the monitor's least, so that it has to widen its own.
SPEEDS = np.linspace(-3.0, 3.0, 1201)  # rad/s, at which the slope of friction is known


class Population:
    """The prior of one robot's learner, restricted to plants that could exist.

    Args:
        robot: The nominal model.
        ripple: Whether the kernel's part may make friction fall with speed. The trend's may not.
        sticks: Whether friction has its step, which then rises. Otherwise it has none.
        steepest: The most slope of a joint's friction over the inertia that it moves, 1/s.

    Attributes:
        drawn, admitted: Counts of candidates, for the links and for a joint's friction.
    """

    def __init__(self, robot, *, ripple=False, sticks=False, steepest=np.inf):
        assert (robot.layout[:, 0] == np.arange(robot.model.nq)).all()
        self.robot, self.trend, self.ripple = robot, Trend(robot), ripple
        self.prior, self._sticks, self._steepest = Prior(self.trend), sticks, steepest
        self.drawn, self.admitted = np.zeros((2, 2), int)
        kernels = self.prior.kernels()
        n, terms = len(kernels), len(kernels[0].kernels)
        self._rates, self._deviations = np.zeros((n, terms, 3 * n)), np.zeros((n, terms, 1))
        for j, kernel in enumerate(kernels):
            for k, term in enumerate(kernel.kernels):
                inputs = term.base_kernel.active_dims.numpy()
                self._rates[j, k, inputs] = 1 / term.base_kernel.lengthscale.detach().numpy()[0]
                self._deviations[j, k] = (term.outputscale.item() / WAVES) ** 0.5
        assert np.array_equal(self._rates[:, SHARP] > 0, np.eye(n, 3 * n, n))
        # The links and each joint's own terms are independent, so each is rejected on its own.
        rows = np.arange(self.trend.size)
        self._owners = np.where(rows < (LINK_TERMS + VISCOUS) * n, -1, rows % n)
        covariance = self.prior.trend_root @ self.prior.trend_root.T
        assert not covariance[self._owners[:, None] != self._owners].any()

    def kernel_part(self, rng):
        """One draw of g: frequencies (n, terms, waves, 3n), phases and amplitudes."""
        shape = (*self._rates.shape[:2], WAVES)
        frequencies = self._rates[:, :, None] * rng.normal(size=(*shape, self._rates.shape[2]))
        amplitudes = self._deviations * rng.rayleigh(1.0, shape)
        return frequencies, rng.uniform(0, 2 * np.pi, shape), amplitudes

    def draw(self, rng, states):
        """θ and the waves of g, for a plant that is admissible in `states` (points, 3, n)."""
        parameters = self._links(rng, states[:, 0])
        frequencies, phases, amplitudes = waves = self.kernel_part(rng)
        n, compliance = len(phases), np.linalg.inv(self.robot.inertia(states[0, 0])).diagonal()
        for j in range(n):
            speeds = SPEEDS[abs(SPEEDS) < 1.1 * abs(states[:, 1, j]).max() + 0.05]
            own, most = frequencies[j, SHARP, :, n + j], self._steepest / compliance[j]
            trend, weights = self._friction(rng, j, speeds, own, most)
            parameters[self._owners == j] = trend[self._owners == j]
            phases[j, SHARP], amplitudes[j, SHARP] = np.angle(weights), abs(weights)
        terms = self.trend.joint_terms(parameters)
        terms[STEP], terms[HELD] = self._sticks * abs(terms[STEP]), 0.0
        return parameters, waves

    def _candidates(self, rng):
        root = self.prior.trend_root
        return rng.normal(size=(CANDIDATES, root.shape[1])) @ root.T

    def _count(self, part, admitted):
        self.drawn[part] += len(admitted)
        self.admitted[part] += admitted.sum()
        return admitted.any()

    def _links(self, rng, poses):
        """A θ with positive masses, and an inertia within range at `poses`."""
        robot, n = self.robot, len(self.robot.joints)
        states = np.zeros((len(poses), n + 1, 3, n))
        states[:, :, 0], states[:, :, 1], states[:, 1:, 2] = poses[:, None], 1.0, np.eye(n)
        torques = self.trend.regressor(states.reshape(-1, 3, n)).reshape(len(poses), n + 1, n, -1)
        whitening = np.linalg.inv(np.linalg.cholesky([robot.inertia(q) for q in poses]))
        effect = np.moveaxis(torques[:, 1:] - torques[:, :1], -1, 0)
        effect = whitening @ effect @ whitening.swapaxes(1, 2)
        masses = np.array([inertia.mass for inertia in robot.model.inertias[1:]])
        while True:
            drawn = self._candidates(rng)
            kept = (masses + drawn[:, : LINK_TERMS * n : LINK_TERMS] > 0).all(axis=1)
            for pose in range(0, len(poses), 4):
                ratios = 1 + np.linalg.eigvalsh(np.tensordot(drawn[kept], effect[:, pose], 1))
                kept[kept] = (ratios[:, 0] > INERTIA_RANGE[0]) & (ratios[:, -1] < INERTIA_RANGE[1])
            if self._count(0, kept):
                return drawn[kept.argmax()]

    def _friction(self, rng, joint, speeds, frequencies, most):
        """A θ, and complex weights of the sharp waves, for which `joint`'s friction rises."""
        wave_slopes = 1j * frequencies[:, None] * np.exp(1j * np.outer(frequencies, speeds))
        wave_slopes = np.vstack([wave_slopes.real, -wave_slopes.imag])
        while True:
            drawn = self._candidates(rng)
            weights = self._deviations[joint, SHARP] * rng.normal(size=(CANDIDATES, 2 * WAVES))
            terms = drawn.reshape(CANDIDATES, -1, len(self._rates))[:, LINK_TERMS:, [joint]]
            slopes = friction_slopes(terms, speeds)[..., 0]
            kept = (slopes if self.ripple else slopes + weights @ wave_slopes).min(axis=1) > 0
            kept &= slopes.max(axis=1) < most
            if self._count(1, kept):
                real, imaginary = weights[kept.argmax()].reshape(2, WAVES)
                return drawn[kept.argmax()], real + 1j * imaginary


def friction_slopes(terms, speeds):
    """The slopes (..., speeds, n) of the trend's friction, for joint `terms` (..., terms, n)."""
    shapes = FRICTION_WIDTHS**2 / (speeds[:, None] ** 2 + FRICTION_WIDTHS**2) ** 1.5
    return terms[..., VISCOUS, None, :] + shapes @ terms[..., FRICTION:STEP, :]


@njit(cache=True, fastmath=True)
def kernel_torque(waves, state):
    """g (n,) at `state` (3n,)."""
    frequencies, phases, amplitudes = waves
    torque = np.zeros(len(phases))
    for j, term, wave in np.ndindex(phases.shape):
        angle = phases[j, term, wave]
        for i in range(len(state)):
            angle += frequencies[j, term, wave, i] * state[i]
        torque[j] += amplitudes[j, term, wave] * np.cos(angle)
    return torque


@njit(cache=True)
def _stick(step, mobility, end):
    """The torques within ±`step` that bring the velocities `end` closest to rest (Gauss-Seidel)."""
    torque = np.zeros(len(step))
    for _ in range(30 * step.any()):
        for j in range(len(step)):
            wanted = torque[j] + (end[j] - (mobility[j] * torque).sum()) / mobility[j, j]
            torque[j] = min(max(wanted, -step[j]), step[j])
    return torque


@njit(cache=True)
def _solve_acceleration(terms, inertia, net, v, dt, a):
    """Newton's method on M a + friction(v + a dt/2) = `net`, from the guess `a`.

    The step is that of the velocity at the end, so that a joint can stop.
    """
    for _ in range(50):
        miss, slope = net - inertia @ a, inertia.copy()
        for j in range(len(a)):
            speed = v[j] + dt / 2 * a[j]
            miss[j] -= terms[VISCOUS, j] * speed
            slope[j, j] += dt / 2 * terms[VISCOUS, j]
            for k, width in enumerate(FRICTION_WIDTHS):
                rounded = np.sqrt(speed**2 + width**2)
                miss[j] -= terms[FRICTION + k, j] * speed / rounded
                slope[j, j] += dt / 2 * terms[FRICTION + k, j] * width**2 / rounded**3
        mobility = np.linalg.inv(slope)
        free = v + dt * (a + mobility @ miss)
        change = mobility @ (miss - _stick(terms[STEP], dt * mobility, free))
        a += change
        if np.abs(change).max() < 1e-2:
            return
    raise ArithmeticError("The plant's friction is too steep for its time step.")


@njit(cache=True)
def _advance(terms, waves, inertia, bias, torque, dt, state):
    """The midpoint rule. g depends on a, so a is solved for with the last g, and then the new."""
    q, v, a, last = state[0], state[1], state[2], state[3]
    middle = q + dt / 2 * v
    net = torque - bias - terms[OFFSET] - terms[SPRING] * middle
    _solve_acceleration(terms, inertia, net - last, v, dt, a)
    last[:] = kernel_torque(waves, np.concatenate((middle, v + dt / 2 * a, a)))
    _solve_acceleration(terms, inertia, net - last, v, dt, a)
    q += dt * (v + dt / 2 * a)
    v += dt * a


class DrawnPlant:
    """One plant of a `Population`, for motion along `states` (points, 3, n), from the first.

    Attributes:
        state: True position, velocity, the last step's acceleration and its g; (4, n).
    """

    def __init__(self, population, rng, states):
        self.robot, self._trend = population.robot, population.trend
        self.parameters, self.waves = population.draw(rng, states)
        self._terms = self._trend.joint_terms(self.parameters)
        self._model = self._trend.corrected_model(self.parameters)
        self._data = self._model.createData()
        self.state = np.vstack([states[0], kernel_torque(self.waves, states[0].ravel())])

    def step(self, torque, dt):
        """Hold `torque` for `dt`."""
        q, v = self.state[:2] + dt / 2 * self.state[1:3]
        inertia = np.ascontiguousarray(pin.crba(self._model, self._data, q))
        bias = pin.nonLinearEffects(self._model, self._data, q, v)
        _advance(self._terms, self.waves, inertia, bias, torque, dt, self.state)

    def residual(self, states):
        """The true r (points, n), from the regressor, which `step` does not use."""
        kernel = [kernel_torque(self.waves, state.ravel()) for state in states]
        return self._trend.regressor(states) @ self.parameters + kernel

    def largest_hold(self, states):
        """By how much r (points, n) may differ near rest, since friction may hold anything."""
        steps = np.zeros_like(self.parameters)
        self._trend.joint_terms(steps)[HELD] = self._terms[STEP]
        return self._trend.regressor(states) @ steps

    def friction(self, speeds, rounded=False):
        """All torque (..., n) that depends on a joint's own speed alone, at `speeds` (..., n).

        Its step is `rounded` on the reference.
        """
        n, terms = len(self.robot.joints), self._terms
        frequencies, phases, amplitudes = (part[:, SHARP] for part in self.waves)
        own, speed = frequencies[np.arange(n), :, n + np.arange(n)], speeds[..., None]
        torque = (np.cos(speed * own + phases) * amplitudes).sum(axis=-1)
        torque += (speed / np.hypot(speed, FRICTION_WIDTHS) * terms[FRICTION:STEP].T).sum(axis=-1)
        step = np.tanh(speeds / STEP_ROUNDING) if rounded else np.sign(speeds)
        return torque + terms[VISCOUS] * speeds + terms[STEP] * step

    def constants(self, states):
        """The true values (points,) in `states` of an `Envelope`'s fields, friction's aside."""
        n = len(self.robot.joints)
        nominal, true = (
            np.array([np.array(pin.computeRNEADerivatives(model, self._data, *x)) for x in states])
            for model in (self.robot.model, self._model)
        )
        whitening = np.linalg.inv(np.linalg.cholesky(nominal[:, 2]))[:, None]
        rate = (true[:, 1] + true[:, 1].swapaxes(1, 2)) / 2  # Of the inertia: C + Cᵀ.
        frequencies, phases, amplitudes = (np.delete(part, SHARP, axis=1) for part in self.waves)
        angles = np.einsum("jkwi,pi->pjkw", frequencies, states.reshape(len(states), -1)) + phases
        smooth = -np.einsum("pjkw,jkwi->pji", amplitudes * np.sin(angles), frequencies)
        true += smooth.reshape(-1, n, 3, n).swapaxes(1, 2)
        true[:, 0] += np.diag(self._terms[SPRING])
        inertia = (true[:, 2] + true[:, 2].swapaxes(1, 2)) / 2
        stack = [inertia[:, None], rate[:, None], (true - nominal)[:, :2], nominal[:, :2]]
        stack = whitening @ np.concatenate(stack, axis=1) @ whitening.swapaxes(2, 3)
        sizes = np.linalg.svd(stack, compute_uv=False)
        names = "inertia_high inertia_rate stiffness damping nominal_stiffness nominal_damping"
        largest = dict(zip(names.split(), sizes[..., 0].T, strict=True))
        return largest | {"inertia_low": sizes[:, 0, -1]}
