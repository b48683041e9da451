import numpy as np
import pytest

from daadapt.cluster.dendrogram import Dendrogram
from daadapt.errors import DaadaptError

TREE = Dendrogram(np.array([[3, 1], [4, 0], [2, 3], [4, 2]]), np.array([3, 0.7, 0, -2]))


def test_cuts_are_numbered_by_first_appearance():
    assert TREE.cut(5).tolist() == [0, 1, 2, 3, 4]
    assert TREE.cut(3).tolist() == [0, 1, 2, 1, 0]
    assert TREE.cut(2).tolist() == [0, 1, 1, 1, 0]
    assert TREE.cut_by_age(3).tolist() == [2, 1, 0, 1, 2]


@pytest.mark.parametrize("count", [0, 6])
def test_an_impossible_count_is_refused(count):
    with pytest.raises(DaadaptError, match="1 to 5"):
        TREE.cut(count)


@pytest.mark.parametrize(
    ("threshold", "count"), [(np.inf, 5), (3, 4), (0.7001, 4), (1e-9, 3), (0, 2), (-2, 1)]
)
def test_a_merge_at_the_threshold_is_made(threshold, count):
    assert TREE.count_at(threshold) == count


def test_a_float32_score_reaches_the_threshold_that_it_was_written_as():
    assert Dendrogram(TREE.merges, TREE.scores.astype(np.float32).astype(float)).count_at(0.7) == 3


def test_merging_stops_at_the_first_low_score():
    assert Dendrogram(TREE.merges, np.array([3.0, -1, 2, 2])).count_at(0) == 4


def test_sorting_never_puts_a_merge_before_its_parts():
    merges = np.array([[0, 1], [0, 2], [3, 4], [0, 3]])
    tree = Dendrogram.from_unordered(merges, np.array([1, 1 + 1e-7, 2, 0]))
    assert tree.merges.tolist() == [[3, 4], [0, 1], [0, 2], [0, 3]]


def test_the_layout_keeps_clusters_together():
    order, spans = TREE.layout()
    joined = [({*order[start:middle]}, {*order[middle:stop]}) for start, middle, stop in spans]
    assert joined == [({3}, {1}), ({4}, {0}), ({2}, {1, 3}), ({0, 4}, {1, 2, 3})]
