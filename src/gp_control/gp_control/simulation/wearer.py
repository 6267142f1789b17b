"""What a person does inside an exoskeleton, as joint torques for `Plant.external_torque`."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from gp_control.arrays import Array
from gp_control.control.trajectory import Trajectory
from gp_control.simulation.plant import Plant


@dataclass
class Grip:
    """From `start` on, the wearer pulls towards the pose of that moment plus `shift`, then lets go.

    Attributes:
        start, duration, onset: When, how long, and how soon at full strength, s.
        stiffness, damping: (n,), N·m/rad and N·m·s/rad. Damping alone resists; both block.
        shift: (n,), rad; a spasm pulls the joint away.
    """

    start: float
    duration: float
    onset: float
    stiffness: Array
    damping: Array
    shift: Array
    _pose: Array | None = None

    def torque(self, plant: Plant) -> Array:
        """The torque at the cuffs now."""
        elapsed = plant.time - self.start
        if not 0 <= elapsed < self.duration:
            return np.zeros_like(plant.position)
        if self._pose is None:
            self._pose = plant.position + self.shift
        pull = self.stiffness * (self._pose - plant.position) - self.damping * plant.velocity
        return min(elapsed / self.onset, 1.0) * pull


class ActiveWearer:
    """Follows the reference as people do: late, with a bias, and with a tremor.

    The wearer aims at a copy of the path that lags and is off in size and place, corrects the
    error that they saw 150 ms ago, and adds coloured noise. With `skill` from 0 to 1 all three
    faults fall to a fifth.
    """

    STIFFNESS, DAMPING = 8.0, 0.6  # N·m/rad, N·m·s/rad
    REACTION, TREMOR_TIME = 0.15, 0.05  # s

    def __init__(self, reference: Trajectory, skill: float, rate: float, seed: int) -> None:
        self._reference, self._random = reference, np.random.default_rng(seed)
        self._centre = reference.states[:, 0].mean(axis=0)
        clumsiness, n = 1 - 0.8 * skill, len(self._centre)
        self._lag = 0.3 * clumsiness
        self._size = 1 + 0.3 * clumsiness * self._random.uniform(-1, 1, n)
        self._offset = 0.15 * clumsiness * self._random.uniform(-1, 1, n)
        self._fading = np.exp(-1 / (rate * self.TREMOR_TIME))
        self._kick = 0.15 * clumsiness * np.sqrt(1 - self._fading**2)
        self._tremor = np.zeros(n)
        self._seen: deque[Array] = deque(maxlen=round(self.REACTION * rate))

    def torque(self, plant: Plant) -> Array:
        """The torque at the cuffs now. Call it once a tick."""
        positions, velocities, _ = self._reference.sample([plant.time - self._lag, plant.time])
        aim = self._centre + self._offset + self._size * (positions[0] - self._centre)
        self._seen.append(positions[1] - plant.position)
        self._tremor *= self._fading
        self._tremor += self._kick * self._random.standard_normal(len(aim))
        pull = self.STIFFNESS * (aim - plant.position + 0.3 * self._seen[0])
        return pull + self.DAMPING * (self._size * velocities[0] - plant.velocity) + self._tremor
