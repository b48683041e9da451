"""cluster-ahc in the place of Kaldi's agglomerative-cluster."""

from pathlib import Path

import numpy as np
import pytest

from tests.synthetic import write_set

SIZES = {"rec_b": 40, "rec_a": 1, "rec_c": 2, "rec_d": 25}


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch, rng):
    """Asymmetric matrices of both signs, for recordings whose utterances are not sorted."""
    monkeypatch.chdir(tmp_path)
    ids = iter(rng.permutation(write_set(tmp_path / "v", rng.normal(size=(68, 6)))))
    lines = [" ".join([name, *(next(ids) for _ in range(size))]) for name, size in SIZES.items()]
    Path("reco2utt").write_text("\n".join(lines) + "\n")
    Path("counts").write_text("rec_a 2\nrec_b 4\nrec_c 1\nrec_d 3\n")
    with open("scores.ark", "w") as file:
        for name, size in SIZES.items():
            file.write(f"{name} [\n")
            np.savetxt(file, rng.normal(size=(size, size)), "%.6f")
            file.write("]\n")


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--threshold=0.4",
        "--threshold=-0.3 --read-costs=true",
        "--reco2num-spk-rspecifier=ark,t:counts --read-costs=true",
        "--threshold=0.5 --read-costs=false --reco2num-spk-rspecifier= --max-spk-fraction=1.0 "
        "--first-pass-max-utterances=32767",
        "--threshold=0.5 --reco2num-spk-rspecifier=ark,t:counts --max-spk-fraction=0.0",
    ],
)
def test_same_labels_as_kaldi(run, kaldi, options):
    kaldi("copy-matrix ark:scores.ark ark,scp:binary.ark,scores.scp")
    arguments = f"{options} scp:scores.scp ark,t:reco2utt ark,t:-"
    expected = kaldi(f"agglomerative-cluster {arguments}")
    assert run("cluster-ahc", *arguments.split()).stdout.split() == expected.split()


def test_from_vectors_as_kaldi_scores_and_clusters_them(run, kaldi, rng, tmp_path):
    labels = np.arange(50).repeat(4)
    write_set(
        tmp_path / "out", rng.normal(size=(50, 6))[labels] + rng.normal(size=(200, 6)), labels
    )
    run("train-plda", "--format=kaldi", "out/utt2spk", "out/vectors.ark", "plda")
    expected = kaldi(
        "ivector-plda-scoring-dense --target-energy=1.0 plda ark:reco2utt ark:v/vectors.ark ark:- "
        "| agglomerative-cluster --threshold=0.1 ark:- ark:reco2utt ark,t:-"
    )
    options = ["--model=plda", "--reco2utt=reco2utt", "--threshold=0.1"]
    assert run("cluster-ahc", *options, "v/vectors.ark", "-").stdout.split() == expected.split()


def test_a_score_at_the_threshold_merges(run):
    Path("one.ark").write_text("rec_c [\n 0 0.7\n 0.7 0 ]\n")
    result = run("cluster-ahc", "--threshold=0.7", "ark:one.ark", "ark:reco2utt", "ark,t:-")
    assert result.stdout.split()[1::2] == ["1", "1"]
    assert "3 recordings of ark:reco2utt are not in one.ark" in result.stderr


def test_the_default_stop_works_on_each_recording(run):
    lines = run("cluster-ahc", "--scores", "--reco2utt=reco2utt", "scores.ark", "-").stdout
    assert len(lines.splitlines()) == sum(SIZES.values())


@pytest.mark.parametrize(
    ("options", "files", "message"),
    [
        ("--first-pass-max-utterances=30", {}, "rec_b has 40 utterances"),
        ("--reco2num-spk=counts --max-spk-fraction=0.5", {}, "--max-spk-fraction would limit"),
        ("--num-clusters=2 --max-spk-fraction=0.5", {}, "--max-spk-fraction would limit"),
        ("--reco2num-spk=counts", {"counts": "rec_b 2\n"}, "not for 'rec_a'"),
        ("", {"reco2utt": "rec_b x y\n"}, "is 40 x 40, but reco2utt lists 2"),
        ("", {"reco2utt": "other x y\n"}, "'rec_b': the recording is repeated, or missing"),
        ("", {"scores.ark": "rec_c [\n 0 nan\n 1 0 ]\n"}, "'rec_c': the score of 'utt00039'"),
        ("--save-dendrogram=tree.h5", {}, "each recording"),
    ],
)
def test_what_cannot_be_done_is_refused(fails, options, files, message):
    for name, text in files.items():
        Path(name).write_text(text)
    assert message in fails("cluster-ahc", *options.split(), "scores.ark", "reco2utt", "labels")
    assert not Path("labels").exists()


def test_matrices_without_ids_need_reco2utt(fails):
    assert "--reco2utt" in fails("cluster-ahc", "--scores", "scores.ark", "labels")
