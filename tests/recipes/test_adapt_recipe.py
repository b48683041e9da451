"""recipes/adapt/run.sh and the split scoring that it uses."""

import gzip
import json
import re
import shutil

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from daadapt.io.vectors import read_vectors
from tests.shell import AWKWARD, RECIPES, shell, steps_run

RUN, SCORE = RECIPES / "adapt/run.sh", RECIPES / "steps/score.sh"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("recipe") / AWKWARD
    run("simulate", "--scale=0.04", "--dim=40", folder)
    out = folder / "out_domain"
    run("train-plda", out / "utt2spk", out / "vectors.ark", folder / "plda.h5")
    return folder


def test_the_recipe_reports_the_gap_and_redoes_only_what_is_stale(corpus, tmp_path, run):
    exp = tmp_path / AWKWARD
    table, _ = shell(RUN, corpus, AWKWARD, cwd=tmp_path)
    assert "SIMULATED" in table
    assert table.strip() == (exp / "results.txt").read_text().strip()
    assert list(tmp_path.iterdir()) == [exp]

    # The headline row is what the plain verbs give.
    vectors, trials = corpus / "eval/vectors.ark", corpus / "eval/trials"
    run("adapt", corpus / "plda.h5", corpus / "in_domain/vectors.ark", tmp_path / "adapted.h5")
    run("score-matrix", tmp_path / "adapted.h5", vectors, vectors, trials, tmp_path / "scores")
    adapted = json.loads(run("evaluate", "--json", tmp_path / "scores", trials).stdout)
    unmarked = re.sub(r" \[\d\]", "", table)  # the old model's thresholds bring a warning
    rows = {row[0]: row[1:] for row in re.findall(r"(?m)^(\S+)\D+([\d.]+) .* (-?\d+)%$", unmarked)}
    before, after, best = (float(rows[k][0]) for k in ("out-of-domain", "adapted", "in-domain"))
    assert after == pytest.approx(adapted["eer_percent"], abs=0.02)
    assert max(after, best) < 0.8 * before
    assert int(rows["adapted"][1]) == pytest.approx(100 * (before - after) / (before - best), abs=1)

    assert "centred, with AS-norm" in table
    assert "adapted from cosine" in table

    (exp / "in_domain.h5").unlink()
    again, stderr = shell(RUN, corpus, AWKWARD, cwd=tmp_path)
    assert steps_run(stderr) == ["train_in_domain", "score_in_domain", "evaluate_in_domain"]
    assert again == table


def test_embeddings_alone_are_adapted_from_cosine_in_stages(corpus, tmp_path, run):
    data, exp = tmp_path / "data", tmp_path / "exp"
    for part in ("in_domain", "eval"):
        (data / part).mkdir(parents=True)
        run("convert", corpus / part / "vectors.ark", data / part / "vectors.npz")
    labels = (corpus / "in_domain/utt2spk").read_text()
    (data / "in_domain/utt2spk").write_text(re.sub(r"(\S+) \S+", r"\1 \1", labels))  # no labels
    key = (corpus / "eval/trials").read_text().splitlines(keepends=True)
    (data / "eval/trials").write_text("".join([*key, key[0]]))  # a repeat, to be warned of

    assert steps_run(shell(RUN, "--stop-stage=2", data, exp)[1]) == ["adapt"]
    table, stderr = shell(RUN, "--stage", 3, data, exp)
    assert "no in-domain labels" in table
    assert "SIMULATED" not in table
    assert re.search(r"WARNING \(evaluate_adapted\) .* repeats 1 trial", stderr)
    assert len(re.findall(r"(?m)^\[\d\] WARNING: .* repeats 1 trial", table)) == 1

    # The baselines, from their definitions.
    pool, test = (read_vectors(corpus / part / "vectors.ark") for part in ("in_domain", "eval"))
    pair = test.values[[test.ids.index(name) for name in key[0].split()[:2]]]
    mean = pool.values.mean(axis=0)
    centred = 1 - cdist(pair - mean, pair - mean, "cosine")[0, 1]
    top = np.sort(1 - cdist(pair - mean, pool.values - mean, "cosine"))[:, -200:]
    expected = {
        "cosine": 1 - cdist(pair, pair, "cosine")[0, 1],
        "cosine_centred": centred,
        "cosine_asnorm": np.mean((centred - top.mean(axis=1)) / top.std(axis=1)),
    }
    for system, score in expected.items():
        found = float((exp / f"{system}.scores").read_text().split()[2])
        assert found == pytest.approx(score, rel=0.01)
    eers = dict(re.findall(r"(?m)^ *(\D+?) \[.*?([\d.]+)  ", table))
    assert list(eers) == ["cosine", "centred", "centred, with AS-norm", "adapted from cosine"]
    assert float(eers["adapted from cosine"]) < float(eers["centred"])


def test_a_missing_input_is_named_before_any_work(corpus, tmp_path):
    data = shutil.copytree(corpus, tmp_path / "data")
    (data / "eval/trials").unlink()
    _, stderr = shell(RUN, data, tmp_path / "exp", succeeds=False)
    assert f"{data}/eval" in stderr
    assert "trials" in stderr
    assert not (tmp_path / "exp").exists()


def test_a_failed_step_shows_the_verbs_message(corpus, tmp_path):
    data = shutil.copytree(corpus, tmp_path / "data")
    archive = data / "out_domain/vectors.ark"
    archive.write_bytes(archive.read_bytes()[:-9])
    assert f"Error: {archive}" in shell(RUN, data, tmp_path / "exp", succeeds=False)[1]


LAYOUTS = {
    "kaldi": lambda rows: "".join(f"{a} {b} {label}\n" for a, b, label in rows),
    "voxceleb.gz": lambda rows: "".join(f"{int(c == 'target')} {a} {b}\n" for a, b, c in rows),
    "nist": lambda rows: (
        "\ufeffmodelid\tsegmentid\tside\ttargettype\r\n"
        + "\r\n".join(f"{a}\t{b}\ta\t{label}" for a, b, label in rows)
    ),
    "fewer_trials_than_jobs": lambda rows: "".join(f"{a} {b}\n" for a, b, _ in rows[:2]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_split_scoring_gives_the_bytes_of_one_process(corpus, tmp_path, run, layout):
    rows = [line.split() for line in (corpus / "eval/trials").read_text().splitlines()]
    text, trials = LAYOUTS[layout](rows).encode(), tmp_path / layout
    trials.write_bytes(gzip.compress(text) if layout.endswith(".gz") else text)
    inputs = corpus / "plda.h5", corpus / "eval/vectors.ark", corpus / "eval/vectors.ark", trials
    option = "--normalize-length=true"
    run("score-matrix", option, *inputs, tmp_path / "whole")
    shell(SCORE, "--nj=3", *inputs, tmp_path / "split", "--", option)
    assert (tmp_path / "split").read_bytes() == (tmp_path / "whole").read_bytes()
