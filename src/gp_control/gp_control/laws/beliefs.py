"""What a user can assume of the unknown function. Each gives a proved bound on its error."""

from dataclasses import dataclass

from gp_control.bounds.bayesian import bayesian_bound
from gp_control.bounds.domain import Box
from gp_control.bounds.error_bound import ErrorBound
from gp_control.bounds.rkhs import bounded_noise_bound
from gp_control.errors import InputError
from gp_control.laws.law import ControlLaw


@dataclass(frozen=True)
class BoundedNorm:
    """f has at most this norm in the kernel's Hilbert space, and no target is off by more than
    `noise_bound`. This allows samples from the closed loop, and never fails by chance.
    """

    norm: float
    noise_bound: float

    def bound(self, law: ControlLaw, domain: Box, component: int | None) -> ErrorBound:
        return bounded_noise_bound(
            law.model, domain, norm=self.norm, noise_bound=self.noise_bound, component=component
        )


@dataclass(frozen=True)
class PriorSample:
    """f is drawn from the model's prior, and the samples were planned without knowing it."""

    delta: float

    def bound(self, law: ControlLaw, domain: Box, component: int | None) -> ErrorBound:
        if law.samples:
            raise InputError(
                "Samples from the closed loop depend on f, which PriorSample does not allow. "
                "Use BoundedNorm, or set learning to False from the start."
            )
        share = self.delta if component is None else self.delta / 2
        return bayesian_bound(law.model, domain, share, component=component)


Belief = BoundedNorm | PriorSample
