"""Event-triggered learning on the loaded arm, against 50 Hz and even spreads of as many samples.

python benchmarks/sampling_triggers.py
"""

import numpy as np

from gp_control.config import Config
from gp_control.control.triggers import TimeTrigger
from gp_control.report.summary import summarise
from gp_control.simulation.loop import Scenario, record_certificates

LAPS = 5


class EvenPace(TimeTrigger):
    """Keeps the first sample, and a fixed share of the rest."""

    def __init__(self, share):
        self._share, self._credit = share, 1.0

    def offer(self, sample, *_):
        due = self._credit >= 1
        self._credit += self._share - due
        return [sample] if due else []


def measure(config, trigger=None):
    """Samples seen and kept, then each lap's RMS error and the last one's radius in mrad."""
    scenario = Scenario(config, LAPS)
    controller, run = scenario.learning_controller(), scenario.run
    learner = controller.learner
    learner.trigger = trigger or learner.trigger
    for tick in scenario.drive(controller.step):
        if tick % 250 == 0 or controller.withdrawals:
            record_certificates(controller, run, float(run.times[tick]))
    summary = summarise(run, None)
    print(learner.trigger.status(), f"{summary.valid_share:.0%} certified,", summary.exits)
    errors = [*(lap.rms for lap in summary.laps), max(summary.laps[-1].median_radius)]
    return np.array([learner.samples_seen, len(learner.model), *1e3 * np.array(errors)])


def compare(config):
    events = measure(config.updated({"learner.trigger": "event"}))
    seen, kept = events[:2]
    window = round(LAPS * config.reference.lap / kept, 3)
    return {
        "events": events,
        "50 Hz": measure(config.updated({"learner.window": 0.02})),
        "as many as events, evenly": measure(config, EvenPace(kept / seen)),
        "as many, from longer windows": measure(config.updated({"learner.window": window})),
    }


def main():
    plants = [compare(Config.load("arm").updated({"plant.seed": seed})) for seed in range(3)]
    print("\n| Sampling | Kept | RMS in lap 1, mrad | 2 | 3 | 4 | 5 | Widest radius in lap 5 |")
    print("|---" * 8 + "|")
    for title in plants[0]:
        _, kept, *errors = np.mean([plant[title] for plant in plants], axis=0)
        print(f"| {title} | {kept:.0f} |", " | ".join(f"{error:#.3g}" for error in errors), "|")


if __name__ == "__main__":
    main()
