import gzip
from decimal import Decimal

import h5py
import numpy as np
import pytest

from daadapt.errors import DaadaptError
from daadapt.io.matrices import write_matrix
from daadapt.io.text import lines
from daadapt.io.trials import (
    Trials,
    _sorted_with_order,
    read_key,
    read_scored_key,
    read_scores,
    read_trials,
    rows_of,
    write_scores,
)

pytest_plugins = ["tests.text_files"]

ROWS = [("a", "x", True, 1.5), ("a", "y", False, -2.0), ("b", "x", False, 0.25)]
PAIRS = ["a x", "a y", "b x"]


def pairs(trials):
    return [trials.describe(trial) for trial in range(len(trials))]


def table(line, yes="target", no="nontarget", header=""):
    rows = (line.format(e=e, t=t, label=yes if same else no, s=s) for e, t, same, s in ROWS)
    return header + "".join(f"{row}\n" for row in rows)


KEYS = {
    "kaldi": table("{e} {t} {label}"),
    "voxceleb": table("{label} {e} {t}", "1", "0"),
    "cn-celeb": table("{e} {t} {label}", "1", "0"),
    "tgt-imp": table("{e} {t} {label}", "TGT", "Imp"),
    "savetxt": table("{e} {t} {label}", "1.000e+00", "-1.000e+00"),
    "with-scores": table("{e} {t} {s} {label}"),
    "sre16": table("{e}\t{t}\ta\t{label}", header="modelid\tsegment\tside\ttargettype\n"),
    "sre16-bare": table("{e}\t{t}\ta\t{label}"),
    "sre21": table(
        "{e}\t{t}\t{label}\t1\tmale", header="modelid\tsegmentid\ttargettype\tnum\tgender\n"
    ),
    "loose-cells": table("{e}\t\t{t}\t{label}\tin car", header="model\tnote\ttest\tlabel\tplace\n"),
    "reordered": table("{t},{label},{e}", "1", "0", "Test_ID,Target,Enroll_ID\n"),
    "own-headings": table("{e} {t} {label}", header="left right label\n"),
}
SCORES = {
    "kaldi": table("{e} {t} {s}"),
    "voxsrc": table("{s} {e} {t}"),
    "exponents": table("{e} {t} {s:+E}"),
    "with-labels": table("{e} {t} {s} {label}"),
    "nist": table("{e}\t{t}\ta\t{s}", header="modelid\tsegmentid\tside\tLLR\n"),
}
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text.replace("\n", "\n\ufeff", 1),
    "blank": lambda text: "\n" + text.replace("\n", " \n\n  "),
    "unfinished": str.strip,
    "remark": lambda text: "# by hand, twice\n" + text,
    "no-break-space": lambda text: text.replace(" ", "\xa0"),
    "semicolons": lambda text: text.replace(" ", ";"),
    "spaced-commas": lambda text: text.replace(" ", " , "),
    "quoted": lambda text: '"' + text.strip().replace(" ", '","').replace("\n", '"\n"') + '"',
}


@pytest.mark.parametrize("text", [*KEYS.values(), *(f(KEYS["kaldi"]) for f in SAVED_AS.values())])
def test_keys_as_people_have_them(save, text):
    trials, is_target = read_key(save(text))
    assert pairs(trials) == pairs(read_trials(save(text))) == PAIRS
    assert is_target.tolist() == [True, False, False]


@pytest.mark.parametrize(
    "text", [*SCORES.values(), *(f(SCORES["voxsrc"]) for f in SAVED_AS.values())]
)
def test_scores_as_people_have_them(save, text):
    trials, scores = read_scores(save(text))
    assert pairs(trials) == pairs(read_trials(save(text))) == PAIRS
    assert scores.tolist() == [1.5, -2.0, 0.25]


def test_gzip_and_pipes(save):
    scores = save(gzip.compress(SCORES["kaldi"].encode()), "scores.gz")
    _, values, _ = read_scored_key(scores, f"tac {save(KEYS['kaldi'])} |")
    assert values.tolist() == [0.25, -2.0, 1.5]
    with pytest.raises(DaadaptError, match="status 3"):
        read_key(f"cat {save(KEYS['kaldi'])}; exit 3 |")


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (read_key, "1 0 target\n0 1 nontarget", ["1 0", "0 1"]),
        (read_key, "1 7 8\n0 7 9", ["7 8", "7 9"]),
        (read_key, "001 7 1\n000 7 0", ["001 7", "000 7"]),
        (read_key, "label enrol test\n1 0 1\n0 1 0", ["0 1", "1 0"]),
        (read_key, "utt1 utt2 target\nutt1 utt3 nontarget", ["utt1 utt2", "utt1 utt3"]),
        (read_key, "m s a target\nm s B nontarget", ["m s_A", "m s_B"]),
        (read_scores, "10 20 0.5\n11 20 3", ["10 20", "11 20"]),
        (read_scores, "-5 10 20\n3 11 20", ["10 20", "11 20"]),
        (read_scores, 'a,1 b;"2 0.5', ['a,1 b;"2']),
    ],
)
def test_ids_that_look_like_something_else(save, read, text, expected):
    assert pairs(read(save(text))[0]) == pairs(read_trials(save(text))) == expected


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_key, "1 5 0\n0 6 1", "columns 1 and 3 could each be the label"),
        (read_scores, "1 5 0\n2 6 1", "columns 1 and 3 could each be the score"),
        (read_key, "a x target\n\nb x traget", "line 3: 'traget' in column 3 is not a label"),
        (read_key, "a x maybe\nb x target", "line 1: 'maybe' in column 3 is not a label"),
        (read_key, "a x\nb x", "no column of labels"),
        (read_key, "a x 1\nb x 0\nc x -1", "both 0 and -1"),
        (read_key, "a x target\nb x imp\na x imp", "line 3: .*'a x' has another label on line 1"),
        (read_scores, "a x 1.5\na x 1.6", "line 2: .*another score on line 1"),
        (read_scores, "a x 1.5\nb x nan", "line 2: 'nan' in `b x nan`"),
        (read_scores, "a x 1.5\nb x 1e999", "line 2: '1e999'"),
        (read_scores, "7;x;1,500", "'1,500' in .* is not a finite number"),
        (read_scores, "a x 1.5\nb x", "line 2: 2 fields"),
        (read_scores, "7 x tensor(0.5)", "no column of scores"),
        (read_scores, "7 x target", "no column of scores"),
        (read_scores, "enrol test score\n", "no rows"),
        (read_trials, "\n\n", "empty"),
        (read_trials, "a x".encode("utf-16"), "UTF-8"),
        (read_trials, "é x".encode("latin-1"), "UTF-8"),
        (read_trials, "a " + "x" * 2000, "line 1: a field is over"),
    ],
)
def test_errors_name_the_cause(save, read, text, message):
    with pytest.raises(DaadaptError, match=message):
        read(save(text))


def test_repeated_trials_count_as_listed(save):
    key, scores = save(KEYS["kaldi"] * 2, "key"), save(SCORES["kaldi"] * 3)
    assert read_scored_key(scores, key)[1].tolist() == [1.5, -2.0, 0.25] * 2


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ("a x 1.5\nb x 0.5", "1 of the 3 trials .*: 'a y'. Its 2 trials look like 'a x', 'b x'"),
        (table("{e}.wav {t}.wav {s}"), "3 of the 3 .*'a x'.*look like 'a.wav x.wav'"),
        ("a x 1.5", "2 of the 3 trials"),
        ("a x 1.5\na y 0.5\nb y 0.5", "1 of the 3 trials .*'b x'"),
    ],
)
def test_unscored_trials_are_an_error(save, scores, message):
    with pytest.raises(DaadaptError, match=message):
        read_scored_key(save(scores), save(KEYS["kaldi"], "key"))


def test_rows_of_shows_both_sides():
    assert rows_of(["b", "a", "b"], ["a", "b"]).tolist() == [1, 0, 1]
    with pytest.raises(DaadaptError, match=r"1 of the 2 ids in t .* v: 'a'.* 2 ids .*'a.wav', 'b'"):
        rows_of(["a", "b"], ["a.wav", "b"], "t", "v")


@pytest.mark.parametrize("block_bytes", [2000, 1 << 20])
def test_join_equals_a_dictionary(save, rng, monkeypatch, block_bytes):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    ids = [f"{'é' * (n // 60)}id{n}" for n in range(1500)]  # longer and longer
    scores = {(ids[n // 4], ids[rng.integers(1500)]): round(rng.normal(), 6) for n in range(6000)}
    listed = list(scores)
    key = [listed[row] for row in rng.permutation(len(listed))[:5000]]
    trials, values, is_target = read_scored_key(
        save("".join(f"{e} {t} {s}\n" for (e, t), s in scores.items())),
        save("".join(f"{e} {t} {int(e < t)}\n" for e, t in key), "key"),
    )
    assert pairs(trials) == [f"{e} {t}" for e, t in key]
    assert trials.test_ids == sorted({t for _, t in key})
    assert values.tolist() == [scores[pair] for pair in key]
    assert is_target.tolist() == [e < t for e, t in key]


def test_line_numbers_run_across_blocks(save, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 16)
    text = "\n" * 41 + "".join(f"a {n} 0.5\r\n" for n in range(50)) + "a b ?"
    with pytest.raises(DaadaptError, match="line 92:"):
        read_scores(save(text))


@pytest.mark.parametrize("limit", [2**10, 2**62])
def test_sorting_with_and_without_room_for_the_index(rng, limit):
    numbers = rng.integers(limit, size=500)
    ordered, order = _sorted_with_order(numbers)
    assert ordered.tolist() == numbers[order].tolist() == sorted(numbers)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_written_scores_have_printfs_seven_digits(tmp_path, rng, dtype):
    edges = [0, 1, 10, 0.5, 1e6, 1e7, 9999999.6, 0.99999996, 1e-4, 9.9999e-5, 1e30, 1e-30]
    scores = np.r_[edges, rng.normal(size=20000) * 10.0 ** rng.integers(-20, 12, 20000)]
    scores, zeros = scores.astype(dtype), np.zeros(len(scores), int)
    write_scores(tmp_path / "scores", Trials(["a"], ["x"], zeros, zeros), scores)
    written = (tmp_path / "scores").read_text().split()[2::3]
    assert list(map(Decimal, written)) == [Decimal(f"{score:.7g}") for score in scores.tolist()]


def test_ids_are_written_as_they_are(tmp_path):
    trials = Trials(["é", "long-name"], ['%s,"'], np.array([1, 0, 1]), np.zeros(3, int))
    write_scores(tmp_path / "scores", trials, np.array([-1234.56789, 1e-7, 20]))
    expected = 'long-name %s," -1234.568\né %s," 1e-7\nlong-name %s," 20\n'
    assert (tmp_path / "scores").read_text("utf-8") == expected


@pytest.mark.parametrize("form", ["{}.h5", "{}.ark", "ark,t:{}"])
def test_a_whole_matrix_serves_as_scores(save, tmp_path, form):
    name = form.format(tmp_path / "matrix")
    write_matrix(name, ["b", "a"], ["y", "z", "x"], [np.array([[7, 8, 0.25], [-2, 9, 1.5]])])
    assert read_scored_key(name, save(KEYS["kaldi"]))[1].tolist() == [1.5, -2.0, 0.25]
    trials, scores = read_scores(name)
    assert dict(zip(pairs(trials), scores, strict=True))["a z"] == 9
    with pytest.raises(DaadaptError, match=r"missing from the columns .*'w'"):
        read_scored_key(name, save("a x target\na w nontarget"))


def test_sidekit_key_and_scores(tmp_path):
    contents = {
        "key": {"trial_mask": np.int8([[1, -1], [-1, 0]])},
        "scores": {"scores": [[1.5, -2], [0.25, 0]], "score_mask": np.int8([[1, 1], [1, 0]])},
    }
    for name, datasets in contents.items():
        with h5py.File(tmp_path / name, "w") as file:
            file.update(modelset=np.bytes_(["a", "b"]), segset=np.bytes_(["x", "y"]), **datasets)
    trials, scores, is_target = read_scored_key(tmp_path / "scores", tmp_path / "key")
    assert list(zip(pairs(trials), is_target, scores, strict=True)) == [
        (f"{e} {t}", same, score) for e, t, same, score in ROWS
    ]
    with pytest.raises(DaadaptError, match="not a key"):
        read_scored_key(tmp_path / "key", tmp_path / "scores")


def test_hyperions_key_and_index_list_the_same_trials(data):
    trials, is_target = read_key(data / "found/hyperion/core-core_det5_key.h5")
    assert pairs(trials) == pairs(read_trials(data / "found/hyperion/core-core_det5_ndx.h5"))
    assert (is_target.sum(), (~is_target).sum()) == (708, 29665)  # SRE10's core condition 5


def test_the_advice_on_two_lists_of_scores_joins_them(save):
    targets, nontargets = save("2.5\n1.5\n", "genuine"), save("0.5\n-1\n", "impostor")
    with pytest.raises(DaadaptError) as caught:
        read_scored_key(targets, nontargets)
    command = str(caught.value).split("`")[-2]
    joined = command.replace("TARGETS NONTARGETS", f"{targets} {nontargets} |")
    _, scores, is_target = read_scored_key(joined, joined)
    assert (scores.tolist(), is_target.tolist()) == ([2.5, 1.5, 0.5, -1], [1, 1, 0, 0])
