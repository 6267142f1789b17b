import re
import shlex
from pathlib import Path

from gp_control.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_library_example_certifies():
    names = {}
    exec(blocks("learning.md", "python")[0], names)
    assert names["certificate"].position_radius.max() < 0.02


def test_the_certify_example_certifies(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for line in blocks("certificate.md", "sh")[0].splitlines():
        assert main(shlex.split(line)[1:]) == 0
    assert "Certified." in capsys.readouterr().out


def test_every_link_in_the_manual_leads_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
