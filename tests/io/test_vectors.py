import os
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daadapt.errors import DaadaptError
from daadapt.io.streams.files import protecting_inputs
from daadapt.io.vectors import Vectors, VectorStream, joined, read_vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401


@pytest.fixture
def vectors(rng):
    """Enough to cross every buffer's edge, with keys of many lengths and bytes that mislead."""
    values = rng.standard_normal((9000, 24), np.float32)
    values[::7, :3] = np.frombuffer(b"k \0BFV \x04\x18\0\0\0", np.float32)
    return Vectors([f"spk{index % 13}/ütt-{index * index}" for index in range(9000)], values)


def entry(key, values):
    return key + b" \0BFV \4" + struct.pack(f"<i{len(values)}f", len(values), *values)


def assert_same(found, expected):
    assert found.ids == expected.ids
    assert_array_equal(found.values.astype(expected.values.dtype), expected.values)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("target", "sources"),
    [
        ("ark,scp:a b.ark,a.scp", ["a b.ark", "ark:cat 'a b.ark' |", "a.scp", "scp:cat a.scp |"]),
        ("a.h5", ["a.h5", "cat a.h5 |"]),
        ("a.h5.gz", ["a.h5.gz"]),
        ("ark:| gzip -1 > a.gz", ["a.gz"]),
    ],
)
def test_round_trips(vectors, dtype, target, sources):
    vectors = Vectors(vectors.ids, vectors.values.astype(dtype))
    halves = [Vectors(vectors.ids[part], vectors.values[part]) for part in np.s_[:10, 10:]]
    write_vectors(target, halves)
    for source in sources:
        found = read_vectors(source)
        assert found.values.dtype == dtype
        assert_same(found, vectors)


def test_text_loses_nothing(rng):
    vectors = Vectors(["a", "b"], rng.standard_normal((2, 5000)) * 1e-5)
    write_vectors("ark,t,scp:a.ark,a.scp", [vectors])
    assert_same(read_vectors("a.ark"), vectors)
    assert_same(read_vectors("a.scp"), vectors)


def test_kaldi_reads_ours_and_we_read_kaldis(vectors, kaldi):
    write_vectors("ark,scp:a.ark,a.scp", [vectors])
    kaldi("copy-vector scp:a.scp ark,scp:k.ark,k.scp && head -50 a.scp | copy-vector scp:- ark,t:t")
    assert Path("k.ark").read_bytes() == Path("a.ark").read_bytes()
    assert_same(read_vectors("k.scp"), vectors)
    assert_allclose(read_vectors("t").values, vectors.values[:50], atol=1e-5)


def test_kaldi_io_agrees(data):
    path = data / "found/vbx/exp/ES2005a.ark"
    # In a process of its own, since importing it rewrites PATH.
    script = "import kaldi_io, numpy, sys; numpy.savez('k', **dict(kaldi_io.read_vec_flt_ark(%r)))"
    subprocess.run([sys.executable, "-c", script % str(path)], check=True, capture_output=True)
    with np.load("k.npz") as theirs:
        assert_same(read_vectors(path), Vectors(list(theirs), np.array(list(theirs.values()))))


@pytest.mark.parametrize("method", [2, 3, 5])
def test_compressed_matrices_match_kaldi(kaldi, rng, method):
    rows = "\n".join(" ".join(map(str, row)) for row in rng.standard_normal((40, 6)))
    Path("m.txt").write_text(f"m [\n{rows} ]\n")
    kaldi(f"copy-feats --compress --compression-method={method} ark:m.txt ark:packed")
    kaldi("copy-feats ark:packed ark:plain")
    assert b"\0BCM" in Path("packed").read_bytes()
    for name in ("packed", "plain"):
        Path(f"{name}.scp").write_text("".join(f"r{i} {name}:2[{i}:{i}]\n" for i in range(40)))
    assert_allclose(read_vectors("packed.scp").values, read_vectors("plain.scp").values, atol=1e-6)


def test_flavours_may_mix():
    Path("a").write_bytes(
        entry(b"float", [1, 2])
        + b"double \0BDV \4" + struct.pack("<i2d", 2, 0.1, 4)
        + b"text [ 5 6 ]\r\n\nmatrix  [\n  7 8 ]\n"
        + b"row \0BFM \4\1\0\0\0\4" + struct.pack("<i2f", 2, 9, 10)
        + entry(b"last", [11, 12])
    )  # fmt: skip
    found = read_vectors("a")
    assert found.ids == ["float", "double", "text", "matrix", "row", "last"]
    assert found.values.tolist() == [[1, 2], [0.1, 4], [5, 6], [7, 8], [9, 10], [11, 12]]


def test_published_files(data, monkeypatch):
    models = data / "found/kaldi_models"
    assert read_vectors(models / "callhome1/mean.vec").ids == ["mean"]
    misnamed = models / "lid107/xvector.final.train.scp"
    assert len(read_vectors(misnamed)) == 107
    with pytest.raises(DaadaptError, match="write ark: for scp:"):
        read_vectors(f"scp:{misnamed}")
    with pytest.raises(DaadaptError, match="128 x 128 matrix"):
        read_vectors(models / "callhome1/transform.mat")
    monkeypatch.chdir(data / "found/hyperion/ark")
    for name in ("vec1_b.scp", "vec1_t.ark", "vec1_t.scp"):
        assert_allclose(read_vectors(name).values, read_vectors("vec1_b.ark").values, rtol=1e-6)
    with pytest.raises(DaadaptError, match="write scp: for ark:"):
        read_vectors("ark:vec1_b.scp")


@pytest.mark.parametrize(
    ("key", "values", "message"),
    [
        (b"bad", [1, np.nan], "'bad' holds NaN"),
        (b"bad", [np.inf, 1], "'bad' holds NaN or infinity"),
        (b"bad", [0, 0], "'bad' is all zeros"),
        (b"bad", [1e30, 0], "'bad' has a length"),
        (b"bad", [1, 2, 3], "'bad' has 3 dimensions but 'u0' has 2"),
        (b"bad", [], "'bad' is empty"),
        (b"u7", [1, 2], "duplicate id 'u7'"),
        (b"b\xe4d", [1, 2], r"'b\\xe4d' is not UTF-8"),
    ],
)
def test_one_bad_vector_among_2000_is_named(fails, key, values, message):
    entries = [entry(b"u%d" % index, [1, index]) for index in range(2000)]
    entries.insert(1500, entry(key, values))
    Path("in.ark").write_bytes(b"".join(entries))
    with pytest.raises(DaadaptError, match=rf"in\.ark.*{message}"):
        read_vectors("in.ark")
    fails("convert", "in.ark", "out.h5")
    assert os.listdir() == ["in.ark"]


@pytest.mark.parametrize("kind", ["ark", "ark,t"])
def test_every_truncation_inside_an_entry_is_refused(kind):
    write_vectors(f"{kind}:whole", [Vectors(["aa", "bb", "cc"], np.ones((3, 2), np.float32))])
    whole = Path("whole").read_bytes().rstrip(b"\n")
    for size in range(whole.index(b"cc") + 1, len(whole)):
        Path("cut").write_bytes(whole[:size])
        with pytest.raises(DaadaptError, match="cut"):
            read_vectors("cut")
        assert read_vectors("ark,p:cut").ids == ["aa", "bb"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("ark:true |", "holds no vectors"),
        ("ark:false |", "'false' failed"),
        ("ark:printf 'a [ 1 2'; exit 3 |", "failed with status 3"),
        ("ark:echo 'a [ 1 2 ]'; exit 3 |", "failed with status 3"),
        ("echo 'a [ 1,5 2 ]' |", "'a'.*'1,5'"),
    ],
)
def test_a_bad_pipe_is_blamed(source, message):
    with pytest.raises(DaadaptError, match=message):
        read_vectors(source)


@pytest.mark.parametrize("source", ["big", "cat big |", "big.scp"])
@pytest.mark.parametrize(
    "header",
    [
        b"DV \4\xff\xff\xff\x7f",
        b"FM \4\xff\xff\xff\x7f\4\xff\xff\xff\x7f",
        b"CM " + struct.pack("<ffii", 0, 1, 1 << 30, 1 << 30),
        b"CM " + struct.pack("<ffii", 0, 1, 1 << 30, 0),
        b"FV \4\xff\xff\xff\xff",
    ],
)
def test_a_huge_size_is_refused_without_allocating(source, header):
    Path("big").write_bytes(b"a \0B" + header + bytes(100))
    Path("big.scp").write_text("a big:2\n")
    tracemalloc.start()
    try:
        with pytest.raises(DaadaptError, match="'a'"):
            read_vectors(source)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("memory", [0, 500_000, 1 << 30])
def test_a_stream_replays_a_pipe(vectors, monkeypatch, memory):
    monkeypatch.setattr("daadapt.io.runs.BYTES_KEPT_IN_MEMORY", memory)
    write_vectors("a.ark", [vectors])
    with VectorStream("cat a.ark; rm a.ark |") as stream:
        assert 1 < len(next(iter(stream))) < len(vectors)
        for _ in range(2):
            assert_same(joined(list(stream)), vectors)


def test_a_stream_that_failed_does_not_pass_for_a_shorter_one():
    with VectorStream("echo 'a [ 1 ] b [ nan ]' |") as stream:
        for _ in range(2):
            with pytest.raises(DaadaptError, match="NaN"):
                list(stream)


@pytest.mark.parametrize("step", [1, 3, 200])
def test_scp_lines_in_any_order_over_several_archives(vectors, rng, step):
    lines = []
    for job in range(3):
        part = Vectors(vectors.ids[job::3], vectors.values[job::3])
        write_vectors(f"ark,scp:{job}.ark,{job}.scp", [part])
        lines += Path(f"{job}.scp").read_text().splitlines(keepends=True)[::step]
    lines = rng.permutation(lines).tolist()
    Path("all.scp").write_text("".join(lines))
    ids = [line.split()[0] for line in lines]
    by_id = dict(zip(vectors.ids, vectors.values, strict=True))
    assert_same(read_vectors("all.scp"), Vectors(ids, np.array([by_id[key] for key in ids])))


@pytest.fixture
def archive():
    Path("v.ark").write_bytes(entry(b"a", [1, 2, 3]) + entry(b"b", [4, 5, 6]))


@pytest.mark.usefixtures("archive")
@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa v.ark:2\r\nb v.ark:26\r\n",
        "\n a\tv.ark:2 \n\nb   v.ark:26",
        "a v.ark:2\rb v.ark:26\r",
        "a v.ark:2[0:2]\nb v.ark:26[:]\n",
    ],
)
def test_scp_files_as_people_save_them(text):
    Path("v.scp").write_text(text, newline="")
    assert_same(read_vectors("v.scp"), Vectors(["a", "b"], np.array([[1.0, 2, 3], [4, 5, 6]])))


@pytest.mark.usefixtures("archive")
def test_ranges_include_their_end_as_in_kaldi(kaldi):
    Path("v.scp").write_text("a v.ark:2[1:2]\nb v.ark:26[0:1]\n")
    assert read_vectors("v.scp").values.tolist() == [[2, 3], [4, 5]]
    assert_same(read_vectors("v.scp"), read_vectors("copy-vector scp:v.scp ark:- |"))


@pytest.mark.usefixtures("archive")
@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ("gone.ark:2", "No such file"),
        ("v.ark:27", "expected a Kaldi vector"),
        ("v.ark:9999", "the end of the data"),
        ("v.ark:26[1:6]", "within 0:2"),
    ],
)
def test_a_bad_scp_line_is_named_or_skipped_on_request(place, cause):
    Path("v.scp").write_text(f"a v.ark:2\nb {place}\n")
    with pytest.raises(DaadaptError, match=rf"v\.scp, line 2, entry 'b'.*{cause}"):
        read_vectors("v.scp")
    assert read_vectors("scp,p:v.scp").ids == ["a"]


@pytest.mark.parametrize("specifier", ["v.scp", "scp,p:v.scp"])
def test_scp_commands_run_only_when_allowed(run, fails, specifier):
    Path("v.scp").write_text("a touch ran; echo '[ 1 2 ]' |\n")
    assert "--allow-scp-commands" in fails("convert", specifier, "ark,t:-")
    assert not Path("ran").exists()
    assert run("convert", "--allow-scp-commands", specifier, "ark,t:-").stdout == "a  [ 1 2 ]\n"


def test_h5py_is_not_loaded_for_kaldi_files(archive):
    script = (
        "import sys, daadapt.io.models, daadapt.io.matrices, daadapt.io.vectors as v;"
        "v.write_vectors('w.ark', [v.read_vectors('v.ark')]); assert 'h5py' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def jobs():
    for job in (1, 2, 10):
        part = Vectors([f"u{job}"], np.array([[job, 1.0]]))
        write_vectors(f"ark,scp:x.{job}.ark,x.{job}.scp", [part])


@pytest.mark.usefixtures("jobs")
@pytest.mark.parametrize(
    "sources",
    ["x.*.ark", "ark:x.*.ark", "scp:x.[0-9]*.scp", ["x.?.ark", "ark:cat x.10.ark |"]],
)
def test_several_sources_are_one_set_in_natural_order(sources):
    expected = Vectors(["u1", "u2", "u10"], np.array([[1.0, 1], [2, 1], [10, 1]]))
    assert_same(read_vectors(sources, dim=0), expected)
    with VectorStream(sources) as stream:
        assert_same(joined(list(stream)), expected)


@pytest.mark.usefixtures("jobs")
def test_a_file_wins_over_a_pattern():
    write_vectors("x.*.ark", [Vectors(["star"], np.ones((1, 2)))])
    assert read_vectors("x.*.ark").ids == ["star"]


@pytest.mark.usefixtures("jobs")
@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ("y.*.ark", r"no file matches y\.\*\.ark"),
        ("x.1.*", r"x\.1\.scp: duplicate id 'u1', which x\.1\.ark has too"),
        (["x.1.ark", "echo 'a [ 1 2 3 ]' |"], "'a' has 3 dimensions but 'u1' has 2"),
        (["/dev/null", "x.1.ark"], "/dev/null holds no vectors"),
        (["cat x.2.ark; exit 3 |", "x.1.ark"], "failed with status 3"),
    ],
)
def test_the_faulty_source_among_several_is_named(sources, message):
    with pytest.raises(DaadaptError, match=message):
        read_vectors(sources)


@pytest.mark.usefixtures("jobs")
def test_no_match_of_a_pattern_is_replaced():
    with protecting_inputs(), pytest.raises(DaadaptError, match="also an input"):
        write_vectors("x.10.ark", [read_vectors("x.*.ark")])
