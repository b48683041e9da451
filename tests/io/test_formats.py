"""The table of formats serves writing, reading, `info` and the guard alike."""

import numpy as np
import pytest

from daadapt.errors import DaadaptError
from daadapt.io import formats
from daadapt.io.outputs import Output, check_outputs
from daadapt.io.vectors import Vectors, read_vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401

VECTORS = Vectors(["a", "b"], np.array([[1.5, 2, 3], [4, -5.5, 6]]))


def assert_serves_every_use(run, name):
    write_vectors(name, [VECTORS])
    found = read_vectors(name)
    assert (found.ids, found.values.tolist()) == (VECTORS.ids, VECTORS.values.tolist())
    assert "kind: vectors" in run("info", name).stdout
    assert run("convert", name, "ark,t:-").stdout == "a  [ 1.5 2 3 ]\nb  [ 4 -5.5 6 ]\n"
    check_outputs((name, Output.VECTORS))
    with pytest.raises(DaadaptError, match="holds vectors"):
        check_outputs((name, Output.MODEL))


@pytest.mark.parametrize("suffix", [suffix for one in formats.FORMATS for suffix in one.suffixes])
def test_each_written_format(run, suffix):
    assert_serves_every_use(run, f"v.{suffix}")


def test_a_new_format_needs_only_its_row(run, monkeypatch):
    def write(target, runs):
        with open(target, "w") as file:
            file.write("TOY\n")
            for ids, rows in runs:
                file.writelines(
                    f"{one}={row.tobytes().hex()}\n" for one, row in zip(ids, rows, strict=True)
                )

    def read(scanner, _):
        for line in scanner.read(1000).decode().split()[1:]:
            name, digits = line.split("=")
            yield [name], np.frombuffer(bytes.fromhex(digits))[None]

    toy = formats.Format("a toy", b"TOY\n", read=read, write=write, suffixes=("toy",))
    monkeypatch.setattr(formats, "FORMATS", (toy, *formats.FORMATS))
    assert_serves_every_use(run, "v.toy")
