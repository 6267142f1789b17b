"""Before the robot moves: can this trajectory be followed within a tolerance, and if not, why?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from gp_control.arrays import Array, per_joint
from gp_control.control.certifier import Certifier, NoTubeError, time_grid
from gp_control.control.friction import LEVEL_MARGIN
from gp_control.control.limits import Limits, highest_bandwidth
from gp_control.control.reference import check_trajectory, knot_times, unblended
from gp_control.control.robot import Robot
from gp_control.control.settings import ControlSettings, MonitorSettings
from gp_control.control.signals import Certificate, ModelError
from gp_control.control.trajectory import Trajectory
from gp_control.control.trend import STEP, Trend
from gp_control.control.tube import Start, Tube
from gp_control.errors import InputError

LONGEST = 600.0  # s
GAIN_STEP = 1.2
SHORTEST_BREAK = 0.3  # s between stretches that lack data


@dataclass(slots=True)
class Verdict:
    """Whether a trajectory can be certified, from a start on it and with the model as it is.

    Without a tube, `radius` is infinite and `explanation` says why.
    """

    feasible: bool
    explanation: str  # All of the below, and the remedy, in words.
    joint: str  # Where the radius is largest against the tolerance...
    time: float  # ...when...
    radius: float  # ...and how large.
    dominant: str  # The largest term of the bound there.
    bandwidth_needed: float  # The lowest bandwidth that would do, rad/s; 0 if none or not needed.
    lacking_data: Array  # (stretches, 2): times between which more samples would do; or empty.
    certificate: Certificate


def time_span(trajectory: Trajectory) -> tuple[float, float]:
    """The start of a trajectory, and its duration: one lap if periodic, a second if held."""
    start, duration = float(trajectory.times[0]), float(np.ptp(trajectory.times))
    if duration > LONGEST:
        raise InputError(f"The trajectory takes {duration:g} s. Certify {LONGEST:g} s at most.")
    return start, duration or 1.0


class Preflight:
    """Tubes over one whole trajectory, for the model as it is and for what might be changed.

    Args:
        robot, control, settings: As for the `Monitor`.
        trajectory: The motion.
        model: `Learner.model_error(trajectory)`.
        noise_std: (2, n), of measured position and velocity.
        age: Of the state behind the torque in force, s.
    """

    def __init__(
        self,
        robot: Robot,
        control: ControlSettings,
        settings: MonitorSettings,
        trajectory: Trajectory,
        model: ModelError,
        noise_std: Array,
        age: float,
    ) -> None:
        check_trajectory(Limits.of(robot, control).narrow(robot), trajectory)
        self._robot, self._control, self._settings = robot, control, settings
        self._trend, self._trajectory, self._model, self._age = Trend(robot), trajectory, model, age
        self._times, self._noise_std = time_grid(*time_span(trajectory)), noise_std

    def verdict(self, tolerance: Array | float, bandwidth: Array) -> Verdict:
        """Judge the trajectory against `tolerance` (rad or m; one number, or one a joint)."""
        allowed = per_joint("tolerance", tolerance, self._robot.joints)
        if allowed.min() <= 0:
            raise InputError(f"tolerance is {tolerance}; it must be above 0.")
        try:
            certificate, tube = self._certify(self._model, bandwidth)
        except NoTubeError as refusal:
            certificate = self._certifier(bandwidth).refusal(self._times, str(refusal))
            joint, time, radius, dominant = "", certificate.issued, inf, ""
            finding = certificate.reason
        else:
            shares = certificate.position_radius / allowed
            row, j = np.unravel_index(shares.argmax(), shares.shape)
            joint, time = self._robot.joints[j], float(self._times[row])
            radius, dominant = float(certificate.position_radius[row, j]), tube.dominant(int(row))
            finding = (
                f"The tube is widest on {joint} at t = {time:.2f} s: {radius:.3g} against a "
                f"tolerance of {allowed[j]:g}, mostly from {dominant}. {certificate.reason}"
            ).strip()

        def fits(model: ModelError, gains: Array) -> bool:
            try:
                trial = self._certify(model, gains)[0]
            except NoTubeError:
                return False
            return trial.valid and bool(np.all(trial.position_radius <= allowed))

        feasible = certificate.valid and bool(np.all(certificate.position_radius <= allowed))
        needed, lacking = 0.0, np.empty((0, 2))
        if not feasible:
            needed = self._bandwidth_needed(lambda gains: fits(self._model, gains), bandwidth)
            lacking = self._lacking_data(lambda model: fits(model, bandwidth))
            finding += " " + _remedy(needed, lacking)
        return Verdict(
            feasible, finding, joint, time, radius, dominant, needed, lacking, certificate
        )

    def _certifier(self, bandwidth: Array) -> Certifier:
        return Certifier(self._trend, unblended(self._trajectory, bandwidth), self._settings)

    def _certify(self, model: ModelError, bandwidth: Array) -> tuple[Certificate, Tube]:
        if model.doubt:
            raise NoTubeError(model.doubt)
        on_track = np.zeros((1, *self._noise_std.shape))
        start = Start(on_track, model.lower[1:2], self._noise_std)
        certificate, tube = self._certifier(bandwidth).certify(self._times, model, start, self._age)
        steps = tube.torque_rate / self._control.rate
        for j in np.flatnonzero(steps > Limits.of(self._robot, self._control).step)[:1]:
            raise NoTubeError(
                f"The motion passes the torque-rate limit of {self._robot.joints[j]}."
            )
        certificate.assumptions.append(
            "The model is of this robot and its present load, the robot starts on the trajectory "
            "at its speed, and the learned torque stays as it is now. Nothing watches this "
            "certificate: while the robot moves, the monitor's count."
        )
        return certificate, tube

    def _bandwidth_needed(self, fits: Callable[[Array], bool], bandwidth: Array) -> float:
        trial = float(bandwidth.max()) / (GAIN_STEP if np.ptp(bandwidth) else 1.0)
        while (trial := trial * GAIN_STEP) <= highest_bandwidth(self._control):
            if fits(np.full_like(bandwidth, trial)):
                return trial
        return 0.0

    def _lacking_data(self, fits: Callable[[ModelError], bool]) -> Array:
        """The stretches where the model is least sure, as few as would do if they were as well
        known as the rest; or all of it, if knowing it exactly would do."""
        # With those samples, the friction that was assumed for lack of them would go too.
        step = LEVEL_MARGIN * self._trend.joint_terms(self._model.trend)[STEP]
        model = replace(self._model, friction_slopes=np.zeros((2, len(step))), friction_step=step)
        variance = model.covariance.diagonal(axis1=1, axis2=2)
        doubt = (variance / np.maximum(variance.min(axis=0), 1e-300)).mean(axis=1)
        torque = (model.lower + model.upper) / 2
        for level in [*np.quantile(doubt, [0.9, 0.75, 0.5, 0.25]), 0.0]:
            if not np.any(doubt > level):
                continue
            kept = np.minimum(level / doubt, 1.0)
            mean = torque + np.sqrt(kept)[:, None] * (model.mean - torque)
            covariance = kept[:, None, None] * model.covariance
            if fits(replace(model, mean=mean, covariance=covariance)):
                edges = np.flatnonzero(np.diff(doubt > level, prepend=False, append=False))
                times = knot_times(model.first_knot, len(doubt) + 1)[edges]
                starts, ends = np.clip(times, self._times[0], self._times[-1]).reshape(-1, 2).T
                apart = starts[1:] - ends[:-1] > SHORTEST_BREAK
                return np.column_stack([starts[np.r_[True, apart]], ends[np.r_[apart, True]]])
        return np.empty((0, 2))


def _remedy(bandwidth: float, lacking: Array) -> str:
    remedies = []
    if len(lacking):
        shown = ", ".join(f"{start:.2f} to {end:.2f} s" for start, end in lacking[:5])
        more = f" and {len(lacking) - 5} more stretches" if len(lacking) > 5 else ""
        remedies.append(f"More samples from {shown}{more} could do.")
    if bandwidth:
        remedies.append(f"A bandwidth of {bandwidth:.3g} rad/s would do.")
    return " ".join(remedies) or "Neither more samples nor a higher bandwidth alone would do."
