"""Our verbs on Kaldi's command lines give Kaldi's results."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from daadapt.io.labels import read_values
from daadapt.io.matrices import read_matrices
from daadapt.io.models import read_model
from daadapt.io.vectors import Vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401
from tests.shell import ROOT

VERBS = {
    "ivector-compute-plda": "train-plda --format=kaldi",
    "ivector-adapt-plda": "adapt --method=aplda",
    "ivector-plda-scoring-dense": "score-matrix",
    "ivector-plda-scoring": "score-matrix",
    "agglomerative-cluster": "cluster-ahc",
    "compute-eer": "evaluate --eer-only",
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


@pytest.fixture
def egs(kaldi, rng):
    """Runs a recipe's lines from the manual in `ours`, and with Kaldi's programs in `theirs`."""
    voices, channel = rng.normal(size=(2, 16, 16)) / 4

    def write_set(vectors, data, speakers, per_group=1, shift=0):
        """A group of `spk2utt` is a speaker or, for diarization, a recording of several."""
        labels = np.repeat(np.arange(speakers), rng.integers(2, 9, speakers))
        values = rng.normal(size=(speakers, 16))[labels] @ voices + 1 + shift
        values += rng.normal(size=values.shape) @ (0.6 * np.eye(16) + shift * channel)
        groups = np.array([f"g{label // per_group:03}" for label in labels])
        ids = np.array([f"{group}-{row:04}" for row, group in enumerate(groups)])
        for folder in vectors, data:
            Path(folder).mkdir(parents=True, exist_ok=True)
        place = Path(vectors).absolute()
        write_vectors(f"ark,scp:{place}/x.ark,{place}/xvector.scp", [Vectors(ids.tolist(), values)])
        lines = (f"{group} {' '.join(ids[groups == group])}\n" for group in np.unique(groups))
        Path(data, "spk2utt").write_text("".join(lines))
        Path(data, "utt2spk").write_text("".join(f"{name} {name[:4]}\n" for name in ids))
        kaldi(
            f"ivector-mean scp:{vectors}/xvector.scp {vectors}/mean.vec && "
            f"ivector-compute-lda --dim=12 --total-covariance-factor=1 scp:{vectors}/xvector.scp "
            f"ark:{data}/utt2spk {vectors}/transform.mat"
        )
        return ids

    def run_both(recipe):
        page = (ROOT / "docs/kaldi.md").read_text()
        lines = re.search(rf"### egs/{recipe}\n.*?```bash\n(.*?)```", page, re.DOTALL)[1]
        theirs = lines.replace(
            "daadapt score-matrix --target", "ivector-plda-scoring-dense --target"
        )
        for program, verb in reversed(VERBS.items()):
            theirs = theirs.replace(f"daadapt {verb}", program)
        assert "daadapt" not in theirs
        printed = []
        for folder, script in ("ours", lines), ("theirs", theirs):
            for part in "exp", "data":
                shutil.copytree(part, f"{folder}/{part}")
            printed.append(
                kaldi(f"set -eu; PATH='{Path(sys.executable).parent}':$PATH\n{script}", folder)
            )
        return printed

    return write_set, run_both


def write_key(path, enrol_ids, test_ids):
    pairs = ((one, other) for one in enrol_ids for other in test_ids if one != other)
    lines = (f"{a} {b} {'target' if a[:4] == b[:4] else 'nontarget'}\n" for a, b in pairs)
    Path(path).write_text("".join(lines))


def test_the_manuals_voxceleb_lines(egs):
    write_set, run_both = egs
    write_set("exp/xvector_nnet_1a/xvectors_train", "data/train", 100)
    ids = write_set("exp/xvector_nnet_1a/xvectors_voxceleb1_test", "data/voxceleb1_test", 40)
    write_key("data/voxceleb1_test/trials", ids, ids)
    ours, theirs = map(float, run_both("voxceleb/v2"))
    assert_same_scores("ours/scores", "theirs/scores", 1e-3)
    assert ours == pytest.approx(theirs, abs=0.5)


def test_the_manuals_sre16_lines(egs, kaldi):
    write_set, run_both = egs
    write_set("exp/xvectors_sre_combined", "data/sre_combined", 100)
    write_set("exp/xvectors_sre16_major", "data/sre16_major", 60, shift=0.5)
    enrol, test = "sre16_eval_enroll", "sre16_eval_test"
    ids = write_set(f"exp/xvectors_{enrol}", f"data/{enrol}", 80, shift=0.5)
    for folder in "exp/xvectors_", "data/":
        shutil.copytree(folder + enrol, folder + test)
    kaldi(
        f"ivector-mean ark:data/{enrol}/spk2utt scp:exp/xvectors_{enrol}/xvector.scp "
        f"ark:/dev/null ark,t:exp/xvectors_{enrol}/num_utts.ark"
    )
    write_key(f"data/{test}/trials", sorted({name[:4] for name in ids}), ids)
    ours, theirs = map(float, run_both("sre16/v2"))
    assert_same_scores("ours/scores", "theirs/scores", 1e-3)
    assert ours == pytest.approx(theirs, abs=0.5)


def test_the_manuals_callhome_lines(egs):
    write_set, run_both = egs
    for name, speakers, per_group in (
        ("sre_segmented_128k", 100, 1),
        ("callhome1", 30, 3),
        ("callhome2", 60, 3),
    ):
        folder = f"exp/xvector_nnet_1a/xvectors_{name}"
        write_set(folder, folder, speakers, per_group)
    Path("data/callhome1").mkdir(parents=True)
    Path("data/callhome1/reco2num_spk").write_text("".join(f"g{n:03} 3\n" for n in range(10)))
    run_both("callhome_diarization/v2")
    assert_same_matrices("ours/scores.ark", "theirs/scores.ark", 1e-3)
    for labels in "labels", "labels_num_spk":
        assert read_values(f"ours/{labels}") == read_values(f"theirs/{labels}")
