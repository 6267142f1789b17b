"""Measures the rate and the age of a driver's joint states."""

from collections import deque
from contextlib import suppress
from math import ceil
from typing import NamedTuple

import numpy as np

from gp_control.control.settings import ControlSettings
from gp_control.errors import InputError

MEMORY = 500  # states
ENOUGH, ENOUGH_TIME = 20, 0.2  # states and seconds that make a measurement
LOWEST_RATE, LONGEST_DELAY = 50.0, 0.1
CLOCK_SLACK = 0.001  # s by which a stamp may lie in the future
ON_TIME = 0.99  # Share of the states whose age the delay must cover.
CHANGED = 0.8  # Ratio to the figure in force beyond which a measurement replaces it.


class Timing(NamedTuple):
    """What the loop's gains and certificates go by."""

    rate: float  # Hz
    command_delay: float  # s from a state's stamp until its torque acts


class TimingMeter:
    """Remembers the stamps of the latest states, and how old each was on arrival."""

    def __init__(self, settings: ControlSettings) -> None:
        self._least_delay = settings.command_delay
        self._states: deque[tuple[float, float]] = deque(maxlen=MEMORY)

    def add(self, stamp: float, age: float) -> None:
        """Note a state. `age` is zero if the stamps' clock cannot be read."""
        self._states.append((stamp, age))

    def timing(self, share: float = ON_TIME) -> Timing:
        """The median rate, and the delay that `share` of the states keep.

        A command takes as long to return as its state took to come, and then waits for the
        driver's next tick. So the delay is twice the age in whole periods, at least one, and
        never less than `control.command_delay`.
        """
        stamps, ages = np.array(self._states).reshape(-1, 2).T
        period = float(np.median(np.diff(stamps))) if len(stamps) >= ENOUGH else None
        if period is not None and period <= 0:
            raise InputError("The joint states' stamps do not rise. The driver must set them.")
        if period is None or (len(stamps) < MEMORY and np.ptp(stamps) < ENOUGH_TIME):
            raise InputError(f"Only {len(stamps)} usable joint states have come.")
        if period > 1 / LOWEST_RATE:
            raise InputError(
                f"Joint states come at {1 / period:.3g} Hz, too slowly for torque control. Set "
                "driver.states_topic to the driver's fast topic, such as franka/joint_states."
            )
        age = float(np.quantile(ages, share))
        if not -CLOCK_SLACK <= age <= LONGEST_DELAY / 2 - period:
            raise InputError(
                f"Joint states arrive {age:.3g} s after their stamps. Synchronise the clocks; or, "
                "if the driver has its own, set driver.measure to rate and control.command_delay."
            )
        delay = period * max(1, ceil(2 * age / period))
        return Timing(float(f"{1 / period:.3g}"), max(float(f"{delay:.3g}"), self._least_delay))

    def revise(self, timing: Timing) -> Timing:
        """`timing`, unless most states have become slower or later, or nearly all earlier.

        So a delay that was measured on a busy machine does not stay, and a stall changes nothing.
        """
        usual, delay = self.timing(0.5), timing.command_delay
        if usual.rate < CHANGED * timing.rate or CHANGED * usual.command_delay > delay:
            return Timing(usual.rate, max(usual.command_delay, delay))
        if usual.command_delay < CHANGED * delay:
            with suppress(InputError):
                return Timing(timing.rate, min(self.timing().command_delay, delay))
        return timing
