"""`adapt`'s tables: what the user knows, and the pseudo-speakers that it writes."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from daadapt import Backend
from daadapt.backend.model import Plda
from daadapt.io.trials import read_scores
from tests.synthetic import draw, write_set

POOL = "pool/vectors.ark"


@pytest.fixture
def pool(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    plda = Plda(rng.normal(size=40), np.eye(40), np.linspace(2, 0.5, 40))
    vectors, speakers = draw(rng, plda, rng.integers(3, 12, 80))
    order = rng.permutation(len(vectors))
    vectors, speakers = vectors[order], speakers[order]
    return write_set(tmp_path / "pool", vectors, speakers), vectors, speakers


def table(name):
    return dict(line.split() for line in Path(name).read_text().splitlines())


def test_labels_and_confidence_follow_the_input_and_can_be_filtered(run, pool):
    ids, vectors, speakers = pool
    run("adapt", "--write-labels=labels", "--write-confidence=sure", "cosine", POOL, "model.h5")
    labels, sure = table("labels"), table("sure")
    assert list(labels) == list(sure) == ids
    assert adjusted_rand_score(speakers, list(labels.values())) > 0.8
    result = Backend.cosine().adaptation(vectors)
    assert_allclose(np.array(list(sure.values()), float), result.confidence, rtol=1e-6)
    facts = json.loads(run("info", "--json", "model.h5").stdout)
    assert facts["thresholds"]["0.01"] == pytest.approx(result.model.thresholds[0.01])

    filters = ["--min-confidence=0.9", "--min-cluster-size=5"]
    run("adapt", "--write-labels=labels", *filters, "cosine", POOL, "model.h5")
    kept = table("labels")
    assert 0 < len(kept) < len(ids)
    assert min(float(sure[name]) for name in kept) >= 0.9
    assert np.unique(list(kept.values()), return_counts=True)[1].min() >= 5


def test_labelled_speakers_keep_their_names(run, pool):
    ids, _, speakers = pool
    given = {name: str(one + 1) for name, one in zip(ids, speakers, strict=True) if one < 5}
    Path("some").write_text("".join(f"{name} {one}\n" for name, one in given.items()))
    run("adapt", "--labels=some", "--write-labels=labels", "cosine", POOL, "model.h5")
    labels = table("labels")
    assert given.items() <= labels.items()
    assert adjusted_rand_score(speakers, list(labels.values())) > 0.8


def test_groups_and_domains_reach_the_library(run, pool):
    ids, vectors, speakers = pool
    domains = np.arange(len(ids)) % 2
    Path("domains").write_text("".join(f"{a} d{b}\n" for a, b in zip(ids, domains, strict=True)))
    run("adapt", "--same-speaker=pool/utt2spk", "--domains=domains", "cosine", POOL, "model.h5")
    expected = Backend.cosine().adapt(vectors, same_speaker=speakers, domains=domains)
    some = vectors[:9]
    assert_allclose(Backend.load("model.h5").score(some, some), expected.score(some, some))


@pytest.mark.parametrize("verb", ["train-plda", "adapt"])
def test_a_kaldi_model_gets_its_calibration_as_a_file(run, pool, verb):
    ids, vectors, _ = pool
    train = ["train-plda", "--format=kaldi", "pool/utt2spk", POOL]
    run(*train, "first")
    run(
        *(train if verb == "train-plda" else ["adapt", "first", POOL]),
        "plda",
        "--write-calibration=map",
    )
    Path("trials").write_text(f"{ids[0]} {ids[1]}\n")
    run("score-matrix", "--calibration=map", "plda", POOL, POOL, "trials", "scores")
    line = json.loads(Path("map").read_text())
    raw = Backend.load("plda").score(vectors[0], vectors[1])[0]
    assert_allclose(read_scores("scores")[1], line["scale"] * raw + line["offset"], rtol=1e-5)
    assert "0.01" in line["thresholds"]


def test_the_pools_own_matrix_keeps_the_held_out_calibration(run, pool):
    run("adapt", "cosine", POOL, "model.h5")
    run("score-matrix", "model.h5", POOL, POOL, "matrix.h5")
    run("calibrate", "matrix.h5", "map")
    line = json.loads(Path("map").read_text())
    assert (line["scale"], line["offset"]) == (1, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method=aplda --write-labels=labels", "--write-labels does not apply"),
        ("--min-confidence=0.5", "without --write-labels"),
        ("--alpha=0.5 --domains=pool/utt2spk", "does not apply"),
        ("--write-calibration=map", "not a Kaldi model"),
        (f"--write-labels={POOL}", "holds vectors"),
    ],
)
def test_an_option_that_does_not_apply_is_an_error(fails, pool, options, message):
    assert message in fails("adapt", *options.split(), "cosine", POOL, "model.h5")
    assert not Path("model.h5").exists()
