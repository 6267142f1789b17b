"""Event-triggered learning on the loaded arm, against 50 Hz and even spreads of as many samples.

python benchmarks/sampling_triggers.py [PLANTS]
"""

import sys

import numpy as np

from gp_control.config import Config
from gp_control.control.triggers import TimeTrigger
from gp_control.report.summary import summarise
from gp_control.simulation.loop import Scenario, record_certificates

LAPS, PLANTS, CERTIFY_EVERY = 5, 6, 500


class EvenPace(TimeTrigger):
    """Keeps the first sample, and a fixed share of the rest."""

    def __init__(self, share):
        self._share, self._credit = share, 1.0

    def offer(self, sample, *_):
        due = self._credit >= 1
        self._credit += self._share - due
        return [sample] if due else []


def measure(config, changes, share=None):
    """Samples seen and kept, then each lap's RMS error and the last one's radius in mrad."""
    scenario = Scenario(config.updated(changes), LAPS)
    controller, run = scenario.learning_controller(), scenario.run
    learner = controller.learner
    learner.trigger = EvenPace(share) if share else learner.trigger
    for tick in scenario.drive(controller.step):
        if tick % CERTIFY_EVERY == 0 or controller.withdrawals:
            record_certificates(controller, run, float(run.times[tick]))
    summary = summarise(run, None)
    if status := learner.trigger.status():
        print(status, f"{summary.valid_share:.0%} certified,", summary.exits, flush=True)
    errors = [*(lap.rms for lap in summary.laps), max(summary.laps[-1].median_radius)]
    return np.array([learner.samples_seen, len(learner.model), *1e3 * np.array(errors)])


def compare(config):
    """Even spreads get each length that an event's sample can have, and all of the time."""
    events = measure(config, {"learner.trigger": "event"})
    seen, kept = events[:2]
    rows = {"events": events, "50 Hz": measure(config, {"learner.window": 0.02})}
    for count in (1, 2, 3):
        window = count * config.learner.window
        even = measure(config, {"learner.window": window}, count * kept / seen)
        rows[f"as many, evenly, of {1e3 * window:.0f} ms"] = even
    window = round(LAPS * config.reference.lap / kept, 3)
    return rows | {"as many, end to end": measure(config, {"learner.window": window})}


def main(count):
    plants = [compare(Config.load("arm").updated({"plant.seed": seed})) for seed in range(count)]
    last = {title: np.array([plant[title][-2] for plant in plants]) for title in plants[0]}
    print("\n| Sampling | Kept | RMS in lap 1, mrad | 2 | 3 | 4 | 5 | Radius | Events lead |")
    print("|---" * 9 + "|")
    for title in last:
        _, kept, *errors = np.mean([plant[title] for plant in plants], axis=0)
        lead = "" if title == "events" else f"{np.sum(last['events'] < last[title])} of {count}"
        cells = title, f"{kept:.0f}", *(f"{error:#.3g}" for error in errors), lead
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else PLANTS)
