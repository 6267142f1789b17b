"""The loaded arm through the five nodes at 1 kHz by the wall clock: latency and missed ticks.

Usage: python benchmarks/graph_real_time.py [NAME=VALUE ...], such as nodes.realtime_priority=0.
"""

import os
import sys
from tempfile import TemporaryFile

import numpy as np

from gp_control.report.summary import summarise
from gp_control_ros.experiment import graph_facts, record


def main():
    parameters = {"simulator.laps": "5"} | dict(text.split("=", 1) for text in sys.argv[1:])
    print(f"{'Load before':<12} {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    with TemporaryFile("w") as log:
        run, recording = record(parameters, log, "In real time")
    for topic, text in (summarise(run).facts() | graph_facts(recording)).items():
        print(f"{topic:<12} {text}")
    missed = np.round(run.missed_ticks * run.rate)
    streaks = np.split(missed, np.flatnonzero(np.diff(missed) > 1) + 1)
    print(f"{'Worst':<12} {max(map(len, streaks))} ticks missed in a row")


if __name__ == "__main__":
    main()
