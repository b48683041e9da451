"""Every kind of output against every kind of file."""

import gzip
import pickle
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest

from daadapt.errors import DaadaptError
from daadapt.io.matrices import write_matrix
from daadapt.io.outputs import Output, check_outputs
from daadapt.io.vectors import Vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401

RELEASED = Path(__file__).parent / "released" / "0.1.0"


def may_replace(name):
    allowed = set()
    for kind in Output:
        with suppress(DaadaptError):
            check_outputs((name, kind))
            allowed.add(kind.name)
    return allowed


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize(
    ("content", "kinds"),
    [
        (b"a b 1.5\na c -2\n", "SCORES"),
        (b"1 20 1e-05\n0 21 1\n", "SCORES"),
        (b"a b target\r\na c Nontarget\r\n", "TRIALS"),
        (b"a b target\n", "TRIALS"),
        (b"a b 1\na c 0\n", "TRIALS"),
        (b"a b 1.0\na c -1.0\n", "TRIALS"),
        (b"1 100 200\n0 100 300\n", "TRIALS"),
        (b"a x\na y\nb x\n", "TRIALS"),
        (b"u1 u2\n", "TRIALS"),
        (b"0 5\n0 6\n", "TRIALS"),
        (b"u1 ann\nu2 ann\nu3 bob\n", "SPEAKERS"),
        (b"u1 103\nu2 103\nu3 1034\n", "SPEAKERS"),
        (b"u1\t1\nu2\t2\n", "SPEAKERS"),
        (b"u1 1\nu2 2\nu1 3\n", "LABELS SPEAKERS"),
        (b"u1 0.5\nu2 1\n", "VALUES"),
        (b"u1 my folder/x.ark:3\nu2 x.ark:20\n", "INDEX"),
        (b'{"scale": 2, "offset": 1}', "CALIBRATION"),
        (b"\x89PNG\r\n\x1a\n\0", "IMAGE"),
        (b" [ 1 2 3 ]\n", "ARRAY"),
        (b"<Plda> [ 1 2", "MODEL"),
        (b"a [ 1 2 3 ]\nb [ 1 oops", "VECTORS"),
        (b"r [\n1 2\n3 4 ]\n", "SCORES"),
        (b"features [\n1 2\n3 4\n5 6 ]\n", ""),
        (b"a [ 0 1 ] [ 7 1 ]\n", ""),
        (b"u1 touch ran |\n", ""),
        (b"u1 u1.npy\nu2 u2.npy\n", ""),
        (b"ann u1 u2\nbob u3\n", ""),
        (b"u1 reco 0.0 1.5\n", ""),
        (b"u1 3.5\nu2 12.25\n", ""),
        (b"enrol,test,label\na,b,target\n", ""),
        (b"my own note\n", ""),
        (b"#!/bin/bash\necho hello\n", ""),
        (b'{"u1": [1, 2]}', ""),
        ("a b target\n".encode("utf-16"), ""),
        (pickle.dumps({"u1": [1.0]}), ""),
        (gzip.compress(b"a b 1.5\n", mtime=0), ""),
        (b"\x89HDF\r\n\x1a\n damaged", ""),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_only_the_same_kind_replaces_a_file(content, kinds, suffix):
    Path(f"file{suffix}").write_bytes(gzip.compress(content) if suffix else content)
    assert may_replace(f"file{suffix}") == set(kinds.split())
    assert not Path("ran").exists()


@pytest.mark.parametrize("content", [b"", b"\n"])
def test_a_blank_file_is_replaced_by_anything(content):
    Path("file").write_bytes(content)
    assert may_replace("file") == {kind.name for kind in Output}


@pytest.mark.parametrize("name", ["x.ark", "x.txt", "x.ark.gz", "x.h5", "x.h5.gz"])
@pytest.mark.parametrize("count", [3, 30])
def test_vectors_and_matrices_are_told_apart(rng, name, count):
    ids, values = [f"u{index}" for index in range(count)], rng.normal(size=(count, 12))
    write_vectors(name, [Vectors(ids, values)])
    assert may_replace(name) == {"VECTORS"}
    write_matrix(name, ids, ids, [values @ values.T])
    assert may_replace(name) == {"SCORES"}
    write_matrix(name, ids, list("abcdefghijkl"), [values])
    assert may_replace(name) == {"SCORES"}
    write_matrix(name, ids, ids, [rng.normal(size=(count, count))])
    assert "SCORES" in may_replace(name)


@pytest.mark.parametrize("name", ["x.npz", "x.npy", "x.csv", "x.tsv"])
@pytest.mark.parametrize("dim", [2, 12])
def test_only_vectors_replace_numpy_files_and_rows(rng, name, dim):
    write_vectors(name, [Vectors(["a", "b", "c"], rng.normal(size=(3, dim)))])
    assert may_replace(name) == {"VECTORS"}


def test_hdf5_files():
    Path("cut.h5").write_bytes((RELEASED / "adapted.h5").read_bytes()[:600])
    assert may_replace("cut.h5") == {"MODEL"}
    assert may_replace(RELEASED / "dendrogram.h5") == {"DENDROGRAM"}
    assert may_replace(RELEASED / "key.h5") == {"TRIALS"}
    with h5py.File("wespeaker", "w") as file:
        file.update(mu=np.ones(2), transform=np.eye(2), psi=np.ones(2))
    assert not may_replace("wespeaker")


def test_only_the_start_of_a_huge_file_is_read():
    with open("huge", "wb") as file:
        file.write(b"a b 0.5\n" * 40_000)
        file.truncate(1 << 36)  # sparse
    assert may_replace("huge") == {"SCORES"}
