"""The local runner, resumable steps, and option parsing."""

import os
import signal

import pytest

from tests.shell import AWKWARD, LOCAL, RECIPES, STEP, finish, shell, start, wait_for

# As Kaldi's runners do, it hands the log's name and the command to a shell unquoted.
NAIVE_RUNNER = """#!/bin/bash
range=${1#JOB=} log=$2; shift 2; line="$* >$log 2>&1"
for job in $(seq ${range/:/ }); do bash -c "${line//JOB/$job}" || exit 1; done
"""


def is_alive(pid):
    return shell("bash", "-c", f"ps -o stat= -p {pid} || true")[0].strip()[:1] not in ("", "Z")


def test_the_runner_numbers_jobs_and_lets_bash_read_pipes(tmp_path):
    command = "echo", "my JOB", "$OMP_NUM_THREADS", "|", "tr", "m", "M"
    shell(LOCAL, "--mem", "4G", "--num-threads=3", "JOB=2:3", tmp_path / "a b/JOB.log", *command)
    assert sorted(path.name for path in (tmp_path / "a b").iterdir()) == ["2.log", "3.log"]
    assert "\nMy 3 3\n" in (tmp_path / "a b/3.log").read_text()


def test_a_failure_inside_a_pipe_fails_the_job(tmp_path):
    command = "test", "JOB", "!=", 2, "|", "cat"
    _, stderr = shell(LOCAL, "JOB=1:3", tmp_path / "JOB.log", *command, succeeds=False)
    assert f"1 of 3 jobs failed; see {tmp_path}/2.log" in stderr


def test_jobs_take_turns_within_the_thread_allowance(tmp_path):
    command = ["mkdir", "lock", "&&", "sleep", "0.1", "&&", "rmdir", "lock"]
    shell(LOCAL, "JOB=1:3", "JOB.log", *command, cwd=tmp_path, OMP_NUM_THREADS="1")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["JOB=0:2", "JOB.log", "true"], "numbered from 1"),
        (["JOB=1:2", "one.log", "true"], "share the log"),
        (["--num-threads", "many", "x.log", "true"], "whole number"),
        (["x.log"], "usage"),
    ],
)
def test_the_runner_refuses_bad_arguments(tmp_path, arguments, complaint):
    assert complaint in shell(LOCAL, *arguments, cwd=tmp_path, succeeds=False)[1]


def test_a_step_reruns_when_its_command_input_or_output_changes(tmp_path):
    def ran(*options):
        command = STEP, "--log-dir=log", "copy", "--stdout=out", "cat", *options, "in"
        return "running" in shell(*command, cwd=tmp_path)[1]

    (tmp_path / "in").write_text("old\n")
    assert [ran(), ran()] == [True, False]
    (tmp_path / "in").write_text("new\n")
    assert [ran(), ran()] == [True, False]
    (tmp_path / "out").unlink()
    assert [ran(), ran("-u")] == [True, True]
    assert (tmp_path / "out").read_text() == "new\n"


@pytest.mark.parametrize("word", ["scp:list", "--cohort=ark,s:a.ark", "ark:gzip -c a.ark|"])
def test_a_step_sees_archives_behind_specifiers(tmp_path, word):
    (tmp_path / "list").write_text("utt a.ark:4\n")
    for content in ("old", "newer"):
        (tmp_path / "a.ark").write_text(content)
        assert "running" in shell(STEP, "--log-dir=log", "x", "true", word, cwd=tmp_path)[1]


@pytest.mark.parametrize("naive", [False, True])
def test_only_the_killed_job_is_repeated(tmp_path, naive):
    runner = tmp_path / "runner"
    runner.write_text(NAIVE_RUNNER)
    runner.chmod(0o755)
    folder = tmp_path / AWKWARD
    job = 'echo "$1" >>runs; [[ $1 != 3 || -e mended ]] || { echo doomed; kill -9 $$; }; echo "$2"'
    step = STEP, f"--cmd={runner if naive else ''}", f"--log-dir={folder}", "x", "--nj=3"
    step += f"--stdout={folder}/out.@JOB@", "bash", "-c", job, "_", "@JOB@", AWKWARD

    _, stderr = shell(*step, cwd=tmp_path, succeeds=False)
    assert "x.3.log ---" in stderr
    assert "Killed by signal 9" in stderr
    assert sorted(path.name for path in folder.glob("out*")) == ["out.1", "out.2"]
    (tmp_path / "mended").touch()
    shell(*step, cwd=tmp_path)
    assert sorted((tmp_path / "runs").read_text().split()) == ["1", "2", "3", "3"]
    assert (folder / "out.3").read_text() == f"{AWKWARD}\n"
    assert {path.name for path in tmp_path.iterdir()} == {"runner", "runs", "mended", AWKWARD}


def test_a_runner_that_reports_false_success_fails_the_step(tmp_path):
    _, stderr = shell(STEP, "--cmd=true", f"--log-dir={tmp_path}", "x", "true", succeeds=False)
    assert "never began" in stderr


def test_a_step_holds_jobs_to_the_threads_in_cmd(tmp_path):
    step = STEP, f"--cmd='{LOCAL}' --num-threads 3", "--log-dir=log", "x", "--stdout=out"
    shell(*step, "printenv", "OPENBLAS_NUM_THREADS", cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "3\n"


def test_stopping_a_step_stops_its_command(tmp_path):
    command = "bash", "-c", "echo $$ >pid; exec sleep 300"
    step = start(STEP, "--log-dir=log", "x", *command, cwd=tmp_path)
    pid = wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().strip())
    os.kill(step.pid, signal.SIGTERM)
    finish(step, succeeds=False)
    wait_for(lambda: not is_alive(pid))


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
