"""The Slurm wrapper and the split steps, on the real one-node Slurm that run.sh starts."""

import os
import shlex
import signal

import pytest

from tests.shell import AWKWARD, RECIPES, SLURM, STEP, finish, shell, start, wait_for

pytestmark = pytest.mark.skipif(
    not os.environ.get("DAADAPT_TEST_SLURM"), reason="needs the Slurm that `make test-slurm` starts"
)

CMD = f"{shlex.quote(str(SLURM))} --mem 200M"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("slurm") / AWKWARD
    run("simulate", "--scale=0.02", "--dim=30", "--in-domain-vectors=2000", folder)
    out = folder / "out_domain"
    run("train-plda", out / "utt2spk", out / "vectors.ark", folder / "plda.h5")
    return folder


def queue():
    return shell("squeue", "--noheader", "--format=%F")[0].split()


def test_jobs_get_their_number_threads_and_memory(tmp_path):
    report = "echo", "job", "JOB", "$OMP_NUM_THREADS", "$SLURM_CPUS_PER_TASK", "$SLURM_MEM_PER_CPU"
    options = "--mem", "100M", "--num-threads", 2, "--max-jobs-run", 2, "-p", "shared"
    options += "--gpu", 0, "-V", "--no-requeue"
    shell(SLURM, *options, "JOB=2:3", tmp_path / "5% a" / "x.JOB.log", *report)
    for job in (2, 3):
        assert f"\njob {job} 2 2 100\n" in (tmp_path / "5% a" / f"x.{job}.log").read_text()


def test_one_failed_job_fails_the_array(tmp_path):
    _, stderr = shell(
        SLURM, "JOB=1:3", tmp_path / "JOB.log", "test", "JOB", "!=", 2, succeeds=False
    )
    assert f"1 of 3 jobs failed; see {tmp_path}/2.log" in stderr


def test_a_refused_submission_fails(tmp_path):
    _, stderr = shell(SLURM, "--partition", "none", tmp_path / "x.log", "true", succeeds=False)
    assert "partition" in stderr


def test_a_configuration_file_has_slurm_pls_meaning(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/slurm.conf").write_bytes(
        b"\xef\xbb\xbfcommand sbatch --export=PATH  # a comment\r\n\r\n"
        b"option mem=* --mem $0\r\ndefault gpu=0\r\noption gpu=0\t-p urgent\r\n"
        b"option long_name=* --job-name=no\r\noption long_name=two -c 2\r\n"
    )
    report = "echo", "$SLURM_MEM_PER_NODE", "$SLURM_JOB_PARTITION", "$OMP_NUM_THREADS", "$MINE"
    shell(SLURM, "--mem", "70M", "--long-name", "two", "x.log", *report, cwd=tmp_path, MINE="mine")
    assert "\n70 urgent 2 mine\n" in (tmp_path / "x.log").read_text()


def test_a_step_gets_the_threads_of_a_kaldi_sites_configuration(tmp_path):
    (tmp_path / "site.conf").write_text(
        "command sbatch\noption max_jobs_run=* -tc $0\n"
        "default num_threads=4\noption num_threads=* --cpus-per-task $0\n"
    )
    cmd = f"--cmd={CMD} --config site.conf --max-jobs-run 1 -v PATH -v MINE=mine"
    step = STEP, cmd, "--log-dir=log", "x", "--nj=1", "--stdout=out"
    shell(*step, "printenv", "OMP_NUM_THREADS", "MINE", cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "4\nmine\n"


def test_more_jobs_than_an_array_holds(tmp_path):
    """run.sh sets MaxArraySize=4. A user's filter for squeue must not hide the jobs."""
    jobs = "JOB=1002:1006", "JOB/x.log", "echo", "job", "JOB"
    shell(SLURM, *jobs, cwd=tmp_path, SQUEUE_PARTITION="urgent", DAADAPT_FILE_WAIT="0")
    for job in range(1002, 1007):
        assert f"\njob {job}\n" in (tmp_path / f"{job}/x.log").read_text()
    assert len(list(tmp_path.rglob("*"))) == 10


def test_a_preempted_step_is_waited_for(tmp_path):
    job = "if mkdir first; then sleep 100; fi; echo $SLURM_RESTART_COUNT"
    step = STEP, f"--cmd={CMD} --num-threads 4", "--log-dir=log", "x", "--nj=1", "--stdout=out"
    waiting = start(*step, "bash", "-c", job, cwd=tmp_path)
    wait_for((tmp_path / "first").exists)
    shell(SLURM, "--partition", "urgent", "urgent.log", "true", cwd=tmp_path)
    finish(waiting)
    assert "PREEMPTION" in (tmp_path / "log/x.1.log").read_text()
    assert (tmp_path / "out").read_text() == "1\n"
    assert not queue()


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_stopping_the_wrapper_cancels_its_running_and_pending_jobs(tmp_path, number):
    wrapper = start(SLURM, "--max-jobs-run", 1, "JOB=1:6", tmp_path / "JOB.log", "sleep", 100)
    wait_for((tmp_path / "1.log").exists)
    wait_for((tmp_path / "1.log").read_text)
    wrapper.send_signal(number)
    finish(wrapper, succeeds=False)
    if number == signal.SIGKILL:
        wait_for(lambda: not queue())
    assert not queue()


def test_jobs_cancelled_before_they_began_have_failed(tmp_path):
    wrapper = start(
        SLURM, "--hold", "JOB=1:3", tmp_path / "JOB.log", "true", DAADAPT_FILE_WAIT="999"
    )
    shell("scancel", wait_for(queue)[0])
    assert "3 of 3 jobs failed" in finish(wrapper, succeeds=False)[1]


def test_jobs_that_share_hdf5_files_score_as_one_process(corpus, tmp_path, run):
    vectors = corpus / "vectors.h5"
    run("convert", corpus / "eval/vectors.ark", vectors)
    inputs = corpus / "plda.h5", vectors, vectors, corpus / "eval/trials"
    run("score-matrix", *inputs, tmp_path / "whole")
    score = RECIPES / "steps/score.sh", "--nj", 3, "--cmd", CMD
    shell(*score, *inputs, corpus / "scores", cwd=tmp_path)
    assert (corpus / "scores").read_bytes() == (tmp_path / "whole").read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["whole"]


def test_the_split_scan_resumes_after_a_job_is_killed(corpus, tmp_path, run):
    inputs = "--model", corpus / "plda.h5", corpus / "in_domain/vectors.ark"
    run("cluster-ahc", *inputs, tmp_path / "whole")
    cluster = RECIPES / "steps/cluster_ahc.sh", "--nj", 3, "--cmd", CMD, *inputs, tmp_path / "split"

    # Job 2 stalls as it starts, so that it is certain to be running when it is cancelled.
    stall = tmp_path / "stall.sh"
    stall.write_text(
        '[[ $0 == *_scan.sh && $1 == 2 ]] && echo ${SLURM_ARRAY_JOB_ID}_2 >"$ID" && sleep 40\n'
    )
    job_id = tmp_path / "id"
    recipe = start(*cluster, BASH_ENV=str(stall), ID=str(job_id))
    shell("scancel", wait_for(lambda: job_id.exists() and job_id.read_text().strip()))
    _, stderr = finish(recipe, succeeds=False)
    assert "cluster_ahc_scan.2.log ---" in stderr
    assert "CANCELLED" in stderr
    assert not (tmp_path / "split").exists()

    _, stderr = shell(*cluster)
    assert "running 1 of 3 jobs" in stderr
    assert (tmp_path / "split").read_bytes() == (tmp_path / "whole").read_bytes()


def test_the_recipe_trains_and_adapts_on_slurm(corpus, tmp_path):
    shell(RECIPES / "adapt/run.sh", "--cmd", CMD, "--stop-stage", 2, corpus, tmp_path)
    assert (tmp_path / "adapted.h5").exists()
    assert "adapt-" in shell("squeue", "--states=all", "--format=%j")[0]


def test_the_regions_of_a_pool_are_labelled_as_they_are_locally(corpus, tmp_path):
    step = RECIPES / "steps/label_pool.sh", "--passes", 2
    inputs = corpus / "plda.h5", corpus / "in_domain/vectors.ark"
    shell(*step, "--cmd", CMD, *inputs, tmp_path / "slurm")
    shell(*step, *inputs, tmp_path / "local", OMP_NUM_THREADS="1")
    assert (tmp_path / "slurm/labels").read_bytes() == (tmp_path / "local/labels").read_bytes()
