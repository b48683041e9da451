import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from daadapt.errors import DaadaptError
from daadapt.io.matrices import is_matrix_file, read_matrices, write_matrix
from daadapt.io.streams.specifiers import parse_source
from tests.folders import in_tmp_path  # noqa: F401


def names(prefix, count):
    return [f"{prefix}{index}" for index in range(count)]


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (2, 5), (1300, 1100)])
@pytest.mark.parametrize("column_prefix", ["e", "t"])
@pytest.mark.parametrize(
    ("target", "source"),
    [("s.h5", "s.h5"), ("s.h5", "cat s.h5 |"), ("s", "ark:cat s |"), ("ark,scp:s,i", "i")],
)
def test_round_trip_with_ids(rng, shape, column_prefix, target, source):
    scores = rng.standard_normal(shape, np.float32)
    row_ids, column_ids = names("e", shape[0]), names(column_prefix, shape[1])
    write_matrix(target, row_ids, column_ids, [scores[:1], scores[1:]])
    source = parse_source(source).kept()
    assert is_matrix_file(source)
    [matrix] = read_matrices(source)
    assert (matrix.shape, matrix.row_ids, matrix.column_ids) == (shape, row_ids, column_ids)
    for _ in range(2):
        assert_array_equal(np.concatenate(list(matrix.blocks())), scores)
    if target == "s.h5":
        with h5py.File(target) as file:
            assert_array_equal(file["scores"], scores)


def test_kaldi_can_copy_our_archive(kaldi):
    write_matrix("ark,t:s", ["e"], ["x", "y"], [np.array([[1.5, 0]])])
    [matrix] = read_matrices("copy-vector ark:s ark:- |")
    assert (matrix.column_ids, next(matrix.blocks()).tolist()) == (["x", "y"], [[1.5, 0]])


@pytest.mark.parametrize("source", ["ark:text", "ark:copy-matrix ark:text ark:- |"])
def test_kaldis_matrices_have_no_ids(kaldi, source):
    Path("text").write_text("solo  [\n 9 ]\npair  [\n 1 2\n 2 4 ]\n")
    found = [(m.name, m.row_ids, next(m.blocks()).tolist()) for m in read_matrices(source)]
    assert found == [("solo", None, [[9]]), ("pair", None, [[1, 2], [2, 4]])]


@pytest.mark.parametrize("text", ["a b 1.5\n", "0.5 a:1 b:2\n", "a:1 b:2 3\n", "1 a b:7\n"])
def test_a_list_is_not_a_matrix(text):
    Path("list").write_text(text)
    assert not is_matrix_file("list")
    with pytest.raises(DaadaptError, match="not a matrix of scores"):
        list(read_matrices("list"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a [ 1 2 3 ]\nb [ 4 5 6 ]\n", "not a whole score matrix"),
        ("a [ 1 2 ]\nb [ nan 5 ]\n", "'b' and 'a' is NaN"),
        ("a [ 1 2 ]\na [ 4 5 ]\n", "duplicate id 'a'"),
        ("", "holds no scores"),
    ],
)
def test_faults_are_named(text, message):
    Path("s").write_text(text)
    with pytest.raises(DaadaptError, match=message):
        [list(matrix.blocks()) for matrix in read_matrices("ark:s")]


def test_too_few_rows_leave_no_file():
    with pytest.raises(ValueError, match="shape"):
        write_matrix("s.h5", ["a", "b"], ["c"], [np.ones((1, 1))])
    assert not os.listdir()
