import csv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from daadapt.errors import DaadaptError
from daadapt.io.formats import Kind, identify
from daadapt.io.labels import read_labels, write_labels
from daadapt.io.matrices import read_matrices
from daadapt.io.streams.specifiers import Source
from daadapt.io.text import vector_rows
from daadapt.io.vectors import Vectors, read_vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401

VALUES = np.random.default_rng(0).standard_normal((30, 8))
COUNTED = list(map(str, range(8)))
NAMED = [f"emb_{number}" for number in range(8)]


@pytest.fixture(autouse=True, params=["python", "pyarrow"])
def parser(request, monkeypatch):
    if request.param == "pyarrow":
        monkeypatch.setattr(vector_rows, "_LEAST_BYTES_FOR_PYARROW", 0)


def save(line, header="", names=(), separator=",", point="."):
    """`line` has {n} for the row's number, {s} for its speaker's and {v} for its values."""
    lines = [header.format(v=separator.join(names))] if header else []
    for number, row in enumerate(VALUES.tolist()):
        values = separator.join(map(repr, row)).replace(".", point)
        lines.append(line.format(n=number, s=number // 4, v=values))
    Path("v").write_text("\n".join(lines) + "\n", newline="")


def is_recognised():
    return identify(Source("v")) is Kind.VECTORS


@pytest.mark.parametrize(
    ("prefix", "layout"),
    [
        ("u", ("u{n},{v}",)),
        ("u", ("u{n} {v} ", "", (), " ")),
        ("u", ("  u{n}\t{v}\r\n", "", (), "   ")),
        ("u", ("u{n}\t{v}", "\ufeffutt\t{v}", NAMED, "\t")),
        ("u", ("u{n};{v}", "ID;{v}", COUNTED, ";", ",")),
        ("u", ("u{n},{v},",)),
        ("u", ("u{n},{v},", "id,{v}", NAMED)),
        ("u", ("u{n},{v}", ",{v}", COUNTED)),
        ("u", ("u{n},{v}", "0,{v}", list(map(str, range(1, 9))))),
        ("u", ("{n},u{n},{v}", ",recording,{v}", COUNTED)),
        ("u", ("{n},u{n},{v}",)),
        ("u", ("u{n},spk{s},{v}", "My vectors, today\nid,speaker,{v}", NAMED)),
        ("u", ("{s},{v},u{n},2.5", "speaker,{v},file,duration", NAMED)),
        ("u", ('"u{n}" {v}', "{v}", [f'"V{number}"' for number in range(8)], " ")),
        ("a,_b", ('"a, b{n}",{v}', '"id",{v}', NAMED)),
        ("", ("{n},{v}", ",{v}", COUNTED)),
        ("", ("{n} {v}", "", (), " ")),
        ("19_", ("19_{n},{v}",)),
    ],
)
def test_tables_as_people_save_them(prefix, layout):
    save(*layout)
    assert is_recognised()
    for source in ("v", "ark:cat v |"):
        found = read_vectors(source)
        assert found.ids == [f"{prefix}{number}" for number in range(30)]
        assert_array_equal(found.values, VALUES)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (("{v},s{s}", "{v},speaker", COUNTED), "has no ids"),
        (("{v}", "", (), " "), "has no ids"),
        (("u{n},{v},{s}",), "column 10 holds whole numbers"),
        (("u{n},{s},{v}",), "column 2 holds whole numbers"),
        (("u{n},spk{s},{v}",), "add a header"),
        (("s{s},{v}",), "duplicate id 's0'"),
        (("u{n},{v}", "My vectors, today"), "line 1: .*title"),
    ],
)
def test_an_unclear_table_is_refused(layout, message):
    save(*layout)
    assert is_recognised()
    with pytest.raises(DaadaptError, match=message):
        read_vectors("v")


@pytest.mark.parametrize("row", [0, 1, 25])
@pytest.mark.parametrize("column", [0, 7])
@pytest.mark.parametrize("cell", ["", "NA", "1_0", "1.2.3", "1,2"])
def test_a_bad_cell_is_named_and_never_costs_a_row_or_a_column(row, column, cell):
    save("u{n},{v}")
    Path("v").write_text(Path("v").read_text().replace(str(VALUES[row, column]), cell))
    with pytest.raises(DaadaptError, match=f"v, line {row + 1}: "):
        read_vectors("v")


def test_numbered_columns_are_taken_in_the_order_of_their_numbers():
    names = sorted(f"v{number}" for number in range(5, 13))
    save("u{n},{v}", "id,{v}", names)
    assert_array_equal(read_vectors("v").values, np.roll(VALUES, -3, axis=1))


@pytest.mark.parametrize(
    "line",
    ["{n} {s} 0.{n}", "u{n} r{s} 0.5 1.{n}", "e{s} t{n} 0.{n} target 1.5 2.5 0.1 0.2", "0.{n} 1"],
)
def test_scores_and_segments_are_not_vectors(line):
    save(line)
    assert not is_recognised()
    with pytest.raises(DaadaptError):
        read_vectors("v")


@pytest.mark.parametrize(("name", "delimiter"), [("o.csv", ","), ("o.tsv", "\t")])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_written_table_loses_nothing(name, delimiter, dtype):
    ids, values = ["1", 'a,"b', "#", *map("ü;{}".format, range(27))], VALUES.astype(dtype)
    write_vectors(name, [Vectors(ids[:2], values[:2]), Vectors(ids[2:], values[2:])])
    with open(name, newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header[:3] == ["id", "v1", "v2"]
    assert_array_equal(np.array([row[1:] for row in rows], dtype), values)
    found = read_vectors(name)
    assert found.ids == ids == [row[0] for row in rows]
    assert_array_equal(found.values.astype(dtype), values)


@pytest.mark.parametrize(
    "layout",
    [('u{n},"[{v}]"', "id,embedding", (), ", "), ("u{n},3.5,{v}", "id,secs,values[8]", (), " ")],
)
def test_a_vector_in_one_cell_is_named_as_the_cause(fails, layout):
    save(*layout)
    for command in (["info", "v"], ["adapt", "cosine", "v", "m.h5"]):
        assert "a list in one cell; give each value its own column" in fails(*command)


def test_ids_are_never_formulas_and_read_back_as_they_were():
    ids = ["=1+1", "+a", "-2", "@b", "'=c", "'d", "e=f"]
    write_vectors("o.csv", [Vectors(ids, VALUES[:7])])
    write_labels("labels.csv", ids, [1] * 7)
    for name in ("o.csv", "labels.csv"):
        with open(name, newline="") as file:
            assert not any(cell[0] in "=+-@" for cell, *_ in csv.reader(file))
    assert read_vectors("o.csv").ids == list(read_labels("labels.csv")) == ids


@pytest.mark.parametrize("corner", ['""', "file"])
@pytest.mark.parametrize("count", [30, 8])
def test_a_table_with_ids_on_both_axes_is_a_score_matrix(run, fails, corner, count):
    ids, scores = [f"u{row}" for row in range(30)], VALUES @ VALUES[:count].T
    rows = [[corner, *ids[:count]], *([one, *row] for one, row in zip(ids, scores, strict=True))]
    Path("v").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    assert "kind: score matrix" in run("info", "v").stdout
    assert "score matrix" in fails("adapt", "cosine", "v", "m.h5")
    run("convert", "v", "m.h5")
    (matrix,) = read_matrices("m.h5")
    assert matrix.axes == (ids, ids[:count])
    assert_array_equal(np.concatenate(list(matrix.blocks())), scores.astype(np.float32))
    if count == 30:
        cut = "cluster-ahc", "--scores", "--num-clusters=4"
        assert run(*cut, "v", "-").stdout == run(*cut, "m.h5", "-").stdout


def test_a_matrix_with_unlike_ids_on_its_axes_needs_its_kind(run):
    save("u{n},{v}", ",{v}", NAMED)
    first = run("convert", "--kind=scores", "v", "-").stdout.splitlines()[0]
    assert first == f"u0 emb_0 {VALUES[0, 0]:.7g}"
