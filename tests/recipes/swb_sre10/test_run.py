"""The whole recipe on a small simulated corpus. The tests share one run, and go in order."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

CONF = Path(__file__).resolve().parents[3] / "conf"
EVALUATION_FILES = ("enrol.ark", "test.ark", "trials")


@pytest.fixture(scope="module")
def small(recipe, tmp_path_factory):
    root = tmp_path_factory.mktemp("swb_sre10")
    exp, systems = root / "my <b>$exp", shutil.copytree(CONF, root / "conf")

    def again(*options, **settings):
        size = ["--scale=0.015", "--dim=24", "--resamples=100"]
        return recipe(*size, "--systems", systems, *options, exp, cwd=root, **settings)

    again()
    return SimpleNamespace(exp=exp, systems=systems, again=again)


def test_every_output_says_simulated(small):
    report = small.exp / "report"
    names = {path.stem for path in report.glob("*.tsv")}
    figures = {f"garcia-romero-figure-{number}" for number in (2, 3, 4, 5)}
    assert names >= {"garcia-romero-table-1", *figures, *(f"dey-table-{n}" for n in (1, 2, 3))}
    for suffix in ("png", "pdf"):
        assert {path.stem for path in report.glob(f"*.{suffix}")} == figures
    for name in names - figures - {"points"} | {"report"}:
        assert "SIMULATED" in (report / f"{name}.tex").read_text()
    for name in names:
        _, *lines = (report / f"{name}.tsv").read_text().splitlines()
        assert lines
        assert all("SIMULATED" in line for line in lines)
    page = (report / "report.html").read_text()
    assert "SIMULATED" in page
    assert page.count('src="data:image/png') == page.count("src=") == 4


def test_no_output_holds_a_path(small):
    for path in (small.exp / "report").iterdir():
        assert small.exp.parent.name.encode() not in path.read_bytes(), path.name


def test_a_row_is_what_the_verbs_give(small, table, run, tmp_path):
    """The sweeps' short cuts, and their reading of the option files, change no result."""
    male, conf = small.exp / "prepared" / "male", small.systems / "dey-2016"
    model, vectors = small.exp / "dey" / "out-of-domain.h5", male / "vectors.ark"
    labels, adapted, scores = tmp_path / "labels", tmp_path / "adapted.h5", tmp_path / "scores"
    baseline, trials = tmp_path / "baseline", [male / name for name in EVALUATION_FILES]
    run("score-matrix", model, *trials, baseline)
    for name, index, verb, system in (
        ("dey-table-2", 1, "cluster-ahc", "ahc-plda-vector"),
        ("dey-table-3", 2, "cluster-ib", "ib-plda-vector"),
    ):
        row = table(small.exp, name)[index]
        options = ["--config", conf / f"{system}.conf", "--num-clusters", row["clusters"]]
        run(verb, *options, "--model", model, vectors, labels)
        run("adapt", "--labels", labels, "--alpha", row["alpha"], model, vectors, adapted)
        run("score-matrix", adapted, *trials, scores)
        options = ["--json", "--bootstrap=100", "--compare", baseline]
        result = json.loads(run("evaluate", *options, scores, male / "trials").stdout)
        for heading, part in (("EER %", result), ("EER change", result["difference"])):
            span = [float(row[f"{heading} {end}"]) for end in ("low", "high")]
            assert span == pytest.approx(part["intervals"]["eer_percent"], abs=0.006)
        assert float(row["EER %"]) == pytest.approx(result["eer_percent"], abs=0.006)
        assert float(row["minDCF(0.01)"]) == pytest.approx(result["min_dcf"]["0.01"], abs=0.0006)


def test_every_result_in_a_table_has_its_intervals(small, table):
    for name in ("garcia-romero-table-1", "garcia-romero-systems", "dey-table-2", "dey-table-3"):
        for row in table(small.exp, name):
            for heading in ("EER %", "minDCF(0.01)", "minDCF(0.001)") * (row["EER %"] != "failed"):
                low, value, high = (float(row[heading + end]) for end in (" low", "", " high"))
                assert low <= value <= high
                assert low < high


def test_default_adapt_is_the_verb_and_is_in_every_figure(small, table, run, tmp_path):
    data, adapted, scores = small.exp / "prepared" / "all", tmp_path / "a.h5", tmp_path / "scores"
    run("adapt", small.exp / "garcia-romero" / "default.h5", data / "vectors.ark", adapted)
    run("score-matrix", adapted, *(data / name for name in EVALUATION_FILES), scores)
    result = json.loads(run("evaluate", "--json", scores, data / "trials").stdout)

    def drawn(number, column):
        rows = table(small.exp, f"garcia-romero-figure-{number}")
        return [row[column] for row in rows if "daadapt adapt, no options" in row.values()]

    assert float(*drawn(3, "EER %")) == pytest.approx(result["eer_percent"], abs=0.006)
    assert 0.5 < float(*drawn(2, "purity")) <= 1
    assert drawn(4, "speakers") == ["15", "15", "30", "30", "57"]
    assert drawn(5, "mean EER %")[2:] == drawn(3, "EER %")


def test_only_oracle_rows_choose_by_the_trials(small, table):
    points = [p for p in table(small.exp, "points") if p["experiment"] == "garcia-romero"]
    points = [p for p in points if p["system"] == "score-averaging" and p["cut"] == "silhouette"]
    rows = {
        row["labels used"]: row
        for row in table(small.exp, "garcia-romero-systems")
        if row["system"] == "score averaging, silhouette stop"
    }
    eers = {point["alpha"]: float(point["eer_percent"]) for point in points}
    assert len(eers) == 3
    assert float(rows["none"]["EER %"]) == pytest.approx(eers["0.5"], abs=0.006)
    assert float(rows["oracle alpha"]["EER %"]) == pytest.approx(min(eers.values()), abs=0.006)


def test_a_failed_rule_is_explained_once(small, table):
    row = table(small.exp, "garcia-romero-systems")[0]
    assert (row["system"], row["EER %"]) == ("score averaging, calibration stop", "failed")
    assert "Gaussian" in row["note"]
    assert "2,911" in row["published"]
    for name in ("report.html", "report.tex", "summary.txt"):
        text = (small.exp / "report" / name).read_text()
        assert text.count("fits two Gaussians") == 1
        assert "--stop" not in text


def test_a_warning_stands_beside_the_results(small):
    for name in ("report.html", "report.tex", "summary.txt"):
        assert (small.exp / "report" / name).read_text().count("rank 400 lowered to 16") == 1


def test_a_rerun_redoes_nothing(small):
    assert small.again().ran == []


def test_a_broken_step_fails_and_only_what_is_stale_is_redone(small):
    conf = small.systems / "dey-2016" / "ahc-ivector.conf"
    pinned = conf.read_text()
    conf.write_text("--no-such-option=1\n")
    broken = small.again("--stage=4", succeeds=False)
    conf.write_text(pinned)
    assert "ahc-ivector.conf, line 1" in broken.stderr
    assert small.again("--stop-stage=5").ran == ["cluster_ahc-ivector", "sweep_ahc-ivector"]


def test_any_number_of_jobs_gives_the_same_report(small, tmp_path):
    before = {path.name: path.read_bytes() for path in (small.exp / "report").iterdir()}
    assert small.again("--stage=5", "--nj=2").ran[-2:] == ["intervals", "report"]
    assert {path.name: path.read_bytes() for path in (small.exp / "report").iterdir()} == before

    (small.exp / "garcia-romero" / "subsets.split2" / "2.json").unlink()
    resumed = small.again("--stage=5", "--stop-stage=5", "--nj=2")
    assert resumed.ran == ["sweep_subsets"]
    assert "sweep_subsets: running 1 of 2 jobs" in resumed.stderr


def test_old_results_are_not_reported_for_new_data(small):
    vectors = small.exp / "prepared" / "all" / "vectors.ark"
    times = vectors.stat()
    vectors.touch()
    refused = small.again("--stage=6", succeeds=False)
    os.utime(vectors, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "older than the data" in refused.stderr


def test_runs_side_by_side(small, local, table):
    heading, _, first, *_ = local("compare_runs.py", small.exp).stdout.splitlines()
    assert "(simulated)" in heading
    assert table(small.exp, "garcia-romero-table-1")[0]["EER %"] in first
