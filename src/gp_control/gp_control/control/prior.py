"""How wrong a URDF is expected to be: priors scaled from the robot, not fitted to one path."""

import numpy as np
import torch
from gpytorch.kernels import Kernel, RBFKernel, ScaleKernel
from scipy.linalg import block_diag

from gp_control.arrays import Array
from gp_control.control import trend as terms
from gp_control.control.robot import Robot
from gp_control.control.trend import Trend

# Standard deviations, as shares of the link's own parameters...
LINK_ERROR = 0.3
# ...of the moving mass, for a tool or payload on each tip...
PAYLOAD = 0.15
# ...and of a joint's torque scale: at 1 rad/s², 1 rad/s, always, at 1 rad, and when sliding.
UNKNOWN_ROTOR, VISCOUS, OFFSET, SPRING, FRICTION = 0.02, 0.04, 0.02, 0.02, 0.03
# What the trend lacks: a smooth function of the state, and a sharp one of the joint's own speed.
SMOOTH, SHARP = 0.005, 0.002
SMOOTH_LENGTHS = (1.0, 10.0, 50.0)  # rad, rad/s, rad/s²
SHARP_LENGTH = 0.08  # rad/s
OWN, OWN_LENGTH = 0.01, 0.6  # Cables and springs: a function of the joint's own position; rad.
NOISE_FLOOR = 5e-5


class Prior:
    """The prior over one robot's torque residual.

    Attributes:
        torque_scale: (n,), the size of torque that each joint is built for, N·m.
        trend_root: Maps standard normal weights to the trend's physical parameters. It has no
            columns for combinations of parameters that move no torque.
        noise_std: (n,), the least noise of a sample, N·m.
    """

    def __init__(self, trend: Trend, scale: float = 1.0) -> None:
        self._robot, self._scale = trend.robot, scale
        self._poses = trend.robot.sample_positions(64)
        self.torque_scale = _torque_scale(trend.robot, self._poses)
        self.noise_std = NOISE_FLOOR * self.torque_scale
        self.trend_root = scale * block_diag(self._rigid_root(trend), self._joint_root())

    def kernels(self) -> list[Kernel]:
        """One kernel a joint, on the inputs (q, v, a)."""
        n = len(self.torque_scale)
        return [
            squared_exponential(SMOOTH * size, np.repeat(SMOOTH_LENGTHS, n), range(3 * n))
            + squared_exponential(SHARP * size, np.array([SHARP_LENGTH]), [n + j])
            + squared_exponential(OWN * size, np.array([OWN_LENGTH]), [j])
            for j, size in enumerate(self._scale * self.torque_scale)
        ]

    def blur(self, acceleration: Array, window: float) -> Array:
        """The variance (n,) between the sharp part's average over a window and its middle value."""
        sweep = acceleration * (window / (20**0.5 * SHARP_LENGTH))
        return (SHARP * self._scale * self.torque_scale) ** 2 * np.minimum(0.75 * sweep**4, 1.0)

    def slope_range(self, slope: Array, spread: Array) -> Array:
        """The least and greatest slope (2, n) that the leaves add to friction along a path.

        `slope` (knots, 2, n) has their mean's for each end. `spread` is the torque's standard
        deviation, of which the sharp part can turn as much as it holds into slope.
        """
        ripple = 2 * np.minimum(spread, SHARP * self._scale * self.torque_scale) / SHARP_LENGTH
        return np.array([(slope[:, 0] - ripple).min(axis=0), (slope[:, 1] + ripple).max(axis=0)])

    def _rigid_root(self, trend: Trend) -> Array:
        robot, model = self._robot, self._robot.model
        hands = robot.hand_position(self._poses)
        reach = max(float(np.linalg.norm(hands - hands.mean(axis=0), axis=1).max()), 0.1)
        moving = sum(inertia.mass for inertia in model.inertias[1:])
        links = []
        for joint, inertia in enumerate(model.inertias[1:], start=1):
            gyration = np.trace(inertia.inertia) / 2 / max(inertia.mass, 1e-9)
            size = np.sqrt(inertia.lever @ inertia.lever + abs(gyration))
            spread = _body_spread(LINK_ERROR * inertia.mass, max(size, 0.05 * reach))
            if len(model.subtrees[joint]) == 1:
                offset = max(2 * size, 0.15 * reach)
                spread = np.hypot(spread, _body_spread(PAYLOAD * moving, offset))
            links.append(spread)
        rotors = np.where(
            robot.armature > 0, LINK_ERROR * robot.armature, UNKNOWN_ROTOR * self.torque_scale
        )
        spread = np.concatenate([*links, rotors])

        motion = np.random.default_rng(0).normal(size=(len(self._poses), 2, len(rotors)))
        states = np.concatenate([self._poses[:, None], motion], axis=1)
        effect = trend.regressor(states)[:, :, : len(spread)] * spread / self.torque_scale[:, None]
        _, sizes, directions = np.linalg.svd(effect.reshape(-1, len(spread)), full_matrices=False)
        return spread[:, None] * directions[sizes > 1e-7 * sizes[0]].T

    def _joint_root(self) -> Array:
        shares = np.full((terms.JOINT_TERMS, len(self.torque_scale)), FRICTION)
        shares[terms.VISCOUS], shares[terms.OFFSET] = VISCOUS, OFFSET
        shares[terms.SPRING] = SPRING * ~self._robot.continuous
        return np.diag((shares * self.torque_scale)[terms.VISCOUS :].ravel())


def _torque_scale(robot: Robot, poses: Array) -> Array:
    """The effort limits, except where they are placeholders far above what the robot can need."""
    needed = max(np.max(abs(robot.gravity(q)) + 10 * robot.inertia(q).diagonal()) for q in poses)
    return np.minimum(robot.effort_limit, 3 * needed)


def _body_spread(mass: float, size: float) -> Array:
    """Typical sizes of a body's mass, three first moments and six second moments."""
    return mass * np.repeat([1.0, size, size**2], [1, 3, 6])


def squared_exponential(std: float, lengths: Array, inputs: range | list[int]) -> Kernel:
    shape = RBFKernel(ard_num_dims=len(lengths), active_dims=tuple(inputs)).double()
    shape.lengthscale = torch.as_tensor(lengths)
    kernel = ScaleKernel(shape).double()
    kernel.outputscale = torch.tensor(std**2, dtype=torch.float64)
    return kernel
