from pathlib import Path

import pytest

from daadapt.errors import DaadaptError
from daadapt.io.kaldi.posteriors import read_mean_posteriors
from tests.folders import in_tmp_path  # noqa: F401

FRAMES = "one [ 1 1 ] \nmany [ 0 0.5 3 0.5 ] [ ] [ 3 1 ] [ 0 0.25 1 0.75 ] \n"
MEANS = [[0, 1, 0, 0], [0.1875, 0.1875, 0, 0.375]]


@pytest.mark.parametrize(
    "command",
    [
        "cp text found",
        "copy-post ark:text ark:found",
        "copy-post ark:text ark,scp:posteriors,found",
        "copy-post ark:text ark,t,scp:posteriors,found",
        "post-to-feats --post-dim=4 ark:text ark:found",
        "post-to-feats --post-dim=4 ark:text ark,t:found",
    ],
)
def test_frames_are_averaged(kaldi, command):
    Path("text").write_text(FRAMES)
    kaldi(command)
    found = read_mean_posteriors("found")
    assert (found.ids, found.values.tolist()) == (["one", "many"], MEANS)


def test_vectors_are_taken_as_they_are(run):
    Path("text").write_text("a [ 1 0.5 ]\nb [ 0 2 ]\n")
    run("convert", "text", "v.h5")
    for name in ("text", "v.h5"):
        assert read_mean_posteriors(name).values.tolist() == [[1, 0.5], [0, 2]]


@pytest.mark.parametrize(
    "text",
    [
        "a [ 1 -0.5 ]",
        "a [ 0 1 ] [ 1.5 1 ]",
        "a [ 0 1 ] [ 999999999 1 ]",
        "a [ 0 1 ] [ 1 ]",
        "a [ 0 1 ] [ 1 nan ]",
        "a [ 0 1 ] [ 1 1",
        "a [ ] [ ]",
    ],
)
def test_a_bad_entry_is_named(text):
    Path("text").write_text(text)
    with pytest.raises(DaadaptError, match=r"text.*'a'"):
        read_mean_posteriors("text")
