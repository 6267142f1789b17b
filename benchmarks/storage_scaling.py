"""A million samples of 21 inputs and 7 outputs: as a plain LoG-GP's file, and as an arm's model."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
from gpytorch.kernels import RBFKernel

from gp_control import LoGGP
from gp_control.config import Config
from gp_control.control.learner import Learner
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.model_file import write_model
from gp_control.storage.residency import Residency
from gp_control.storage.settings import StorageSettings
from gp_control.storage.transfer import export_model, import_model

INPUTS, OUTPUTS = 21, 7


def learned(samples):
    """Samples spread along the first input, 1,000 to a unit."""
    random = np.random.default_rng(0)
    inputs = random.uniform(0, 0.01, (samples, INPUTS))
    inputs[:, 0] = random.uniform(0, samples / 1000, samples)
    kernel = RBFKernel()
    kernel.lengthscale = 0.005
    model = LoGGP(kernel, 0.1, OUTPUTS)
    model.add(inputs, random.normal(size=(samples, OUTPUTS)))
    return model


def as_arm(model, learner):
    """The learner's state with the model's tree and samples. Learning them would take 11 hours."""
    state, grown = learner.state(), model.state()
    rows = len(grown["leaves.inputs"])
    for name, array in state.items():
        if name in ("leaves.friction", "leaves.extra_variance"):
            state[name] = np.ones((rows, array.shape[1]))
        elif name.startswith(("tree.", "leaves.")):
            state[name] = grown[name]
    return state


def timed(title, function, *arguments):
    wall, core = perf_counter(), process_time()
    result = function(*arguments)
    print(f"{title}: {process_time() - core:.2f} s on a core, {perf_counter() - wall:.2f} s in all")
    return result


def resume(store, learner):
    """All that precedes the check against the robot, and all that follows it."""
    residency = Residency(StorageSettings(model="arm"), 1.3, learner)
    residency.receive(store.exchange(residency.step(0.0)))
    residency.step(0.04)
    learner._end_check(learner._check)
    residency.step(0.08)
    return residency


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000_000)
    model = learned(parser.parse_args().samples)
    learner = Learner(Config.load("arm").build_robot())
    with TemporaryDirectory() as folder, LeafStore(Path(folder, "leaves")) as store:
        plain, arm = Path(folder, "plain"), Path(folder, "arm")
        timed("LoGGP.save", model.save, plain)
        timed("LoGGP.load", LoGGP.load, plain)
        print(f"{len(model)} samples, {len(model.leaves)} leaves, {plain.stat().st_size >> 20} MiB")
        write_model(arm, as_arm(model, learner), learner.robot)
        timed("import", import_model, store, "robot", "arm", arm)
        residency = timed("resume", resume, store, learner)
        assert len(learner.model) == len(model)
        assert timed("checkpoint", lambda: store.exchange(residency.finish())).place
        timed("export", export_model, store, "robot", "arm", arm)
        print(f"The arm's model is {arm.stat().st_size >> 20} MiB.")


if __name__ == "__main__":
    main()
