"""The local runner, and what the Slurm runner refuses."""

import os
import signal

import pytest

from tests.shell import (
    LOCAL,
    SLURM,
    finish,
    is_alive,
    shell,
    start,
    wait_for,
)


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
        (["JOB=1:2", "JOB.log"], "usage"),
        (["JOB=1:", "JOB.log", "true"], "one range of jobs"),
        (["--unheard-of", "JOB=1:2", "JOB.log", "true"], "needs a value"),
        (["--mem", "--gpu", "0", "x.log", "true"], "needs a value"),
        (["--pick", "some", "x.log", "true"], "all, failed or incomplete"),
    ],
)
def test_the_runner_refuses_bad_arguments(tmp_path, arguments, complaint):
    assert complaint in shell(LOCAL, *arguments, cwd=tmp_path, succeeds=False)[1]


@pytest.mark.parametrize(
    "options",
    [
        *("-V", "-v", "-v PATH", "-v A=1,PATH", "-pe smp 2", "-sync y -l gpu=1"),
        *("--exclusive", "--nice 5", "--config c --gpu 0"),
    ],
)
@pytest.mark.parametrize("after_the_range", [False, True])
def test_a_queues_options_take_the_right_number_of_words(tmp_path, options, after_the_range):
    words = ["JOB=1:2", *options.split()] if after_the_range else [*options.split(), "JOB=1:2"]
    shell(LOCAL, *words, "log/JOB", "touch", "JOB", cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["1", "2", "log"]


@pytest.mark.parametrize("options", ["-tc 1", "--max-jobs-run 1 --max-jobs-run 3", "--gpu 1"])
def test_kaldis_ways_to_have_jobs_take_turns(tmp_path, options):
    command = ["mkdir", "lock", "&&", "sleep", "0.1", "&&", "rmdir", "lock"]
    shell(LOCAL, *options.split(), "JOB=1:3", "JOB.log", *command, cwd=tmp_path, OMP_NUM_THREADS="")


@pytest.mark.parametrize(("pick", "repeated"), [("failed", "23"), ("incomplete", "3")])
def test_pick_repeats_the_jobs_that_run_pl_would(tmp_path, pick, repeated):
    shell(LOCAL, "JOB=1:2", "JOB.log", "test", "JOB", "=", 1, cwd=tmp_path, succeeds=False)
    again = "--pick", pick, "JOB=1:3", "JOB.log", "touch", "JOB.ran"
    shell(LOCAL, *again, cwd=tmp_path, succeeds=pick == "failed")
    assert {path.stem for path in tmp_path.glob("*.ran")} == {*repeated}


def test_stopping_the_runner_stops_a_whole_pipe(tmp_path):
    command = "true", "|", "bash", "-c", "echo \\$\\$ >pid; exec sleep 300"
    runner = start(LOCAL, "x.log", *command, cwd=tmp_path)
    pid = wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().strip())
    runner.terminate()
    finish(runner, succeeds=False)
    wait_for(lambda: not is_alive(pid))


def test_a_hangup_under_nohup_stops_nothing(tmp_path):
    runner = start("nohup", LOCAL, "x.log", "touch", "began", ";", "sleep", 0.5, cwd=tmp_path)
    wait_for((tmp_path / "began").exists)
    runner.send_signal(signal.SIGHUP)
    finish(runner)


@pytest.mark.parametrize(
    ("options", "config", "complaint"),
    [
        ("--array 1-2", "command sbatch", "does not apply"),
        ("-hold_jid 7", "command sbatch", "not an option of sbatch"),
        ("", "", "has no line"),
        ("--config absent", "", "absent"),
        ("--gpu 2", "command sbatch\noption gpu=0 -p cpu\n", "conf/slurm.conf lists: 0"),
        ("", "# for Grid Engine\ncommand qsub -cwd\n", "conf/slurm.conf, line 2"),
    ],
)
def test_the_slurm_runner_refuses_before_it_submits(tmp_path, options, config, complaint):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/slurm.conf").write_text(config)
    command = SLURM, *options.split(), "x.log", "true"
    assert complaint in shell(*command, cwd=tmp_path, succeeds=False)[1]
