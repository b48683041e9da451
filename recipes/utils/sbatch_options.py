"""A runner's options as sbatch's, by the rules of a configuration file of Kaldi's slurm.pl."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from processes import fail
from runner_options import Options

DEFAULT_CONFIG = Path("conf/slurm.conf")

# Kaldi's meanings, without the partitions and the time limit that it suggests for a site.
_KALDI_RULES = {
    "--mem": {"*": "--mem-per-cpu=$0", "0": ""},
    "--num-threads": {"*": "--cpus-per-task=$0"},
    "--gpu": {"*": "--gres=gpu:$0", "0": ""},
}
_RUNNER_OPTIONS = ("--config", "--max-jobs-run", "--pick")
_RESERVED = re.compile("-[aeo]|--(array|error|output|open-mode|test-only|wrap)")


@dataclass
class Config:
    always: list[str] = field(default_factory=list)
    rules: dict[str, dict[str, str]] = field(default_factory=dict)  # by option, then by value or *
    defaults: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Config:
        config, has_command = cls(), False
        for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
            text = " ".join(line.partition("#")[0].split())
            if match := re.fullmatch(r"command (?:\S*/)?sbatch( .*)?", text):
                config.always, has_command = _words(match[1] or ""), True
            elif match := re.fullmatch(r"option ([\w-]+)=(\S+)(.*)", text):
                config.rules.setdefault(_option(match[1]), {})[match[2]] = match[3]
            elif match := re.fullmatch(r"default ([\w-]+)=(\S+)", text):
                config.defaults.setdefault(_option(match[1]), match[2])
            elif text:
                fail(
                    f"{path}, line {number}: expected `command sbatch ...`, "
                    "`option NAME=VALUE ...` or `default NAME=VALUE`"
                )
        if not has_command:
            fail(f"{path} has no line `command sbatch ...`")
        return config


def sbatch_options(options: Options) -> list[str]:
    named = options.last("--config")
    path = Path(named) if named else DEFAULT_CONFIG
    config = Config.read(path) if named or path.is_file() else Config()
    # A job gets this environment, where slurm.pl gives it only PATH and then sources path.sh.
    words = [*config.always, "--export=ALL"]
    for name, value in (config.defaults | dict(options.given)).items():
        if name in _RUNNER_OPTIONS:  # slurm.pl too passes over a rule such as `max_jobs_run=* -tc`
            continue
        if rules := config.rules.get(name) or _KALDI_RULES.get(name):
            rule = rules.get(value or "", rules.get("*"))
            if rule is None or value is None:
                fail(f"{name} takes one of the values that {path} lists: {', '.join(rules)}")
            words += _words(rule.replace("$0", shlex.quote(value)))
        else:
            words.append(_as_given(name, value))
    return words


def _as_given(name: str, value: str | None) -> str:
    if _RESERVED.fullmatch(name):
        fail(f"{name} does not apply: the runner sets the jobs' numbers, logs and command")
    if not re.fullmatch("-.|--.+", name):
        fail(f"{name} is not an option of sbatch; put a space before an option's value")
    if value is None:
        return name
    return f"{name}={value}" if name.startswith("--") else name + value


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _words(text: str) -> list[str]:
    try:
        return [os.path.expandvars(word) for word in shlex.split(text)]
    except ValueError:
        fail(f"a quote is not closed in the configured options {text.strip()}")
