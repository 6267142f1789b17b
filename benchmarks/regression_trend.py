"""Times at a seven-joint arm's sizes: 21 inputs, 7 outputs, a trend of 90, a path at 40 Hz.

A cycle is one `add` and `predict_mean` at three points. The second half refits in the background.
"""

import gc
import time

import numpy as np
from regression_baselines import squared_exponential

from gp_control import LoGGP
from gp_control.regression.background import BackgroundFit

INPUTS, OUTPUTS, TREND, NOISE_STD, PERIOD = 21, 7, 90, 0.05, 0.025
RNG = np.random.default_rng(0)
RATES, PHASES = RNG.integers(1, 4, INPUTS) * 2 * np.pi / 6.01, RNG.uniform(0, 6, INPUTS)
MIXING, WEIGHTS = 0.3 * RNG.normal(size=(INPUTS, OUTPUTS * TREND)), RNG.normal(size=TREND)


def path(times):
    z = np.sin(times[:, None] * RATES + PHASES)
    return z, np.sin(z @ MIXING).reshape(-1, OUTPUTS, TREND)


def timed(call, *arguments):
    """Microseconds of this thread's processor time, so that other processes do not count."""
    start = time.thread_time()
    call(*arguments)
    return 1e6 * (time.thread_time() - start)


def cycle(model, count):
    """In microseconds."""
    z, features = path(PERIOD * (count + np.arange(3)))
    y = features[0] @ WEIGHTS + np.sin(2 * z[0, :OUTPUTS]) + NOISE_STD * RNG.normal(size=OUTPUTS)
    return timed(model.add, z[0], y, features[0], 0.0) + timed(model.predict_mean, z, features)


def summary(label, times):
    tail = np.percentile(times, [99, 99.9])
    print(f"  {label:34} mean {np.mean(times):4.0f} µs, 99 % {tail[0]:4.0f}, 99.9 % {tail[1]:4.0f}")


def measure(kernel):
    model = LoGGP(kernel, NOISE_STD, OUTPUTS, trend_size=TREND)
    cycles, local = [], []
    for count in range(4000):
        cycles.append(cycle(model, count))
        if count % 4 == 0:
            local.append(timed(model.predict_local, *path(PERIOD * count + 0.01 * np.arange(100))))
    summary("a cycle", cycles)
    print(f"  predict_local on the next second   {np.mean(local) / 100:.1f} µs a point")
    cycles, steps = [], []
    with BackgroundFit(model, leaves=4, iterations=15) as refit:
        refit.start()
        while refit.busy:
            noise_std = list(model.settings.noise_std)
            duration = timed(refit.step)
            if noise_std == model.settings.noise_std:  # The fit has not arrived yet.
                time.sleep(1e-3)
            else:
                steps.append(duration)
                cycles.append(cycle(model, 4000 + len(cycles)))
    summary("a step of the refit", steps)
    summary("a cycle while the refit arrives", cycles)


def main():
    gc.disable()
    kernel = squared_exponential(np.full(INPUTS, 3.0), 1.0)
    for label, kernels in (("One kernel", kernel), ("Seven kernels", [kernel] * OUTPUTS)):
        print(label)
        measure(kernels)


if __name__ == "__main__":
    main()
