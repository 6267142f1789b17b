"""The closed loop in one process: the objects of the nodes, wired by calls. Repeatable."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from logging import getLogger
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from gp_control.arrays import Array
from gp_control.config import Config
from gp_control.control.controller import Controller
from gp_control.control.episodes import judge_episodes
from gp_control.control.signals import Certificate
from gp_control.errors import InputError
from gp_control.gazebo.plant import GazeboPlant
from gp_control.simulation.lead_in import LeadIn
from gp_control.simulation.plant import Plant
from gp_control.simulation.references import build_reference
from gp_control.simulation.run import MemoryUse, Run
from gp_control.storage.leaf_store import LeafStore
from gp_control.storage.residency import Residency
from gp_control.storage.settings import StorageSettings

if TYPE_CHECKING:
    from gp_control.control.learning_controller import LearningController

MAX_TICKS = 20_000_000
PROGRESS_PERIOD = 0.25  # s

ShowProgress = Callable[[float, float, Certificate | None], None]
"""Is told the time, the recent RMS error and the newest certificate."""


class Scenario:
    """A configuration's robot, reference and plant, and the record of driving them.

    Attributes:
        run: Filled as `drive` goes on.
        lead_in: To be driven first, if the plant starts `at_rest` and not on the reference.
    """

    def __init__(self, config: Config, laps: float, *, at_rest: bool = False) -> None:
        rate, lap = config.control.rate, config.reference.lap
        if not 1 <= laps * lap * rate <= MAX_TICKS:
            raise InputError(
                f"{laps:g} laps cannot be recorded. Give from {1 / (lap * rate):.2g} "
                f"to {MAX_TICKS / (lap * rate):.0f}."
            )
        self.config, self.robot = config, config.build_robot()
        self.reference = build_reference(self.robot, config.reference)
        self.lead_in = LeadIn(self.robot, self.reference) if at_rest else None
        start = self.lead_in.hold if self.lead_in else self.reference
        setup = self.robot, config.plant, start, rate
        self.plant = GazeboPlant(*setup, config.gazebo) if config.gazebo.enabled else Plant(*setup)
        times = np.arange(round(laps * lap * rate)) / rate
        targets = self.reference.sample(times)[0].copy()
        name = Path(config.robot.urdf).name.split(".")[0]
        self.run = Run(name, self.robot, rate, lap, times, np.full_like(targets, np.nan), targets)
        self.run.step_seconds = np.full(len(times), np.nan)

    def learning_controller(self) -> "LearningController":
        """A new controller with the configuration's settings, on this reference."""
        # It brings in torch, which takes seconds: wrong parameters are reported before that.
        from gp_control.control.learning_controller import LearningController

        config = self.config
        return LearningController(
            self.robot,
            self.reference,
            control=config.control,
            learner=config.learner,
            monitor=config.monitor,
        )

    def drive(self, step: Callable[[float, Array, Array | None], Array]) -> Iterator[int]:
        """Close the loop with `step`, and yield each tick's number after its command."""
        plant, run = self.plant, self.run
        for tick, t in enumerate(run.times.tolist()):
            run.positions[tick] = plant.position
            q, v = plant.measure()
            start = perf_counter()
            torque = step(t, q, v)
            run.step_seconds[tick] = perf_counter() - start
            plant.step(torque)
            yield tick
        run.missed_ticks = run.times[run.step_seconds > 1 / run.rate]


def simulate_baseline(config: Config, laps: float = 5) -> Run:
    """The same plant, noise, gains and limits with nothing learned."""
    scenario = Scenario(config, laps)
    controller = Controller(scenario.robot, config.control)
    controller.follow(scenario.reference)
    for _ in scenario.drive(controller.step):
        pass
    scenario.run.fault = controller.fault
    return scenario.run


def simulate(
    config: Config,
    laps: float = 5,
    progress: ShowProgress | None = None,
    *,
    model: Path | None = None,
    save_model: Path | None = None,
) -> Run:
    """Learn, certify at `monitor.rate`, and offload leaves, while following the reference.

    `model` is a model file to start from, and `save_model` one to write at the end. With a saved
    model, a `LeadIn` comes before the first lap.
    """
    if model and config.storage.model:
        raise InputError("Start from a model file or from storage.model, not from both.")
    scenario = Scenario(config, laps, at_rest=bool(model) or _is_stored(config.storage))
    controller = scenario.learning_controller()
    if model:
        controller.load(model)
    run = scenario.run
    certify_every = max(1, round(run.rate / config.monitor.rate))
    show_every = round(run.rate * PROGRESS_PERIOD)
    with _offloading(config, controller, save_model) as offload:
        for tick in scenario.lead_in.drive(scenario.plant, controller) if scenario.lead_in else ():
            if tick % certify_every == 0:
                offload(tick / run.rate)
        for tick in scenario.drive(controller.step):
            if tick % certify_every == 0 or controller.withdrawals:
                now = float(run.times[tick])
                offload(now)
                record_certificates(controller, run, now)
                if finding := judge_episodes(controller):
                    getLogger(__name__).warning(finding)
            if progress and (tick + 1) % show_every == 0:
                recent = slice(tick + 1 - show_every, tick + 1)
                errors = run.positions[recent] - run.reference_positions[recent]
                progress(scenario.plant.time, np.sqrt(np.mean(errors**2)), run.certificates[-1])
    run.fault = controller.fault
    return run


def record_certificates(controller: "LearningController", run: Run, now: float) -> None:
    """Certify, and add that, any withdrawals and the use of memory to the run."""
    certificate = controller.certify()
    published = [*controller.withdrawals, certificate]
    controller.withdrawals.clear()
    run.certificates += published
    run.arrivals += [now] * len(published)
    model, learner = controller.model, controller.learner
    sizes = learner.samples_seen, len(model), model.resident_samples, model.resident_bytes
    run.memory.append(MemoryUse(now, *sizes, learner.data_ratio))


def _is_stored(settings: StorageSettings) -> bool:
    if not settings.model:
        return False
    with LeafStore(settings.database_path) as store:
        return (settings.robot, settings.model) in [(m.robot, m.model) for m in store.models()]


@contextmanager
def _offloading(
    config: Config, controller: "LearningController", save_model: Path | None
) -> Iterator[Callable[[float], None]]:
    """Open the leaf store, and yield what moves leaves to and from it at a given time."""
    settings = config.storage
    residency = Residency(settings, config.monitor.horizon, controller.learner)
    with ExitStack() as stack:
        path = settings.database_path
        if not settings.enabled or not (settings.database or settings.model):
            path = Path(stack.enter_context(TemporaryDirectory(prefix="gp_control_")), path.name)
        store = stack.enter_context(LeafStore(path))

        def offload(now: float) -> None:
            if request := residency.step(now):
                residency.receive(store.exchange(request))

        try:
            yield offload
            if notice := residency.naming.notice or controller.learner.refusal:
                getLogger(__name__).warning(notice)
            if save_model:
                residency.recall(store.exchange)
                controller.save(save_model)
        finally:
            if (request := residency.finish()) and (error := store.exchange(request).error):
                getLogger(__name__).warning(error)
