"""In a fault the learned load is carried with no stiffness, so a wrong one would be thrown."""

import numpy as np

from gp_control.arrays import Array

TRAVEL = 0.1  # rad over which a joint sheds its learned load, at least
STIFFNESS = 180.0  # 1/s², the fastest that it does so relative to its inertia


class Yielding:
    """Sheds a joint's learned load as the joint moves the way it pushes, and takes it up again as
    the joint moves back. So the robot settles where it has the load that it needs, if that is
    less. The torque never exceeds the learned one, so nobody can be trapped by it."""

    def __init__(self, joints: int) -> None:
        self._share = np.ones(joints)
        self._position: Array | None = None

    def carried(self, load: Array, position: Array, inertia: Array) -> Array:
        """The part of `load` to apply at `position`; all are (n,)."""
        if self._position is not None:
            travel = np.maximum(TRAVEL, abs(load) / (STIFFNESS * inertia))
            moved = np.sign(load) * (position - self._position)
            self._share = np.clip(self._share - moved / travel, 0.0, 1.0)
        self._position = position.copy()
        return self._share * load
