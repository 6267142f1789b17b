"""Section 6.3.4: the exoskeleton on its ellipse, with 4,000 samples of memory and four links."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gp_control.arrays import Array
from gp_control.config import Config
from gp_control.errors import GpControlError
from gp_control.report.coverage import error_sizes, find_exits
from gp_control.reproduce.result import Figure, Plot, Result
from gp_control.simulation.loop import Scenario, record_certificates, simulate_baseline
from gp_control.simulation.run import Run
from gp_control.simulation.wire import LINKS, Wire
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.model_file import encode_leaf
from gp_control.storage.residency import Residency

LAPS, BUDGET, CERTIFY_EVERY = 11, 4000, 0.4
STOPS = dict(zip(LINKS, ("44.67", "60.04", "never", "30.81"), strict=True))
"""When learning stops in Table 6.2, s."""
WHY_NO_STOP = """No link fills the memory here, so learning never stops: a full leaf passes over
samples that it already knows, and one ellipse soon brings nothing new."""
SETTING = """The project's own exoskeleton, controller and certificate, at the thesis's 100 samples
a second for 66 s. The thesis's exoskeleton is not published."""


def run(seed: int = 0, laps: int = LAPS) -> Result:
    config = Config.load("exoskeleton").updated({"learner.window": 0.01, "plant.seed": seed})
    runs, baseline = {}, _lap_errors(simulate_baseline(config, 2))[-1]
    runs["unlimited"], sample_bytes = _drive(config.updated({"storage.enabled": False}), laps)
    for name, (samples, delay) in LINKS.items():
        limited = config.updated({"storage.budget": BUDGET})
        runs[name], _ = _drive(limited, laps, delay, samples * sample_bytes)

    memory = Plot("Figure 6.18", "time, s", "samples in memory", {}, log="")
    tracking = Plot("Figure 6.19", "lap", "RMS error, rad", {})
    best, worst = _lap_errors(runs["unlimited"])[-1], 0.0
    figures = [
        Figure(
            "RMS error without learning, rad",
            "about 0.02",
            baseline,
            "Another robot, wearer and gains.",
        ),
        Figure("RMS error in the last lap, unlimited, rad", "significantly lower", best),
    ]
    seen, kept = runs["unlimited"].memory[-1][1:3]
    figures.append(Figure("share of the samples that is kept", "1", kept / seen))
    for name, driven in runs.items():
        exits = find_exits(driven, error_sizes(driven))[0]
        if exits.count or not exits.worst_ratio:
            raise GpControlError(f"With the link {name!r} no certificate is valid, or one fails.")
        worst = max(worst, exits.worst_ratio)
        time, resident = np.transpose([(use.time, use.samples_in_memory) for use in driven.memory])
        memory.curves[name] = time, resident
        tracking.curves[name] = 1 + np.arange(laps), (errors := _lap_errors(driven))
        if name in STOPS:
            stops = STOPS[name] != "never"
            told = f"{BUDGET} at {STOPS[name]} s" if stops else f"below {BUDGET}"
            note = WHY_NO_STOP if name == "low bandwidth" else ""
            figures.append(Figure(f"{name}: most samples in memory", told, resident.max(), note))
            told = "above 1" if stops else "1"
            figures.append(Figure(f"{name}: last lap's error / unlimited", told, errors[-1] / best))
    figures.append(Figure("largest error / certified radius", "not given", worst))
    return Result([memory, tracking], figures, SETTING)


def _lap_errors(run: Run) -> Array:
    ticks = round(run.lap * run.rate) * run.errors.shape[1]
    return np.sqrt(np.mean(run.errors.reshape(-1, ticks) ** 2, axis=1))


def _drive(
    config: Config, laps: int, delay: float = 0.0, bandwidth: float = np.inf
) -> tuple[Run, float]:
    """The run, and the bytes of a sample in a stored leaf. `bandwidth` is in bytes a second."""
    scenario, rate = Scenario(config, laps), config.control.rate
    controller, run = scenario.learning_controller(), scenario.run
    residency = Residency(config.storage, config.monitor.horizon, controller.learner)
    up, down = Wire(delay, bandwidth), Wire(delay, bandwidth)
    with TemporaryDirectory() as folder, LeafStore(Path(folder, "leaves")) as store:
        for tick in scenario.drive(controller.step):
            if tick % round(rate / config.monitor.rate):
                continue
            for _, reply in down.arrived(now := tick / rate):
                residency.receive(reply)
            if request := residency.step(now):
                up.send(now, request, request.put)
            for then, arrived in up.arrived(now):
                reply = store.exchange(arrived)
                down.send(then, reply, reply.leaves)
            if tick % round(rate * CERTIFY_EVERY) == 0:
                record_certificates(controller, run, now)
    leaf = controller.learner.learned.export_leaf(controller.model.resident_ids()[0])
    return run, len(encode_leaf(leaf)) / controller.model.leaf_size
