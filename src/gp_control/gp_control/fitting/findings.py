"""What a fit has found, as text and as plain data."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from gp_control.arrays import Array
from gp_control.files.joint_log import JointLog


@dataclass(frozen=True)
class LogUse:
    """What became of one log."""

    path: str
    rows: int
    rate: float  # Hz
    dropped_rows: int
    gaps: int
    samples: int
    velocities: str  # "measured" or "estimated"
    gravity: str  # "included" or "excluded"

    @classmethod
    def of(cls, log: JointLog, gaps: int, samples: int, gravity: str) -> Self:
        """Describe `log`."""
        velocities = "estimated" if log.velocities is None else "measured"
        rate = 1 / log.period
        return cls(
            log.origin, len(log.times), rate, log.dropped, gaps, samples, velocities, gravity
        )

    def __str__(self) -> str:
        return (
            f"{self.path}: {self.samples} samples from {self.rows} rows at {self.rate:.0f} Hz; "
            f"{self.dropped_rows} rows dropped, {self.gaps} gaps, velocities {self.velocities}, "
            f"gravity {self.gravity}"
        )


@dataclass(frozen=True)
class Score:
    """RMS torque errors of the URDF and of the model, N·m, and how well σ describes the latter."""

    nominal_rms: float
    learned_rms: float
    joint_nominal_rms: Array
    joint_learned_rms: Array
    coverage_95: float  # Share of the errors inside the model's 95 % interval, noise included
    coverage_99: float
    standardised_rms: float  # Of error / σ: 1 if σ is right, more if it is too small

    @classmethod
    def of(cls, residuals: Array, errors: Array, sigma: Array) -> Self:
        """From arrays (samples, n)."""
        before, after, distance = residuals**2, errors**2, abs(errors) / sigma
        return cls(
            nominal_rms=float(np.sqrt(before.mean())),
            learned_rms=float(np.sqrt(after.mean())),
            joint_nominal_rms=np.sqrt(before.mean(axis=0)),
            joint_learned_rms=np.sqrt(after.mean(axis=0)),
            coverage_95=float(np.mean(distance <= ndtri(0.975))),
            coverage_99=float(np.mean(distance <= ndtri(0.995))),
            standardised_rms=float(np.sqrt(np.mean(distance**2))),
        )

    def __str__(self) -> str:
        return (
            f"{self.nominal_rms:.3g} N·m with the URDF, {self.learned_rms:.3g} with the model "
            f"({self.nominal_rms / self.learned_rms:.1f}×). 95 % intervals hold "
            f"{100 * self.coverage_95:.1f} %, 99 % intervals {100 * self.coverage_99:.1f} %; "
            f"error / σ is {self.standardised_rms:.2f}."
        )


@dataclass(frozen=True)
class Findings:
    """The figures of one fit. Arrays have one row a joint."""

    joints: tuple[str, ...]
    smoothing: float  # s
    logs: list[LogUse]  # The validation log is the last.
    training: Score
    validation: Score | None
    noise_std: Array  # N·m
    stiction_std: Array
    friction_speeds: Array  # (n, points), rad/s
    friction_torques: Array  # (n, points), N·m
    payload: float  # kg in the hand, beyond the URDF
    payload_std: float

    def as_dict(self) -> dict[str, Any]:
        """Plain data, for JSON."""
        return asdict(
            self,
            dict_factory=lambda items: {
                name: value.tolist() if isinstance(value, np.ndarray) else value
                for name, value in items
            },
        )

    def __str__(self) -> str:
        score, width = self.validation or self.training, max(map(len, (*self.joints, "Joint")))
        payload = f"{self.payload:+.2f} ± {self.payload_std:.2f} kg in the hand, against the URDF."
        lines = [
            *(f"Log         {log}" for log in self.logs),
            f"Smoothing   {self.smoothing:g} s, for all figures. Errors are RMS over all joints.",
            f"Training    {self.training}",
            f"Validation  {self.validation or 'None. Give --validate to see how it holds up.'}",
            f"Payload     {payload}",
            "",
            f"Each joint in the {'validation' if self.validation else 'training'} data, N·m:",
            f"{'Joint':<{width}}     URDF    model    noise  stiction   friction at rad/s",
        ]
        figures = score.joint_nominal_rms, score.joint_learned_rms, self.noise_std
        for j, joint in enumerate(self.joints):
            curve = zip(self.friction_torques[j], self.friction_speeds[j], strict=True)
            lines.append(
                f"{joint:<{width}}{''.join(f'{column[j]:9.3f}' for column in figures)}"
                f"{self.stiction_std[j]:10.3f} {''.join(f'{f:7.2f} at {v:.2f}' for f, v in curve)}"
            )
        return "\n".join(lines)
