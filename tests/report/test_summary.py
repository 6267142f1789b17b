"""The figures that judge a run."""

import json

import numpy as np
import pytest

from gp_control.report.coverage import EXPIRED, NOTHING_YET, tube_in_force
from gp_control.report.summary import summarise


def by_lap(*values):
    return np.repeat(values, 100)[:, None]


def spike(tick, size):
    errors = np.zeros((300, 2))
    errors[tick, 1] = size
    return errors


@pytest.mark.parametrize("start", [0.0, 1.8e9])
def test_laps_are_compared_with_the_baseline_s(make_run, start):
    run = make_run(by_lap(4e-3, 2e-3, 1e-4) * [1, -7], start=start)
    summary = summarise(run, make_run(0.03))
    assert [lap.rms for lap in summary.laps] == pytest.approx([0.02, 0.01, 5e-4])
    assert summary.laps[0].peak == pytest.approx(0.028)
    assert summary.times_better == pytest.approx(60)
    assert json.loads(json.dumps(summary.as_dict()))["never_worse"] is True


@pytest.mark.parametrize(("first_lap", "verdict"), [(1.069e-3, True), (1.071e-3, False)])
def test_never_worse_allows_five_percent_and_twenty_microradians(make_run, first_lap, verdict):
    run = make_run(by_lap(first_lap, 1e-5, 1e-5))
    assert summarise(run, make_run(1e-3)).never_worse is verdict
    assert summarise(run).never_worse is None


def test_an_old_certificate_is_held_to_its_promise_after_newer_ones(make_run, certificate):
    promises = [certificate(0.0, 1.0, (0.01, 0.02)), certificate(0.1, 1.1, (1.0, 1.0))]
    inside = summarise(make_run(spike(50, 0.0149), promises)).exits
    outside = summarise(make_run(spike(50, -0.018), promises)).exits
    assert (inside.count, inside.first_time) == (0, None)
    assert (outside.count, outside.first_time) == (1, 0.5)
    assert outside.worst_ratio == pytest.approx(1.2)


@pytest.mark.parametrize(("tick", "count"), [(49, 0), (50, 1), (100, 1), (101, 0)])
def test_a_horizon_includes_both_of_its_ends(make_run, certificate, tick, count):
    assert summarise(make_run(spike(tick, 1.0), [certificate(0.5, 1.0)])).exits.count == count


def test_the_hand_s_tube_is_checked_too(make_run, certificate):
    exits = summarise(make_run(spike(5, 0.002), [certificate(0, 1, hand=0.35e-3)])).exits
    assert exits.count == 1
    assert exits.worst_ratio == pytest.approx(2.0)


def test_a_radius_that_is_no_number_counts_as_an_exit(make_run, certificate):
    assert summarise(make_run(1e-4, [certificate(0, 1, (0.01, np.nan))])).exits.count == 1


@pytest.mark.parametrize(("arrival", "count"), [(0.45, 0), (0.55, 1)])
def test_a_withdrawal_counts_from_its_arrival(make_run, certificate, arrival, count):
    published = [certificate(0.0, 1.0), certificate(0.4, 1.4, reason="Pushed.")]
    summary = summarise(make_run(spike(50, 0.1), published, arrivals=[0.0, arrival]))
    assert (summary.exits.count, summary.exits_before_withdrawal.count) == (1, count)
    assert summary.exits_before_withdrawal.longest_overrun == pytest.approx(0.05 * count)


def test_validity_ends_with_expiry_and_with_withdrawal(make_run, certificate):
    published = [
        certificate(0.5, 1.495, (0.5, 0.5)),
        certificate(2.0, 3.0, (0.002, 0.004), hand=0.007),
        certificate(2.25, 3.25, reason="Pushed."),
    ]
    run = make_run(0.0, published)
    summary = summarise(run)
    assert summary.valid_share == pytest.approx(0.75 / 2)
    assert summary.median_radius == pytest.approx([0.003, 0.003])
    assert (summary.median_hand_radius, summary.shortest_horizon) == (0.007, 1.0)
    gaps = [(0, 0.5, NOTHING_YET), (1.5, 2.0, EXPIRED), (2.25, 3.0, "Pushed.")]
    assert tube_in_force(run).gaps == gaps


def test_timing_skips_unanswered_ticks_and_counts_missed_ones(make_run):
    seconds = np.r_[np.nan, 0.02, np.full(298, 1e-4)]
    run = make_run(0.0, step_seconds=seconds, missed_ticks=np.array([0, 0.01]), real_time=True)
    summary = summarise(run)
    assert (summary.timing.median, summary.timing.longest) == (1e-4, 0.02)
    assert "2 of 300 ticks missed" in str(summary)
