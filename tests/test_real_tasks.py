"""The defaults, on embeddings of real speech. docs/adaptation.md has the exact figures."""

import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from daadapt import Backend
from daadapt.evaluation.clustering import adjusted_rand, purity
from daadapt.io.labels import labels_for
from daadapt.io.vectors import read_vectors
from recipes.benchmark.accuracy import SYSTEMS, errors
from recipes.benchmark.scenarios import Task
from recipes.benchmark.untidy import POOLS


@pytest.fixture(scope="module")
def task(data):
    return cache(lambda name: next(Task.splits(next(data.glob(f"*/{name}")), 1)))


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


@pytest.mark.parametrize(
    ("name", "most", "least_rand"),
    [("calls_campp", 0.75, 0.85), ("arabic_campp", 0.9, 0.85), ("amharic_campp", 0.9, 0.55)],
)
def test_it_finds_speakers_above_calls_words_and_moods(task, name, most, least_rand):
    ours, centred = (SYSTEMS[system](task(name)) for system in ("from cosine", "centred cosine"))
    assert ours["EER %"] < most * centred["EER %"]
    assert ours["Rand"] > least_rand


def test_surer_labels_are_purer(task):
    pool = task("cremad_campp").pool
    found = Backend.cosine().adaptation(pool.vectors)
    is_sure = found.confidence >= np.quantile(found.confidence, 0.2)
    of_all = purity(found.labels, pool.labels)
    assert purity(found.labels[is_sure], pool.labels[is_sure]) > of_all + 0.01


@pytest.mark.parametrize(
    ("name", "system"),
    [
        ("calls_campp", "from a model"),
        ("realcalls_campp", "from cosine"),
        ("calls_campp", "true labels"),
    ],
)
def test_scores_are_calibrated_and_thresholds_hold_for_new_speakers(task, name, system):
    figures = SYSTEMS[system](task(name))
    assert figures["Cllr"] < figures["best Cllr"] + 0.05
    assert 0.3 < figures["% passed at 1%"] < 1.5


def test_trials_across_two_channels_that_no_speaker_of_the_pool_crosses(task):
    first, second = task("accent_campp"), task("calls_campp")
    is_second = first.pool.labels % 2
    pool = np.where(is_second[:, None], second.pool.vectors, first.pool.vectors)
    enrol, test, is_target = first.trials
    across = replace(
        first,
        evaluation=first.evaluation.joined(second.evaluation),
        trials=(enrol, test + len(first.evaluation), is_target),
    )
    cosine = Backend.cosine()
    backends = cosine, cosine.adapt(pool), cosine.adapt(pool, domains=is_second)
    plain, found, named = (errors(across, backend)["EER %"] for backend in backends)
    assert found < 0.7 * plain
    assert named < 0.6 * plain


@pytest.mark.parametrize("pool", ["2 speakers", "1 vector a speaker", "4 agents", "one gender"])
def test_untidy_pools_do_not_harm_a_model_that_fits(task, rng, pool):
    untidy = POOLS[pool](POOLS["no mismatch"](task("calls_campp"), rng), rng)
    after, before = (SYSTEMS[one](untidy)["EER %"] for one in ("from a model", "unadapted model"))
    assert after < 1.05 * before


@pytest.mark.parametrize(
    ("case", "file"), [("sliding-windows", "windows.npz"), ("two-speakers-many-styles", "v.npz")]
)
def test_a_few_speakers_are_not_split_by_turn_or_style(data, case, file):
    folder = data / "cases" / f"cluster-{case}"
    vectors = read_vectors(str(folder / file))
    truth = labels_for(str(folder / "utt2spk"), vectors.ids)
    assert adjusted_rand(Backend.cosine().cluster(vectors.values), truth) > 0.95


@pytest.mark.parametrize("file", ["crash.npz", "threshold.npz"])
def test_a_few_agents_among_callers_promise_no_threshold(data, file):
    pool = read_vectors(str(data / "cases/agents-and-callers" / file)).values
    assert not Backend.cosine().adapt(pool).thresholds
