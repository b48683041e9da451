"""Files that earlier releases wrote, from simulated vectors, open whole and score the same.

`info.jsonl`, `labels` and `*.scores` in each folder of released/ are that release's own results.
Never make any of them again with later code.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

RELEASED = Path(__file__).parent / "released"
FACTS = {
    f"{listing.parent.name}/{facts['file']}": facts
    for listing in sorted(RELEASED.glob("*/info.jsonl"))
    for facts in map(json.loads, listing.read_text().splitlines())
}


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "released") / "0.1.0")


def scores_in(text):
    return {(enrol, test): float(score) for enrol, test, score in map(str.split, text.splitlines())}


def assert_scores(text, expected_name):
    found, expected = scores_in(text), scores_in(Path(expected_name).read_text())
    assert {trial: found[trial] for trial in expected} == pytest.approx(expected, 1e-5, 1e-5)


@pytest.mark.parametrize("path", FACTS)
def test_each_file_holds_all_that_it_did(run, monkeypatch, path):
    monkeypatch.chdir(Path("..", path).parent)
    facts = FACTS[path]
    found = json.loads(run("info", "--json", facts["file"]).stdout)
    assert {name: found[name] for name in facts} == facts


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("trained.h5 vectors.h5 vectors.h5 key", "trained.scores"),
        ("lda.h5 vectors.ark vectors.scp key", "lda.scores"),
        ("adapted.h5 vectors.h5 vectors.ark key.h5", "adapted.scores"),
        ("plda vectors.h5 vectors.h5 key", "plda.scores"),
        (
            "--calibration=calibration.json adapted.h5 vectors.h5 vectors.h5 key",
            "calibrated.scores",
        ),
    ],
)
def test_models_score_the_same(run, arguments, expected):
    assert_scores(run("score-matrix", *arguments.split(), "-").stdout, expected)


def test_an_exported_folder_scores_the_same(run):
    scored = run("score-matrix", "exported", "vectors.h5", "vectors.h5", "key", "-")
    assert_scores(scored.stdout, "adapted.scores")


@pytest.mark.parametrize("name", ["matrix.h5", "matrix.ark", "masked.h5"])
def test_matrices_hold_the_same_scores(run, name):
    assert_scores(run("convert", name, "-").stdout, "adapted.scores")


def test_a_key_holds_the_same_labels(run):
    lines = run("convert", "key.h5", "-").stdout.splitlines()
    assert sorted(lines) == sorted(Path("key").read_text().splitlines())


def test_a_dendrogram_gives_the_same_labels(run):
    expected = Path("labels").read_text()
    count = len(np.unique(expected.split()[1::2]))
    for stop in ("--stop=silhouette", f"--num-clusters={count}"):
        cut = run("cluster-ahc", "--from-dendrogram", stop, "dendrogram.h5", "-")
        assert cut.stdout == expected


def test_the_record_of_a_simulated_corpus_still_lets_it_be_replaced(run):
    Path("corpus").mkdir()
    shutil.copy("SIMULATED", "corpus")
    run("simulate", "--scale=0.01", "--dim=4", "--num-gauss=0", "corpus")
    assert json.loads(Path("corpus/SIMULATED").read_text())["settings"]["dim"] == 4


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("trained.h5 vectors.npz vectors.csv", "trained.scores"),
        ("adapted.h5 matrix.npy vectors.npz", "adapted.scores"),
        ("pyannote vectors.npz vectors.npz", "adapted.scores"),
        ("joined.h5 vectors.npz vectors.npz", "joined.scores"),
        ("kaldi vectors.npz vectors.npz", "joined.scores"),
        ("--calibration=calibration.json adapted.h5 vectors.npz vectors.npz", "calibrated.scores"),
    ],
)
def test_models_of_the_second_release_score_the_same(run, monkeypatch, arguments, expected):
    monkeypatch.chdir("../0.2.0")
    assert_scores(run("score-matrix", *arguments.split(), "key", "-").stdout, expected)


def test_a_fusion_gives_the_same_scores(run, monkeypatch):
    monkeypatch.chdir("../0.2.0")
    options = "--calibration=fusion.json", "--durations=utt2dur"
    fused = run("convert", *options, "trained.scores", "cosine.scores", "-")
    assert_scores(fused.stdout, "fused.scores")


def test_an_earlier_model_still_averages_an_enrolment(run, monkeypatch):
    monkeypatch.chdir("../0.2.0")
    Path("spk2utt").write_text(" ".join(["s", *Path("matrix.ids").read_text().split()[:3]]))
    run("convert", "adapted.h5", "again.h5")
    for model in "adapted.h5", "again.h5", "kaldi":
        score = "score-matrix", "--spk2utt=spk2utt", model, "vectors.npz", "vectors.npz", "-"
        assert run(*score).stdout == run(*score, "--enrolment=average").stdout
