"""Damaged files, through the verbs: a sound output or one clean message and no output."""

import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from daadapt.backend.model import Model, Plda
from daadapt.backend.preprocessing import LengthNormalise, Subtract
from daadapt.cli.main import main
from daadapt.io.matrices import write_matrix
from daadapt.io.models import write_model
from daadapt.io.vectors import Vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401

ROUNDS = int(os.environ.get("DAADAPT_FUZZ_ROUNDS", "40"))
SPLINTERS = [b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\0", b"\1\0\x80\x7f", b"\0B", b"nan"]
SPLINTERS += [b"[", b"]", b" ", b"\n", b"\r", b":", b"-", b"e99", b"DM ", b"\xc3", b"9" * 30]

VECTORS = "score-matrix plda damaged damaged out.h5"
MODEL = "score-matrix damaged v.ark v.ark out.h5"
CONVERT = "convert damaged out"
USES = {
    "v.ark": VECTORS,
    "v.txt": VECTORS,
    "v.scp": VECTORS,
    "v.h5": VECTORS,
    "v.npz": VECTORS,
    "v.npy": VECTORS,
    "v.csv": VECTORS,
    "ranges.scp": VECTORS,
    "plda": MODEL,
    "plda.txt": MODEL,
    "m.h5": MODEL,
    "s.ark": CONVERT,
    "s.h5": CONVERT,
    "key.h5": CONVERT,
    "dense": "convert --reco2utt=reco2utt damaged out",
    "compressed": "convert --reco2utt=reco2utt damaged out",
    "posteriors": CONVERT,
    "posteriors.txt": CONVERT,
    "mean.vec": "convert --mean=damaged plda out.h5",
}


@pytest.fixture
def originals(run, rng):
    vectors = Vectors(["a", "b", "c", "d"], rng.standard_normal((4, 3), np.float32))
    for name in ("ark,scp:v.ark,v.scp", "v.txt", "v.h5", "v.npz", "v.npy", "v.csv"):
        write_vectors(name, [vectors])
    plda = Plda(np.ones(3), rng.normal(size=(3, 3)), np.array([3.0, 2, 1]))
    write_model("plda", Model(plda), "kaldi")
    write_model("plda.txt", Model(plda), "kaldi-text")
    write_model("m.h5", Model(plda, (Subtract(np.ones(3)), LengthNormalise(1.0))))
    for name in ("s.ark", "s.h5"):
        write_matrix(name, vectors.ids, ["x", "y", "z"], [vectors.values])
    run("convert", "-", "key.h5", stdin="a x target\nb x nontarget\n")
    two, one = b"\2\0\0\0", b"\0\0\x80\x3f"
    files = {
        "ranges.scp": b"a v.ark:2[0:2]\ntext-a v.txt:2[:]\n",
        "reco2utt": b"r a b\n",
        "dense": b"r \0BFM \4%b\4%b%b" % (two, two, one * 4),
        "compressed": b"r \0BCM %b%b%b" % (one * 2, two * 2, bytes(range(20))),
        "posteriors": b"a \0B\4%b%b" % (two, b"\4\1\0\0\0\4%b\4%b" % (two, one) * 2),
        "posteriors.txt": b"a [ 0 0.5 2 0.5 ] [ 1 1 ]\nb [ 2 1 ]\n",
        "mean.vec": b" [ 1 2 3 ]\n",
    }
    for name, content in files.items():
        Path(name).write_bytes(content)


def damage(content, chance):
    start = chance.randrange(len(content))
    splinter = chance.choice([*SPLINTERS, chance.randbytes(1), chance.randbytes(4)])
    return chance.choice(
        [
            content[:start],
            content[:start] + splinter + content[start:],
            content[:start] + splinter + content[start + len(splinter) :],
            content[:start] + splinter + content[start + len(splinter) :],
            content[:start] + content[chance.randrange(len(content)) :],
        ]
    )


def checked_kind(run, output):
    """`info` reads all of a file, and refuses NaN, repeated ids and a wrong shape."""
    return json.loads(run("info", "--json", output).stdout)["kind"]


@pytest.mark.usefixtures("originals")
@pytest.mark.parametrize("name", USES)
def test_damage_gives_only_clean_errors(run, name):
    original, chance, refusals = Path(name).read_bytes(), random.Random(name), 0
    Path("damaged").write_bytes(original)
    run(*USES[name].split())
    output = Path(USES[name].split()[-1])
    kind = checked_kind(run, output)
    for _ in range(ROUNDS):
        Path("damaged").write_bytes(damage(original, chance))
        for command in (USES[name], "info damaged"):
            output.unlink(missing_ok=True)
            result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
            if result.exit_code:
                refusals += 1
                assert result.stderr.count("Error: ") == 1
                assert "damaged" in result.stderr or "reco2utt" in result.stderr, result.stderr
                assert not output.exists()
            elif command == USES[name]:
                # Damage may turn one kind of text into another, but not an HDF5 output.
                assert checked_kind(run, output) == kind or output.suffix != ".h5"
    assert refusals
