import json
from pathlib import Path

import numpy as np
import pytest

from daadapt.io.vectors import Vectors, write_vectors
from daadapt.service import drift
from tests.folders import in_tmp_path  # noqa: F401
from tests.service.world import BACK_END, CHANNEL, PLDA, speakers
from tests.synthetic import draw


@pytest.mark.parametrize(("offset", "holds"), [(0, True), (0.6, False), (1, False)])
def test_the_expected_rates_are_those_of_the_true_impostors(rng, offset, holds):
    vectors, labels = speakers(rng, 80, 8)
    vectors += offset * CHANNEL
    impostors = BACK_END.score(vectors, vectors)[labels[:, None] != labels]
    found = BACK_END.check(vectors)
    assert found.holds is holds
    assert not len(found.junk)
    for rate, threshold in BACK_END.thresholds.items():
        assert found.fa_rates[rate] == pytest.approx(np.mean(impostors >= threshold), rel=0.3)


def test_a_large_set_is_sampled_whatever_its_order(rng, monkeypatch):
    monkeypatch.setattr(drift, "MOST_VECTORS", 500)
    vectors = speakers(rng, 100, 100)[0] + CHANNEL
    found, truth = BACK_END.check(vectors), BACK_END.score(vectors[:5000:5], vectors[5000::5])
    assert found.fa_rates[0.01] == pytest.approx(np.mean(truth >= BACK_END.thresholds[0.01]), 0.2)
    assert found.fa_rates == pytest.approx(BACK_END.check(rng.permutation(vectors)).fa_rates)


@pytest.mark.parametrize("sizes", [[1], [2], [200], [60, 60], [30] * 5])
def test_few_speakers_are_too_few_to_tell_and_score_quietly(rng, caplog, sizes):
    vectors = draw(rng, PLDA, sizes)[0]
    found = BACK_END.check(vectors)
    assert (found.holds, found.fa_rates) == (None, {})
    BACK_END.score(vectors, vectors)
    assert "WARNING" not in caplog.text


def test_a_speaker_who_owns_half_of_the_set_raises_no_alarm(rng, caplog):
    vectors = draw(rng, PLDA, [200] + [5] * 40)[0]
    assert BACK_END.check(vectors).holds
    BACK_END.score(vectors, vectors)
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize(
    "call",
    [
        lambda vectors: BACK_END.score(vectors[:2], vectors),
        lambda vectors: BACK_END.score_blocks(vectors, vectors[:2]),
        lambda vectors: BACK_END.score_trials(vectors, vectors, [0], [1]),
        lambda vectors: BACK_END.enrol(vectors),
        lambda vectors: BACK_END.transform(vectors, "test"),
    ],
)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, CHANNEL), (0.1, 0), (10, 0)])
def test_scoring_warns_of_a_mismatch_and_goes_on(rng, caplog, call, scale, offset):
    assert call(scale * speakers(rng, 60, 8)[0] + offset) is not None
    assert caplog.text.count("daadapt check") == (scale != 1 or np.any(offset))


def test_a_stream_warns_once(run, rng):
    BACK_END.save("m.h5")
    np.save("new.npy", 0.1 * speakers(rng, 3000, 3)[0])
    warnings = run("transform", "--side=test", "m.h5", "new.npy", "rows.npy").stderr
    assert warnings.count("daadapt check") == 1


@pytest.fixture
def files(rng):
    vectors = speakers(rng, 60, 8)[0]
    junk = 0.4 + 0.1 * rng.normal(size=(5, PLDA.dim))
    write_vectors("same.ark", [Vectors([f"u{row}" for row in range(480)], vectors)])
    write_vectors("new.ark", [Vectors([f"u{row}" for row in range(480)], vectors + CHANNEL)])
    write_vectors("junk.ark", [Vectors([f"j{row}" for row in range(5)], junk)])
    BACK_END.save("m.h5")


def test_the_exit_status_suits_a_cron_job(run, files):
    same = json.loads(run("check", "--json", "m.h5", "same.ark").stdout)
    assert same["holds"] is True
    assert same["fa_rates"] == pytest.approx({"0.01": 0.01, "0.001": 0.001}, rel=0.6)
    text = run("check", "m.h5", "new.ark", status=3).stdout
    assert "do not hold" in text
    assert "adapt again" in text


def test_junk_is_named_and_its_list_can_be_written_again(run, fails, files):
    for name, status in ("new.ark", 3), ("same.ark", 0):
        text = run("check", "--write-junk=bad", "m.h5", name, "junk.ark", status=status).stdout
        assert "'j0'" in text
        assert Path("bad").read_text().split()[::2] == [f"j{row}" for row in range(5)]
    assert "5 of the 5 vectors" in run("check", "m.h5", "junk.ark", status=3).stdout
    Path("utt2spk").write_text("u0 a\nu1 a\n")
    assert "speaker labels" in fails("check", "--write-junk=utt2spk", "m.h5", "same.ark")


def test_a_model_without_thresholds_cannot_be_checked(fails, files):
    assert "no thresholds" in fails("check", "cosine", "same.ark")
