from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.backend.preprocessing import LengthNormalise, Project, Subtract
from daadapt.errors import DaadaptError
from daadapt.io.models import ModelFormat, read_model, write_model
from daadapt.io.vectors import Vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401


@pytest.fixture
def model(rng):
    plda = Plda(rng.normal(size=3), rng.normal(size=(3, 3)), np.array([2.0, 1.0, 0.0]))
    chain = (Subtract(rng.normal(size=5)), Project(rng.normal(size=(3, 5))), LengthNormalise(2.0))
    return Model(plda, chain, ScoringMode.KALDI_SIMPLE, {"rounds": [{"k": np.int64(7)}], "é": None})


@pytest.mark.parametrize("source", ["m", "cat m |"])
def test_our_format_keeps_everything(model, rng, source):
    write_model("m", model, ModelFormat.HDF5)
    found, format = read_model(source)
    vectors = rng.normal(size=(4, 5))
    assert (format, found.scoring, found.notes) == (ModelFormat.HDF5, model.scoring, model.notes)
    assert_array_equal(found.preprocess(vectors), model.preprocess(vectors))
    for name in ("mean", "transform", "psi"):
        assert_array_equal(getattr(found.plda, name), getattr(model.plda, name))


def test_kaldis_plda_round_trips_through_kaldi(data, kaldi):
    original = data / "found/kaldi_models/callhome1/plda"
    model, format = read_model(original)
    assert (format, model.scoring, model.chain) == (ModelFormat.KALDI, ScoringMode.KALDI, ())
    write_model("binary", model, ModelFormat.KALDI)
    write_model("text", model, ModelFormat.KALDI_TEXT)
    kaldi("ivector-copy-plda text again")
    assert Path("binary").read_bytes() == Path("again").read_bytes() == original.read_bytes()
    theirs, format = read_model("ivector-copy-plda --binary=false binary - |")
    assert format is ModelFormat.KALDI_TEXT
    assert_allclose(theirs.plda.transform, model.plda.transform, rtol=1e-5)


def test_unsorted_psi_is_sorted_with_its_rows():
    Path("plda").write_text("<Plda>  [ 0 0 ]\r\n [\r\n 1 2\r\n 3 4 ]\r\n [ 0 5 ]\r\n</Plda>")
    plda = read_model("plda")[0].plda
    assert (plda.psi.tolist(), plda.transform.tolist()) == ([5, 0], [[3, 4], [1, 2]])


def test_kaldis_format_never_drops_preprocessing(model):
    with pytest.raises(DaadaptError, match="preprocessing"):
        write_model("plda", model, ModelFormat.KALDI)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("plda/psi", [2, np.nan, 0], "NaN"),
        ("plda/psi", [2, 1, -1], "non-negative"),
        ("plda/mean", [1, 2], "shapes"),
        ("plda/transform", np.ones((3, 3)), "singular"),
        ("chain/0", np.ones(4), "gives 4 dimensions where the next takes 5"),
        ("chain/2", 0.0, "length 0"),
        ("chain/steps", [b"rotate"], "unknown preprocessing step 'rotate'"),
        ("scoring", [b"other"], "'other'"),
        ("notes", [b"[]"], "notes"),
    ],
)
def test_a_damaged_model_is_refused(model, path, value, message):
    write_model("m.h5", model)
    with h5py.File("m.h5", "a") as file:
        del file[path]
        file[path] = value
    with pytest.raises(DaadaptError, match=rf"m\.h5: .*{message}"):
        read_model("m.h5")


def test_a_newer_version_is_refused(model):
    write_model("m.h5", model)
    with h5py.File("m.h5", "a") as file:
        file.attrs["version"] = 4
    with pytest.raises(DaadaptError, match=r"version is 4.*upgrade"):
        read_model("m.h5")


@pytest.mark.parametrize("name", ["v.ark", "v.h5"])
def test_vectors_are_not_a_model(name):
    write_vectors(name, [Vectors(["a"], np.ones((1, 2)))])
    with pytest.raises(DaadaptError, match=f"{name}: .*a model"):
        read_model(name)


def test_a_plda_without_its_transform_names_both_sizes(data, fails):
    vbx = data / "found/vbx"
    vectors = vbx / "exp/ES2005a.ark"
    message = fails("score-matrix", vbx / "ResNet101_16kHz/plda", vectors, vectors, "s.h5")
    assert "256 dimensions but the model takes 128" in message
