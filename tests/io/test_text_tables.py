"""Seeded fuzzing of every reader of text tables."""

from contextlib import suppress
from io import BytesIO

import pytest

from daadapt.errors import DaadaptError
from daadapt.io.labels import read_counts, read_groups, read_labels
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
