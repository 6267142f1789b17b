"""Which name the learner's model is saved under, and which stored model it is to resume."""

from math import inf
from secrets import token_hex
from time import strftime
from typing import NamedTuple

from gp_control.errors import GpControlError
from gp_control.storage.messages import Reply, Request, check_name
from gp_control.storage.model_file import decode
from gp_control.storage.protocols import Learned, Learner

SHORT_LIVED = 15_000  # samples: ten minutes


class _Offer(NamedTuple):
    """A stored model that the learner is checking."""

    candidate: Learned
    first_id: int
    name: str
    version: int


class Naming:
    """Follows the learner through loading, saving and forgetting, and overwrites nothing unasked.

    A model that takes the place of a named one, because the plant has changed or a load was
    refused, is saved under that name with the date added. So that picking and placing does not
    fill the disk, the next such model takes the place of one that was short-lived.

    Attributes:
        name: What checkpoints are called, or empty for none.
        replace: Whether they may replace another model of that name.
        saving: Whether the store has yet to confirm a checkpoint that was asked for.
        saved: The name that the store has confirmed for the model in use, or empty.
        wanted: The model whose outline to ask for, or empty.
        resumes: The version of the stored model in use, until the store has handed it over.
        notice: What last went otherwise than the user had asked, or empty.
    """

    def __init__(self, name: str, learner: Learner) -> None:
        self._learner = learner
        self.name, self.replace, self.saved, self.wanted = "", False, "", name
        self.resumes, self.notice, self.saving = 0, "", False
        self._given, self._spare, self._starting = name, "", bool(name)
        self._spare_since = 0
        self._first_checkpoint = inf  # The first request to carry what is being saved.
        self._offer: _Offer | None = None

    @property
    def loading(self) -> bool:
        """Whether a stored model is on its way, or waits to be checked against the robot."""
        return bool(self.wanted or self._offer or self.resumes)

    @property
    def reloading(self) -> bool:
        """Whether a checkpoint now would outdate the model that is being loaded."""
        offered = self._offer.name if self._offer else ""
        return bool(self.resumes) or self.name in (self.wanted, offered)

    def load(self, name: str) -> None:
        """Go on with a stored model, if it fits the robot."""
        check_name("The model", name)
        self.wanted, self.notice = name, ""

    def save(self, name: str, *, replace: bool = False) -> None:
        """Save the model in use under this name from now on."""
        check_name("The model", name)
        self.name, self.replace, self.notice, self._starting = name, replace, "", False
        self.saving, self._spare, self._first_checkpoint = True, "", inf

    def note_checkpoint(self, sequence: int) -> None:
        """The request with this number is a checkpoint."""
        self._first_checkpoint = min(self._first_checkpoint, sequence)

    def watch(self, *, replaced: bool) -> None:
        """Look at the learner, which has `replaced` its model since the last call, or not."""
        learner, offer = self._learner, self._offer
        model = learner.model
        if offer and model is offer.candidate.model and model.first_id == offer.first_id:
            self.save(offer.name)
            self.saving = False
            self._given, self.resumes, self.saved, self._offer = offer.name, offer.version, "", None
            return
        if replaced:
            self.resumes, self.replace = 0, self.replace and self.name == self._spare
            if self.saved:
                self._step_aside(f"The model has been replaced, and {self.saved} stays as it was.")
            self.saved = ""
        if offer and learner.candidate is not offer.candidate:
            self._offer = None
            self._give_up(learner.refusal or f"{offer.name} was not loaded.")

    def take(self, request: Request, reply: Reply) -> None:
        """Act on the answer to a request."""
        if reply.place:
            if request.resumes == self.resumes != 0:
                self.saved, self.resumes = self.saved or self._given, 0
            if request.name:
                self._confirm(request.name, request.sequence)
        elif reply.refused and request.resumes:
            if request.resumes == self.resumes and self.name:  # Load it again, as it is now.
                self.wanted, self.name, self._starting = self.name, "", True
        elif reply.refused and request.name and request.name == self.name:
            self._decline(reply.error)
        if request.load and request.load == self.wanted and (reply.outline or not reply.error):
            self.wanted = ""
            self._open(request.load, reply)

    def _confirm(self, name: str, sequence: int) -> None:
        self.saved = name
        if name == self.name and sequence >= self._first_checkpoint:
            self.saving = self.replace = False
            if name != self._spare:
                self._given = name

    def _decline(self, reason: str) -> None:
        self.saving = False
        if self.saved and self.saved != self.name:
            self.name, self.replace, self.notice = self.saved, False, reason
        elif self._given:
            self._step_aside(reason)
        else:
            self.name, self.notice = "", reason

    def _open(self, name: str, reply: Reply) -> None:
        if not reply.outline and self._starting and name == self._given:
            self.save(name)
        elif not reply.outline:
            self._give_up(f"There is no stored model {name}.")
        else:
            try:
                self._learner.load_state(decode(reply.outline, name, self._learner.robot))
            except GpControlError as error:
                self._give_up(str(error))
            else:
                candidate = self._learner.candidate
                assert candidate
                self._offer = _Offer(candidate, candidate.model.first_id, name, reply.version)

    def _give_up(self, reason: str) -> None:
        self.notice = reason
        if self._starting:
            self._step_aside(reason)

    def _step_aside(self, reason: str) -> None:
        seen = self._learner.samples_seen
        self.replace = "" != self._spare == self.saved and seen - self._spare_since < SHORT_LIVED
        if not self.replace:
            self._spare = f"{self._given[:45]}.{strftime('%Y%m%d-%H%M')}-{token_hex(2)}"
        self.name, self._spare_since, self.resumes = self._spare, seen, 0
        self.saving, self._starting = True, False
        self.notice = f"{reason} What is learned now is saved as {self.name}."
