import gzip
import io
import json
import logging
import os
import pickle
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

from daadapt.errors import DaadaptError
from daadapt.io.streams.files import protecting_inputs
from daadapt.io.vectors import Vectors, read_chunks, read_vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401

IDS = [f"spk{index // 4}/vidéo/{index}" for index in range(40)]
# Half precision holds these exactly.
VALUES = np.random.default_rng(0).standard_normal((40, 6)).astype(np.float16).astype(np.float32)
NUMBERS = list(map(str, range(40)))


def assert_read(source, ids=IDS):
    found = read_vectors(source)
    assert found.ids == ids
    assert_array_equal(found.values, VALUES)
    assert_array_equal(np.concatenate([chunk.values for chunk in read_chunks(source)]), VALUES)
    assert found.values.dtype in (np.float32, np.float64)


def save_each(folder):
    for index, (name, row) in enumerate(zip(IDS, VALUES, strict=True)):
        path = Path(folder, f"{name}.npy")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, [row, row[None], row.astype(">f8"), row[:, None]][index // 10])


def header(shape, descr="<f4", by_column=False):
    stream = io.BytesIO()
    fields = {"descr": descr, "fortran_order": by_column, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "arrays",
    [
        {"ids": IDS, "data": VALUES},
        {"Embeddings": VALUES[:, None], "utt_ids": np.char.encode(IDS), "names": ["x"] * 40},
        {"arr_0": np.array(IDS, ">U30"), "arr_1": VALUES.astype(">f2")},
        {"keys": IDS, "mine": np.asfortranarray(VALUES), "durations": np.ones(40)},
        {"X": VALUES, "recordings": IDS, "mean": np.ones(6), "model": "ecapa", "options": {}},
        dict(zip(IDS, VALUES, strict=True)),
        dict(zip(IDS, VALUES[:, None].astype(np.float16), strict=True)),
    ],
)
def test_npz_layouts(save, arrays):
    save("v.npz", **arrays)
    assert_read("v.npz")
    assert_read("cat v.npz |")


@pytest.mark.parametrize("count", [3, 40])
def test_several_rows_for_an_id_are_never_averaged(rng, count):
    np.savez("v.npz", **dict(zip(IDS, rng.standard_normal((count, 5, 6)), strict=False)))
    with pytest.raises(DaadaptError, match=r"crops .* mean\(axis=0\)"):
        read_vectors("v.npz")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": np.array(IDS, object), "data": VALUES}, "'ids'.*never unpickled.*dtype=str"),
        ({"arr_0": {"a": VALUES[0]}}, "never unpickled"),
        ({"ids": IDS[1:], "data": VALUES}, "39 ids for a matrix of the shape"),
        ({"ids": IDS, "data": VALUES.T}, r"40 ids .*\(6, 40\)"),
        ({"enrol": VALUES, "test": VALUES}, "cannot tell which"),
        ({"enrol": VALUES[:5], "test": VALUES[:9]}, "cannot tell which"),
        ({"mean": VALUES[0], "weights": VALUES[:6]}, "cannot tell which"),
        ({"a": IDS, "b": NUMBERS, "data": VALUES}, "ids could be any of 'a', 'b'"),
        ({"ids": ["", *IDS[1:]], "data": VALUES}, "the id '' is not"),
        ({"ids": IDS, "data": VALUES.astype(complex)}, "complex128"),
        ({"ids": IDS, "data": VALUES.reshape(40, 2, 3)}, r"\(40, 2, 3\)"),
        ({"a": np.ones(3), "b": np.ones(4)}, "'b' has 4 dimensions"),
        ({}, "holds no vectors"),
    ],
)
def test_an_unclear_npz_is_refused(arrays, message):
    np.savez("v.npz", **arrays)
    with pytest.raises(DaadaptError, match=rf"v\.npz.*{message}"):
        read_vectors("v.npz")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8"])
def test_a_matrix_in_any_order_and_precision(monkeypatch, dtype, order):
    monkeypatch.setattr("daadapt.io.numpy_files._BYTES_PER_RUN", 170)
    np.save("v.npy", VALUES.astype(dtype, order))
    np.savez_compressed("v.npz", VALUES.astype(dtype, order))
    Path("v.npy.gz").write_bytes(gzip.compress(Path("v.npy").read_bytes()))
    for source in ("v.npy", "v.npy.gz", "cat v.npy |", "v.npz"):
        assert_read(source, NUMBERS)


def test_the_ids_of_a_matrix_are_never_a_silent_guess(caplog):
    caplog.set_level(logging.INFO)
    np.save("v.npy", VALUES)
    assert_read("v.npy", NUMBERS)
    assert "numbered from 0" in caplog.text
    Path("v.ids").write_text("\n".join(IDS))
    assert_read("v.npy")
    assert "taken from v.ids" in caplog.text
    Path("v.ids").write_text("\n".join(IDS[1:]))
    with pytest.raises(DaadaptError, match=r"40 rows of 6 values, but v\.ids has 39 ids"):
        read_vectors("v.npy")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + "\r\n".join(IDS) + "\r\n\r\n",
        "".join(f"{name} speaker\n" for name in IDS),
        ",speaker,ID\n" + "".join(f'{row},s,"{name}"\n' for row, name in enumerate(IDS)),
    ],
)
def test_a_named_list_of_ids(text):
    np.save("v.npy", VALUES)
    np.save("ids.npy", IDS)
    Path("list").write_text(text, newline="")
    Path("v.ids").write_text("\n".join(NUMBERS))
    assert_read("npy:v.npy,list")
    assert_read("npy:v.npy,ids.npy")


def test_rows_are_numbered_on_across_matrices():
    np.save("part9.npy", VALUES[:15])
    np.save("part10.npy", VALUES[15:])
    assert_read("part*.npy", NUMBERS)


def test_a_folder_and_an_scp_of_npy_files():
    save_each("v")
    Path("v/._junk.npy").write_text("a Mac's")
    np.save("v/mean_vec.npy", np.ones(6))
    os.symlink("..", "v/spk0/loop")
    Path("v/spk3").rename("elsewhere")
    os.symlink("../elsewhere", "v/spk3")
    Path("v.scp").write_text("".join(f"{name} v/{name}.npy\n" for name in IDS))
    for source in ("v", "v/", "v.scp", "scp:v.scp"):
        assert_read(source)
    with protecting_inputs(), pytest.raises(DaadaptError, match="also an input"):
        write_vectors(f"v/{IDS[7]}.npy", [read_vectors("v")])


@pytest.mark.parametrize("source", ["v", "v.scp"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (header((6,)) + bytes(23), "(152 bytes long|ends early)"),
        (header((2, 6)) + bytes(48), "2 x 6 matrix"),
        (header((6,))[:40], "not an .npy file"),
    ],
)
def test_one_bad_file_among_many_is_named(source, content, message):
    save_each("v")
    Path(f"v/{IDS[5]}.npy").write_bytes(content)
    Path("v.scp").write_text("".join(f"{name} v/{name}.npy\n" for name in IDS))
    with pytest.raises(DaadaptError, match=rf"{IDS[5]}.*{message}"):
        read_vectors(source)


def test_wespeakers_folder_is_not_taken_for_its_mean():
    os.mkdir("v")
    np.save("v/mean_vec.npy", VALUES[:1])
    with pytest.raises(DaadaptError, match="name the file that holds the vectors"):
        read_vectors("v")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numpy_reads_what_we_write(dtype):
    halves = [Vectors(IDS[part], VALUES[part].astype(dtype)) for part in np.s_[:10, 10:]]
    for name in ("o.npz", "o.npy", "z.npz.gz", "z.npy.gz"):
        write_vectors(name, halves)
        assert_read(name)
    with np.load("o.npz") as saved:
        assert saved["ids"].tolist() == IDS == Path("o.ids").read_text().split()
        assert_array_equal(saved["vectors"], VALUES.astype(dtype), strict=True)
    assert_array_equal(np.load("o.npy"), VALUES.astype(dtype), strict=True)


@pytest.mark.parametrize("name", ["o.pt", "o.json", "npy:o.npy,list", "o.npy"])
def test_an_output_that_would_mislead_or_lose_a_list_is_refused(name):
    Path("o.ids").write_text("mine\n")
    with pytest.raises(DaadaptError):
        write_vectors(name, [Vectors(IDS, VALUES)])
    assert os.listdir() == ["o.ids"]
    assert Path("o.ids").read_text() == "mine\n"


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["v.npy", "v.npz"])
def test_a_large_matrix_streams(name):
    write_vectors(name, [Vectors(list(map(str, range(30_000))), np.ones((30_000, 400), "f4"))])
    assert peak_bytes(lambda: sum(map(len, read_chunks(name)))) < os.path.getsize(name) / 2


@pytest.mark.parametrize(
    "content",
    [
        header((10**12, 100)) + bytes(400),
        header((10**12, 100), by_column=True) + bytes(400),
        header((2, 10**12)),
        header((10**12, 0)),
        header((-2, 3)),
        header((3,), "U0"),
        header((1,) * 99 + (2,)) + bytes(8),
        (header((2,)) + b"\1" * 8) * 2,
        b"\x93NUMPY\2\0\xff\xff\xff\xff{",
        b"\x93NUMPY\1\0\xff\x0f" + b"(" * 5000,
    ],
    ids=range(10),
)
def test_an_absurd_header_is_refused_without_allocating(content):
    Path("v.npy").write_bytes(content)
    with zipfile.ZipFile("v.npz", "w") as archive:
        archive.writestr("data.npy", content)

    def refuse():
        for source in ("v.npy", "cat v.npy |", "v.npz"):
            with pytest.raises(DaadaptError, match=r"v\.np"):
                read_vectors(source)

    assert peak_bytes(refuse) < 10_000_000


@pytest.mark.parametrize("names", [["data"], ["a", "b", "c"]])
def test_a_zip_bomb_is_refused_unopened(monkeypatch, names):
    monkeypatch.setattr("daadapt.io.numpy_files.BYTES_ALWAYS_UNPACKED", 1000)
    np.savez_compressed("v.npz", **dict.fromkeys(names, np.ones((4, 100_000))))
    with pytest.raises(DaadaptError, match="200 times its size"):
        read_vectors("v.npz")


def test_a_changed_byte_in_an_npz_is_noticed():
    np.savez("v.npz", ids=IDS, data=VALUES)
    whole = Path("v.npz").read_bytes()
    for old in (VALUES[20].tobytes(), IDS[39].encode("utf-32-le")):
        Path("v.npz").write_bytes(whole.replace(old, b"x" + old[1:]))
        with pytest.raises(DaadaptError, match="CRC"):
            read_vectors("v.npz")


def save_pickle(path, protocol=None):
    path.write_bytes(pickle.dumps(dict(zip(IDS, VALUES, strict=True)), protocol))


def save_json(path):
    entries = [{"name": "speaker", "embedding": row} for row in VALUES.tolist()]
    path.write_text(json.dumps(dict(zip(IDS, entries, strict=True)), indent=1))


def save_json_lists(path):
    path.write_text(json.dumps(dict(zip(IDS, VALUES.tolist(), strict=True))))


def save_mat(path):
    scipy.io.savemat(path, {"ids": IDS, "vectors": VALUES}, appendmat=False)


def save_new_mat(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["vectors"] = VALUES.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file, Platform: GLNXA64")


def save_parquet(path):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"id": IDS, "embedding": VALUES.tolist()}), path)


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (save_pickle, "a pickle"),
        (lambda path: save_pickle(path, 0), "a pickle"),
        (save_json, "JSON"),
        (save_json_lists, "JSON"),
        (save_mat, "a MATLAB file"),
        (save_new_mat, "a MATLAB file"),
        (save_parquet, "Parquet"),
    ],
)
def test_an_unread_format_is_named_with_a_line_that_works(save, name):
    save(Path("it's"))
    with pytest.raises(DaadaptError, match=f"this is {name}") as refusal:
        read_vectors("it's")
    subprocess.run([sys.executable, "-c", str(refusal.value).splitlines()[1].strip()], check=True)
    assert_read("vectors.npz", NUMBERS if save is save_new_mat else IDS)


def test_the_public_cases(data, run, fails):
    cases = data / "cases"
    matrix = np.load(cases / "vectors-npz-npy/x.npy")
    for name in ("csv/idfirst.csv", "csv/idfirst.txt", "npz-npy/ids_data.npz", "npz-npy/x.npy"):
        run("convert", cases / f"vectors-{name}", "out.ark")
        assert_allclose(read_vectors("out.ark").values, matrix, rtol=1e-6)
    assert "has no ids" in fails("info", cases / "vectors-csv/labellast.csv")
    for name in ("json/speakers.json", "mat-pkl/v.mat", "mat-pkl/v.pkl"):
        line = fails("info", cases / f"vectors-{name}").splitlines()[1].strip()
        if not name.endswith(".pkl"):  # not ours, so never loaded
            subprocess.run([sys.executable, "-c", line], check=True)
            assert_allclose(read_vectors("vectors.npz").values, matrix, rtol=1e-6)


def test_every_form_gives_the_scores_of_the_archive(run):
    save_each("folder")
    Path("folder.scp").write_text("".join(f"{name} folder/{name}.npy\n" for name in IDS))
    np.savez_compressed("each.npz", **dict(zip(IDS, VALUES.astype(np.float16), strict=True)))
    write_vectors("v.ark", [Vectors(IDS, VALUES)])
    for job, part in enumerate(np.s_[:15, 15:]):
        write_vectors(f"job.{job}.ark", [Vectors(IDS[part], VALUES[part])])
    for name in ("v.npz", "v.npy", "v.csv.gz"):
        run("convert", "v.ark", name)
    Path("utt2spk").write_text("".join(f"{name} {name.partition('/')[0]}\n" for name in IDS))
    Path("trials").write_text("".join(f"{name} {IDS[7]}\n" for name in IDS))
    run("train-plda", "utt2spk", "v.ark", "model.h5")

    def scores(source):
        lines = run("score-matrix", "model.h5", source, source, "trials", "-").stdout.splitlines()
        return [float(line.split()[2]) for line in lines]

    expected = scores("v.ark")
    for source in ("folder", "folder.scp", "each.npz", "job.*.ark", "v.npz", "v.npy", "v.csv.gz"):
        assert_allclose(scores(source), expected, rtol=1e-4, atol=1e-4)


def test_pytorch_and_safetensors_are_named():
    with zipfile.ZipFile("v.pt", "w") as archive:
        archive.writestr("v/data.pkl", pickle.dumps({}))
    Path("old.pt").write_bytes(pickle.dumps(0x1950A86A20F9469CFC6C, 2))
    Path("v.st").write_bytes((72).to_bytes(8, "little") + b'{"a":{"dtype":"F32"')
    for source, name in (("v.pt", "PyTorch"), ("old.pt", "PyTorch"), ("v.st", "safetensors")):
        with pytest.raises(DaadaptError, match=rf"(?s){name}.*numpy\.savez"):
            read_vectors(source)
