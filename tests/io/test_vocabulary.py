import numpy as np
import pytest
from numpy.testing import assert_array_equal

from daadapt.io.text.vocabulary import Vocabulary


def packed(words):
    size = -(-max(map(len, words)) // 8) * 8
    return np.array(words, f"S{size}").view(np.uint64).reshape(len(words), -1)


@pytest.mark.parametrize("longest_run", [1, 3, 200])
def test_codes_equal_numpys_unique(rng, longest_run):
    # Some ids differ only in their first, second or third word, and later blocks are wider.
    names = [b"%b%d" % (b"x" * (n // 1000 * 8), n % 1000) for n in range(3000)]
    vocabulary, seen = Vocabulary(), []
    for known, runs in [(1, 1), (50, 2), (1000, 700), (3000, 2000), (1000, 1), (3000, 300)]:
        chosen = rng.integers(known, size=runs).repeat(rng.integers(1, longest_run + 1, runs))
        seen += (words := [names[n] for n in chosen])
        vocabulary.extend(packed(words))
    distinct, codes = np.unique(seen, return_inverse=True)
    column = vocabulary.column()
    assert_array_equal(column.distinct, distinct)
    assert_array_equal(column.codes, codes)
