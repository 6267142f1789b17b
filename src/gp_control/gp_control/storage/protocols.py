"""What storage needs of a learner. `control.learner.Learner` has it all."""

from typing import TYPE_CHECKING, Protocol

from gp_control.arrays import Array
from gp_control.storage.model_file import Arrays, NominalModel

if TYPE_CHECKING:
    from gp_control.regression.loggp import LoGGP


class Learned(Protocol):
    """A model, and its way into arrays and back."""

    @property
    def model(self) -> "LoGGP": ...

    def outline(self) -> Arrays: ...

    def export_leaf(self, leaf_id: int) -> Arrays: ...

    def restore(self, leaf_id: int, arrays: Arrays) -> None: ...


class Learner(Protocol):
    """The owner of a model."""

    model: "LoGGP"
    samples_seen: int
    refusal: str

    @property
    def robot(self) -> NominalModel: ...

    @property
    def learned(self) -> Learned: ...

    @property
    def candidate(self) -> Learned | None: ...

    @property
    def loading(self) -> bool: ...

    def load_state(self, arrays: Arrays) -> None: ...

    def reachable(self, duration: float) -> tuple[Array, Array] | None: ...
