import pkgutil
import subprocess
import sys
from importlib import import_module

import click
import pytest
from click.testing import CliRunner

import daadapt
from daadapt.cli.verb import Verb, at_most_one


@click.command(cls=Verb)
@click.argument("words", nargs=-1)
@click.option("--lda-dim", type=int, default=7)
@click.option("--flag", type=bool, default=False)
@click.option("--name")
@click.option("--rival")
def echo(**settings):
    at_most_one("name", "rival")
    print(repr({key: value for key, value in settings.items() if value}))


def parsed(*words):
    result = CliRunner().invoke(echo, words)
    return result.stdout.strip() if result.exit_code == 0 else result.stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--lda-dim=3", "--name", "A_b"], {"lda_dim": 3, "name": "A_b"}),
        (["--LDA_dim", "3"], {"lda_dim": 3}),
        (["--lda-dim=3", "--lda-dim=", "--name", ""], {"lda_dim": 7}),
        (["--flag", "x", "--verbose", "y"], {"flag": True, "words": ("x", "y"), "lda_dim": 7}),
        (["--flag", "false", "--verbose", "2"], {"lda_dim": 7}),
        (["--flag=t", "--", "--name=x"], {"flag": True, "words": ("--name=x",), "lda_dim": 7}),
    ],
)
def test_kaldi_spellings(words, expected):
    assert parsed(*words) == repr(expected)


@pytest.mark.parametrize(
    "text",
    [
        "--lda-dim=3\n--flag\n--name=a b\n",
        "\ufeff# note\r\n\r\n --lda_dim\t3 # why\r\n--flag = TRUE\r\n--name='a b'",
    ],
)
def test_config_files_yield_to_the_command_line(tmp_path, text):
    (tmp_path / "conf").write_bytes(text.encode())
    config = f"--config={tmp_path / 'conf'}"
    assert parsed(config) == repr({"lda_dim": 3, "flag": True, "name": "a b"})
    assert parsed("--lda-dim=4", "--flag=false", config, "--name=") == repr({"lda_dim": 4})


def test_a_typed_option_beats_its_rival_in_a_config_file(tmp_path):
    (tmp_path / "conf").write_text("--name=a\n--lda-dim=3\n")
    config = f"--config={tmp_path / 'conf'}"
    assert parsed(config, "--rival=b") == repr({"lda_dim": 3, "rival": "b"})
    assert "exclude each other" in parsed(config, "--rival=b", "--name=a")
    (tmp_path / "conf").write_text("--name=a\n--rival=b\n")
    assert "exclude each other" in parsed(config)


@pytest.mark.parametrize(
    "line", [b"--lda=3", b"lda-dim 3", b"--lda-dim=x", b"--name", b"--config=x"]
)
def test_a_bad_config_line_is_named(tmp_path, line):
    (tmp_path / "conf").write_bytes(b"--flag\n" + line)
    assert "conf, line 2" in parsed("--config", str(tmp_path / "conf"))


def test_help_loads_no_numerical_library():
    code = (
        "import sys; from daadapt.cli.main import main\n"
        "main(['--help'], standalone_mode=False); sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_every_module_imports_and_says_what_it_is_for():
    for module in pkgutil.walk_packages(daadapt.__path__, "daadapt."):
        if module.name != "daadapt.__main__":
            assert import_module(module.name).__doc__, module.name


def test_help_lists_the_common_options_first(run):
    text = run("adapt", "--help").stdout
    order = "--labels", "papers' systems:", "--alpha", "General options:", "--help"
    places = [text.index(f" {words}" if words[0] == "-" else words) for words in order]
    assert places == sorted(places)
