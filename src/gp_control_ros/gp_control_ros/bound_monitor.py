"""The monitor node: ticks and model error in; certificates, markers and diagnostics out."""

from math import inf
from time import monotonic

import numpy as np
from gp_control_msgs import msg
from gp_control_msgs.srv import Certify, JudgeModel
from rclpy.client import Client
from rclpy.executors import Executor
from std_msgs.msg import Header

from gp_control.arrays import per_joint
from gp_control.control.monitor import Monitor
from gp_control.control.signals import Certificate, ModelError, Ticks
from gp_control.errors import GpControlError, InputError
from gp_control_ros import topics
from gp_control_ros.conversion import doubles, from_message, pack_trajectory, to_message, to_stamp
from gp_control_ros.joint_messages import read_trajectory, trajectory_columns
from gp_control_ros.markers import caption_position, tube_markers
from gp_control_ros.node import DIAGNOSTICS_PERIOD, OK, WARN, Health, ReportingNode
from gp_control_ros.ros_parameters import declare
from gp_control_ros.topics import BATCH_RATE, is_due
from gp_control_ros.waiting import Waiter

MARKER_RATE = 10.0
LEARNER_TIMEOUT = 120.0  # s


class MonitorNode(ReportingNode):
    """Checks every batch of ticks, and certifies once it has caught up with them."""

    def __init__(self) -> None:
        super().__init__("bound_monitor")
        config = self.config
        self._robot = robot = self.build_robot()
        declare(self, (config.robot, config.wearer, config.control, config.monitor, self.settings))
        self._monitor = Monitor(robot, config.control, config.monitor)
        self._frame, self._caption_at = robot.root, caption_position(robot)
        self._patience = self.settings.state_timeout + 2 / BATCH_RATE
        self._time = self._done = -inf  # on the states' clock
        self._heard_at, self._published_at = inf, monotonic()  # on the steady clock
        self._plan_id = 0
        self._latest = self._monitor.certify()
        self._withdrawn = False
        self._pose = np.zeros(len(robot.joints))
        self._waiter = Waiter(self)
        self._learner: Client = self.create_client(JudgeModel, topics.JUDGE_MODEL)

        self._send_certificate = self.sender(topics.CERTIFICATE)
        markers = topics.MARKERS
        self._markers = self.create_publisher(markers.message_type, markers.name, markers.qos)
        self.listen(topics.REFERENCE, self._monitor.follow)
        self.listen(topics.MODEL_ERROR, self._on_model_error)
        self.listen(topics.TICKS, self._on_ticks)
        self._waiter.serve(Certify, topics.CERTIFY, self._on_certify)
        self.every(min(self._patience / 4, DIAGNOSTICS_PERIOD), self._watch_ticks)

    def run(self, executor: Executor) -> None:
        super().run(executor)
        self._publish(self._monitor.refuse("The bound monitor has shut down.", 0.0))

    def health(self) -> Health:
        certificate = self._latest
        if not certificate.valid:
            return Health(WARN, f"No certificate. {certificate.reason}", {})
        radii = certificate.position_radius.max(axis=0)
        named = [
            *zip(self._robot.joints, radii, strict=True),
            ("hand", max(certificate.hand_radius)),
        ]
        values = {f"radius of {name}": f"{radius:.3g}" for name, radius in named}
        return Health(OK, "The certificate is valid.", values)

    def _on_model_error(self, model_error: ModelError) -> None:
        if withdrawal := self._monitor.update(model_error):
            self._publish(withdrawal)
        self._plan_id = model_error.plan_id
        self.report_progress(self._done, self._plan_id)

    def _on_ticks(self, ticks: Ticks) -> None:
        self._time, self._heard_at = float(ticks.times[-1]), monotonic()
        self._pose = ticks.positions[-1]
        if withdrawal := self._monitor.observe(ticks):
            self._withdrawn = True
            self._publish(withdrawal)
        self.after_backlog(self._on_caught_up)

    def _on_caught_up(self) -> None:
        if self._withdrawn or is_due(self._done, self._time, self.config.monitor.rate):
            self._withdrawn = False
            self._publish(self._certify())
        self._done = self._time
        self.report_progress(self._done, self._plan_id)

    async def _on_certify(self, request: Certify.Request) -> Certify.Response:
        try:
            return await self._verdict(request)
        except GpControlError as error:
            return Certify.Response(explanation=str(error), radius=inf)

    async def _verdict(self, request: Certify.Request) -> Certify.Response:
        robot, message = self._robot, request.trajectory
        message.header.stamp = to_stamp(0.0)
        trajectory = read_trajectory(message, robot.joints, 0.0, self._pose, robot.continuous)
        tolerance = per_joint("tolerance", np.squeeze(request.tolerance), robot.joints)
        tolerance = tolerance[trajectory_columns(message, robot.joints)]
        question = pack_trajectory(trajectory, JudgeModel.Request)
        answer = await self._waiter.ask(self._learner, question, LEARNER_TIMEOUT)
        if not answer.success:
            raise InputError(answer.message)
        model = from_message(ModelError, answer.model_error)
        verdict = await self._waiter.compute(
            lambda: self._monitor.assess(trajectory, model, tolerance)
        )
        response = to_message(
            verdict, Certify.Response, certificate=self._message(verdict.certificate)
        )
        response.explanation = f"{verdict.explanation} {answer.message}".strip()
        return response

    def _watch_ticks(self) -> None:
        """Withdraw when the ticks stop, and go on saying so for those who listen later."""
        waiting = self._silent() or self._time == -inf
        if waiting and (
            self._latest.valid or monotonic() - self._published_at > DIAGNOSTICS_PERIOD
        ):
            self._publish(self._certify())

    def _silent(self) -> bool:
        return monotonic() - self._heard_at > self._patience

    def _certify(self) -> Certificate:
        if self._silent():
            return self._monitor.refuse(f"No control step came for {self._patience:g} s.", 0.0)
        return self._monitor.certify()

    def _publish(self, certificate: Certificate) -> None:
        self._send_certificate(self._message(certificate))
        earlier, self._latest, self._published_at = self._latest, certificate, monotonic()
        changed = certificate.valid != earlier.valid
        if changed:
            self.report_health()
        stalled = certificate.issued == earlier.issued
        due = changed or stalled or is_due(earlier.issued, certificate.issued, MARKER_RATE)
        if due and self._markers.get_subscription_count():
            magnification = self.settings.tube_magnification
            tube = tube_markers(certificate, self._frame, magnification, self._caption_at)
            self._markers.publish(tube)

    def _message(self, certificate: Certificate) -> msg.Certificate:
        return to_message(
            certificate,
            msg.Certificate,
            header=Header(stamp=to_stamp(certificate.issued), frame_id=self._frame),
            joint_names=list(self._robot.joints),
            widest_radius=doubles(certificate.position_radius.max(axis=0)),
        )
