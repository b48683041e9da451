import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daadapt import Backend, DaadaptError
from daadapt.io.vectors import Vectors, write_vectors
from daadapt.service import search
from tests.folders import in_tmp_path  # noqa: F401
from tests.service.world import BACK_END, CHANNEL, speakers

AVERAGING = replace(BACK_END.model, averages_enrolment=True)
COUNTING = replace(AVERAGING, counts_enrolment=True)
EVERY_KIND = [BACK_END, Backend(AVERAGING), Backend(COUNTING), Backend.cosine()]


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(search, "QUERIES_PER_TILE", 16)
    monkeypatch.setattr(search, "STORED_PER_TILE", 7)


@pytest.mark.parametrize("back_end", EVERY_KIND)
@pytest.mark.parametrize("top", [1, 9, 100])
def test_the_candidates_are_the_best_of_the_score_matrix(rng, small_tiles, back_end, top):
    enrol, test = speakers(rng, 90, 1)[0], speakers(rng, 50, 1)[0]
    names = [f"s{number}" for number in rng.integers(40, size=90)]
    matrix = back_end.score(back_end.enrol(enrol, names), test).T
    best, cut = np.argsort(-matrix)[:, :top], np.median(matrix.max(axis=1))
    found = back_end.identify(enrol, test, names, top=top, threshold=cut)
    expected = np.array(list(dict.fromkeys(names)), object)[best]
    assert_allclose(found.candidate_scores, np.take_along_axis(matrix, best, 1), atol=2e-3)
    assert_array_equal(found.candidates[:, :9], expected[:, :9])
    assert_array_equal(found.names, np.where(matrix.max(axis=1) >= cut, expected[:, 0], None))


@pytest.mark.parametrize("back_end", EVERY_KIND)
def test_an_enrolled_vector_is_left_out_of_its_own_speaker(rng, small_tiles, back_end):
    vectors, labels = (part[2:] for part in speakers(rng, 12, 3))  # the first has one vector
    rounded = vectors.astype(np.float32)
    found = back_end.identify(vectors, rounded, labels, top=3, threshold=0)
    for row, vector in enumerate(vectors):
        others = back_end.enrol(np.delete(vectors, row, 0), np.delete(labels, row))
        scores = back_end.score(others, vector)[:, 0]
        assert_allclose(found.candidate_scores[row], np.sort(scores)[:-4:-1], atol=2e-3)
        assert found.candidates[row, 0] == np.unique(np.delete(labels, row))[scores.argmax()]


def test_the_only_enrolled_vector_is_nobody(rng):
    vector = speakers(rng, 1, 1)[0]
    found = BACK_END.identify(vector, vector, threshold=-np.inf)
    assert found.names.tolist() == found.candidates[0].tolist() == [None]


def rates(rng, back_end, count, each, offset=0, **options):
    """The share of strangers named, and the hits over those at the threshold that names 1%."""
    vectors, labels = speakers(rng, count, each + 1)
    is_test = np.arange(len(labels)) % (each + 1) == 0
    gallery = back_end.gallery(vectors[~is_test] + offset, labels[~is_test], **options)
    strangers = gallery.identify(speakers(rng, 3000, 1)[0] + offset)
    known = gallery.identify(vectors[is_test][:1000] + offset)
    is_right = known.candidates[:, 0] == np.arange(len(known.names))
    best = is_right & (known.scores > np.quantile(strangers.scores, 0.99))
    hits = is_right & (known.scores >= known.threshold)
    return np.mean(strangers.scores >= strangers.threshold), hits.sum() / best.sum()


@pytest.mark.parametrize(("count", "each"), [(3, 3), (10, 3), (60, 1), (250, 3), (20_000, 2)])
def test_the_threshold_allows_for_the_enrolled_speakers(rng, count, each):
    named, hits = rates(rng, BACK_END, count, each)
    assert named <= 0.02
    assert hits >= 0.8


@pytest.mark.parametrize("fa_rate", [0.05, 0.3])
def test_another_rate_can_be_asked(rng, fa_rate):
    assert 0.4 * fa_rate < rates(rng, BACK_END, 300, 2, fa_rate=fa_rate)[0] < 1.2 * fa_rate


@pytest.mark.parametrize(("back_end", "offset"), [(Backend.cosine(), 0), (BACK_END, CHANNEL)])
def test_the_enrolled_speakers_set_it_if_the_model_cannot(rng, caplog, back_end, offset):
    caplog.set_level(logging.INFO, "daadapt")
    named, hits = rates(rng, back_end, 200, 3, offset)
    assert named <= 0.02
    assert hits >= 0.8
    assert "from them alone" in caplog.text


@pytest.mark.parametrize(
    ("back_end", "cause"), [(Backend.cosine(), "has no thresholds"), (BACK_END, "does not fit")]
)
def test_with_no_sound_threshold_it_only_ranks(rng, caplog, back_end, cause):
    vectors = speakers(rng, 40, 8)[0] + CHANNEL
    enrol, test = vectors[[0]], vectors[1:]
    for options in {}, {"top": 1, "fa_rate": 0.01}:
        with pytest.raises(DaadaptError, match=f"{cause}.*--threshold"):
            back_end.identify(enrol, test, **options)
    found = back_end.identify(enrol, test, top=1)
    assert set(found.names) == {None}
    assert set(found.candidates[:, 0]) == {0}
    assert "nobody is named" in caplog.text


def test_a_stream_that_drifts_is_stopped(rng):
    gallery = BACK_END.gallery(speakers(rng, 3, 1)[0])
    assert np.isfinite(gallery.identify(speakers(rng, 40, 8)[0]).threshold)
    for _ in range(2):
        with pytest.raises(DaadaptError, match="does not fit"):
            gallery.identify(speakers(rng, 40, 8)[0] + CHANNEL)


def test_the_order_of_enrolment_changes_nothing(rng):
    (enrol, labels), test = speakers(rng, 300, 3), speakers(rng, 5, 1)[0]
    order = rng.permutation(len(labels))
    first = BACK_END.identify(enrol, test, labels)
    second = BACK_END.identify(enrol[order], test, labels[order])
    assert first.threshold == pytest.approx(second.threshold, abs=1e-3)
    assert_array_equal(first.candidates, second.candidates)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fa_rate": 0.1, "threshold": 0}, "exclude each other"),
        ({"fa_rate": 0}, "--fa-rate must be"),
        ({"threshold": np.nan}, "--threshold must be"),
        ({"top": 0}, "--top must be"),
        ({"speakers": ["a", None]}, "has no speaker"),
        ({"threshold": 0}, "one extractor"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(DaadaptError, match=message):
        Backend.cosine().identify(np.eye(2), np.eye(3), **options)


FILES = "m.h5", "enrol.ark", "test.ark"


@pytest.fixture
def files(rng):
    """Twelve enrolled speakers, a new vector of each, and then three strangers."""
    vectors = speakers(rng, 15, 4)[0].reshape(15, 4, -1)
    ids = [f"e{row}" for row in range(36)]
    write_vectors("enrol.ark", [Vectors(ids, vectors[:12, :3].reshape(36, -1))])
    write_vectors("test.ark", [Vectors([f"t{15 - row}" for row in range(15)], vectors[:, 3])])
    Path("spk2utt").write_text("".join(f"s{n} {' '.join(ids[3 * n :][:3])}\n" for n in range(12)))
    Path("clusters").write_text("".join(f"e{row} {row // 3 + 1}\n" for row in range(36)))
    BACK_END.save("m.h5")


def test_the_verb_writes_a_line_for_each_test_vector(run, files):
    result = run("identify", "--spk2utt=spk2utt", *FILES, "-")
    tests, names, _ = zip(*map(str.split, result.stdout.splitlines()), strict=True)
    assert tests == tuple(f"t{15 - row}" for row in range(15))
    assert names == (*(f"s{n}" for n in range(12)), "unknown", "unknown", "unknown")
    assert "extrapolated" in result.stderr
    ranked = run("identify", "--spk2utt=spk2utt", "--top=2", *FILES, "-").stdout
    for plain, line in zip(result.stdout.splitlines(), ranked.splitlines(), strict=True):
        fields = line.split()
        assert (fields[:3], len(fields)) == (plain.split(), 7)
        assert float(fields[2]) == float(fields[4]) > float(fields[6])


def test_one_pipe_serves_both_sides(run, files):
    data = Path("enrol.ark").read_bytes()
    found = run("identify", "--spk2utt=clusters", "--threshold=-99", "m.h5", *"---", stdin=data)
    assert found.stdout.split()[1::3] == Path("clusters").read_text().split()[1::2]


@pytest.mark.parametrize("speakers", ["spk2utt", "clusters"])
@pytest.mark.parametrize("option", ["--threshold=-99", "--threshold=99", "--top=3"])
def test_a_rerun_replaces_its_names(run, files, speakers, option):
    run("identify", f"--spk2utt={speakers}", option, *FILES, "names")
    run("identify", f"--spk2utt={speakers}", *FILES, "names")
    assert Path("names").read_text().count("unknown") == 3


@pytest.mark.parametrize(
    "content",
    [
        "a b 0.500000\nc d 1.500000\n",
        "t1 s1 0.500000\nt1 s2 1.500000\n",
        "a b target\nc d nontarget\n",
        "a unknown\nb s1\n",
        "a 0.000000 0.000000 0.000000 0.000000\n",
    ],
)
def test_names_never_replace_another_table(fails, files, content):
    Path("old").write_text(content)
    assert "remove the file first" in fails("identify", "--spk2utt=spk2utt", *FILES, "old")
    assert Path("old").read_text() == content


def test_scores_never_replace_names(run, fails, files):
    run("identify", "--spk2utt=spk2utt", *FILES, "names")
    assert "names that identify gave" in fails("score-matrix", *FILES, "names")


def test_a_speaker_may_not_be_called_unknown(fails, files):
    Path("map").write_text("unknown e0 e1\ns e2 e3\n")
    assert "rename that speaker" in fails("identify", "--spk2utt=map", *FILES, "names")
    assert not Path("names").exists()
