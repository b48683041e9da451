"""Slips in an output's name lose nothing, and no command runs unless it is allowed."""

import gzip
import shutil
from pathlib import Path

import pytest

from tests.shell import RECIPES, shell

EVAL = "data/eval/vectors.ark"
TRAINING = "data/out_domain/utt2spk data/out_domain/vectors.ark"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("outputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run("simulate", "--scale=0.01", "--dim=10", "--num-gauss=0", "data")
        run("train-plda", "--shrinkage=0.7", *TRAINING.split(), "plda.h5")
        shutil.copy("data/eval/trials", "key")
        lines = Path("key").read_text().splitlines()
        Path("pairs").write_text("".join(line.rpartition(" ")[0] + "\n" for line in lines))
        run("score-matrix", "plda.h5", EVAL, EVAL, "key", "scores")
        run("score-matrix", "plda.h5", EVAL, EVAL, "matrix.h5")
    return folder


@pytest.fixture(autouse=True)
def workspace(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "copy"))


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"score-matrix plda.h5 {EVAL} {EVAL} scores pairs", "holds trials"),
        ("calibrate scores pairs", "holds trials"),
        ("calibrate matrix.h5 pairs", "holds trials"),
        (f"convert {EVAL} ark,scp:new.ark,key", "holds trials"),
        ("convert scores plda.h5", "holds a model"),
        ("convert plda.h5 matrix.h5", "holds scores"),
        (f"train-plda {TRAINING} ark:new.h5", "not an archive"),
        (f"adapt plda.h5 {EVAL} ark:new.h5", "not an archive"),
        ("calibrate --key key scores ark,t:map", "not an archive"),
        (f"cluster-ahc --save-dendrogram ark:tree.h5 {EVAL} labels", "not an archive"),
        (f"cluster-ahc --save-dendrogram tree.h5 {EVAL} labels.h5", "text table"),
        ("evaluate --det-plot x.png --bayes-plot x.png scores key", "two outputs"),
        (f"score-matrix absent {EVAL} {EVAL} nowhere/scores", "nowhere"),
    ],
)
def test_a_slip_is_named_and_changes_no_file(fails, command, cause):
    before = files()
    assert cause in fails(*command.split())
    assert files() == before


@pytest.mark.parametrize("trials", ["key", "pairs"])
def test_split_scoring_keeps_trials_that_are_given_last(trials):
    before = Path(trials).read_bytes()
    arguments = "--nj", "2", "plda.h5", EVAL, EVAL, "scores", trials
    _, stderr = shell(RECIPES / "steps/score.sh", *arguments, succeeds=False)
    assert "holds trials" in stderr
    assert Path(trials).read_bytes() == before


@pytest.mark.parametrize("command", ["evaluate rows.scp key", "calibrate --key key rows.scp -"])
def test_commands_in_an_scp_of_scores_run_only_when_allowed(run, fails, command):
    run("score-matrix", "plda.h5", EVAL, EVAL, "ark,scp:rows.ark,rows.scp")
    expected = run(*command.split()).stdout
    first, *others = Path("rows.scp").read_text().splitlines(keepends=True)
    key, _, offset = first.strip().rpartition(" rows.ark:")
    second = int(others[0].rpartition(":")[2]) - len(others[0].split()[0]) - 1
    Path("row").write_bytes(Path("rows.ark").read_bytes()[int(offset) : second])
    Path("rows.scp").write_text("".join([f"{key} cat row |\n", *others]))
    assert "--allow-scp-commands" in fails(*command.split())
    assert run(*command.split(), "--allow-scp-commands").stdout == expected


def test_gzip_data_under_another_name_is_named_as_the_cause(fails):
    Path("zipped.ark").write_bytes(gzip.compress(Path(EVAL).read_bytes()))
    assert "gzip" in fails("convert", "zipped.ark", "out.ark")


@pytest.mark.parametrize(
    "command",
    [
        "adapt plda.h5",
        "cluster-ahc",
        "cluster-ib",
        "train-plda data/eval/utt2spk",
        f"score-matrix plda.h5 {EVAL}",
        "convert",
    ],
)
def test_a_pattern_that_names_two_archives_loses_neither(fails, command):
    shutil.copy(EVAL, "xvector.1.ark")
    shutil.copy("data/in_domain/vectors.ark", "xvector.2.ark")
    before = files()
    assert "xvector.2.ark holds" in fails(*command.split(), "xvector.1.ark", "xvector.2.ark")
    assert files() == before


@pytest.mark.parametrize(
    "command",
    [
        f"convert {EVAL} ark,scp:v1.ark,v1.scp",
        "convert v1.ark v2.ark",
        "convert key key.h5",
        "convert --kind=trials key list",
        "convert --format=sidekit scores out.h5",
        "convert plda.h5 exported",
        f"score-matrix plda.h5 {EVAL} {EVAL} ark,t:out",
        f"cluster-ahc --save-dendrogram=tree {EVAL} labels",
        "calibrate --key=key scores map",
        "evaluate --det-plot=det.svg scores key",
    ],
)
def test_a_rerun_replaces_its_own_output(run, command):
    shutil.copy(EVAL, "v1.ark")
    run(*command.split())
    written = files().keys()
    run(*command.split())
    assert files().keys() == written


POOL = "data/in_domain/vectors.ark"


@pytest.mark.parametrize(
    "command", [f"adapt cosine {POOL} m.h5 --write-labels", f"cluster-ahc {POOL}"]
)
def test_labels_replace_only_those_of_a_clustering(run, fails, command):
    truth = Path("data/in_domain/utt2spk").read_text()
    for text in (truth, truth.replace("in-spk-0000", "7"), "u1 tel\nu2 tel\n", "u1 0\nu2 1\n"):
        Path("mine").write_text(text)
        assert "mine holds speaker labels" in fails(*command.split(), "mine")
        assert Path("mine").read_text() == text
    run(*command.split(), "clusters")
    run(*command.split(), "clusters")


def test_filtered_and_named_labels_may_be_written_again(run, fails):
    shutil.copy("data/in_domain/utt2spk", "truth")
    Path("known").write_text("".join(Path("truth").read_text().splitlines(keepends=True)[:12]))
    for option in ("--min-cluster-size=8", "--min-cluster-size=8", *["--labels=known"] * 2):
        run("adapt", option, "--write-labels=out", "cosine", POOL, "m.h5")
    before = files()
    assert "truth holds" in fails(
        "adapt", "--labels=known", "--write-labels=truth", "cosine", POOL, "m.h5"
    )
    assert files() == before


@pytest.mark.parametrize("model", ["cosine", "plda.h5"])
def test_transform_without_its_output_loses_no_vectors(run, fails, model):
    run("convert", POOL, "test.npz")
    before = files()
    assert "test.npz holds other" in fails("transform", "--side=enrol", model, EVAL, "test.npz")
    assert files() == before
    for side in ("enrol", "test"):
        run("transform", f"--side={side}", model, EVAL, "index.npz")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
@pytest.mark.parametrize(
    "command",
    [
        f"adapt --write-labels=labels --write-confidence=confidence cosine {POOL} /dev/full",
        f"cluster-ahc --save-dendrogram=tree.h5 {POOL} /dev/full",
    ],
)
def test_a_verbs_outputs_appear_together_or_not_at_all(fails, command):
    before = files()
    assert "No space left" in fails(*command.split())
    assert files() == before
