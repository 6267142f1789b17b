"""Section 5.1.6: each row of a data set is predicted, and then learned."""

from pathlib import Path
from time import thread_time
from typing import Any
from zipfile import BadZipFile

import numpy as np

from gp_control.arrays import Array, finite
from gp_control.control.prior import squared_exponential
from gp_control.errors import FileError
from gp_control.regression.loggp import LoGGP
from gp_control.reproduce.result import Figure, Plot, Result
from gp_control.reproduce.spectrum import SparseSpectrum

FIRST_ROWS = 1000
PRIOR = ("lengthscales", "signal_std", "noise_std")
MEASURES = ("SMSE", "MSLL", "prediction, µs", "update, µs")
METHODS: dict[str, tuple[dict[str, Any] | None, tuple[str, ...]]] = {
    "MoE": ({"recipe": True}, ("0.0313", "−1.87", "120", "170")),
    "gPoE": ({"recipe": True, "aggregation": "gpoe"}, ("0.0303", "−1.88")),
    "rBCM": ({"recipe": True, "aggregation": "rbcm"}, ("0.0307", "−1.89")),
    "ISSGP": (None, ("0.0309", "−1.68", "170", "1600")),
    "default LoGGP": ({}, ("not run",) * 4),
}
"""Each one's options for `LoGGP`, and its `MEASURES` on SARCOS in Tables 5.1 and 5.2."""
NOTES = {
    "MoE: SMSE": "The thesis's column is for 44,484 rows of SARCOS. With fewer rows a local model "
    "has fewer neighbours, and loses more than the global ISSGP.",
    "MoE: prediction, µs": "Compiled code against MATLAB, on other hardware.",
}


def run(seed: int, data: Path) -> Result:
    """`data` is an .npz file with `inputs` and `targets`, and optionally the `PRIOR`."""
    inputs, targets, (lengthscales, signal_std, noise_std) = _read(data)
    kernel = squared_exponential(signal_std, lengthscales, range(len(lengthscales)))
    truth = targets[FIRST_ROWS:]
    counts = np.arange(1, len(truth) + 1)
    plots = [Plot(f"Figure 5.4: {name}", "samples", name, {}, log="") for name in MEASURES[:2]]
    figures = []
    for name, (options, printed) in METHODS.items():
        model: LoGGP | SparseSpectrum = (
            SparseSpectrum(lengthscales, signal_std, noise_std, seed=seed)
            if options is None
            else LoGGP(kernel, noise_std, seed=seed, **options)
        )
        mean, variance, *seconds = _stream(model, inputs, targets)
        squared, variance = (mean - truth) ** 2, variance + noise_std**2
        losses = (
            squared / truth.var(),
            (np.log(variance / truth.var()) + squared / variance - 1) / 2,
        )
        for plot, loss in zip(plots, losses, strict=True):
            plot.curves[name] = FIRST_ROWS + counts[100:], (loss.cumsum() / counts)[100:]
        values = np.mean([*losses, *(1e6 * part for part in seconds)], axis=1)
        for measure, thesis, ours in zip(MEASURES, printed, values, strict=False):
            figures.append(Figure(full := f"{name}: {measure}", thesis, ours, NOTES.get(full, "")))
    setting = f"""The first target of {data.name}: {len(inputs):,} rows of {inputs.shape[1]} inputs,
    one run. The thesis's values are for 44,484 rows of SARCOS in MATLAB, so errors compare only on
    those rows, and times only as ratios. MoE, gPoE and rBCM grow the tree as the thesis does."""
    return Result(plots, figures, setting)


def _stream(model: LoGGP | SparseSpectrum, inputs: Array, targets: Array) -> Array:
    """After the first rows: means, variances, and processor times to predict and to add."""
    rows = []
    for z, y in zip(inputs, targets.tolist(), strict=True):
        start = thread_time()
        prediction = model.predict(z)
        middle = thread_time()
        model.add(z, y)
        end = thread_time()
        rows.append([*np.ravel(prediction), middle - start, end - middle])
    return np.transpose(rows[FIRST_ROWS:])


def _read(path: Path) -> tuple[Array, Array, tuple[Array, float, float]]:
    try:
        with np.load(path) as file:
            inputs, targets = (finite(name, file[name]) for name in ("inputs", "targets"))
            prior = [finite(name, file[name]) for name in PRIOR if name in file]
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile) as error:
        raise FileError(f"{path} is no .npz file of inputs and targets: {error}") from None
    if inputs.ndim != 2 or targets.shape[:1] != inputs.shape[:1] or len(inputs) < 2 * FIRST_ROWS:
        raise FileError(f"{path} needs {2 * FIRST_ROWS} or more rows of inputs, and a target each.")
    targets, width = targets.reshape(len(inputs), -1)[:, 0], inputs.shape[1]
    if not targets[:FIRST_ROWS].std() or not targets[FIRST_ROWS:].std():
        raise FileError(f"The first target in {path} does not vary.")
    if not prior:
        return inputs, targets, _fitted(inputs[:FIRST_ROWS], targets[:FIRST_ROWS])
    if [part.shape for part in prior] != [(width,), (), ()] or min(map(np.min, prior)) <= 0:
        raise FileError(
            f"{path} needs {width} lengthscales, signal_std and noise_std, all above 0."
        )
    return inputs, targets, (prior[0], float(prior[1]), float(prior[2]))


def _fitted(inputs: Array, targets: Array) -> tuple[Array, float, float]:
    size, width = np.sqrt(np.mean(targets**2)), inputs.shape[1]
    lengths = np.sqrt(width) * np.where(inputs.std(axis=0) > 0, inputs.std(axis=0), 1.0)
    kernel = squared_exponential(size, lengths, range(width))
    model = LoGGP(kernel, 0.2 * targets.std(), leaf_size=250, redundancy=0.0)
    model.add(inputs, targets)
    model.fit()
    (kernel,) = model.kernels
    lengths = kernel.base_kernel.lengthscale.detach().numpy().ravel()
    return lengths, kernel.outputscale.item() ** 0.5, model.settings.noise_std[0]
