"""The options of a `$cmd`: those of Kaldi's run.pl and slurm.pl, and sbatch's."""

import re
from dataclasses import dataclass

from processes import fail

# Grid Engine's spellings, which Kaldi's scripts use. `-pe` names an environment before its count.
_SYNONYMS = {"-tc": "--max-jobs-run", "-pe": "--num-threads"}
# Grid Engine's "export the environment" and "wait for the jobs", which the runners always do.
_IMPLIED = ("-V", "-sync")
# Every other option takes a value, as in Kaldi. These take the next word only if it is one.
_SWITCH = re.compile(
    "-[HOQVWksv]|--(contiguous|exclusive|get-user-env|hold|ignore-pbs|nice|no-kill|no-requeue"
    "|overcommit|oversubscribe|parsable|propagate|quiet|reboot|requeue|spread-job|test-only"
    "|use-min-nodes|verbose|wait)"
)
_SWITCH_VALUE = re.compile(r"-?\d+|true|false|user|mcs|off")
# Grid Engine's `-v PATH,NAME=VALUE` exports variables. Without a list, -v is sbatch's "verbose".
_VARIABLES = re.compile(r"(?!JOB=)[A-Z_][A-Z0-9_]*([,=].*)?")


@dataclass(frozen=True)
class Options:
    given: list[tuple[str, str | None]]  # in order; a switch has no value

    def last(self, name: str) -> str | None:
        return dict(self.given).get(name)

    def count(self, name: str) -> int | None:
        """The value of an option that takes a positive whole number, if it was given."""
        values = [value or "" for option, value in self.given if option == name]
        for value in values:
            if not re.fullmatch("[1-9][0-9]*", value):
                fail(f"{name} must be a positive whole number, not {value!r}")
        if not values:
            return None
        return min(map(int, values)) if name == "--max-jobs-run" else int(values[-1])


def take_options(words: list[str]) -> list[tuple[str, str | None]]:
    """Removes the options from the start of `words`, and returns them."""
    options: list[tuple[str, str | None]] = []
    while words and words[0].startswith("-"):
        name, equals, attached = words.pop(0).partition("=")
        name = name.replace("_", "-")
        if name == "-v" and words and _VARIABLES.fullmatch(words[0]):
            variables = words.pop(0)
            if "=" in variables:  # the others are exported anyway
                options.append(("--export", f"ALL,{variables}"))
            continue
        value = attached if equals else _take_value(name, words)
        if name not in _IMPLIED:
            options.append((_SYNONYMS.get(name, name), value))
    return options


def _take_value(name: str, words: list[str]) -> str | None:
    if _SWITCH.fullmatch(name):
        return words.pop(0) if words and _SWITCH_VALUE.fullmatch(words[0]) else None
    if name == "-pe":
        del words[:1]
    if not words or words[0].startswith(("--", "JOB=")):
        fail(f"{name} needs a value")
    return words.pop(0)
