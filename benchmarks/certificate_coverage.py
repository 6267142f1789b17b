"""Attack the energy tube, and count how often real certificates fail on plants from the prior.

    python benchmarks/certificate_coverage.py [--count 1000] [--seed 0]

Each tube is judged twice: as it is, and divided on purpose. The exit status is zero only if every
tube holds as often as it claims, and every divided one is caught.
"""

import argparse
from collections import Counter

import certificate_adversary as adversary
import numpy as np
from certificate_plants import Population
from certificate_trials import DELTAS, run_trial

from gp_control.config import Config

BATCH = 200  # plants that the adversary works on at once
# For each attack: its function, the share of plants on which it may win, and a divisor to catch.
ATTACKS = {
    "feedforward error": (lambda plants: adversary.worst_bias(plants, 0.0, 1.0), 0.0, 1.25),
    "first state": (lambda plants: adversary.worst_bias(plants, 1.0, 0.0), 0.0, 1.25),
    "both": (lambda plants: adversary.worst_bias(plants, 1.0, 1.0), 0.0, 1.25),
    "friction beyond its slopes": (adversary.worst_sticking, 0.0, 3),
    "friction's grip at rest": (adversary.worst_grip, 0.0, 3),
    "Gaussian model error": (lambda plants: adversary.worst_model_error(plants, 0.1), 0.1, 8),
    "sensor noise": (lambda plants: adversary.noise_alone(plants, 0.1), 0.1, 30),
}
# For each: its robot and `Population`, the seconds before its first certificate, its share of
# `--count`, and a divisor to catch.
POPULATIONS = {
    "two joints": ("two_link", {}, 1.0, 1.0, 10),
    "two joints, friction with ripple": ("two_link", {"ripple": True}, 1.0, 0.1, 10),
    "two joints that stick": ("two_link", {"sticks": True}, 2.5, 0.3, 10),
    "two joints that stick, and stop": ("two_link", {"sticks": True, "stops": True}, 3.5, 0.1, 10),
    "seven joints": ("arm", {"steepest": 250.0}, 7.5, 0.04, 20),
}


def attack(plants):
    """{attack: each plant's largest error over bound}, for the plants that get a bound."""
    found = {name: function(plants) for name, (function, _, _) in ATTACKS.items()}
    return {name: ratios[~np.isnan(ratios)] for name, ratios in found.items()}


def measure(name, plants, seed):
    """Run trials until so many `plants` have had a valid certificate whose assumptions they meet.

    With ripple they need not meet them: that population shows what happens outside.
    """
    robot, options, first, *_ = POPULATIONS[name]
    config = Config.load(robot)
    stops, trials, counted = (options := dict(options)).pop("stops", False), [], 0
    population = Population(config.build_robot(), **options)
    while counted < plants:
        assert len(trials) < 10 * plants, "Hardly any plant gets a certificate that it fits."
        trials.append(run_trial(config, population, (seed, len(trials)), first, stops=stops))
        counted += len(worst_ratios(trials[-1:], DELTAS[-1], inside=not population.ripple))
    return trials, population


def worst_ratios(trials, delta, *, inside):
    """Each plant's largest error over radius: in all its valid certificates, or those it fits."""
    worst = []
    for trial in trials:
        ratios = trial.ratios[:, DELTAS.index(delta)]
        kept = ~np.isnan(ratios) & np.array([not (inside and b) for b in trial.broken], bool)
        worst += [ratios[kept].max()] if kept.any() else []
    return np.array(worst)


def failures(ratios):
    return np.count_nonzero(ratios > 1)


def covers(ratios, delta):
    return len(ratios) > 0 and failures(ratios) <= delta * len(ratios)


def judge(label, ratios, delta, divisor):
    """Print a table's row. True if the tube covers, and the divided one does not."""
    cells = [label, f"{delta:g}", len(ratios), failures(ratios)]
    cells += [f"{np.median(ratios):.2f}", f"{ratios.max():.2f}", divisor]
    print("|", " | ".join(map(str, [*cells, failures(divisor * ratios)])), "|", flush=True)
    return covers(ratios, delta) and not covers(divisor * ratios, delta)


def describe(name, trials, population):
    """What the conditioning kept, and how well the learner knew its own error."""
    broken = [fields for trial in trials for fields in trial.broken]
    links, friction = population.admitted / population.drawn
    print(f"\n{name}: {len(trials)} plants; kept {links:.2g} of links, {friction:.2g} of friction")
    print(f"  valid certificates: {len(broken)}, plant inside: {broken.count(set())}")
    print(f"  outside by: {dict(Counter(field for fields in broken for field in fields))}")
    print(f"  median radius: {1e3 * np.median(np.concatenate([t.radii for t in trials])):.1f} mrad")
    for delayed in (False, True):
        errors = [error for t in trials if t.delayed == delayed for error in t.model_errors]
        means = np.mean(errors, axis=0).round(2) if errors else "none"
        print(f"  model's squared error over variance, now and a delay later, {delayed=}: {means}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments, passed, measured = parser.parse_args(), True, {}
    print("| case | δ | plants | failures | median | worst | divided by | failures then |")
    print("|---|---|---|---|---|---|---|---|")
    rng = np.random.default_rng(arguments.seed)
    sizes = [min(BATCH, arguments.count - done) for done in range(0, arguments.count, BATCH)]
    batches = [attack(adversary.Plants(rng, adversary.random_sizes(rng, size))) for size in sizes]
    for name, (_, delta, divisor) in ATTACKS.items():
        passed &= judge(name, np.concatenate([batch[name] for batch in batches]), delta, divisor)

    for name, (*_, share, divisor) in POPULATIONS.items():
        measured[name] = measure(name, max(round(share * arguments.count), 3), arguments.seed)
        trials, population = measured[name]
        for inside in [False] if population.ripple else [True, False]:
            label = f"{name}, {'inside the envelope' if inside else 'all'}"
            for delta in DELTAS:
                passed &= judge(label, worst_ratios(trials, delta, inside=inside), delta, divisor)
    for name, (trials, population) in measured.items():
        describe(name, trials, population)
    return not passed


if __name__ == "__main__":
    raise SystemExit(main())
