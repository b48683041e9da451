"""Kaldi's `$cmd` convention, which local.py and slurm.py share.

    $cmd [--mem 4G] [--num-threads N] [--max-jobs-run M] [JOB=1:N] LOG COMMAND...

Each job runs COMMAND in bash, with every JOB replaced by its number and both streams sent to LOG.
As in Kaldi, bash reads the words again, so a quoted '|' makes a pipe.
"""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from processes import fail, tail, thread_limit
from runner_options import Options, take_options

USAGE = "[--mem 4G] [--num-threads N] [--max-jobs-run M] [JOB=1:N] LOG COMMAND..."

_JOB_SCRIPT = """#!/usr/bin/env bash
job={job}
command={command}
{substitution}
{limit}
stop_tree() {{
  local children=$(pgrep -P "$1") child
  kill "$1"
  for child in $children; do stop_tree "$child"; done
}} 2>/dev/null
printf '# %s\\n# Started at %s on %s\\n' "$command" "$(date)" "$(uname -n)"
trap '[[ $! ]] || exit 1; stop_tree $!; wait $!' HUP INT TERM
bash -o pipefail -c "$command" </dev/null &
wait $!
status=$?
printf '\\n# Ended (code %d) at %s, after %d s\\n' $status "$(date)" $SECONDS
exit $status
"""


@dataclass(frozen=True)
class Jobs:
    options: Options
    variable: str | None  # "JOB"; None for a single job that has no number
    numbers: range
    log_pattern: str
    command: str

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Jobs:
        words = list(arguments)
        options = take_options(words)
        variable, numbers = None, range(1, 2)
        if words and (match := re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", words[0])):
            variable, numbers = match[1], range(int(match[2]), int(match[3] or match[2]) + 1)
            if not numbers or numbers[0] < 1:
                fail(f"{words[0]} is not a range of jobs; they are numbered from 1")
            del words[0]
            options += take_options(words)
        if len(words) < 2:
            fail(f"usage: {Path(sys.argv[0]).name} {USAGE}")
        log, *command = words
        if re.fullmatch(r"\w+=[^/.]*", log):
            fail(f"{log} stands where the log should; give one range of jobs, such as JOB=1:4")
        if variable and len(numbers) > 1 and variable not in log:
            fail(f"the jobs would share the log {log}; put {variable} in its name")
        return cls(Options(options), variable, numbers, log, " ".join(map(_quoted, command)))

    def log(self, number: int) -> Path:
        pattern = self.log_pattern
        return Path(pattern.replace(self.variable, str(number)) if self.variable else pattern)

    def picked(self) -> list[int]:
        """The jobs to run: all or, with --pick, those whose logs show no success or no end."""
        pick = self.options.last("--pick") or "all"
        if pick not in ("all", "failed", "incomplete"):
            fail(f"--pick takes all, failed or incomplete, not {pick!r}")
        if pick == "failed":
            return [number for number in self.numbers if self.status(number) != 0]
        return [number for number in self.numbers if pick == "all" or self.status(number) is None]

    def clear_logs(self, numbers: Sequence[int]) -> None:
        for log in map(self.log, numbers):
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_bytes(b"")

    def script(self, job: str, threads: str) -> str:
        """The bash script of one job; `job` and `threads` are shell expressions."""
        return _JOB_SCRIPT.format(
            job=job,
            command=shlex.quote(self.command),
            substitution=f"command=${{command//{self.variable}/$job}}" if self.variable else "",
            limit=thread_limit(threads),
        )

    def status(self, number: int) -> int | None:
        """The exit status of a job's last attempt; None if it is still running or was killed."""
        last_attempt = tail(self.log(number), 10).rpartition("\n# Started at ")[2]
        ends = re.findall(r"^# Ended \(code (\d+)\)", last_attempt, re.MULTILINE)
        return int(ends[-1]) if ends else None

    def exit(self, outcomes: Mapping[int, bool]) -> NoReturn:
        """`outcomes` says whether each job that ran succeeded; the others' logs say it for them."""
        failed = [
            number
            for number in self.numbers
            if not (outcomes[number] if number in outcomes else self.status(number) == 0)
        ]
        if failed:
            fail(f"{len(failed)} of {len(self.numbers)} jobs failed; see {self.log(failed[0])}")
        sys.exit(0)


def _quoted(word: str) -> str:
    if re.fullmatch(r"\S+", word):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'
