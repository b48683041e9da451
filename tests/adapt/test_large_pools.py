import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daadapt import Backend
from daadapt.adapt import thinning
from daadapt.adapt.thinning import Thinning, thinned
from daadapt.cluster.pool import Pool
from daadapt.cluster.search import Effort, nearest_paired
from daadapt.cluster.speakers import find_speakers
from daadapt.evaluation.clustering import adjusted_rand
from daadapt.evaluation.detection import Roc
from daadapt.io.labels import read_labels
from daadapt.io.vectors import Vectors, write_vectors
from daadapt.simulate.sizes import Size
from daadapt.simulate.vectors import Population, draw_domains, draw_part

COSINE = Backend.cosine().model


def speakers_of(rng, count, size, dim=64):
    labels = np.repeat(np.arange(count), size)
    vectors = rng.normal(size=(count, dim))[labels] + rng.normal(size=(len(labels), dim))
    return vectors.astype(np.float32), labels


def test_the_nearest_of_the_paired_points_is_the_naive_one(rng):
    points, pairs = rng.normal(size=(60, 5)), rng.integers(55, size=(2, 150))
    products = np.full((60, 60), -np.inf)
    products[*pairs] = products[*pairs[::-1]] = (points @ points.T)[*pairs]
    np.fill_diagonal(products, -1e9)
    assert_array_equal(nearest_paired(points, *pairs), products.argmax(axis=1))


@pytest.mark.parametrize(("count", "size"), [(400, 6), (15, 160)])
def test_remembered_neighbours_are_enough_to_find_small_and_large_speakers(rng, count, size):
    vectors, labels = speakers_of(rng, count, size)
    found = find_speakers(COSINE, vectors, effort=Effort.for_pool(10**6))
    assert adjusted_rand(labels, found.labels) > 0.9


def test_mirroring_moves_speakers_and_keeps_what_varies_within_them(rng):
    vectors, _ = speakers_of(rng, 600, 6)
    part = thinned(COSINE, lambda: [vectors], Thinning(2000, 1000))
    speakers = find_speakers(COSINE, part.vectors)
    labels, mirrored = [speakers.draws[-1][speakers.place_of]], part.mirrored(speakers)
    before, after = (Pool.of_points(one).within_cov(labels) for one in (part.vectors, mirrored))
    assert_allclose(after, before, atol=1e-4)
    assert np.abs((mirrored.mean(axis=0) - vectors.mean(axis=0)) @ part.normals).max() < 0.25


def test_asking_for_the_labels_of_a_thinned_pool_leaves_the_model_as_it_is(
    run, rng, tmp_path, monkeypatch
):
    monkeypatch.setattr(thinning, "Thinning", lambda: Thinning(2000, 1000))
    vectors, labels = speakers_of(rng, 600, 6)
    ids, pool = [f"u{row}" for row in range(len(labels))], tmp_path / "pool.ark"
    write_vectors(pool, [Vectors(ids, vectors)])
    run("adapt", "cosine", pool, tmp_path / "plain.h5")
    run("adapt", "--write-labels", tmp_path / "labels", "cosine", pool, tmp_path / "labelled.h5")
    plain, labelled = (Backend.load(tmp_path / name) for name in ("plain.h5", "labelled.h5"))
    assert plain.model.notes["adaptation"]["vectors"] < 2000
    assert_array_equal(*(one.score(vectors[:50], vectors[:50]) for one in (plain, labelled)))
    found = read_labels(tmp_path / "labels")
    assert adjusted_rand(labels, np.array([int(found[name]) for name in ids])) > 0.9


def test_ten_times_the_speakers_give_a_better_model():
    _, domain = draw_domains(Population(), 128, np.random.default_rng(0))

    def part(speakers):
        return draw_part(Size((speakers, speakers), (10 * speakers,) * 2), domain, (speakers,))

    def eer(pool):
        adapted = Backend.cosine().adapt(pool.vectors(), labels=pool.labels)
        return Roc.from_scores(adapted.score(vectors, vectors)[pairs], is_target[pairs]).eer

    evaluation = part(60)
    vectors, is_target = evaluation.vectors(), evaluation.labels[:, None] == evaluation.labels
    pairs = np.triu_indices(len(vectors), 1)
    assert eer(part(1500)) < 0.9 * eer(part(150))
