"""Every reader of text tables on damaged and oversized input."""

import gzip
import os
import subprocess
import sys
from contextlib import suppress
from io import BytesIO

import pytest

from daadapt.errors import DaadaptError
from daadapt.io.labels import read_counts, read_groups, read_labels
from daadapt.io.limits import MAX_ID_BYTES
from daadapt.io.text import lines
from daadapt.io.trials import read_key, read_scores, read_trials

pytest_plugins = ["tests.text_files"]

SAMPLES = [
    b"a x target\na y nontarget\nb x imp\n",
    b"1 a x\n0 a y\n",
    b"modelid\tsegmentid\tside\tLLR\n1\tx\ta\t1.5\n1\ty\tb\t-2e1\n",
    b"enrol,test,label,gender\na,x,1,m\na,y,0,f\n",
    b"utt spk note\nu1 s1 x\nu2 s1 y\n",
    b"s1 u1 u2\ns2 u3\n",
    b"a \0B\x04\x0a\0\0\0b \0B\x04\x20\x01\0\0",
]
PIECES = [*(bytes([byte]) for byte in b' \t\n\r\0\x0c\x1c\xff,;"#-.01e'), b"", b"\xc2\xa0", b"nan"]


def mutated(rng, sample):
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(sample) + 1)
        piece = PIECES[rng.integers(len(PIECES))]
        sample = sample[:start] + piece + sample[start + rng.choice([0, 1, 5, 99]) :]
    return sample


@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
def test_damaged_files_give_only_clean_errors(save, rng, monkeypatch, block_bytes):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    results = []
    for sample in SAMPLES * 40:
        name = save(mutated(rng, sample))
        for read in (read_trials, read_key, read_scores, read_labels, read_groups, read_counts):
            with suppress(DaadaptError):
                results.append(read(name))
    assert len(results) > 50


def test_fields_equal_pythons_split(rng, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 16)
    for _ in range(200):
        text = "".join(rng.choice(list("abé  \n\n\xa0"), 60))
        found = list(lines.read_rows(BytesIO(text.encode()), "name"))
        expected = enumerate(map(str.split, text.split("\n")), 1)
        assert found == [(number, row) for number, row in expected if row]


CAPPED_READERS = """
import resource, sys
from daadapt.errors import DaadaptError
from daadapt.io import labels, trials

resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for read in (trials.read_trials, trials.read_key, trials.read_scores, labels.read_labels,
             labels.read_groups, labels.read_values, labels.read_numbers, labels.read_counts):
    try:
        read(sys.argv[1])
    except DaadaptError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("filler", "cause"),
    [
        (b"\0", "not a table"),
        (b"x", "line 1: the line is over 16 MB"),
        (b"\n", "16 MB of blank or equal lines"),
        (b"x" * 2045 + b" y\n", "line 1: a field is over 1024 bytes"),
    ],
    ids=["zeros", "one-field", "blank", "long-ids"],
)
def test_four_zipped_gigabytes_of_nonsense_are_refused_at_once(save, filler, cause):
    megabyte = gzip.compress(filler * ((1 << 20) // len(filler)))
    done = subprocess.run(
        [sys.executable, "-c", CAPPED_READERS, save(megabyte * 4096, "nonsense.gz")],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert [cause in line for line in done.stdout.splitlines()] == [True] * 8, done.stdout


@pytest.mark.parametrize("read", [read_trials, read_groups])
def test_an_id_may_reach_the_limit_in_bytes(save, read):
    lines_above = "".join(f"a u{n}\n" for n in range(200))
    longest = "é" * (MAX_ID_BYTES // 2)
    assert len(read(save(f"{lines_above}b {longest}\n"))) in (201, 2)
    with pytest.raises(DaadaptError, match="line 201: a field is over"):
        read(save(f"{lines_above}b {longest}x\n"))


def test_one_line_over_and_over_is_refused(save, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 64)
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 256)
    assert len(read_trials(save("a x\na y\n" * 100))) == 200
    with pytest.raises(DaadaptError, match="equal lines"):
        read_trials(save("a x\n" * 200))


def test_a_list_may_be_joined_to_itself_up_to_a_limit(save, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 64)
    monkeypatch.setattr(lines, "MAX_REPEATED_BYTES", 1000)
    cycles = "a x\na y\nb x\n" * 70
    others = "".join(f"c u{n}\n" for n in range(300))
    trials = read_trials(save(text := cycles + others + cycles))
    assert [trials.describe(n) for n in range(len(trials))] == text.splitlines()
    with pytest.raises(DaadaptError, match="the same lines go on repeating"):
        read_trials(save(cycles * 2))


@pytest.mark.parametrize(
    "scores", ["-3,53 2,1", "0,53 1,25", "-0,5 0,75", "-1,5e-05 2,25", "3,5 2,5"]
)
@pytest.mark.parametrize("line", ["a,{},{}", "a,{},{},target", "7,{},{}"])
def test_decimal_commas_between_commas_are_not_taken_for_whole_scores(save, line, scores):
    text = "\n".join(map(line.format, "xy", scores.split(), strict=True))
    with pytest.raises(DaadaptError, match=r"--columns score=\d"):
        read_scores(save(text))


def test_whole_scores_between_commas_are_read_if_named_or_beside_labels(save):
    assert read_scores(save("a,x,-3,53\na,y,2,1"), [{"score": "3"}])[1].tolist() == [-3, 2]
    assert read_scores(save("a,x,-3,0\na,y,2,1"))[1].tolist() == [-3, 2]
    assert read_scores(save("11,21,-3\n12,22,2"))[1].tolist() == [-3, 2]


@pytest.mark.parametrize(
    "gaps", [[" ", "\t", "  ", " \t "], [",", ", ", " ,"], ["\t", "\t", " \t", " "]], ids=range(3)
)
def test_untidy_spacing_changes_no_value_or_line_number(save, rng, monkeypatch, gaps):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 100)
    rows = [(f"e{n % 7}", f"t{n}", str(n - 0.5)) for n in range(200)]
    starts, ends = ["", "", "", "", " "], ["\n"] * 6 + [" \n", "\n\n"]
    text = "".join(
        f"{rng.choice(starts)}{e}{rng.choice(gaps)}{t}{rng.choice(gaps)}{s}{rng.choice(ends)}"
        for e, t, s in rows
    )
    trials, scores = read_scores(save(text))
    found = [(*trials.describe(n).split(" "), str(score)) for n, score in enumerate(scores)]
    assert found == rows
    with pytest.raises(DaadaptError, match=f"line {len(text.splitlines()) + 1}: .*another score"):
        read_scores(save(text + gaps[0].join(["e0", "t0", "9"])))
