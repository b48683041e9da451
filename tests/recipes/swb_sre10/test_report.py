"""How the report words failures and prints users' text, without running the recipe."""

import importlib
import shutil
import subprocess
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import pytest

LOCAL = Path(__file__).resolve().parents[3] / "recipes" / "swb_sre10" / "local"
MARKUP = r"<b>R&D_1 50% #2 $x^2$ ~{\input{none}} a|b [*c*] --d `e` " + '"é" 語'


@pytest.fixture
def report(monkeypatch):
    monkeypatch.syspath_prepend(LOCAL)
    names = ("records", "compare_runs", "report.exhibits", "report.remarks", "report.latex")
    modules = map(importlib.import_module, (*names, "report.page"))
    return SimpleNamespace(**{module.__name__.split(".")[-1]: module for module in modules})


@pytest.fixture
def marked_up(report):
    """The arguments of a page whose data's name and warning are full of markup."""
    row = {"system": "one", "EER %": "1.50", "EER % low": "-1.00", "EER % high": "2.00"}
    sections = {"A paper": [report.exhibits.Exhibit("gap", "Table 1: the gap", "", [row])]}
    corpus = report.records.Corpus(MARKUP, False, {})
    return corpus, sections, report.remarks.Remarks([], [], [MARKUP])


def test_text_stays_text_in_html(report, marked_up):
    page = report.page.page(*marked_up)
    assert "<b>" not in page
    assert unescape(page).count(MARKUP) == 2


def test_text_stays_text_in_markdown(report):
    shown = report.compare_runs.as_markdown("_my_run_ *a* <b>|[c]\n`d`")
    assert shown == r"\_my_run\_ \*a\* \<b\>\|\[c\] \`d\`"


def test_text_stays_text_in_latex(report):
    assert report.latex.escape(r"50% R&D_1 $\x{}$ --é語") == (
        r"50\% R\&D\_1 \$\textbackslash{}x\{\}\$ -{}-é(U+8A9E)"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(report, marked_up, tmp_path):
    corpus, sections, _ = marked_up
    (tmp_path / "report.tex").write_text(report.latex.document(*marked_up))
    (tmp_path / "gap.tex").write_text(report.latex.table(sections["A paper"][0], corpus))
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "report.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stdout


def test_each_kind_of_failure_gets_one_paragraph(report):
    point = report.records.Point
    points = [
        point("subsets", "a", "calibration", 10, draw=1, failure="too few; use --stop other"),
        point("subsets", "a", "calibration", 10, draw=2, clusters=9),
        *(point("whole", name, "calibration", 20, failure="skewed; use --x") for name in "ab"),
        *(point("whole", "ib", "grid", 20, clusters=n, failure="a giant") for n in (2, 3)),
        point("whole", report.records.DEFAULT_ADAPT, speakers=20, failure="no voices"),
    ]
    rule, default, cuts = report.remarks.failures(points)
    assert "on 2 of the 3 in-domain sets" in rule
    assert rule.endswith("With 20 speakers, skewed.")
    assert "refused the in-domain set" in default
    assert "(ib)" in cuts
    assert report.remarks.failures(points[1:2]) == []


def test_warnings_are_merged_and_lose_their_folders(report, tmp_path):
    exp = tmp_path / "my exp"
    lines = {
        "one": f"rank lowered\n{exp}/prepared/utt2spk lacks 1/2 of 'ark:/home/a b/data/x.ark'\n",
        "two": "rank lowered\nrank lowered\n/a/b and /c/d differ\n",
    }
    for name, text in lines.items():
        (tmp_path / f"{name}.warnings").write_text(text)
    assert report.remarks.warnings(tmp_path.glob("*.warnings"), exp) == [
        "one, two: rank lowered",
        "one: prepared/utt2spk lacks 1/2 of 'ark:x.ark'",
        "two: b and d differ",
    ]
