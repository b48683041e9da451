import json

import numpy as np
import pytest

from daadapt.evaluation.detection import Roc

pytest_plugins = ["tests.text_files"]

METRICS = ("eer_percent", "rocch_eer_percent", "min_dcf", "act_dcf", "cllr", "min_cllr")


@pytest.fixture
def task(tmp_path, monkeypatch, rng):
    """Twelve speakers, a good and a poor system, and a NIST key. Returns the good one's columns."""
    monkeypatch.chdir(tmp_path)
    enrol, test = np.divmod(np.arange(12 * 60), 60)
    is_target = enrol == test // 5
    good, poor = (rng.normal(size=len(test)) + gap * is_target for gap in (3, 0.5))
    labels, genders = np.where(is_target, "target", "nontarget"), np.where(enrol < 6, "f", "m")
    tables = {
        "key": [("modelid", "segmentid", "targettype", "gender")],
        "good": zip(enrol, test, good, strict=True),
        "poor": zip(enrol[::-1], test[::-1], poor[::-1], strict=True),
        "spk2gender": [(n, "f" if n < 6 else "mM"[n % 2]) for n in range(12)],
    }
    tables["key"] += zip(enrol, test, labels, genders, strict=True)
    for name, rows in tables.items():
        (tmp_path / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return good, is_target, enrol


@pytest.fixture
def evaluate(run):
    return lambda *arguments: json.loads(run("evaluate", "--json", *arguments).stdout)


@pytest.mark.parametrize(("scores", "published"), [("plda_scores", 5.652), ("cosine_scores", 15.6)])
def test_published_voxceleb_eers(evaluate, data, scores, published):
    folder = data / "found/voxceleb1_o"
    report = evaluate(folder / scores, folder / "voxceleb1_trials_sv")
    assert report["eer_percent"] == pytest.approx(published, abs=0.005)
    respelt = rf"sed 's/\.wav//g; s,/,-,g' {folder}/veri_test.txt |"
    assert evaluate(f"sort -k3 {folder / scores} |", respelt) == report


def test_table_and_json_agree(run, evaluate, task):
    report = evaluate("good", "key")
    assert list(report["min_dcf"]) == list(report["act_dcf"]) == ["0.01", "0.001"]
    assert report["eer_percent"] == pytest.approx(100 * Roc.from_scores(*task[:2]).eer)
    with open("good", "rb") as scores:
        table = run("evaluate", "-", "key", stdin=scores.read()).stdout.splitlines()
    assert table[0] == "60 target and 660 non-target trials"
    assert table[4].split() == ["minDCF(0.001)", f"{report['min_dcf']['0.001']:.4f}"]


def test_costs_by_name_and_by_number(evaluate, task):
    named = evaluate("--cost=SRE08", "--cost=sre10", "--p-target=0.05", "good", "key")
    by_number = evaluate("--c-miss=10", "good", "key")
    for metric in ("min_dcf", "act_dcf"):
        assert named[metric]["sre08"] == by_number[metric]["0.01"] != named[metric]["0.01"]
        assert named[metric]["sre10"] == named[metric]["0.001"]
    assert named["min_dcf"]["0.05"] == pytest.approx(Roc.from_scores(*task[:2]).min_dcf(0.05))


def test_conditions_from_a_column_or_a_table(evaluate, task):
    scores, is_target, enrol = task
    conditions = evaluate("--by=Gender", "--by-enrol=spk2gender", "good", "key")["conditions"]
    assert conditions["Gender"] == conditions["enrol"]
    eer = Roc.from_scores(scores[enrol >= 6], is_target[enrol >= 6]).eer
    assert conditions["enrol"]["m"]["eer_percent"] == pytest.approx(100 * eer)


def test_a_condition_of_one_class_has_only_counts(evaluate, save):
    key, table = save("a x target\na y imp\nb x imp", "key"), save("x en\ny fr", "utt2lang")
    report = evaluate("--by-test", table, save("a x 1.5\na y 0\nb x 0"), key)
    assert report["conditions"]["test"]["fr"] == {"targets": 0, "nontargets": 1}


def test_intervals_are_seeded_and_speakers_found_from_the_key(run, evaluate, task):
    report = evaluate("--bootstrap=100", "good", "key")
    low, high = report["intervals"]["eer_percent"]
    assert low < report["eer_percent"] < high
    assert report == evaluate("--bootstrap=100", "good", "key")
    assert report != evaluate("--bootstrap=100", "--seed=1", "good", "key")
    assert "resampling 12 speakers" in run("evaluate", "--bootstrap=100", "good", "key").stderr


def test_speakers_from_a_table(run, save):
    pairs = [(a, b) for a in range(6) for b in range(8)]
    key = save("".join(f"s{a} u{b} {int(a == b)}\n" for a, b in pairs), "key")
    scores = save("".join(f"s{a} u{b} {a - b}.5\n" for a, b in pairs), "scores")
    utt2spk = save("".join(f"u{b} s{min(b, 6)}\n" for b in range(8)))
    log = run("evaluate", "--bootstrap=100", "--utt2spk", utt2spk, scores, key).stderr
    assert "resampling 7 speakers" in log


def test_paired_comparison(evaluate, task):
    report = evaluate("--compare=poor", "--bootstrap=200", "good", "key")
    alone, difference = evaluate("poor", "key"), report["difference"]
    assert all(report["baseline"][metric] == alone[metric] for metric in METRICS)
    assert difference["cllr"] == pytest.approx(report["cllr"] - alone["cllr"])
    assert difference["intervals"]["eer_percent"][1] < 0
    assert difference["p_values"]["eer_percent"] < 0.02
    same = evaluate("--compare=good", "--bootstrap=100", "good", "key")["difference"]
    assert (same["intervals"]["cllr"], same["p_values"]["cllr"]) == ([0, 0], 1)


def test_plots(run, task, tmp_path):
    run("evaluate", "--det-plot=det.PNG", "--bayes-plot=bayes.svg", "--by=gender", "good", "key")
    assert (tmp_path / "det.PNG").read_bytes().startswith(b"\x89PNG")
    assert "good, gender = f" in (tmp_path / "bayes.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["key", "good"], "has no column of labels"),
        (["good", "grep -v nontarget key |"], "only target trials"),
        (["--seed=1", "good", "key"], "--seed does not apply"),
        (["--clusters", "--by=gender", "good", "key"], "--by does not apply"),
        (["--by=language", "good", "key"], "no column 'language' of conditions; it has gender"),
        (["--by-test=spk2gender", "good", "key"], "48 of the 60 ids"),
        (["--det-plot=det.doc", "good", "key"], ".png"),
        (["--bootstrap=100", "good", "head -100 key |"], "fewer than 5 speakers"),
        (["--p-target=1", "good", "key"], "--p-target"),
        (["-", "-"], "standard input"),
    ],
)
def test_errors(fails, task, arguments, message):
    assert message in fails("evaluate", *arguments)


def test_clusters(evaluate, fails, save):
    found, true = save("u1 1\nu2 1\nu3 1\nu4 2", "found"), save("a u1 u2\nb u4 u3")
    report = evaluate("--clusters", found, true)
    assert (report["purity"], report["fragmentation"], report["adjusted_rand"]) == (0.75, 1.5, 0)
    report = evaluate("--clusters", save("u1 1\nu2 1\nu3 2\nu9 2", "found"), true)
    assert (report["utterances"], report["adjusted_rand"], report["coverage"]) == (3, 1, 0.75)
    assert "'x1'" in fails("evaluate", "--clusters", save("x1 1\nx2 1", "found"), true)


def test_a_printed_threshold_gives_its_error_rates_again(run, evaluate, task):
    scores, is_target, _ = task
    rows = dict(
        line.rsplit(maxsplit=1) for line in run("evaluate", "good", "key").stdout.splitlines()
    )
    at_eer, at_one_percent = rows["threshold at EER"], rows["threshold at FA 1%"]
    report = evaluate("--threshold", at_eer, "--threshold", at_one_percent, "good", "key")
    assert report["eer_threshold"] == float(at_eer)
    miss, false_accept = report["miss_percent"][at_eer], report["fa_percent"][at_eer]
    assert false_accept <= report["eer_percent"] <= miss < false_accept + 200 / is_target.sum()
    missed = 100 * np.mean(scores[is_target] < float(at_one_percent))
    assert report["miss_percent"][at_one_percent] == pytest.approx(missed)
    assert report["miss_percent_at_fa"]["0.01"] == pytest.approx(missed)
    assert report["fa_percent"][at_one_percent] == pytest.approx(100 * 6 / 660)


def test_distances_are_said_to_look_reversed(run, task):
    assert "look reversed" in run("evaluate", "awk '{print $1, $2, -$3}' good |", "key").stderr
    near_chance = "awk '{print $1, $2, NR % 7 + 0.5}' good |"
    assert "reversed" not in run("evaluate", near_chance, "key").stderr


def test_spoof_trials_are_set_aside_and_counted(run, evaluate, save):
    key = save(
        "a x bonafide target\na y bonafide nontarget\na z A07 spoof\nb x bonafide nontarget", "key"
    )
    scores = save("a x 1.5\na y 0.5\na z 2.5\nb x 0.1")
    report = evaluate(scores, key)
    assert (report["nontargets"], report["spoof_trials"], report["eer_percent"]) == (2, 1, 0)
    assert "1 spoof trials were set aside" in run("evaluate", scores, key).stdout


def test_a_threshold_is_not_applied_to_the_baseline(run, evaluate, task):
    options = "--threshold=1.5", "--compare=poor", "--bootstrap=100", "good", "key"
    report = evaluate(*options)
    assert report["miss_percent"] == evaluate("--threshold=1.5", "good", "key")["miss_percent"]
    assert '_percent": {"1.5' not in json.dumps([report["baseline"], report["difference"]])
    (row,) = (row for row in run("evaluate", *options).stdout.splitlines() if "FA % at" in row)
    assert row.count("[") == 1


@pytest.mark.parametrize("targets", [7, 400])
def test_the_eer_alone_is_kaldis_to_within_a_trial(run, kaldi, rng, tmp_path, targets):
    lines = [f"{score:.5f} target\n" for score in rng.normal(2, size=targets)]
    lines += [f"{score:.5f} nontarget\n" for score in rng.normal(size=3000)]
    (tmp_path / "lines").write_text("".join(lines))
    printed = run("evaluate", "--eer-only", "-", stdin="".join(lines)).stdout
    expected = float(kaldi("compute-eer - <lines", tmp_path))
    assert float(printed) == pytest.approx(expected, abs=100 / targets)
