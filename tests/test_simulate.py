from dataclasses import replace

import numpy as np
import pytest

from daadapt.evaluation.detection import Roc
from daadapt.io.labels import labels_for, read_labels
from daadapt.io.trials import read_key
from daadapt.io.vectors import read_vectors
from daadapt.plda.scoring import score_trials
from daadapt.plda.training import train_model
from daadapt.simulate import CHALLENGE, simulate

TINY = "--scale=0.01", "--dim=8"


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_default_has_the_challenges_counts():
    corpus = simulate(dim=4)
    parts = corpus.out_domain, corpus.in_domain
    assert [(len(set(p.labels)), len(p.labels)) for p in parts] == [(3114, 33039), (3790, 36470)]
    male = corpus.in_domain.male
    assert (male.sum(), male[corpus.in_domain.labels].sum()) == (1115, 13628)
    male = corpus.evaluation.male[corpus.evaluation.labels]
    assert np.bincount(corpus.is_target).tolist() == [408_950, 7169]
    assert np.bincount(corpus.is_target[male[corpus.enrol]]).tolist() == [175_873, 3465]


@pytest.mark.parametrize("scale", [0.001, 0.0137, 0.4, 2.5])
def test_trials_are_distinct_pairs_of_one_gender(scale):
    corpus = simulate(CHALLENGE.scaled(scale), dim=2)
    male = corpus.evaluation.male[corpus.evaluation.labels]
    assert (corpus.enrol < corpus.test).all()
    assert (male[corpus.enrol] == male[corpus.test]).all()
    assert len(np.unique(corpus.enrol * np.int64(len(male)) + corpus.test)) == round(
        416_119 * scale
    )


def test_in_domain_order_says_nothing_of_the_speakers():
    labels = simulate(dim=2).in_domain.labels
    assert np.mean(labels[1:] == labels[:-1]) < 0.002
    assert abs(np.corrcoef(labels, np.arange(len(labels)))[0, 1]) < 0.03


def test_vectors_follow_their_labels_across_groups_of_speakers(monkeypatch):
    monkeypatch.setattr("daadapt.simulate.vectors.SPEAKERS_IN_MEMORY", 7)
    part = simulate(CHALLENGE.scaled(0.01), dim=30).in_domain
    vectors = part.vectors()
    means = np.array([vectors[part.labels == speaker].mean(axis=0) for speaker in range(38)])
    assert (vectors - means[part.labels]).var(axis=0).sum() < 0.7 * vectors.var(axis=0).sum()


def test_there_is_a_domain_gap_that_recentring_leaves():
    corpus = simulate(CHALLENGE.scaled(0.1), dim=60)
    new, vectors = corpus.in_domain.vectors(), corpus.evaluation.vectors()

    def eer(part):
        model = train_model(part.vectors(), part.labels).recentred(new)
        scores = score_trials(model, vectors, vectors, corpus.enrol, corpus.test)
        return Roc.from_scores(scores, corpus.is_target).eer

    assert 0.01 < eer(corpus.in_domain) < 0.7 * eer(corpus.out_domain) < 0.1


def test_the_folder_holds_the_librarys_corpus(run, tmp_path):
    run("simulate", *TINY, "--seed=3", "--in-domain-vectors=5000", tmp_path)
    sizes = replace(CHALLENGE.scaled(0.01), in_domain=CHALLENGE.in_domain.with_vectors(5000))
    part = simulate(sizes, 8, 3).in_domain
    vectors = read_vectors(tmp_path / "in_domain/vectors.ark")
    assert vectors.values.shape == (5000, 8)
    assert np.array_equal(vectors.values, part.vectors())
    labels = labels_for(str(tmp_path / "in_domain/utt2spk"), vectors.ids)
    assert len(set(zip(labels, part.labels, strict=True))) == len(set(labels)) == len(part.male)

    zeroth = read_vectors(tmp_path / "in_domain/zeroth.ark")
    assert zeroth.ids == vectors.ids
    assert zeroth.values.sum(axis=1) == pytest.approx(1, rel=1e-5)
    roots = np.sqrt(zeroth.values)
    nearest = np.argsort(roots[:200] @ roots.T, axis=1)[:, -2]
    assert np.mean(labels[nearest] == labels[:200]) > 0.5

    trials, is_target = read_key(str(tmp_path / "eval/trials"))
    speaker = read_labels(str(tmp_path / "eval/utt2spk"))
    pairs = (trials.describe(trial).split() for trial in range(len(trials)))
    assert [speaker[a] == speaker[b] for a, b in pairs] == is_target.tolist()


def test_the_seed_decides_the_bytes_and_a_corpus_may_be_replaced(run, tmp_path):
    versions = []
    for seed in (1, 2, 1):
        run("simulate", *TINY, f"--seed={seed}", tmp_path)
        versions.append(contents(tmp_path))
    assert versions[0] == versions[2] != versions[1]


@pytest.mark.parametrize("was_simulated", [False, True])
def test_a_users_files_are_never_replaced(run, fails, tmp_path, was_simulated):
    if was_simulated:
        run("simulate", *TINY, tmp_path)
    (tmp_path / "eval").mkdir(exist_ok=True)
    (tmp_path / "eval/trials").write_text("a b target\n")
    before = contents(tmp_path)
    assert "new or empty folder" in fails("simulate", *TINY, tmp_path)
    assert contents(tmp_path) == before


def test_too_few_vectors_for_the_trials_are_refused(fails, tmp_path):
    assert "fewer trials" in fails("simulate", "--eval-vectors=50", tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_the_calibration_stop_finds_the_speakers_of_the_gaussian_preset(run, tmp_path):
    run("simulate", "--preset=gaussian", "--scale=0.05", "--dim=100", tmp_path)
    model, labels = tmp_path / "plda.h5", tmp_path / "labels"
    run("train-plda", tmp_path / "out_domain/utt2spk", tmp_path / "out_domain/vectors.ark", model)
    run(
        "cluster-ahc",
        "--stop=calibration",
        "--model",
        model,
        tmp_path / "in_domain/vectors.ark",
        labels,
    )
    clusters = {line.split()[1] for line in labels.read_text().splitlines()}
    assert len(clusters) == pytest.approx(190, rel=0.1)
