"""The coverage benchmark on a few functions and plants."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("bounds_coverage")


@pytest.mark.parametrize(("family", "count"), [("bounds_functions", 100), ("bounds_plants", 30)])
def test_every_bound_covers_and_every_shrunken_one_is_caught(harness, family, count):
    measured = harness.measure(getattr(harness, family).TRIALS, count, seed=1)
    assert len(measured) > 15
    for (name, delta), ratios in measured.items():
        assert len(ratios) == count
        assert harness.covers(ratios, delta), name
        assert not harness.covers(harness.divisor(name) * ratios, delta), name
