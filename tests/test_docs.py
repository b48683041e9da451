"""The manual's examples work, and its list of commands is current.

A page's `sh` and `python` blocks run in order, in a folder that has only recipes/ and conf/.
`bash` and `py` mark those that cannot: they need minutes, a cluster or the reader's own files.
"""

import re
import sys
import textwrap

import pytest

from tests.shell import ROOT, shell

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\S*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
RUN = {"sh", "python"}
SHOWN = {"bash", "py", "text", "json", ""}


def blocks(page):
    return [(kind, textwrap.dedent(code)) for kind, code in BLOCK.findall(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("recipes", "conf"):
        (tmp_path / name).symlink_to(ROOT / name)
    variables = {}
    for kind, code in blocks(page):
        assert kind in RUN | SHOWN
        if kind == "sh":
            shell("bash", "-euxo", "pipefail", "-c", code)
        elif kind == "python":
            exec(code, variables)
        elif kind == "bash":
            shell("bash", "-n", "-c", code)
        elif kind == "py":
            compile(code, page.name, "exec")


def test_the_list_of_commands_is_current():
    current, _ = shell(sys.executable, ROOT / "docs/commands.py")
    assert (ROOT / "docs/commands.md").read_text() == current, "run `make docs`"
