"""Runs before the example of feedback linearisation, so that a mistake gives one message."""

from gp_control.errors import InputError
from gp_control.laws.joint import LinearisedJoint
from gp_control_ros.node import BaseNode


class LinearisationCheckNode(BaseNode):
    """Ends at once: with status 0 if the law can be built."""

    only_checks = True

    def __init__(self) -> None:
        super().__init__("linearisation_check")
        if not self.config.law.linearises:
            raise InputError("This launch needs control_law: feedback_linearisation in its config.")
        LinearisedJoint(self.config)
