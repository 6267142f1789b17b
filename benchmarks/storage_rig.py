"""The closed loop on changing paths, with a leaf store behind a simulated link."""

from dataclasses import replace
from math import inf
from time import process_time

import numpy as np

from gp_control.simulation.loop import Scenario
from gp_control.simulation.references import build_reference
from gp_control.simulation.wire import Wire
from gp_control.storage.residency import Residency


class Rig:
    """Runs lap by lap. `delay` is one way, and `bandwidth` in bytes a second each way."""

    def __init__(self, config, store, delay=0.0, bandwidth=inf):
        self.config, self.store = config, store
        scenario = Scenario(config, 1)
        self.plant, self.reference = scenario.plant, scenario.reference
        self.controller = scenario.learning_controller()
        self.learner = self.controller.learner
        self.residency = Residency(config.storage, config.monitor.horizon, self.learner)
        self.up, self.down = Wire(delay, bandwidth), Wire(delay, bandwidth)
        self.most_samples = 0
        self.step_seconds = self.residency_seconds = 0.0  # on a core

    def change_path(self, seed):
        """A sum of sines with phases, size and centre of its own. Returns the trajectory."""
        random, settings = np.random.default_rng(seed), self.config.reference
        centre = np.add(settings.centre, random.uniform(-0.15, 0.15, len(settings.centre)))
        changes = {"seed": seed, "amplitude": random.uniform(0.25, 0.45), "centre": tuple(centre)}
        path = replace(settings, shape="sines", **changes)
        self.reference = build_reference(self.learner.robot, path)
        self.controller.follow(self.reference)

    def run(self, seconds):
        """Return the true errors (cycles, n), one row for each of the monitor's cycles."""
        plant, step, rate = self.plant, self.controller.step, self.config.monitor.rate
        times, positions = [], []
        for _ in range(round(seconds * rate)):
            times.append(plant.time)
            positions.append(plant.position.copy())
            start = process_time()
            for _ in range(round(plant.rate / rate)):
                plant.step(step(plant.time, *plant.measure()))
            self.step_seconds += process_time() - start
            self._offload(plant.time)
        return np.array(positions) - self.reference.sample(np.array(times))[0]

    def _offload(self, now):
        for _, reply in self.down.arrived(now):
            self.residency.receive(reply)
        start = process_time()
        request = self.residency.step(now)
        self.residency_seconds += process_time() - start
        self.most_samples = max(self.most_samples, self.learner.model.resident_samples)
        if request:
            self.up.send(now, request, request.put)
        for then, request in self.up.arrived(now):
            reply = self.store.exchange(request)
            self.down.send(then, reply, reply.leaves)


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))
