import json
import re

import numpy as np
import pytest

from daadapt.backend.model import Model
from daadapt.errors import DaadaptError
from daadapt.io.calibrations import read_calibration
from daadapt.io.matrices import write_matrix
from daadapt.io.models import write_model
from tests.synthetic import draw, random_plda, write_set

TASKS = ["accent_ge2e", "telephone_ivector"]


def learned(run, *arguments, **options):
    return json.loads(run("calibrate", *arguments, "-", **options).stdout)


def assert_undoes_the_distortion(calibration):
    assert calibration["scale"] == pytest.approx(0.2, rel=0.1)
    assert calibration["offset"] == pytest.approx(8, rel=0.1)


def distorted_llrs(rng, is_target):
    """True LLRs, scaled by 5 and shifted by -40."""
    return 5 * 4 * (rng.standard_normal(is_target.shape) + 4 * (is_target - 0.5)) - 40


@pytest.fixture
def listed(tmp_path, rng):
    is_target = rng.random(30_000) < 0.1
    for name, values in [("scores", distorted_llrs(rng, is_target)), ("key", is_target * 1)]:
        (tmp_path / name).write_text("".join(f"e{n} t{n} {v}\n" for n, v in enumerate(values)))
    return tmp_path / "scores", tmp_path / "key"


def test_a_key_recovers_the_map_and_the_bayes_threshold_is_logged(run, listed, tmp_path):
    result = run("calibrate", "--key", listed[1], listed[0], tmp_path / "map")
    assert_undoes_the_distortion(vars(read_calibration(tmp_path / "map")))
    llr, raw = re.search(r"prior of 0.01: LLR (\S+), raw score (\S+)", result.stderr).groups()
    assert float(llr) == pytest.approx(np.log(99), abs=1e-3)
    assert float(raw) == pytest.approx(5 * np.log(99) - 40, abs=1.5)


def test_a_piped_list_needs_no_labels_and_loses_its_self_scores(run, listed):
    text = listed[0].read_text() + "".join(f"e{n} e{n} 900\n" for n in range(500))
    assert_undoes_the_distortion(learned(run, "-", stdin=text))


@pytest.mark.parametrize("name", ["matrix.h5", "matrix.ark"])
@pytest.mark.parametrize("columns", ["same", "shuffled", "fewer"])
def test_a_gaussian_matrix_gets_the_tied_fit_less_its_self_scores(
    run, rng, tmp_path, name, columns
):
    ids = np.array([f"u{n}" for n in range(400)])
    speakers = np.arange(400) // 8
    scores = distorted_llrs(rng, speakers[:, None] == speakers)
    np.fill_diagonal(scores, 900)
    kept = {"same": slice(None), "shuffled": rng.permutation(400), "fewer": slice(99, None)}[
        columns
    ]
    write_matrix(tmp_path / name, ids.tolist(), ids[kept].tolist(), [scores[:, kept]])
    calibration = learned(run, tmp_path / name)
    assert calibration["method"] == "tied-gaussians"
    assert_undoes_the_distortion(calibration)


def skewed_matrix(rng):
    speakers = np.arange(300) // 10
    vectors = rng.standard_normal((30, 20))[speakers] + 0.7 * rng.standard_normal((300, 20))
    return -np.square(vectors[:, None] - vectors).sum(axis=2)


def test_pseudo_speakers_depend_on_neither_ids_nor_order(run, rng, tmp_path):
    scores, results = skewed_matrix(rng), []
    ids = np.array([f"u{n}" for n in range(300)])
    for rows, columns in [(np.arange(300),) * 2, (rng.permutation(300), rng.permutation(300))]:
        block = scores[np.ix_(rows, columns)]
        write_matrix(tmp_path / "m.h5", ids[rows].tolist(), ids[columns].tolist(), [block])
        results.append(learned(run, tmp_path / "m.h5"))
    assert [result.pop("method") for result in results] == ["pseudo-speakers"] * 2
    for field in ("scale", "offset"):
        assert results[1][field] == pytest.approx(results[0][field], rel=1e-3)


def test_a_large_matrix_is_sampled(run, rng, tmp_path, monkeypatch):
    ids = [f"u{n}" for n in range(300)]
    write_matrix(tmp_path / "m.h5", ids, ids, [skewed_matrix(rng)])
    whole = learned(run, tmp_path / "m.h5")
    monkeypatch.setattr("daadapt.adapt.self_calibration.MOST_COLUMNS", 200)
    monkeypatch.setattr("daadapt.adapt.self_calibration.MOST_ROWS", 150)
    sampled = learned(run, tmp_path / "m.h5")
    assert sampled["scale"] != whole["scale"]
    assert sampled["scale"] == pytest.approx(whole["scale"], rel=0.2)


@pytest.mark.parametrize("self_score", [0, 900])
def test_pseudo_speakers_need_speakers_that_recur(run, fails, rng, tmp_path, self_score):
    ids, vectors = [f"u{n}" for n in range(300)], rng.standard_normal((300, 20))
    strangers = -np.square(vectors[:, None] - vectors).sum(axis=2)
    for name, scores in [("strangers.h5", strangers), ("speakers.h5", skewed_matrix(rng))]:
        np.fill_diagonal(scores, self_score)
        write_matrix(tmp_path / name, ids, ids, [scores])
    assert "several" in fails("calibrate", tmp_path / "strangers.h5", "-")
    assert learned(run, tmp_path / "speakers.h5")["method"] == "pseudo-speakers"


def test_constant_scores_are_refused_and_nothing_is_written(fails, tmp_path):
    ids = [f"u{n}" for n in range(99)]
    write_matrix(tmp_path / "m.h5", ids, ids, [np.ones((99, 99))])
    (tmp_path / "list").write_text("".join(f"a{one} b{one} 0.5\n" for one in ids))
    for name in ("list", "m.h5"):
        assert "constant" in fails("calibrate", tmp_path / name, tmp_path / "map")
    assert not (tmp_path / "map").exists()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--method=logistic"], "needs --key"),
        (["--method=tied-gaussians", "--key=k"], "--key does not apply"),
        (["--prior=0.1"], "--prior does not apply"),
        (["--method=pseudo-speakers"], "square matrix"),
        (["other.scores"], "several SCORES needs --key"),
        (["--key=k", "--model=cosine", "other.scores"], "--model does not apply"),
        (["--durations=d"], "--durations does not apply"),
        (["--key=k", "--max-duration=5"], "--max-duration does not apply"),
        (["--cohort=c"], "--cohort does not apply"),
        (["--model=cosine", "--cohort-top=5"], "--cohort-top does not apply"),
    ],
)
def test_options_that_do_not_fit_are_errors(fails, listed, options, complaint):
    assert complaint in fails("calibrate", *options, listed[0], "-")


@pytest.mark.parametrize("task", TASKS)
def test_real_scores_are_calibrated_without_labels(run, fails, data, tmp_path, task):
    folder = data / "tasks" / task
    model, matrix, key = tmp_path / "plda.h5", tmp_path / "m.h5", folder / "eval/trials"
    run("train-plda", folder / "out_domain/utt2spk", folder / "out_domain/vectors.ark", model)
    run("score-matrix", model, *[folder / "in_domain/vectors.ark"] * 2, matrix)
    assert "degenerate" in fails("calibrate", "--method=tied-gaussians", matrix, "-")
    run("calibrate", matrix, tmp_path / "map")
    scoring = model, *[folder / "eval/vectors.ark"] * 2, key, tmp_path / "scores"
    run("score-matrix", "--calibration", tmp_path / "map", *scoring)
    result = json.loads(run("evaluate", "--json", tmp_path / "scores", key).stdout)
    assert result["cllr"] < min(result["min_cllr"] + 0.2, 0.9)


@pytest.fixture
def corpus(run, rng, tmp_path, monkeypatch):
    """Vectors v and a cohort c, a key, and two models."""
    monkeypatch.chdir(tmp_path)
    world = random_plda(rng, 16)
    vectors, labels = draw(rng, world, [5] * 20)
    ids = write_set(tmp_path / "v", vectors, labels)
    write_set(tmp_path / "c", draw(rng, world, [1] * 60)[0], prefix="cohort")
    pairs = zip(*np.triu_indices(len(ids), 1), strict=True)
    lines = (f"{ids[a]} {ids[b]} {int(labels[a] == labels[b])}\n" for a, b in pairs)
    (tmp_path / "key").write_text("".join(lines))
    for name, plda in [("a.h5", world), ("b.h5", random_plda(rng, 16))]:
        write_model(name, Model(plda))


SET, COHORT = "v/vectors.ark", "--cohort=c/vectors.ark"


@pytest.mark.parametrize(
    "inputs", [["matrix.h5"], ["--model=a.h5", COHORT, "list"], ["--model=a.h5", COHORT, SET]]
)
def test_a_map_is_for_one_model_and_cohort(run, fails, corpus, inputs):
    run("score-matrix", COHORT, "a.h5", SET, SET, "matrix.h5")
    run("score-matrix", COHORT, "a.h5", SET, SET, "key", "list")
    run("calibrate", "--key=key", *inputs, "map")
    plain = learned(run, "--key=key", "list")
    assert read_calibration("map").scale == pytest.approx(plain["scale"], rel=1e-3)
    scoring = "score-matrix", "--calibration=map"
    run(*scoring, COHORT, "a.h5", SET, SET, "mapped.h5")
    assert "another model" in fails(*scoring, COHORT, "b.h5", SET, SET, "-")
    assert "no cohort" in fails(*scoring, "a.h5", SET, SET, "-")
    assert "cosines" in fails("cluster-ahc", "--calibration=map", SET, "-")
    assert "scores with the map" in fails("convert", "--calibration=map", "mapped.h5", "twice.h5")


def test_a_map_from_a_bare_list_is_refused_for_cosines(run, fails, corpus):
    run("score-matrix", "a.h5", SET, SET, "key", "list")
    run("score-matrix", "cosine", SET, SET, "key", "cosines")
    run("calibrate", "--key=key", "list", "map")
    run("cluster-ahc", "--calibration=map", "--model=a.h5", SET, "-")
    assert "cosines" in fails("cluster-ahc", "--calibration=map", SET, "-")
    assert "these lie from" in fails("convert", "--calibration=map", "cosines", "-")


def test_the_options_may_not_contradict_a_matrix(run, fails, corpus):
    run("score-matrix", "a.h5", SET, SET, "matrix.h5")
    assert "records its own" in fails("calibrate", "--key=key", "--model=b.h5", "matrix.h5", "-")


def test_vectors_need_a_model(fails, corpus):
    assert "--model" in fails("calibrate", SET, "-")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_written_by_hand_is_read(tmp_path, encoding):
    (tmp_path / "map").write_text('{"scale": 2,\r\n "offset": -1}\r\n', encoding=encoding)
    assert read_calibration(tmp_path / "map")(np.array([3.0])) == 5


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("scale 1", "not a JSON"),
        ("[1, 0]", "not a JSON calibration"),
        ('{"scale": 1}', "offset"),
        ('{"scale": NaN, "offset": 0}', "scale"),
        ('{"scale": true, "offset": 0}', "scale"),
        ('{"scale": -1, "offset": 0}', "positive"),
        ('{"format_version": 3}', "newer"),
        ('{"format_version": 2, "offset": 0, "systems": []}', "fuses nothing"),
        ('{"format_version": 2, "offset": 0, "systems": [1, 2]}', "not a JSON calibration"),
        ('{"scale": 1, "offset": 0, "score_origin": {"model": "a"}}', "not a JSON calibration"),
        ('{"scale": 1, "offset": 0, "score_extent": {"low": 1}}', "high"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, complaint):
    (tmp_path / "map").write_text(text)
    with pytest.raises(DaadaptError, match=complaint):
        read_calibration(tmp_path / "map")


def test_scores_without_ids_are_mapped_line_by_line(run, fails, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "map").write_text('{"scale": 2, "offset": -1}')
    (tmp_path / "new.csv").write_text("score,other\n0.25,0.1\n-1.5,0.7\n0.25,3.5\n")
    for options in ([], ["--columns=score=1"]):  # the second run replaces the first's output
        run("convert", "--calibration=map", *options, "new.csv", "llrs")
        assert (tmp_path / "llrs").read_text() == "-0.5\n-4\n-0.5\n"
    assert json.loads(run("info", "--json", "new.csv").stdout)["trials"] == 3
    assert "no ids" in fails("convert", "--calibration=map", "new.csv", "matrix.h5")
