"""A fleet's topics. Each direction of each link has its own, so only neighbours are heard."""

from gp_control_msgs import msg
from rclpy.qos import DurabilityPolicy, QoSProfile

from gp_control.cooperative.signals import Command, Gossip, Motion
from gp_control_ros.fleet_graph import AGENT
from gp_control_ros.topics import COMMANDS, JOINT_STATES, Topic

# Kept for a listener that DDS has not matched yet, who in lockstep would wait for ever.
_RECENT = QoSProfile(depth=4, durability=DurabilityPolicy.TRANSIENT_LOCAL)

LEADER_MOTION = Topic("leader/motion", msg.Motion, _RECENT, Motion)


def state(agent: int) -> Topic:
    return Topic(f"{AGENT}{agent}/state", msg.Motion, JOINT_STATES.qos, Motion)


def command(agent: int) -> Topic:
    return Topic(f"{AGENT}{agent}/command", msg.AgentCommand, COMMANDS.qos, Command)


def gossip(sender: int, receiver: int) -> Topic:
    return Topic(f"{AGENT}{sender}/to_{AGENT}{receiver}", msg.Gossip, _RECENT, Gossip)
