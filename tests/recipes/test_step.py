"""Resumable steps."""

import signal
import sys

import pytest

from tests.shell import (
    AWKWARD,
    LOCAL,
    RECIPES,
    STEP,
    finish,
    is_alive,
    shell,
    start,
    steps_run,
    wait_for,
)

# As Kaldi's runners do, it hands the log's name and the command to a shell unquoted.
NAIVE_RUNNER = """#!/bin/bash
range=${1#JOB=} log=$2; shift 2; line="$* >$log 2>&1"
for job in $(seq ${range/:/ }); do bash -c "${line//JOB/$job}" || exit 1; done
"""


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
    step = STEP, "--cmd=true", f"--log-dir={tmp_path}", "x", "true"
    _, stderr = shell(*step, succeeds=False, DAADAPT_FILE_WAIT="0")
    assert "never began" in stderr


def test_the_jobs_progress_is_shown_while_they_run(tmp_path):
    job = "((@JOB@ == 1)) || { echo 'INFO (x) work: 40%'; until [ -e go ]; do sleep 0.1; done; }"
    step = start(
        STEP, "--log-dir=log", "x", "--nj=2", "timeout", 60, "bash", "-c", job, cwd=tmp_path
    )
    assert "x: work, 70%\n" in step.stderr
    (tmp_path / "go").touch()
    finish(step)


def test_a_step_holds_jobs_to_the_threads_in_cmd(tmp_path):
    step = STEP, f"--cmd='{LOCAL}' --num-threads 3", "--log-dir=log", "x", "--stdout=out"
    shell(*step, "printenv", "OPENBLAS_NUM_THREADS", cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "3\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_killing_a_recipe_stops_the_step_of_the_script_that_it_called(tmp_path, number):
    head = f". '{RECIPES}/utils/recipe.sh'; log_dir=log\n"
    (tmp_path / "outer").write_text(head + "bash inner; true")
    (tmp_path / "inner").write_text(head + "step x bash -c 'echo $$ >pid; exec sleep 300'; true")
    recipe = start("bash", "outer", cwd=tmp_path)
    pid = wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().strip())
    recipe.send_signal(number)
    finish(recipe, succeeds=False)
    wait_for(lambda: not is_alive(pid))


def test_a_step_is_stale_when_code_that_it_runs_has_changed(tmp_path):
    for folder in ("package/daadapt", "local/stage"):
        (tmp_path / folder).mkdir(parents=True)
    package, used, unused = "package/daadapt/__init__.py", "local/stage/used.py", "local/unused.py"
    sources = {package: "", used: "import daadapt\n", unused: ""}
    sources["local/main.py"] = "from stage import (\n    used,\n)\n"
    for name, source in sources.items():
        (tmp_path / name).write_text(source)
    commands = {"ours": [sys.executable, "local/main.py"], "other": ["echo", "/my/daadapt/data"]}

    def stale_after_editing(name):
        with (tmp_path / name).open("a") as file:
            file.write("edited = True\n")
        step = sys.executable, STEP, "--log-dir=log"
        runs = [
            shell(*step, n, *c, cwd=tmp_path, PYTHONPATH="package") for n, c in commands.items()
        ]
        return steps_run("".join(stderr for _, stderr in runs))

    assert stale_after_editing(unused) == ["ours", "other"]
    assert stale_after_editing(unused) == []
    assert stale_after_editing(used) == ["ours"]
    assert stale_after_editing(package) == ["ours"]


@pytest.mark.parametrize("word", ["vectors", "ark:vectors/*/*.npy"])
def test_a_verbs_step_sees_into_folders_and_patterns(tmp_path, word):
    (tmp_path / "vectors/speaker").mkdir(parents=True)
    for name in ("a.npy", "b.npy"):
        (tmp_path / "vectors/speaker" / name).touch()
        step = STEP, "--log-dir=log", "x", "daadapt", "info", "--help", word
        assert "running" in shell(*step, cwd=tmp_path)[1]


def test_warnings_are_shown_for_as_long_as_they_hold(tmp_path):
    def warnings():
        job = 'echo "INFO (verb) calm" >&2; cat "$0" >&2', "in.@JOB@"
        _, stderr = shell(STEP, "--log-dir=log", "x", "--nj=3", "bash", "-c", *job, cwd=tmp_path)
        return [line for line in stderr.splitlines() if not line.startswith("x: ")]

    for job, text in enumerate(["", "WARNING (daadapt adapt) few (9) vectors\n", ""], 1):
        (tmp_path / f"in.{job}").write_text(text)
    assert warnings() == warnings() == ["WARNING (x) few (9) vectors"]
    # Job 2 lies between two stale jobs, so the runner starts its log afresh.
    (tmp_path / "in.1").write_text("\n")
    (tmp_path / "in.3").write_text("\n")
    assert warnings() == ["WARNING (x) few (9) vectors"]
    assert (tmp_path / "log/x.warnings").read_text() == "few (9) vectors\n"
    (tmp_path / "in.2").write_text("")
    assert warnings() == []
    assert not (tmp_path / "log/x.warnings").exists()


def test_a_step_waits_for_files_that_show_late(tmp_path):
    """As on NFS, the queue reports the end before this machine sees the job's files."""
    runner = tmp_path / "queue"
    runner.write_text('#!/bin/bash\n{ sleep 0.5; "${@:2}"; } >"$1" 2>&1 &\n')
    runner.chmod(0o755)
    shell(STEP, f"--cmd={runner}", "--log-dir=log", "x", "--stdout=out", "echo", "hi", cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "hi\n"
