"""A Gazebo server that takes one step for each torque it is sent.

This is a script for the Python of Gazebo's own environment, which has nothing else of ours:

    python server.py WORLD SOCKET JOINT...

SOCKET is an inherited descriptor. Messages are arrays of doubles. The first one in is the start
(q, v); after that, each torque is answered with the new (q, v). It ends when the socket closes,
and with it the process group that it leads.
"""

import os
import signal
import sys
from array import array
from socket import socket
from time import sleep
from typing import Any

from gz import common6, math8, sim9  # noqa: F401  The first two register types for the last.

ERRORS_ONLY = 1


class Stepper:
    """Gazebo's hook before each step of its physics."""

    def __init__(self, peer: socket, names: list[str]) -> None:
        self._peer, self._names = peer, names
        self._joints: list[Any] = []

    def __call__(self, info: Any, entities: Any) -> None:
        if info.paused:  # In the window. The torque waits, so the robot's time stands still too.
            sleep(0.02)
            return
        try:
            if self._joints:
                self._send_state(entities)
            else:
                self._start(entities)
            for joint, torque in zip(self._joints, self._receive(), strict=True):
                joint.set_force(entities, [torque])
        except (EOFError, RuntimeError, ConnectionError) as error:
            print(error, flush=True)
            os.killpg(os.getpid(), signal.SIGKILL)  # The window is in this group too.

    def _start(self, entities: Any) -> None:
        world = sim9.World(sim9.world_entity(entities))
        model = sim9.Model(world.model_by_name(entities, "robot"))
        self._joints = [sim9.Joint(model.joint_by_name(entities, name)) for name in self._names]
        start = self._receive()
        for j, joint in enumerate(self._joints):
            if not joint.valid(entities):
                raise RuntimeError(f"Gazebo has dropped the joint {self._names[j]}.")
            joint.enable_position_check(entities, True)
            joint.enable_velocity_check(entities, True)
            joint.reset_position(entities, [start[j]])
            joint.reset_velocity(entities, [start[len(self._joints) + j]])

    def _send_state(self, entities: Any) -> None:
        positions = [joint.position(entities) for joint in self._joints]
        if not all(positions):
            raise RuntimeError("Gazebo steps, but no physics moves the joints.")
        velocities = [joint.velocity(entities) for joint in self._joints]
        self._peer.send(array("d", [value[0] for value in positions + velocities]))

    def _receive(self) -> array:
        if not (message := self._peer.recv(16 * len(self._names))):
            raise EOFError
        return array("d", message)


if __name__ == "__main__":
    world_file, descriptor, *joint_names = sys.argv[1:]
    common6.set_verbosity(ERRORS_ONLY)
    fixture = sim9.TestFixture(world_file)
    fixture.on_pre_update(Stepper(socket(fileno=int(descriptor)), joint_names))
    fixture.finalize()
    fixture.server().run(True, 0, False)
