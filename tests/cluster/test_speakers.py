"""Finding the speaker's level among the groups above and below it, on simulated vectors."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from daadapt.backend.model import Model
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.merging import merged
from daadapt.cluster.search import Effort, nearest_others, neighbour_groups
from daadapt.cluster.speakers import find_speakers

DIM = 100


def offsets(rng, groups, size=1.0):
    return size * rng.normal(size=(groups.max() + 1, DIM))[groups]


def agreement(vectors, speakers):
    return adjusted_rand_score(speakers, find_speakers(Model.cosine(), vectors).labels)


def test_loud_channels_are_not_speakers(rng):
    speakers = np.arange(1200) // 20
    channels = offsets(rng, rng.integers(6, size=1200), 1.5)
    assert (
        agreement(offsets(rng, speakers) + channels + rng.normal(size=(1200, DIM)), speakers) > 0.9
    )


@pytest.mark.parametrize("count", [2, 4, 20])
def test_a_speakers_sessions_are_joined(rng, count):
    rows = np.arange(30 * count)
    vectors = offsets(rng, rows // 30) + offsets(rng, rows // 5, 0.7) + offsets(rng, rows, 0.7)
    assert agreement(vectors, rows // 30) > 0.9


def test_faint_speakers_are_not_merged_into_a_few(rng):
    speakers = np.arange(2000) // 10
    assert agreement(offsets(rng, speakers, 0.6) + rng.normal(size=(2000, DIM)), speakers) > 0.5


def test_copies_count_once(rng):
    vectors = offsets(rng, np.arange(300) // 6) + rng.normal(size=(300, DIM))
    once, thrice = (find_speakers(Model.cosine(), vectors.repeat(n, axis=0)) for n in (1, 3))
    assert adjusted_rand_score(once.labels.repeat(3), thrice.labels) == 1


def test_overlapping_windows_start_as_one_group(rng):
    frames = rng.normal(size=(3, 45, DIM))
    windows = np.lib.stride_tricks.sliding_window_view(frames, 6, axis=1).mean(axis=-1)
    groups = neighbour_groups(nearest_others(with_length(windows.reshape(-1, DIM)), 2, Effort()))
    assert adjusted_rand_score(np.arange(120) // 40, groups) > 0.8


@pytest.mark.parametrize("are_pinned", [False, True])
def test_a_speakers_moods_merge_unless_they_are_labelled_apart(rng, are_pinned):
    rows = np.arange(960)
    units = with_length(
        offsets(rng, rows // 16) + offsets(rng, rows // 8, 0.5) + offsets(rng, rows)
    )
    found = merged(units, rows // 8, rows if are_pinned else rows[:0], Effort())
    assert adjusted_rand_score(rows // (8 if are_pinned else 16), found) > 0.98


@pytest.mark.parametrize(("count", "dim"), [(8, 20), (25, 30), (60, 40)])
def test_clear_speakers_in_few_dimensions_stay_apart(rng, count, dim):
    speakers = np.arange(6 * count) // 6
    vectors = rng.normal(size=(count, dim))[speakers] + 0.5 * rng.normal(size=(6 * count, dim))
    assert agreement(vectors, speakers) > 0.85
