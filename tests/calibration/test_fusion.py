import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from daadapt.calibration.fusion import Fusion
from daadapt.errors import DaadaptError
from daadapt.io.calibrated_scores import read_calibrated
from daadapt.io.calibrations import read_calibration
from daadapt.io.streams.specifiers import parse_source


def reference_llrs(features, is_target, prior):
    weights = np.where(is_target, prior / is_target.mean(), (1 - prior) / (~is_target).mean())
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    model = LogisticRegression(alpha=0, tol=1e-12, max_iter=9999).fit(features, is_target, weights)
    return model.decision_function(features) - np.log(prior / (1 - prior))


def two_systems(rng, count=3000):
    is_target = rng.random(count) < 0.2
    durations = rng.uniform(1, 30, (2, count))
    evidence = is_target * np.sqrt(durations.min(axis=0))
    first, second = evidence + 2 * rng.standard_normal((2, count))
    return [0.01 * first, 40 * second - 300], tuple(durations), is_target


def quality_measures(durations, cap=20):
    shorter, longer = np.sort(np.minimum(durations, cap), axis=0)
    return [shorter, longer, longer - shorter, longer / shorter]


@pytest.mark.parametrize("prior", [0.5, 0.01])
@pytest.mark.parametrize(("systems", "timed"), [(2, False), (1, True), (2, True)])
def test_a_fusion_agrees_with_scikit_learn(rng, prior, systems, timed):
    scores, durations, is_target = two_systems(rng, 40_000)  # several blocks
    scores, durations = scores[:systems], durations if timed else None
    features = np.transpose([*scores, *(quality_measures(durations) if timed else [])])
    llrs = Fusion.fit(scores, is_target, prior, durations, 20)(scores, durations)
    assert llrs == pytest.approx(reference_llrs(features, is_target, prior), abs=2e-3)


def test_a_repeated_a_constant_and_a_reversed_system_add_nothing(rng):
    (scores, _), _, is_target = two_systems(rng)
    alone = Fusion.fit([scores], is_target)([scores])
    for other in (scores, np.full(len(scores), 0.3), np.zeros(len(scores)), 7 - 3 * scores):
        both = [scores, other]
        assert Fusion.fit(both, is_target)(both) == pytest.approx(alone, abs=1e-5)


def test_systems_that_only_together_make_no_errors_get_finite_llrs(rng):
    is_target, noise = np.arange(200) < 100, rng.standard_normal(200)
    scores = [is_target + noise, is_target - noise]
    llrs = Fusion.fit(scores, is_target)(scores)
    assert llrs == pytest.approx(np.where(is_target, 1, -1) * np.log(101), abs=1e-3)


def test_durations_outside_those_learned_on_count_as_the_nearest(rng):
    scores, durations, is_target = two_systems(rng)
    fusion, one = Fusion.fit(scores, is_target, 0.5, durations, 20), [s[:1] for s in scores]
    nearest = fusion(one, np.array([[np.min(durations)], [20]]))
    assert fusion(one, np.array([[0.001], [900]])) == nearest
    with pytest.raises(DaadaptError, match="--max-duration"):
        Fusion.fit(scores, is_target, 0.5, durations, 0.5)


@pytest.fixture
def files(rng, tmp_path, monkeypatch):
    """Two systems' lists in different orders, a key, and each side's durations."""
    monkeypatch.chdir(tmp_path)
    scores, durations, is_target = two_systems(rng)
    rows = np.arange(len(is_target))
    for name, values, order in [("a", scores[0], rows), ("b", scores[1], rows[::-1])]:
        Path(name).write_text("".join(f"e{n} t{n} {values[n]}\n" for n in order))
    Path("key").write_text("".join(f"e{n} t{n} {int(is_target[n])}\n" for n in rows))
    for side, seconds in zip("et", durations, strict=True):
        Path(f"{side}.dur").write_text("".join(f"{side}{n} {seconds[n]}\n" for n in rows))
    return reference_llrs(np.transpose([*scores, *quality_measures(durations)]), is_target, 0.5)


DURATIONS = "--durations=e.dur", "--durations=t.dur"


def applied(name, sources, tables=()):
    return read_calibrated(name, [parse_source(source) for source in sources], tables)[0][1]


def test_the_file_gives_the_fused_scores_back(run, files):
    run("calibrate", "--key=key", *DURATIONS, "a", "b", "fusion")
    assert applied("fusion", "ab", ["e.dur", "t.dur"]) == pytest.approx(files, abs=2e-3)
    run("calibrate", "--key=key", "a", "plain")
    versions = [json.loads(Path(n).read_text())["format_version"] for n in ("plain", "fusion")]
    assert versions == [1, 2]


@pytest.mark.parametrize(
    ("sources", "tables", "cause"),
    [
        ("a", ["e.dur", "t.dur"], "learned on 2 score"),
        ("ba", ["e.dur", "t.dur"], "system 1: it was learned on scores from"),
        ("ab", [], "give --durations"),
        ("ab", ["e.dur"], "missing from e.dur"),
        ("ab", ["e.dur", "t.dur", "zero.dur"], "'x' is not positive"),
        ("ab", ["e.dur", "t.dur", "again.dur"], "another duration"),
    ],
)
def test_a_fusion_refuses_other_inputs(run, files, sources, tables, cause):
    Path("zero.dur").write_text("x 0\n")
    Path("again.dur").write_text("e0 99\n")
    run("calibrate", "--key=key", *DURATIONS, "a", "b", "fusion")
    with pytest.raises(DaadaptError, match=cause):
        applied("fusion", sources, tables)


def test_a_fusion_is_no_map_of_one_score(run, files):
    run("calibrate", "--key=key", "a", "b", "fusion")
    with pytest.raises(DaadaptError, match="needs several systems"):
        read_calibration("fusion")
