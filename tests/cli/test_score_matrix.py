"""`score-matrix` within recordings, and its warning about thresholds."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from daadapt import Backend, DaadaptError
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, Plda
from daadapt.backend.preprocessing import Subtract
from daadapt.io.matrices import read_matrices
from tests.folders import in_tmp_path  # noqa: F401
from tests.synthetic import density_ratio, random_plda, write_set

VECTORS = "set/vectors.ark"


@pytest.fixture
def setup(rng):
    chain, calibration = (Subtract(np.ones(6)),), Calibration(0.5, 1)
    model = Model(random_plda(rng, 6), chain, calibration=calibration, thresholds={0.01: 2.0})
    Backend(model).save("plda.h5")
    vectors = rng.normal(size=(23, 6))
    ids = write_set(Path("set"), vectors)
    Path("reco2utt").write_text(f"long {' '.join(ids[3:])}\npair {ids[2]} {ids[1]}\none {ids[0]}\n")
    return model, vectors


def matrices(run, energy):
    run("score-matrix", f"--target-energy={energy}", "plda.h5", "reco2utt", VECTORS, "scores")
    return {matrix.name: np.vstack([*matrix.blocks()]) for matrix in read_matrices("scores")}


def test_a_recording_is_scored_on_its_principal_axes(run, setup):
    model, vectors = setup
    found, plda = matrices(run, 0.5), model.plda
    assert list(found) == ["long", "pair", "one"]
    # Two segments have only one axis, and one segment has none to choose.
    long_axes = PCA(PCA(0.5).fit(vectors[3:]).n_components_ + 1).fit(vectors[3:]).components_
    for name, rows, axes in [
        ("long", [3, 4], long_axes),
        ("pair", [2, 1], vectors[2:3] - vectors[1:2]),
        ("one", [0, 0], np.eye(6)),
    ]:
        covariances = (axes @ cov @ axes.T for cov in (plda.between_cov, plda.within_cov))
        reduced = Plda.from_covariances(axes @ plda.mean, *covariances)
        expected = density_ratio(reduced, *(vectors[rows] - 1) @ axes.T)
        assert found[name][0, :2][-1] == pytest.approx(expected, abs=1e-5)


def test_without_a_pca_the_scores_are_the_models(run, setup):
    model, vectors = setup
    expected = Backend(model).score(vectors[3:], vectors[3:])
    assert_allclose(matrices(run, 1)["long"], expected, atol=1e-5)
    interleaved = list(Backend(model).score_recordings(vectors[3:], ["b", "a"] * 10))
    assert_allclose(interleaved, [expected[::2, ::2], expected[1::2, 1::2]], atol=1e-5)
    with pytest.raises(DaadaptError, match="from 0 to 1"):
        Backend(model).score_recordings(vectors, [0] * 23, np.nan)


@pytest.mark.usefixtures("setup")
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (f"cosine reco2utt {VECTORS} out", "needs a PLDA"),
        (f"plda.h5 reco2utt {VECTORS} out.h5", "needs an archive"),
        (f"plda.h5 reco2utt {VECTORS} trials out", "MODEL RECO2UTT VECTORS SCORES"),
        (f"--cohort={VECTORS} plda.h5 reco2utt {VECTORS} out", "does not apply"),
    ],
)
def test_what_scoring_within_recordings_refuses(fails, arguments, complaint):
    assert complaint in fails("score-matrix", "--target-energy=0.5", *arguments.split())
    assert not list(Path().glob("out*"))


@pytest.mark.usefixtures("setup")
def test_a_cohort_warns_that_the_thresholds_no_longer_hold(run, rng):
    write_set(Path("cohort"), rng.normal(size=(30, 6)), prefix="other")
    quietly, files = ("score-matrix", "--verbose=-1"), (VECTORS, VECTORS, "scores")
    cohort = "--cohort=cohort/vectors.ark"
    assert "thresholds DO NOT APPLY" in run(*quietly, cohort, "plda.h5", *files).stderr
    assert "thresholds" not in run(*quietly, cohort, "cosine", *files).stderr
    assert "thresholds" not in run(*quietly, "plda.h5", *files).stderr
