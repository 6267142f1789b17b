"""The process behind `BackgroundFit`: a pickled job from its parent in, a pickled answer out."""

import pickle
import sys

import numpy as np
import torch
from gpytorch.kernels import Kernel

from gp_control.regression import fitting
from gp_control.regression.kernels import Lowered


def _path(kernel: Kernel, start: list, inputs: int, steps: int) -> list[tuple[list, Lowered]]:
    """Even steps from the raw parameters `start` to the kernel's own, each with its lowering."""
    end = [value.detach().clone() for value in fitting.coordinates(kernel)]
    fitting.set_raw_parameters(kernel, start)
    origin, path = [value.detach().clone() for value in fitting.coordinates(kernel)], []
    for step in range(1, steps + 1):
        fitting.move_to(kernel, [a.lerp(b, step / steps) for a, b in zip(origin, end, strict=True)])
        path.append((fitting.raw_parameters(kernel), Lowered.of(kernel, inputs)))
    return path


def main() -> None:
    torch.set_num_threads(1)
    answer, sys.stdout = sys.stdout.buffer, sys.stderr
    prior, options, starts, noise_std, samples, steps = pickle.load(sys.stdin.buffer)
    prior_kernels, prior_noise_std = pickle.loads(prior)
    kernels, levels = fitting.fit(prior_kernels, prior_noise_std, samples, *options)
    inputs = samples[0].inputs.shape[1]
    paths = [_path(*pair, inputs, steps) for pair in zip(kernels, starts, strict=True)]
    noise_path = np.geomspace(noise_std, levels * np.ones(len(noise_std)), steps + 1)[1:].tolist()
    # Each step is pickled on its own, so that the parent unpacks them one at a time.
    changes = [
        pickle.dumps((index, *path[step], noise_path[step]))
        for step in range(steps)
        for index, path in enumerate(paths)
    ]
    pickle.dump(changes, answer)


if __name__ == "__main__":
    main()
