"""How saving, loading and `Residency.step` scale with the size of the model."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from gpytorch.kernels import RBFKernel

from gp_control import LoGGP
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.model_file import read_model, write_model
from gp_control.storage.residency import Residency
from gp_control.storage.settings import StorageSettings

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


def seconds(function, *arguments):
    start = perf_counter()
    function(*arguments)
    return perf_counter() - start


def step_seconds(model, store):
    """The median step while the tube moves along the first input, once the rest is stored."""
    residency, now, times = Residency(StorageSettings(), 1.3), 0.0, []

    def reachable(duration):
        lower, upper = np.zeros((32, INPUTS)), np.full((32, INPUTS), 0.01)
        edges = 0.2 * (now + np.linspace(0, duration, 33))
        lower[:, 0], upper[:, 0] = edges[:-1], edges[1:]
        return lower, upper

    while len(times) < 500:
        now += 0.04
        start = perf_counter()
        request = residency.step(now, model, reachable)
        if len(model.resident_ids()) < 32:
            times.append(perf_counter() - start)
        if request:
            residency.receive(store.exchange(request))
    return np.median(times)


def main():
    for samples in (10_000, 100_000, 1_000_000):
        model = learned(samples)
        with TemporaryDirectory() as folder, LeafStore(Path(folder, "leaves")) as store:
            path = Path(folder, "model")
            save, load = seconds(model.save, path), seconds(LoGGP.load, path)
            write, read = seconds(write_model, path, model.state()), seconds(read_model, path)
            print(
                f"{len(model)} samples, {len(model.leaves)} leaves, "
                f"{path.stat().st_size / 1e6:.0f} MB: save {save:.2f} s (file alone {write:.2f}), "
                f"load {load:.2f} s (file alone {read:.2f}), "
                f"Residency.step {1e6 * step_seconds(model, store):.0f} µs"
            )


if __name__ == "__main__":
    main()
