"""A Gazebo world in processes of its own, which only this machine can reach."""

import os
import signal
import socket
import subprocess
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gp_control.arrays import Array
from gp_control.errors import GpControlError
from gp_control.gazebo.settings import GazeboSettings

PATIENCE = 120.0  # s for one step; the first includes Gazebo's start.

_WORLD = """<sdf version="1.10"><world name="gp_control">
  <physics name="lockstep" type="dart">
    <max_step_size>{step}</max_step_size><real_time_factor>0</real_time_factor>
  </physics>
  <gravity>0 0 -9.81</gravity>
  <plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
  <include><uri>{urdf}</uri></include>
  {scene}
</world></sdf>"""

_SCENE = """
  <plugin filename="gz-sim-scene-broadcaster-system" name="gz::sim::systems::SceneBroadcaster"/>
  <scene><ambient>0.6 0.6 0.6</ambient></scene>
  <light name="sun" type="directional"><direction>-0.5 0.3 -0.8</direction></light>
  <gui><plugin filename="MinimalScene" name="3D View">
    <gz-gui>
      <title>3D View</title>
      <property key="showTitleBar" type="bool">false</property>
      <property key="state" type="string">docked</property>
    </gz-gui>
    <engine>ogre2</engine><scene>scene</scene><camera_pose>1.2 -1.1 1.2 0 0.25 2.3</camera_pose>
  </plugin></gui>"""


class GazeboError(GpControlError):
    """Gazebo is not installed, or does not answer."""


def installation(settings: GazeboSettings) -> Path:
    """The folder of Gazebo's environment, once it is known that it can do what `settings` ask."""
    folder = Path(settings.folder).expanduser().resolve()
    if not (folder / "bin" / "gz").is_file():
        raise GazeboError(
            f"Gazebo is not installed in {folder}. Run `make gazebo` in a clone of the project, "
            "and work there or set gazebo.folder to its .gazebo."
        )
    if settings.window and not os.environ.get("DISPLAY"):
        raise GazeboError("Gazebo's window needs a DISPLAY. Set gazebo.window to false.")
    return folder


class World:
    """Steps the robot in `urdf` by `step` seconds at a time, from `start` (2, n): q and v.

    Gazebo ends with `close`, with this object, or with this process.
    """

    def __init__(
        self, settings: GazeboSettings, urdf: str, joints: Sequence[str], start: Array, step: float
    ) -> None:
        gazebo = installation(settings)
        self._resources = resources = ExitStack()
        self.close = weakref.finalize(self, resources.close)
        folder = Path(resources.enter_context(TemporaryDirectory(prefix="gp_control_gazebo_")))
        world, self._log = folder / "world.sdf", folder / "gazebo.log"
        robot, scene = folder / "robot.urdf", _SCENE if settings.window else ""
        world.write_text(_WORLD.format(step=step, urdf=robot, scene=scene), encoding="utf-8")
        robot.write_text(urdf, encoding="utf-8")
        self._environment = _environment(gazebo, folder)

        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        resources.enter_context(self._socket).settimeout(PATIENCE)
        with theirs:
            server = [Path(__file__).with_name("server.py"), world, str(theirs.fileno()), *joints]
            command = [gazebo / "bin" / "python", "-I", *server]
            group = self._spawn(command, process_group=0, pass_fds=[theirs.fileno()])
        self._socket.send(start.tobytes())
        if settings.window:
            self._spawn([gazebo / "bin" / "gz", "sim", "-g"], process_group=group)

    def step(self, torque: Array) -> Array:
        """Apply `torque` (n,) for one step, and return the new q and v (2, n)."""
        with suppress(OSError):
            self._socket.send(torque.tobytes())
            if answer := self._socket.recv(2 * torque.nbytes):
                return np.frombuffer(answer).reshape(2, -1)
        said = self._log.read_text(errors="replace").strip()[:1000]
        raise GazeboError(f"Gazebo has stopped answering. It said: {said or 'nothing.'}")

    def _spawn(self, command: Sequence[object], **options: Any) -> int:
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                [str(word) for word in command],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **options,
            )
        self._resources.callback(_end, process, os.getpgid(process.pid))
        return process.pid


def _end(process: subprocess.Popen, group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    process.wait()


def _environment(gazebo: Path, scratch: Path) -> dict[str, str]:
    """Loopback, a partition of its own, and none of the libraries of ROS or of another Gazebo."""
    kept = ("DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "GZ_SIM_RESOURCE_PATH")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "PATH": f"{gazebo / 'bin'}:{os.defpath}",
        "HOME": str(scratch),
        "OGRE2_RESOURCE_PATH": str(gazebo / "lib" / "OGRE-Next"),
        "GZ_IP": "127.0.0.1",
        "GZ_PARTITION": scratch.name,
    }
