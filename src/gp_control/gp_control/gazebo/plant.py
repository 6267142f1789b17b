"""The plant with Gazebo's physics in place of the built-in integrator."""

from dataclasses import replace

from gp_control.arrays import Array
from gp_control.control.robot import Robot
from gp_control.control.trajectory import Trajectory
from gp_control.errors import InputError
from gp_control.gazebo.description import gazebo_description
from gp_control.gazebo.settings import GazeboSettings
from gp_control.gazebo.world import World
from gp_control.simulation.integrator import POSITION, subtract_springs
from gp_control.simulation.plant import Plant, payload_ball
from gp_control.simulation.settings import PlantSettings


class GazeboPlant(Plant):
    """Gazebo computes the bodies, the payload, and the joints' friction, damping and end stops.

    Cables, springs and pushes reach it as joint torques; noise and delay are the plant's.
    `robot` has its rotors as flywheels. Friction always sticks.
    """

    def __init__(
        self,
        robot: Robot,
        settings: PlantSettings,
        reference: Trajectory,
        rate: float,
        gazebo: GazeboSettings,
    ) -> None:
        check_settings(settings)
        self._world: World | None = None
        super().__init__(robot, replace(settings, armature=0.0), reference, rate)
        friction, damping = self.joint_table["coulomb"], self.joint_table["viscous"]
        payload = payload_ball(0.0 if settings.perfect else settings.payload)
        urdf = gazebo_description(self.body, friction, damping, payload)
        step = 1 / (rate * self._substeps)
        self._world = World(gazebo, urdf, robot.joints, self._state[:2], step)

    def _integrate(self, torque: Array, state: Array) -> None:
        for _ in range(self._substeps):
            applied = torque.copy()
            subtract_springs(self.joint_table, state[POSITION], applied)
            if self._world:  # Not while the constructor has this compiled.
                state[:2] = self._world.step(applied)


def check_settings(settings: PlantSettings) -> None:
    """Refuse what Gazebo would silently leave out."""
    for name in ("payload_times", "breakaway"):
        if getattr(settings, name):
            raise InputError(
                f"Gazebo cannot simulate plant.{name}. Leave it out, or turn gazebo.enabled off."
            )
