"""The recipe's data preparation: NIST's key, lists, genders and Kaldi's SRE10 folders."""

import numpy as np
import pytest

from daadapt.io.vectors import Vectors, read_vectors, write_vectors

HEADER = "model,segment,side,type,scored,c1,c2,c3,c4,c5,c6,c7,c8,c9\n"
KEY = """\
10001,aaaaa,a,target,Y,N,N,N,N,Y,N,N,N,N
10001,bbbbb,b,nontarget,Y,N,N,N,N,Y,N,N,N,N
10001,ccccc,a,target,N,N,N,N,N,Y,N,N,N,N
10002,ddddd,a,target,Y,N,N,N,Y,N,Y,N,N,N
10002,aaaaa,a,nontarget,Y,N,N,N,N,Y,N,N,N,N
10002,bbbbb,b,target,Y,N,N,N,N,Y,N,N,N,N
"""
TRIALS = """\
10001 aaaaa_A target
10001 bbbbb_B nontarget
10002 aaaaa_A nontarget
10002 bbbbb_B target
"""


@pytest.mark.parametrize(
    "text", [KEY, HEADER + KEY, "\ufeff" + (HEADER + KEY + "\n").replace("\n", "\r\n")]
)
def test_key_keeps_the_scored_trials_of_condition_5(local, tmp_path, text):
    (tmp_path / "key.csv").write_bytes(text.encode())
    local("prepare/convert_sre10_key.py", tmp_path / "key.csv", tmp_path / "trials")
    assert (tmp_path / "trials").read_text() == TRIALS


def test_a_cut_line_of_the_key_is_named(local, tmp_path):
    (tmp_path / "key.csv").write_text(KEY + "10003,eeeee,a,target,Y,N\n")
    done = local(
        "prepare/convert_sre10_key.py", tmp_path / "key.csv", tmp_path / "trials", succeeds=False
    )
    assert "line 7" in done.stderr
    assert not (tmp_path / "trials").exists()


def kaldi_folder(folder, speaker_of, rng, genders=None, dim=5):
    folder.mkdir()
    vectors = Vectors(list(speaker_of), rng.standard_normal((len(speaker_of), dim), np.float32))
    write_vectors(f"ark,scp:{folder}/ivector.ark,{folder}/ivector.scp", [vectors])
    for name, pairs in (("utt2spk", speaker_of), ("spk2gender", genders)):
        if pairs:
            (folder / name).write_text("".join(f"{a} {b}\n" for a, b in pairs.items()))
    return dict(zip(vectors.ids, vectors.values, strict=True))


def test_kaldi_folders_lists_and_males(recipe, tmp_path, rng):
    speaker_of = {f"u{n}": f"s{n // 2}" for n in range(10)}
    genders = {"s0": "m", "s1": "f", "s2": "M", "s3": "f", "s4": "m"}
    kaldi_folder(tmp_path / "swb", speaker_of, rng)
    sre = kaldi_folder(tmp_path / "sre", speaker_of, rng, genders)
    models = {"10001m-x_A": "10001", "10002f-y_B": "10002"}
    enrol = kaldi_folder(tmp_path / "enrol", models, rng, {"10001": "m", "10002": "f"})
    kaldi_folder(tmp_path / "test", {name: name for name in ("aaaaa_A", "bbbbb_B")}, rng)
    (tmp_path / "key.csv").write_text(HEADER + KEY)
    (tmp_path / "sre.list").write_text("u5\r\nu4 ignored\r\n\r\nu0\nu1\nu2\nu3\nu0\n")
    options = [f"--{name}={name}" for name in ("swb", "sre", "enrol", "test")]
    options += ["--sre10-key=key.csv", "--sre-list=sre.list", "--stop-stage=2", "exp"]

    done = recipe(*options, cwd=tmp_path)
    lines = [" ".join(line.split()) for line in done.stderr.splitlines()]
    assert "in-domain utterances 6 36470 no" in lines
    assert "male non-target trials 1 175873 no" in lines
    male = tmp_path / "exp" / "prepared" / "male"
    kept = read_vectors(male / "vectors.ark")
    assert kept.ids == ["u0", "u1", "u4", "u5"]
    assert np.array_equal(kept.values, [sre[name] for name in kept.ids])
    assert (male / "trials").read_text().splitlines() == TRIALS.splitlines()[:2]
    assert np.array_equal(read_vectors(male / "enrol.ark").values, [enrol["10001m-x_A"]])

    # Forgetting the options must not replace real results with simulated ones.
    assert "real data" in recipe("exp", cwd=tmp_path, succeeds=False).stderr
    (tmp_path / "sre.list").write_text("u0\nu1\nu2\nabsent\n")
    assert "'absent'" in recipe(*options, cwd=tmp_path, succeeds=False).stderr


def test_unlabelled_data_is_sent_to_the_other_recipe(local, tmp_path, rng):
    kaldi_folder(tmp_path / "set", {name: name for name in "abc"}, rng)
    files = [tmp_path / "set" / name for name in ("ivector.scp", "utt2spk", "out")]
    assert "recipes/adapt" in local("prepare/select_set.py", *files, succeeds=False).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--swb=."], "--sre is missing"),
        (["--data=.", "--scale=0.1"], "--scale applies only"),
        (["--from-audio"], "give the data too"),
        (["--stage=3"], "corpus.json is missing"),
    ],
)
def test_options_that_do_not_fit(recipe, tmp_path, options, message):
    assert message in recipe(*options, cwd=tmp_path, succeeds=False).stderr
