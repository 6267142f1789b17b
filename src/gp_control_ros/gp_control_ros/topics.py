"""Every topic's name, type and quality of service, and the beat that the nodes share."""

from math import floor, inf
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from gp_control_msgs import msg
from rcl_interfaces.msg import Log, ParameterEvent
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, LivelinessPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import MarkerArray

from gp_control.control import signals

BATCH_RATE = 100.0
"""Batches of ticks a second, on the clock of the joint states."""


def is_due(before: float, now: float, rate: float) -> bool:
    """Whether a multiple of 1 / `rate` lies after `before`, which may be -inf, and up to `now`."""
    return before == -inf or floor(before * rate + 1e-6) != floor(now * rate + 1e-6)


class Topic(NamedTuple):
    """A topic. With a `record`, nodes send and receive that class of the library."""

    name: str
    message_type: Any
    qos: QoSProfile
    record: Any = None


_NEWEST = QoSProfile(depth=1)
_EVERY = QoSProfile(depth=500)
_KEPT = QoSProfile(depth=500, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

JOINT_STATES = Topic(
    "joint_states", JointState, QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
)
COMMANDS = Topic("effort_controller/commands", Float64MultiArray, _NEWEST)
DESCRIPTION = Topic("robot_description", String, _LATCHED)
TRAJECTORY = Topic("controller/joint_trajectory", JointTrajectory, _NEWEST)
REFERENCE = Topic("controller/reference", msg.Reference, _LATCHED, signals.Reference)
TICKS = Topic("controller/ticks", msg.Ticks, _EVERY, signals.Ticks)
KEPT_TICKS = TICKS._replace(qos=_KEPT)
"""As they are sent: the last 5 s are kept for a recorder that is up, or is found, too late."""
COMPENSATION = Topic("gp_learner/compensation", msg.Compensation, _NEWEST, signals.Compensation)
MODEL_ERROR = Topic("gp_learner/model_error", msg.ModelError, _EVERY, signals.ModelError)
MEMORY = Topic("gp_learner/memory", msg.MemoryUse, _EVERY)
CERTIFICATE = Topic("bound_monitor/certificate", msg.Certificate, _EVERY)
MARKERS = Topic("bound_monitor/markers", MarkerArray, _NEWEST)
SCENE = Topic("viewer/markers", MarkerArray, _NEWEST)
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, QoSProfile(depth=10))
LOG = Topic("/rosout", Log, _EVERY)
PARAMETER_EVENTS = Topic("/parameter_events", ParameterEvent, _EVERY)

ENABLE = "controller/enable"
STOP = "controller/stop"
SHADOW = "controller/shadow"
FOLLOW = "controller/follow"
FOLLOW_CSV = "controller/follow_csv"
FOLLOW_HAND_CSV = "controller/follow_hand_csv"
FOLLOW_ACTION = "controller/follow_joint_trajectory"
JUDGE_MODEL = "gp_learner/judge_model"
CERTIFY = "bound_monitor/certify"
EXCHANGE = "data_manager/exchange"
LIST_MODELS = "data_manager/list_models"
DELETE_MODEL = "data_manager/delete_model"
SAVE_MODEL = "gp_learner/save_model"
LOAD_MODEL = "gp_learner/load_model"
RESET_MODEL = "gp_learner/reset_model"
PAUSE_LEARNING = "gp_learner/pause_learning"


def progress(node: str) -> Topic:
    """Where a node says how far it has got.

    DDS renews the lease from a thread of its own, so that a busy node differs from a dead one.
    """
    qos = QoSProfile(
        depth=1,
        durability=DurabilityPolicy.TRANSIENT_LOCAL,
        liveliness=LivelinessPolicy.AUTOMATIC,
        liveliness_lease_duration=Duration(seconds=3),
    )
    return Topic(f"{node}/progress", msg.Progress, qos)
