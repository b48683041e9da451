"""The options and the help of the recipes' scripts."""

import pytest

from tests.shell import RECIPES, shell


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "script.sh"
    path.write_text(
        f"#!/bin/bash\n# The help.\n\n. '{RECIPES}/utils/recipe.sh'\n"
        "stop_stage=9 cmd=old plots=false\n"
        '. "$RECIPES/utils/parse_options.sh"\n'
        'printf "%s|" "$stop_stage" "$cmd" "$plots" "$@"\n'
    )
    (tmp_path / "conf").write_bytes(b"\xef\xbb\xbfcmd=filed\r\nstop_stage=4\r\n")
    return lambda *words, **options: shell("bash", path, *words, cwd=tmp_path, **options)


@pytest.mark.parametrize(
    ("words", "parsed"),
    [
        (["--stop-stage", "2", "--cmd=a --b=$c", "x y"], "2|a --b=$c|false|x y|"),
        (["x", "--stop_stage=-1", "--cmd", "", "--plots", "y"], "-1||true|x|y|"),
        (["--stop-stage=1", "--config", "conf", "--", "--cmd"], "1|filed|false|--cmd|"),
        (["--help"], "The help.\n"),
    ],
)
def test_options_take_both_spellings(script, words, parsed):
    assert script(*words)[0] == parsed


@pytest.mark.parametrize(
    "word", ["--colour=red", "--PATH=x", "--stop-stage=a", "--plots=2", "--cmd"]
)
def test_a_bad_option_is_named(script, word):
    assert word.partition("=")[0] in script(word, succeeds=False)[1]


def test_a_misspelt_option_in_a_config_file_is_named(script, tmp_path):
    (tmp_path / "conf").write_text("# a comment\ncmd=x\nstop_stag=0\n")
    assert "conf sets stop_stag" in script("--config", "conf", succeeds=False)[1]


def test_a_config_file_is_also_looked_for_beside_the_script(script, tmp_path):
    assert shell("bash", tmp_path / "script.sh", "--config=conf", cwd=RECIPES)[0].startswith("4|")


@pytest.mark.parametrize("name", ["adapt/run.sh", "swb_sre10/run.sh", "steps/score.sh"])
def test_the_help_is_only_the_opening_comment(name):
    text, _ = shell(RECIPES / name, "--help")
    assert "Usage:" in text
    assert "shellcheck" not in text
