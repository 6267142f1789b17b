"""The HTML report."""

from html.parser import HTMLParser
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest

from gp_control import Robot
from gp_control.errors import FileError
from gp_control.report.page import write_report
from gp_control.simulation.run import MemoryUse

ODD = "<b>$\\frac$ & {{ 7 * 7 }}</b><marquee>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_names_stay_text(make_run, certificate, two_link, tmp_path):
    run = make_run(
        1e-3,
        [certificate(1, 2, assumptions=["A " + ODD]), certificate(1.5, 2.5, reason="R " + ODD)],
        name="N " + ODD,
        robot=Robot(two_link.description.replace('"elbow"', quoteattr("J " + ODD))),
        fault="F " + ODD,
        memory=[MemoryUse(0, 0, 0, 0, 0), MemoryUse(3, 75, 70, 40, 10**6)],
        step_seconds=np.r_[np.nan, np.full(299, 1e-4)],
        missed_ticks=np.zeros(1),
    )
    write_report(run, make_run(0.04), tmp_path / "new" / "report.html")
    page = Page(tmp_path / "new" / "report.html")
    assert [source[:18] for source in page.sources] == ["data:image/svg+xml"] * 5
    assert not page.tags & {"marquee", "script", "link"}
    assert all(f"{letter} {ODD}" in page.text for letter in "ARNJF")
    assert "40.0× better" in page.text
    assert "75 samples seen, 70 kept, 40 in memory" in page.text


def test_a_run_with_no_valid_certificate_and_no_baseline_still_reports(
    make_run, certificate, tmp_path
):
    write_report(make_run(0.0, [certificate(0, 1, reason="Too wide.")]), None, tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert "Too wide." in page.text
    assert "better than" not in page.text


def test_reasons_that_differ_only_in_numbers_share_a_row(make_run, certificate, tmp_path):
    reasons = ["joint1 is 0.5 off. Slope 3.", "joint1 is 1e-05 off. Slope 4.", "joint2 is 0.5 off."]
    run = make_run(0.0, [certificate(i, i + 1, reason=text) for i, text in enumerate(reasons)])
    write_report(run, None, tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text
    assert (text.count("joint1 is"), text.count("joint2 is")) == (1, 1)


def test_a_path_that_cannot_be_written_is_named(make_run, tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "report.html"):
        with pytest.raises(FileError, match=tmp_path.name):
            write_report(make_run(0.0), None, path)
