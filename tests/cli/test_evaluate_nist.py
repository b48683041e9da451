"""Equal weighting and NIST's primary costs, against a partition-by-partition computation."""

import json

import numpy as np
import pytest

SRE16 = ["num_enroll_segs", "phone_num_match", "gender", "language"]
CMN2 = ["num_enroll_segs", "phone_num_match", "gender", "source_type"]


@pytest.fixture
def trials(tmp_path, monkeypatch, rng):
    """Uneven partitions of uneven difficulty, with tied scores and some of one class only."""
    monkeypatch.chdir(tmp_path)
    size = 20 * 80
    model, segment = np.divmod(np.arange(size), 80)
    is_target = model == segment // 4
    key = {
        "modelid": np.char.mod("m%d", model),
        "segmentid": np.char.mod("s%d", segment),
        "targettype": np.where(is_target, "target", "nontarget"),
        "num_enroll_segs": np.where(model % 4, 1, 3),
        "phone_num_match": np.where(rng.random(size) < 0.02 + 0.4 * is_target, "Y", "N"),
        "gender": np.where(model % 3, "female", "male"),
        "source_type": rng.choice(["pstn", "voip"], size, p=[0.8, 0.2]),
        "language": rng.choice(["tgl", "yue"], size, p=[0.3, 0.7]),
        "data_source": np.where(model < 14, "cmn2", "vast"),
    }
    lift = (3 + key["num_enroll_segs"]) * is_target + 3 * (key["phone_num_match"] == "Y")
    scores = (lift + 2 * rng.normal(size=size)).round(1)
    table = np.rec.fromarrays([*key.values(), scores], names=[*key, "LLR"])
    for name, columns in [("key", list(key)), ("scores", ["modelid", "segmentid", "LLR"])]:
        np.savetxt(name, table[columns], "%s", "\t", header="\t".join(columns), comments="")
    return table


@pytest.fixture
def evaluate(run):
    return lambda *options: json.loads(run("evaluate", "--json", *options, "scores", "key").stdout)


def naive_rates(table, columns, thresholds):
    """Each class's error rate in each partition that has that class, averaged."""
    return (
        mean_by_partition(table, columns, "target", table.LLR[:, None] < thresholds),
        mean_by_partition(table, columns, "nontarget", table.LLR[:, None] >= thresholds),
    )


def mean_by_partition(table, columns, label, values):
    partitions = {}
    for trial, value in zip(table, values, strict=True):
        if trial.targettype == label:
            partitions.setdefault(tuple(trial[name] for name in columns), []).append(value)
    return np.mean([np.mean(part, axis=0) for part in partitions.values()], axis=0)


def naive_costs(table, columns, priors):
    """The EER in percent, and the minimum and actual costs."""
    p_miss, p_fa = naive_rates(table, columns, np.append(np.unique(table.LLR), np.inf))
    betas = np.array([(1 - prior) / prior for prior in priors])
    at_miss, at_fa = naive_rates(table, columns, np.log(betas))
    least = np.mean([(p_miss + beta * p_fa).min() for beta in betas])
    return 100 * np.interp(0, p_miss - p_fa, p_miss), least, np.mean(at_miss + betas * at_fa)


def figures(report, name):
    return [report[key][name] for key in ("nist_eer_percent", "min_dcf", "act_dcf")]


def without_same_number_impostors(table):
    return table[(table.targettype == "target") | (table.phone_num_match == "N")]


def test_sre16(evaluate, trials):
    expected = naive_costs(without_same_number_impostors(trials), SRE16, [0.01, 0.005])
    report = evaluate("--cost=sre16")
    assert figures(report, "sre16") == pytest.approx(expected)
    assert report["eer_percent"] == evaluate()["eer_percent"] != pytest.approx(expected[0])


def test_sre18(evaluate, trials):
    calls, videos = (trials[trials.data_source == source] for source in ("cmn2", "vast"))
    cmn2 = naive_costs(without_same_number_impostors(calls), CMN2, [0.01, 0.005])
    vast = naive_costs(videos, [], [0.05])
    report = evaluate("--cost=sre18", "--by=data_source")
    assert figures(report, "sre18-cmn2") == pytest.approx(cmn2)
    assert figures(report, "sre18-vast") == pytest.approx(vast)
    assert report["act_dcf"]["sre18"] == pytest.approx((cmn2[2] + vast[2]) / 2)
    only_videos = report["conditions"]["data_source"]["vast"]
    assert figures(only_videos, "sre18-vast") == pytest.approx(vast)
    assert "sre18" not in only_videos["act_dcf"]


def test_a_key_of_calls_alone_needs_no_data_source(run, fails, trials):
    inputs = "scores", "cut -f1-8 key |"
    report = json.loads(run("evaluate", "--json", "--cost=sre18-cmn2", *inputs).stdout)
    expected = naive_costs(without_same_number_impostors(trials), CMN2, [0.01, 0.005])
    assert figures(report, "sre18-cmn2") == pytest.approx(expected)
    assert "give only --cost sre18-cmn2" in fails("evaluate", "--cost=sre18", *inputs)


def test_equalising_weights_every_metric(evaluate, trials):
    columns = ["gender", "phone_num_match", "num_enroll_segs"]
    options = "--equalise=Gender,phone_num_match", "--equalize=num_enroll_segs", "--threshold=2.5"
    report = evaluate(*options, "--cost=cprimary", "--by=language")
    for result, table in [
        (report, trials),
        (report["conditions"]["language"]["tgl"], trials[trials.language == "tgl"]),
    ]:
        found = result["eer_percent"], result["min_dcf"]["cprimary"], result["act_dcf"]["cprimary"]
        assert found == pytest.approx(naive_costs(table, columns, [0.01, 0.005]))
    p_miss, p_fa = naive_rates(trials, columns, [2.5, report["min_dcf_threshold"]["0.01"]])
    assert report["miss_percent"]["2.5"] == pytest.approx(100 * p_miss[0])
    assert report["fa_percent"]["2.5"] == pytest.approx(100 * p_fa[0])
    assert report["min_dcf"]["0.01"] == pytest.approx(p_miss[1] + 99 * p_fa[1])
    losses = [
        mean_by_partition(trials, columns, label, np.log2(1 + np.exp(sign * trials.LLR)))
        for label, sign in [("target", -1), ("nontarget", 1)]
    ]
    assert report["cllr"] == pytest.approx(np.mean(losses))


def test_intervals_and_plots_are_of_the_weighted_trials(evaluate, trials, tmp_path):
    options = "--equalise=phone_num_match", "--cost=sre18", "--det-plot=det.svg"
    report, pooled = evaluate(*options, "--bootstrap=100"), evaluate("--bootstrap=100")
    assert report["intervals"]["cllr"][0] > pooled["intervals"]["cllr"][1]
    low, high = report["intervals"]["act_dcf"]["sre18"]
    assert low < report["act_dcf"]["sre18"] < high
    assert f"EER {report['eer_percent']:.2f}%" in (tmp_path / "det.svg").read_text()


def test_a_key_that_lacks_columns_or_trials(run, fails, trials):
    assert "lacks language" in fails("evaluate", "--cost=sre16", "scores", "cut -f1-7 key |")
    calls = "scores", "grep -v vast key |"
    assert "sre18-vast" in fails("evaluate", "--cost=sre18-vast", *calls)
    result = run("evaluate", "--cost=sre18", *calls)
    assert "sre18-vast, so it is left out" in result.stderr
    assert "actDCF(sre18-cmn2)" in result.stdout
    assert "actDCF(sre18)" not in result.stdout
