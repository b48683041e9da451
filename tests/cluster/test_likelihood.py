import numpy as np

from daadapt.backend.factors import plda_factors
from daadapt.backend.model import Model, Plda
from daadapt.cluster.average.linkage import average_linkage
from daadapt.cluster.likelihood import best_likelihood, likelihood_curve
from tests.synthetic import draw, random_plda, same_speaker_log_density


def test_curve_is_the_joint_gaussian_density(rng):
    model = Model(random_plda(rng, 4, rank=3))
    vectors, _ = draw(rng, model.plda, [1, 3, 5, 4])
    dendrogram = average_linkage(plda_factors(model, vectors))
    densities = []
    for count in range(1, len(vectors) + 1):
        clusters = (vectors[dendrogram.cut(count) == cluster] for cluster in range(count))
        densities.append(sum(same_speaker_log_density(model.plda, rows) for rows in clusters))
    curve = likelihood_curve(dendrogram, model, vectors)
    np.testing.assert_allclose(curve, np.array(densities) - densities[-1], atol=1e-8)


def test_finds_the_speakers_when_the_model_is_true(rng):
    model = Model(Plda(np.zeros(40), np.eye(40), np.full(40, 5.0)))
    vectors, _ = draw(rng, model.plda, [10] * 110)
    assert best_likelihood(average_linkage(plda_factors(model, vectors)), model, vectors) == 110
