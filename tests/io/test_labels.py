import h5py
import numpy as np
import pytest

from daadapt.errors import DaadaptError
from daadapt.io.labels import (
    groups_for,
    labels_for,
    read_counts,
    read_groups,
    read_labels,
    read_numbers,
    read_two_labellings,
    write_labels,
    write_values,
)
from daadapt.io.text import lines

pytest_plugins = ["tests.text_files"]

SPEAKERS = {"u1": "s1", "u2": "s1", "u3": "s2"}


@pytest.mark.parametrize("known", [None, list(SPEAKERS)])
@pytest.mark.parametrize(
    "text",
    [
        "u1 s1\nu2 s1\nu3 s2\n",
        "s1 u1 u2\ns2 u3\n",
        "s1 u1\ns2 u3\ns1 u2\n",
        "\ufeffu1\ts1\r\n\r\n  u2 s1 \r\nu2 s1\r\nu3  s2",
        '"utt" "speaker"\n"1" "u1" "s1"\n"2" "u2" "s1"\n"3" "u3" "s2"\n',
        "utt,speaker\nu1,s1,\nu2,s1,\nu3,s2,\n",
        "Utterance,Speaker_ID\nu1,s1\nu2,s1\nu3,s2\n",
        "modelid\tsegmentid\tside\ns1\tu1\ta\ns1\tu2\ta\ns2\tu3\ta\n",
    ],
)
def test_layouts(save, monkeypatch, text, known):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 12)
    assert read_labels(f"ark:{save(text)}", known) == SPEAKERS


@pytest.mark.parametrize("text", ["u1 s1\nu2 s2", "s1 u1\ns2 u2"])
def test_one_to_one_tables_need_the_utterances(save, text):
    assert read_labels(save(text), ["u1", "u2"]) == {"u1": "s1", "u2": "s2"}
    with pytest.raises(DaadaptError, match="could be utt2spk or spk2utt"):
        read_labels(save(text))


def test_numbers_as_both_utterances_and_speakers(save):
    for text in ("1 1\n2 1\n3 2", "1 1 2\n2 3"):
        assert labels_for(save(text), ["3", "4", "2", "1"]).tolist() == [1, -1, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u1 s1\nu2 s1\nu1 s2", "line 1: read as utt2spk, it gives 'u1' the label 's1'"),
        ("s1 u1 u2\ns2 u2", "line 1: read as spk2utt, it gives 'u2'"),
        ("u1 s1\nu2 s1 male", "line 2: more than two fields"),
        ("u1 s1\nu2", "line 2: only one field"),
        ("u1 s1\nu9 s1", "1 of the 2 ids .*'u9'"),
        ("", "empty"),
    ],
)
def test_errors_name_the_cause(save, text, message):
    with pytest.raises(DaadaptError, match=message):
        labels_for(save(text), list(SPEAKERS))


@pytest.mark.parametrize("singletons", ["u3 c\nu1 a\nu2 b", "c u3\na u1\nb u2"])
def test_one_labelling_settles_the_other(save, singletons):
    one, other = save(singletons, "one"), save("s1 u1 u2\ns2 u3")
    assert np.array_equal(read_two_labellings(one, other), [[2, 0, 1], [1, 0, 0]])
    assert np.array_equal(read_two_labellings(other, one), [[0, 0, 1], [0, 1, 2]])


def test_groups_may_share_members(save):
    assert read_groups(save("a u2 u1\nb u1\na u3")) == {"a": ["u2", "u1", "u3"], "b": ["u1"]}
    with pytest.raises(DaadaptError, match="'a' lists 'u1' twice"):
        read_groups(save("a u1 u1"))


def test_counts(save):
    binary = b"a \0B\x04\x0a\0\0\0b \0B\x04\x20\x01\0\0"
    assert read_counts(save(binary)) == read_counts(save("a 10 \nb 288\n")) == {"a": 10, "b": 288}
    for bad in (binary[:-1], "a 0", "a 1.5", "a -1", "a 1\na 2", "a 1 2"):
        with pytest.raises(DaadaptError):
            read_counts(save(bad))


def test_counts_that_kaldi_wrote(kaldi, save, tmp_path):
    vectors, groups = save("u1 [ 1 ]\nu2 [ 2 ]\nu3 [ 3 ]\n", "v"), save("s1 u1 u2\ns2 u3\n")
    kaldi(f"ivector-mean ark:{groups} ark:{vectors} ark:means ark:counts", cwd=tmp_path)
    assert read_counts(f"ark:{tmp_path}/counts") == {"s1": 2, "s2": 1}


def test_labels_are_written_in_order(tmp_path):
    write_labels(f"ark,t:{tmp_path}/labels", ["b", "a"], np.array([2, 1]))
    assert (tmp_path / "labels").read_text() == "b 2\na 1\n"


@pytest.mark.parametrize(
    "text",
    [
        "u1 tel\nu3 mic\nu4 tel\nu9 web\n",
        "domain,utt\ntel,u1\nmic,u3\ntel,u4\n",
        ",ID,duration,spk_id,domain\n0,u1,2.5,s1,tel\n1,u3,3,s1,mic\n2,u4,1,s2,tel\n",
    ],
)
def test_groups_may_cover_part_of_a_pool(save, text):
    groups, names = groups_for(save(text), ["u1", "u2", "u3", "u4"])
    assert (groups.tolist(), names) == ([1, -1, 0, 1], ["mic", "tel"])


def test_groups_named_like_utterances_stay_groups(save):
    utt2uniq = save("a-noise a\nb-noise b\nc-noise c\n")
    assert groups_for(utt2uniq, ["a", "b", "c", "a-noise"])[0].tolist() == [-1, -1, -1, 0]
    with pytest.raises(DaadaptError, match="missing from the vectors"):
        groups_for(utt2uniq, ["a", "b", "c"])
    assert groups_for(save("a Tel\nb tel"), ["a", "b"], any_case=True)[1] == ["tel"]


def test_numbers_are_written_and_read(save, tmp_path):
    write_values(tmp_path / "values", ["b", "a"], np.array([1 / 3, 1]))
    assert (tmp_path / "values").read_text() == "b 0.3333333\na 1\n"
    assert read_numbers(tmp_path / "values") == {"b": 0.3333333, "a": 1}
    assert read_numbers(save("ID,duration,spk_id\nu1,2.5,s1\n")) == {"u1": 2.5}
    assert read_numbers(save("utt;dur\nu1;2,5\n")) == {"u1": 2.5}
    for bad in ("a 1\nb nan", "a 1\nb long", "a 1\na 2", "a 1\nb 1 2"):
        with pytest.raises(DaadaptError, match="line 2"):
            read_numbers(save(bad))


@pytest.mark.parametrize("speakers", [["s1", "s1", "s2"], ["s1", "s2", "s3"]])
def test_sidekits_id_map(tmp_path, speakers):
    with h5py.File(tmp_path / "idmap.h5", "w") as file:
        file.update(leftids=np.bytes_(speakers), rightids=np.bytes_(list(SPEAKERS)), start=[-1] * 3)
    assert read_labels(f"{tmp_path}/idmap.h5") == dict(zip(SPEAKERS, speakers, strict=True))
    assert read_groups(f"{tmp_path}/idmap.h5")[speakers[2]] == ["u3"]


@pytest.mark.parametrize("title", ["Speaker labels", "Labels of the pool in 2024\n\nsecond try"])
@pytest.mark.parametrize("gap", [" ", ",", "\t"])
def test_titles_above_a_header(save, title, gap):
    text = "utt speaker\nu1 s1\nu2 s1\nu3 s2\n".replace(" ", gap)
    assert read_labels(save(f"{title}\n{text}")) == SPEAKERS


def test_a_name_above_cluster_numbers_is_no_header(save):
    assert read_labels(save("alice john\nbob 3\ncarl 3\n"))["alice"] == "john"


def test_a_json_manifest_is_named_as_the_cause(save):
    with pytest.raises(DaadaptError, match=r"is JSON.*jq"):
        labels_for(save('{"audio_filepath": "u1", "duration": 3.0, "label": "s1"}\n'), ["u1"])
