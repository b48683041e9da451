"""Our verbs on Kaldi's command lines give Kaldi's results."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from daadapt.io.matrices import read_matrices
from daadapt.io.models import read_model
from daadapt.io.vectors import Vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401

VERBS = {
    "ivector-compute-plda": "train-plda --format=kaldi",
    "ivector-plda-scoring": "score-matrix",
    "ivector-plda-scoring-dense": "score-matrix",
    "ivector-adapt-plda": "adapt --method=aplda",
}


def replaced(command_line):
    program, *arguments = shlex.split(command_line)
    return [*VERBS[program].split(), *arguments]


def assert_same_scores(ours, theirs, tolerance):
    ours, theirs = np.loadtxt(ours, str), np.loadtxt(theirs, str)
    assert np.array_equal(ours[:, :2], theirs[:, :2])
    assert_allclose(ours[:, 2].astype(float), theirs[:, 2].astype(float), rtol=0, atol=tolerance)


def assert_same_matrices(ours, theirs, tolerance):
    for mine, kaldis in zip(read_matrices(ours), read_matrices(theirs), strict=True):
        assert mine.name == kaldis.name
        expected = np.vstack([*kaldis.blocks()])
        assert_allclose(np.vstack([*mine.blocks()]), expected, rtol=tolerance, atol=tolerance)


def assert_same_plda(ours, theirs):
    (ours, our_format), (theirs, their_format) = read_model(ours), read_model(theirs)
    assert our_format is their_format
    for name in ("mean", "between_cov", "within_cov"):
        expected = getattr(theirs.plda, name)
        assert_allclose(getattr(ours.plda, name), expected, atol=2e-5 * np.abs(expected).max())


@pytest.fixture
def both(run, kaldi, rng):
    """Runs a command line with Kaldi's program and with our verb, in a small Kaldi setup."""
    counts = rng.integers(1, 8, 60)
    speakers = np.repeat(np.arange(60), counts)
    values = rng.normal(size=(60, 12))[speakers] @ rng.normal(size=(12, 12)) + 3
    values += rng.normal(size=values.shape) @ (2 * np.eye(12) + rng.normal(size=(12, 12)) / 4)
    ids = np.array([f"s{speaker:02}-{index:03}" for index, speaker in enumerate(speakers)])
    write_vectors("ark,scp:v.ark,v.scp", [Vectors(ids.tolist(), values.astype(np.float32))])
    write_vectors("shifted.ark", [Vectors(ids.tolist(), values * rng.uniform(0.5, 2, 12) + 1)])
    lines = [f"s{n:02} {' '.join(ids[speakers == n])}\n" for n in range(60)]
    Path("spk2utt").write_text("".join(lines))
    Path("trials").write_text("".join(f"s{n:02} {u}\n" for u in ids[::9] for n in range(0, 60, 4)))
    kaldi("ivector-compute-plda ark:spk2utt scp:v.scp plda")
    kaldi("ivector-mean ark:spk2utt scp:v.scp ark:enrol.ark ark:num_utts.ark")

    # Not sorted, and with more segments than dimensions, and fewer.
    recordings = np.split(rng.permutation(ids), [100, 160, 171])
    lines = [f"r{9 - n} {' '.join(segments)}\n" for n, segments in enumerate(recordings)]
    Path("reco2utt").write_text("".join(lines))

    def run_both(command_line, prefix=""):
        kaldi(f"{command_line} {prefix}theirs")
        run(*replaced(command_line), f"{prefix}ours")

    return run_both


@pytest.mark.parametrize("options", ["", "--binary=false", "--num-em-iters=2"])
def test_train_plda(both, options):
    both(f"ivector-compute-plda {options} ark:spk2utt 'ark:copy-vector scp:v.scp ark:- |'")
    assert_same_plda("ours", "theirs")


@pytest.mark.parametrize("counts", ["--num-utts=", "--num-utts=ark:num_utts.ark"])
@pytest.mark.parametrize(
    "mode", ["", "--normalize-length=false", "--simple-length-normalization=true"]
)
def test_score_matrix(both, mode, counts):
    both(f"ivector-plda-scoring {mode} {counts} 'cat plda |' ark:enrol.ark scp,s,cs:v.scp trials")
    assert_same_scores("ours", "theirs", 1e-3)


@pytest.mark.parametrize(
    "options",
    [
        *("0", "0.1", "0.5", "0.9", "0.999", "1.0"),
        *("0.5 --normalize-length=false", "0.5 --simple-length-normalization=true"),
    ],
)
def test_scores_within_recordings(both, options):
    both(
        f"ivector-plda-scoring-dense --target-energy={options} plda ark:reco2utt scp:v.scp", "ark:"
    )
    assert_same_matrices("ours", "theirs", 1e-4)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--within-covar-scale=0.75 --between-covar-scale=0.25",
        "--mean-diff-scale=0 --binary=false",
    ],
)
def test_aplda(both, options):
    both(f"ivector-adapt-plda {options} plda ark:shifted.ark")
    assert_same_plda("ours", "theirs")


@pytest.mark.usefixtures("kaldi")
def test_a_published_run_is_reproduced_from_its_logs(run, data):
    published = data / "found/kaldi_adapt_run"
    made = shutil.ignore_patterns("plda_adapt", "sre16_eval_scores*")
    shutil.copytree(published / "exp", "exp", ignore=made)
    for folder in Path("exp").glob("**/"):
        folder.chmod(0o755)
    for name, path in (("enroll.spk2utt", "enroll/spk2utt"), ("trials", "test/trials")):
        path = Path(f"data/sre16_eval_{path}")
        path.parent.mkdir(parents=True)
        shutil.copy(published / name, path)
    for log in (
        "xvectors_sre16_major/log/plda_adapt.log",
        "scores/log/sre16_eval_scoring.log",
        "scores/log/sre16_eval_scoring_adapt.log",
    ):
        run(*replaced(Path("exp", log).read_text().splitlines()[0].removeprefix("# ")))
    for scores in ("exp/scores/sre16_eval_scores", "exp/scores/sre16_eval_scores_adapt"):
        assert_same_scores(scores, published / scores, 1e-3)
