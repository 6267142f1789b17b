"""The time of one `predict` and one `add`, beside the thesis's recipe in NumPy and GPyTorch.

21 inputs, leaves of 100, mean and variance, through the public calls, splits included. Each new
sample is predicted and then added (thesis 5.1.6). Every figure is the median over fresh rounds.
Calls during which another process took the core are left out, for every contender alike. Needs
about 3 GB of memory.
"""

import gc
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from regression_baselines import GpytorchLeaf, NumpyLoGGP, OnePerOutput, squared_exponential

from gp_control import LoGGP

INPUTS, NOISE_STD, ROUNDS, CALLS = 21, 0.1, 5, 5000
PRIOR = np.full(INPUTS, 4.0), 1.0
KERNEL = squared_exponential(*PRIOR)


def stream(count, outputs=1, drift=0.0):
    """Standard normal inputs, whose centre moves by up to `drift` a sample."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(count, INPUTS))
    z += drift * np.arange(count)[:, None] * np.linspace(0, 1, INPUTS)
    return z, np.sin(z[:, :outputs]) + NOISE_STD * rng.normal(size=(count, outputs))


def as_samples(z, y):
    return list(zip(z, y[:, 0].tolist() if y.shape[1] == 1 else y, strict=True))


def preemptions():
    """How often another process has taken this thread's core."""
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nivcsw


def time_calls(model, samples):
    """Microseconds: mean predict, mean add, median add, and the slowest add in a thousand."""
    clock, stamps = time.perf_counter_ns, []
    for z, y in samples:
        before = preemptions()
        start = clock()
        model.predict(z)
        middle = clock()
        model.add(z, y)
        end = clock()
        if preemptions() == before:
            stamps += start, middle, end
    predict, add = np.diff(np.reshape(stamps, (-1, 3))).T / 1000
    return predict.mean(), add.mean(), np.median(add), np.percentile(add, 99.9)


def after_10_000(make_model, outputs=1, drift=0.0):
    samples, rounds = as_samples(*stream(10_000 + CALLS, outputs, drift)), []
    for _ in range(ROUNDS):
        model = make_model()
        for z, y in samples[:10_000]:
            model.add(z, y)
        rounds.append(time_calls(model, samples[10_000:]))
    return np.median(rounds, axis=0)


def report(label, times, baseline):
    predict, add, median, slowest = times
    print(
        f"  {label:26} predict {predict:7.1f} µs ({baseline[0] / predict:5.2f}×)"
        f"   add {add:7.1f} µs ({baseline[1] / add:5.2f}×)"
        f"   slowest add in 1,000: {slowest / median:.0f}× the median"
    )


def side_by_side():
    print("One output, after 10,000 samples (in brackets: how much faster than NumPy)")
    numpy = after_10_000(lambda: NumpyLoGGP(*PRIOR, NOISE_STD))
    report("the recipe in NumPy", numpy, numpy)
    z, y = stream(272)
    leaf = GpytorchLeaf(KERNEL, NOISE_STD, z[:72], y[:72, 0])
    report("GPyTorch, one leaf of 72", time_calls(leaf, as_samples(z[72:], y[72:])), numpy)
    report("LoGGP", after_10_000(lambda: LoGGP(KERNEL, NOISE_STD)), numpy)
    report("LoGGP, recipe=True", after_10_000(lambda: LoGGP(KERNEL, NOISE_STD, recipe=True)), numpy)

    print("Seven outputs")
    numpy = after_10_000(lambda: OnePerOutput([NumpyLoGGP(*PRIOR, NOISE_STD) for _ in range(7)]), 7)
    report("the recipe in NumPy", numpy, numpy)
    report("LoGGP, one kernel", after_10_000(lambda: LoGGP(KERNEL, NOISE_STD, 7), 7), numpy)
    report(
        "LoGGP, seven kernels", after_10_000(lambda: LoGGP([KERNEL] * 7, NOISE_STD, 7), 7), numpy
    )


def resident_memory():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def a_million(label, drift):
    small = after_10_000(lambda: LoGGP(KERNEL, NOISE_STD), drift=drift)
    count = 1_000_000
    z, y = stream(count + ROUNDS * CALLS, drift=drift)
    gc.collect()
    model, memory = LoGGP(KERNEL, NOISE_STD), resident_memory()
    for start in range(0, count, 1000):
        model.add(z[start : start + 1000], y[start : start + 1000])
    memory, kept = resident_memory() - memory, len(model)
    rounds = np.split(np.arange(count, len(z)), ROUNDS)
    large = np.median([time_calls(model, as_samples(z[rows], y[rows])) for rows in rounds], axis=0)
    print(f"{label}: {kept:,} samples kept of {count:,}, {memory / count:.0f} bytes a sample")
    for i, call in enumerate(("predict", "add")):
        ratio = large[i] / small[i]
        print(f"  {call:8} {small[i]:.1f} µs at 10⁴, {large[i]:.1f} at 10⁶: {ratio:.1f}×")
    return model


def save_and_load(model):
    with tempfile.TemporaryDirectory() as folder:
        for label, call in (("saved", model.save), ("loaded", LoGGP.load)):
            start, used = time.perf_counter(), time.process_time()
            call(Path(folder, "model"))
            elapsed, used = time.perf_counter() - start, time.process_time() - used
            print(f"  {label} in {elapsed:.1f} s, {used:.1f} s of it on the processor")


def main():
    torch.set_num_threads(1)
    gc.disable()
    side_by_side()
    save_and_load(a_million("Shuffled", 0.0))
    a_million("Drifting", 0.01)


if __name__ == "__main__":
    main()
