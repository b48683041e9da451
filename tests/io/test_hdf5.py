"""HDF5 files made by hand, in other toolkits' layouts or with faults."""

import fcntl
from pathlib import Path

import h5py
import numpy as np
import pytest

from daadapt.errors import DaadaptError
from daadapt.io.hdf5.trials import read_hdf5_trials
from daadapt.io.matrices import is_matrix_file, read_matrices
from daadapt.io.vectors import Vectors, read_vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401

IDS, VALUES = np.array([b"a", b"dir/b"]), np.array([[1, 2, 3], [4, 5, 6]], np.float32)


def save(datasets, name="in.h5"):
    with h5py.File(name, "w") as file:
        file.update(datasets)
    return name


@pytest.mark.parametrize(
    "datasets",
    [
        {"ids": IDS, "vectors": VALUES},
        {"ids": ["a", "dir/b"], "data": VALUES.astype(">f8")},
        {"modelset": IDS[::-1], "segset": IDS, "stat0": np.ones((2, 1)), "stat1": VALUES},
        {"dev/segset": IDS, "dev/stat1": VALUES},
        {"a": VALUES[0], "dir/b": VALUES[1:]},
    ],
)
def test_vector_layouts(datasets):
    found = read_vectors(save(datasets))
    assert (found.ids, found.values.tolist()) == (["a", "dir/b"], VALUES.tolist())


def test_a_space_in_an_id_becomes_an_underscore_as_in_other_files():
    assert read_vectors(save({"ids": ["a", "b c"], "vectors": VALUES})).ids == ["a", "b_c"]


def test_hyperions_scp_names_only_the_file():
    save({"a": VALUES[0], "b": VALUES[1]})
    Path("v.scp").write_text("b in.h5\na in.h5\n")
    assert read_vectors("v.scp").values.tolist() == VALUES[::-1].tolist()


def test_plain_h5py_reads_our_vectors():
    write_vectors("out.h5", [Vectors(["a", "dir/b"], VALUES)])
    with h5py.File("out.h5") as file:
        assert file["ids"][()].tolist() == IDS.tolist()
        assert file["vectors"][()].tolist() == VALUES.tolist()


def test_a_lock_does_not_stop_a_reader():
    with open(save({"ids": IDS, "vectors": VALUES})) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert len(read_vectors("in.h5")) == 2


@pytest.mark.parametrize("way", ["link", "soft link", "storage", "virtual"])
def test_other_files_are_not_followed(way):
    save({"values": VALUES}, "other.h5")
    VALUES.tofile("other.raw")
    with h5py.File(save({"ids": IDS}), "a") as file:
        if way == "link":
            file["vectors"] = h5py.ExternalLink("other.h5", "values")
        elif way == "soft link":
            file["outside"] = h5py.ExternalLink("other.h5", "/")
            file["vectors"] = h5py.SoftLink("/outside/values")
        elif way == "storage":
            file.create_dataset("vectors", (2, 3), "f4", external=[("other.raw", 0, 24)])
        else:
            layout = h5py.VirtualLayout((2, 3), "f4")
            layout[:] = h5py.VirtualSource("other.h5", "values", (2, 3))
            file.create_virtual_dataset("vectors", layout)
    with pytest.raises(DaadaptError, match=r"is a link|in another file"):
        read_vectors("in.h5")


@pytest.mark.parametrize("options", [{}, {"chunks": (1, 1000), "compression": "gzip"}])
def test_a_huge_empty_dataset_is_refused(options):
    with h5py.File(save({"ids": IDS}), "a") as file:
        file.create_dataset("vectors", (2, 1 << 40), "f4", **options)
    with pytest.raises(DaadaptError, match="claims 8,796,093,022,208 bytes"):
        read_vectors("in.h5")


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({"ids": IDS[:1], "vectors": VALUES}, "1 ids for 2 vectors"),
        ({"ids": [b"a", b""], "vectors": VALUES}, "the id ''"),
        ({"ids": [1, 2], "vectors": VALUES}, "'ids' has the wrong shape or type"),
        ({"ids": IDS, "vectors": VALUES[:, :, None]}, "'vectors' has the wrong shape"),
        ({"weights": VALUES}, "are not vectors"),
    ],
)
def test_faults_are_named(datasets, message):
    with pytest.raises(DaadaptError, match=rf"in\.h5: .*{message}"):
        read_vectors(save(datasets))


def test_hyperions_key_and_index(data):
    key = read_hdf5_trials(data / "found/hyperion/core-core_det5_key.h5")
    index = read_hdf5_trials(data / "found/hyperion/core-core_det5_ndx.h5")
    with h5py.File(data / "found/hyperion/core-core_det5_key.h5") as file:
        mask, rows = file["trial_mask"][()], file["ID/row_ids"].asstr()[()]
    assert [key.trials.enrol_ids[row] for row in key.trials.enrol[key.is_target]] == list(
        rows[np.nonzero(mask > 0)[0]]
    )
    assert len(key.trials.enrol) == len(index.trials.enrol) == np.count_nonzero(mask)
    assert index.is_target is None


def test_sidekits_masked_scores_are_a_list():
    scores, mask = [[1.0, np.nan], [np.nan, 4.0]], np.eye(2, dtype="i1")
    save({"modelset": IDS, "segset": [b"x", b"y"], "scores": scores, "score_mask": mask})
    found = read_hdf5_trials("in.h5")
    assert (found.trials.enrol.tolist(), found.trials.test.tolist()) == ([0, 1], [0, 1])
    assert found.scores.tolist() == [1, 4]
    assert not is_matrix_file("in.h5")
    with pytest.raises(DaadaptError, match="some pairs have no score"):
        next(read_matrices("in.h5"))


@pytest.mark.parametrize("user_block", [0, 512, 4096, 1 << 14, 1 << 16])
def test_user_blocks_and_filters_that_are_not_compression(rng, user_block):
    values = rng.integers(1, 9, size=(2, 40_000)).astype(np.float32)
    with h5py.File("in.h5", "w", userblock_size=user_block) as file:
        file["ids"] = IDS
        file.create_dataset("vectors", data=values, scaleoffset=0)
    assert Path("in.h5").stat().st_size < values.nbytes
    assert read_vectors("in.h5").values.tolist() == values.tolist()
