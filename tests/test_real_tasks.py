"""The defaults, on embeddings of real speech. docs/adaptation.md has the exact figures."""

import json
import re
from functools import cache

import numpy as np
import pytest

from daadapt import Backend
from daadapt.evaluation.clustering import adjusted_rand, purity
from recipes.benchmark import tidy, untidy
from recipes.benchmark.scenarios import STARTS, Task


@pytest.fixture(scope="module")
def task(data):
    return cache(lambda name: Task.read(data / "tasks" / name))


@pytest.mark.parametrize("name", ["accent_ivector", "telephone_ge2e"])
def test_the_verbs_beat_all_that_kaldi_does_without_labels(data, run, tmp_path, name):
    folder, model, adapted = data / "tasks" / name, tmp_path / "plda.h5", tmp_path / "adapted.h5"
    published = re.findall(r"^\| [^|]+ \| (\d+\.\d+) \|$", (folder / "README.md").read_text(), re.M)
    out_of_domain, in_domain, *label_free = map(float, published)

    vectors, key = folder / "eval/vectors.ark", folder / "eval/trials"
    run("train-plda", folder / "out_domain/utt2spk", folder / "out_domain/vectors.ark", model)
    run("adapt", model, folder / "in_domain/vectors.ark", adapted)
    run("score-matrix", adapted, vectors, vectors, key, tmp_path / "scores")
    eer = json.loads(run("evaluate", "--json", tmp_path / "scores", key).stdout)["eer_percent"]
    assert eer < min(out_of_domain, *label_free)
    assert out_of_domain - eer > 0.8 * (out_of_domain - in_domain)


@pytest.mark.parametrize(("name", "most"), [("calls_campp", 0.75), ("cremad_campp", 0.92)])
def test_embeddings_alone_beat_as_norm(task, name, most):
    adapted = Backend(tidy.default(task(name), "cosine").model)
    assert task(name).roc(adapted).eer < most * tidy.as_norm(task(name)).eer


@pytest.mark.parametrize(("name", "least"), [("calls_campp", 0.88), ("cremad_campp", 0.78)])
def test_pseudo_speakers_span_calls_and_moods_and_surer_ones_are_purer(task, name, least):
    found, truth = tidy.default(task(name), "cosine"), task(name).in_domain.labels
    assert adjusted_rand(found.labels, truth) > least
    is_sure = found.confidence >= np.quantile(found.confidence, 0.2)
    assert purity(found.labels[is_sure], truth[is_sure]) > purity(found.labels, truth) + 0.01


@pytest.mark.parametrize("start", STARTS)
def test_scores_are_calibrated_and_thresholds_hold_for_new_speakers(task, start):
    cells = (
        map(float, cell.split("/")) for _, cell in tidy.calibration(task("calls_campp"), start)
    )
    (cllr, best_cllr), (act_dcf, min_dcf), (of_hundred, of_thousand) = cells
    assert cllr < 1.15 * best_cllr + 0.005
    assert act_dcf < 1.1 * min_dcf
    assert 0.5 < of_hundred < 1.5
    assert of_thousand < 0.2


def test_two_channels_are_found_or_named(task):
    for _, _, found, named in untidy.two_channels(task("accent_campp"), task("calls_campp")):
        assert float(found) < 8.2
        assert float(named) < 7.7


def test_untidy_pools_do_not_harm_a_model_that_fits(task, rng):
    calls = task("calls_campp")
    matched = calls.without_mismatch(rng)
    backend = Backend(matched.model)
    before = matched.roc(backend).eer
    for name, (_, pool) in untidy.spoiled_pools(matched.in_domain, calls.out_domain, rng).items():
        assert matched.roc(backend.adapt(pool())).eer < 1.05 * before, name
