"""Speaker labels in place of a key, against the key that they stand for."""

import json
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest

from daadapt.io.matrices import write_matrix

IDS = [f"u{n:02d}" for n in range(48)]
SPEAKER = {name: f"s{n // 6}" for n, name in enumerate(IDS)}
RECORDING = {name: f"r{n // 2}" for n, name in enumerate(IDS)}


def write_table(name, rows):
    Path(name).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


@pytest.fixture(autouse=True)
def matrices(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    for name, noise in [("good.h5", 0.7), ("poor.h5", 2)]:
        points = rng.normal(size=(8, 9)).repeat(6, axis=0) + noise * rng.normal(size=(48, 9))
        rows = rng.permutation(48)
        write_matrix(name, [IDS[row] for row in rows], IDS, [points[rows] @ points.T])
    write_table("utt2spk", SPEAKER.items())
    write_table("utt2reco", RECORDING.items())


@pytest.fixture
def evaluate(run):
    return lambda *arguments: json.loads(run("evaluate", "--json", *arguments).stdout)


def key_of(pairs):
    write_table("key", [(a, b, int(SPEAKER.get(a, a) == SPEAKER[b])) for a, b in pairs])
    return "key"


def test_every_pair_counts_once(evaluate):
    expected = evaluate("good.h5", key_of(combinations(IDS, 2)))
    write_table("spk2utt", [(f"s{n}", *IDS[6 * n : 6 * n + 6]) for n in range(8)])
    write_table("numbers", [(name, speaker[1:]) for name, speaker in SPEAKER.items()])
    for labels in ("utt2spk", "spk2utt", "numbers", "cat utt2spk |"):
        assert evaluate("good.h5", labels) == expected
    assert (expected["targets"], expected["nontargets"]) == (120, 1008)


def test_some_labels_recordings_and_a_baseline(evaluate):
    write_table("some", [*list(SPEAKER.items())[:36], ("elsewhere", "s0")])
    key = key_of((a, b) for a, b in combinations(IDS[:36], 2) if RECORDING[a] != RECORDING[b])
    options = "--compare=poor.h5", "--bootstrap=100"
    report = evaluate(*options, "--utt2reco=utt2reco", "good.h5", "some")
    assert report == evaluate(*options, "--utt2spk=utt2spk", "good.h5", key)
    assert report["difference"]["eer_percent"] < 0


def test_rows_may_be_enrolled_speakers(evaluate, rng):
    speakers = sorted({*SPEAKER.values()})
    write_matrix("enrolled.h5", speakers, IDS, [rng.normal(size=(8, 48))])
    expected = evaluate("enrolled.h5", key_of(product(speakers, IDS)))
    assert evaluate("enrolled.h5", "utt2spk") == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (zip(IDS, np.repeat(IDS[::2], 2), strict=True), "are all utterances"),
        ([(name, "ann") for name in IDS], "two speakers"),
        ([(name + ".wav", speaker) for name, speaker in SPEAKER.items()], "differ only by"),
    ],
)
def test_labels_that_make_no_key(fails, rows, message):
    write_table("labels", rows)
    assert message in fails("evaluate", "good.h5", "labels")


def test_recordings_do_not_apply_to_a_key(fails):
    key = key_of(combinations(IDS, 2))
    assert "does not apply" in fails("evaluate", "--utt2reco=utt2reco", "good.h5", key)
