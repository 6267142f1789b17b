"""Prints the compiled functions that gain a signature once a controller is running."""

import gc

from numba.core.dispatcher import Dispatcher

from gp_control import Trajectory
from gp_control.config import Config
from gp_control.simulation.loop import Scenario


def signatures():
    functions = (item for item in gc.get_objects() if type(item).__mro__.count(Dispatcher))
    return {(f.__name__, str(types)) for f in functions for types in f.signatures}


changes = {"learner.leaf_size": 20, "plant.payload_times": [3.0], "plant.payload_masses": [3.0]}
scenario = Scenario(Config.load("two_link").updated(changes), laps=1)
controller = scenario.learning_controller()
before = signatures()
for tick in scenario.drive(controller.step):
    if tick % 200 == 0:
        controller.certify()
    if tick == 5000:
        controller.follow(Trajectory.hold(scenario.plant.position))
    if tick == 5900:
        controller.controller.stop("The end.")
controller.controller.support_torque()
print(sorted(signatures() - before))
