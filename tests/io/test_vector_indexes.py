"""Files that point at vectors or name them twice: scp files, Hyperion's CSV and StatServers."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from daadapt.errors import DaadaptError
from daadapt.io.vectors import Vectors, read_enrolment_models, read_vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401

IDS = [f"ütt{index:03}" for index in range(300)]
# Between 2 and 4, a float ends in the byte "@", which could as well start the next key.
VALUES = np.random.default_rng(0).uniform(2, 4, (300, 5)).astype(np.float32).round()
VALUES[:, 0] = np.arange(100, 400)


def write(target, rows=slice(None)):
    write_vectors(target, [Vectors(np.array(IDS)[rows].tolist(), VALUES[rows])])


def places(name="a.scp"):
    return [line.split()[1] for line in Path(name).read_text().splitlines()]


def write_scp(ids, places, suffix=""):
    lines = (f"{name} {place}{suffix}\n" for name, place in zip(ids, places, strict=True))
    Path("b.scp").write_text("".join(lines))


@pytest.mark.parametrize("kind", ["ark", "ark,t"])
@pytest.mark.parametrize("suffix", ["", "[0:4]"])
@pytest.mark.parametrize("lines", [np.s_[:], np.s_[::-50], np.s_[49::200]])
def test_an_scp_is_refused_once_two_entries_have_changed_places(kind, suffix, lines):
    write(f"{kind},scp:a.ark,a.scp")
    write_scp(IDS[lines], places()[lines], suffix)
    assert_array_equal(read_vectors("b.scp").values, VALUES[lines])
    order = np.arange(300)
    order[[49, 249]] = 249, 49
    write(f"{kind}:a.ark", order)
    for source in ("b.scp", "scp,p:b.scp"):
        with pytest.raises(DaadaptError, match=r"'ütt.49' points at the entry of 'ütt.49' in a\."):
            read_vectors(source)


def test_one_rewritten_archive_among_several_is_noticed():
    write("ark,scp:1.ark,1.scp", np.s_[:150])
    write("ark,scp:2.ark,2.scp", np.s_[150:])
    write_scp(IDS, places("1.scp") + places("2.scp"))
    write("1.ark", np.s_[150:])
    with pytest.raises(DaadaptError, match="written again"):
        read_vectors("b.scp")


@pytest.mark.parametrize("kind", ["ark", "ark,t"])
@pytest.mark.parametrize(
    "ids",
    [
        [f"sp0.9-{name}" for name in IDS],
        [f"{name}-reverb" for name in IDS],
        [name[3:] for name in reversed(IDS)],  # the ends of other entries' keys
        [name[1:] for name in reversed(IDS)],
    ],
)
def test_renamed_ids_are_no_fault(kind, ids):
    write(f"{kind},scp:a.ark,a.scp")
    write_scp(ids, places())
    found = read_vectors("b.scp")
    assert found.ids == ids
    assert_array_equal(found.values, VALUES)


def test_a_prefixed_copy_or_a_second_name_beside_the_original_is_no_fault():
    write("ark,scp:a.ark,a.scp")
    write("ark,scp:noisy.ark,noisy.scp")
    ids = [*IDS, *(f"noisy-{name}" for name in IDS), "again"]
    write_scp(ids, places() + places("noisy.scp") + places()[7:8])
    assert read_vectors("b.scp").ids == ids


@pytest.mark.parametrize("last", [5, 7, 8])
def test_a_range_may_end_as_far_past_the_end_as_in_kaldi(kaldi, last):
    write("ark,scp:a.ark,a.scp", np.s_[:2])
    write_scp(IDS[:2], places(), f"[3:{last}]")
    if kaldi("copy-vector scp:b.scp ark:k.ark && echo read || true"):
        assert_array_equal(read_vectors("b.scp").values, read_vectors("k.ark").values)
    else:
        with pytest.raises(DaadaptError, match=r"\[3:8\] must be"):
            read_vectors("b.scp")


@pytest.mark.parametrize("separator", ",\t")
def test_hyperions_index_of_archives(separator):
    write("ark,scp:a b.ark,a.scp")
    offsets = [line.rpartition(":")[2] for line in Path("a.scp").read_text().splitlines()]
    rows = [["id", "storage_path", "storage_byte", "speech_duration"]]
    rows += [[name, "a b.ark", offset, "2.5"] for name, offset in zip(IDS, offsets, strict=True)]
    Path("x.csv").write_text("".join(separator.join(row) + "\n" for row in rows))
    for source in ("x.csv", "csv:x.csv"):
        found = read_vectors(source)
        assert found.ids == IDS
        assert_array_equal(found.values, VALUES)
    write("a b.ark", np.s_[::-1])
    with pytest.raises(DaadaptError, match="written again"):
        read_vectors("x.csv")


def test_hyperions_index_of_hdf5():
    with h5py.File("x.h5", "w") as file:
        file["a"], file["b"] = VALUES[:2]
    Path("x.csv").write_text("id,storage_path\nb,x.h5\n\na,x.h5\n")
    assert_array_equal(read_vectors("x.csv").values, VALUES[1::-1])
    Path("x.csv").write_text("id,storage_path\nb,x.h5\n\nc,x.h5\n")
    with pytest.raises(DaadaptError, match=r"line 4.*'c' is missing"):
        read_vectors("x.csv")


def write_statserver(rows):
    models, segments, starts, stops, values = zip(*rows, strict=True)
    with h5py.File("s.h5", "w") as file:
        file["modelset"], file["segset"] = np.array(models, "S"), np.array(segments, "S")
        file["start"], file["stop"], file["stat1"] = starts, stops, VALUES[list(values)]


def test_a_statservers_models_and_repeated_segments():
    rows = [("ann", "call", 0, 90, 0), ("bob", "call", 90, 200, 1), ("ann", "talk", 5, 9, 2)]
    write_statserver([*rows, ("ann2", "talk", 5, 9, 2)])
    found = read_vectors("s.h5")
    assert found.ids == ["call-0-90", "call-90-200", "talk"]
    assert_array_equal(found.values, VALUES[:3])
    assert read_enrolment_models("s.h5") == {
        "ann": ["call-0-90", "talk"],
        "bob": ["call-90-200"],
        "ann2": ["talk"],
    }
    write_statserver([*rows, ("ann2", "talk", 5, 9, 3)])
    with pytest.raises(DaadaptError, match="duplicate id 'talk'"):
        read_vectors("s.h5")


def test_trials_may_name_a_statservers_models(run):
    write_statserver([("ann", "a", -1, -1, 0), ("bob", "b", -1, -1, 90), ("ann", "c", -1, -1, 200)])
    Path("trials").write_text("ann b\nbob c\n")
    Path("spk2utt").write_text("ann a c\nbob b\n")
    command = "score-matrix", "cosine", "s.h5", "s.h5", "trials", "-"
    scores = run(*command).stdout
    assert scores.startswith("ann b ")
    assert scores == run(*command, "--spk2utt", "spk2utt").stdout
