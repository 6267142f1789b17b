"""Accuracy on SARCOS and kin40k, against the thesis's recipe, by the protocol of its section 5.1.6.

The first 1,000 rows are added; each later row is predicted, then added. The folder holds
sarcos.npz and kin40k.npz, each with inputs, targets, lengthscales, signal_std and noise_std.
"""

import argparse
from pathlib import Path

import numpy as np
from regression_baselines import NumpyLoGGP, squared_exponential

from gp_control import LoGGP

FIRST_ROWS = 1000
SETTINGS = {
    "LoGGP": {},
    'aggregation="gpoe"': {"aggregation": "gpoe"},
    'aggregation="rbcm"': {"aggregation": "rbcm"},
    "overlap=1": {"overlap": 1.0},
    "recipe=True": {"recipe": True},
}


def scores(model, inputs, targets, noise_std):
    """The standardised mean squared error and the mean standardised log loss."""
    predictions = []
    for row, (z, y) in enumerate(zip(inputs, targets.tolist(), strict=True)):
        if row >= FIRST_ROWS:
            predictions.append(model.predict(z))
        model.add(z, y)
    mean, variance = np.reshape(predictions, (-1, 2)).T
    truth = targets[FIRST_ROWS:]
    squared, variance = (mean - truth) ** 2, variance + noise_std**2
    log_loss = 0.5 * np.mean(np.log(variance / truth.var()) + squared / variance - 1)
    return squared.mean() / truth.var(), log_loss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name in ("sarcos", "kin40k"):
        data = np.load(folder / f"{name}.npz")
        prior, noise_std = (data["lengthscales"], data["signal_std"]), float(data["noise_std"])
        stream = data["inputs"].astype(float), data["targets"][:, 0].astype(float), noise_std
        recipe = scores(NumpyLoGGP(*prior, noise_std), *stream)
        print(f"{name:24} SMSE    ratio  MSLL")
        print(f"  {'the recipe in NumPy':22} {recipe[0]:.4f}  1.00   {recipe[1]:.2f}")
        for label, options in SETTINGS.items():
            error, loss = scores(LoGGP(squared_exponential(*prior), noise_std, **options), *stream)
            print(f"  {label:22} {error:.4f}  {error / recipe[0]:.2f}   {loss:.2f}")


if __name__ == "__main__":
    main()
