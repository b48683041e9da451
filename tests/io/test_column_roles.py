"""Score lists and keys in the shapes that toolkits, pandas, R and spreadsheets write."""

import numpy as np
import pytest

from daadapt.cli.table_options import parse_naming
from daadapt.errors import DaadaptError
from daadapt.io.matrices import write_matrix
from daadapt.io.text.trial_lists import list_value
from daadapt.io.trials import read_key, read_scored_key, read_scores, read_trials, scores_for

pytest_plugins = ["tests.text_files"]

COUNT = 300  # more than the sample of first lines
ENROL = [f"spk{n // 7}/enrol" for n in range(COUNT)]
TEST = [f"spk{n % 11}/utt{n % 7}" for n in range(COUNT)]
PAIRS = [f"{e} {t}" for e, t in zip(ENROL, TEST, strict=True)]
IS_TARGET = [n % 5 == 3 for n in range(COUNT)]
SCORES = [(n * 37 % 601 - 300) / 8 + 0.0625 for n in range(COUNT)]


def table(line, header=None):
    rows = [
        line.format(
            e=ENROL[n],
            t=TEST[n],
            s=SCORES[n],
            comma=str(SCORES[n]).replace(".", ","),
            word="target" if same else "nontarget",
            bit=int(same),
            truth=same,
            guess=SCORES[n] > 0,
            n=n,
            r=n + 1,
            x=17.25 + n,
        )
        for n, same in enumerate(IS_TARGET)
    ]
    return "".join(f"{row}\n" for row in ([header] if header else []) + rows)


def pairs(trials):
    return [trials.describe(trial) for trial in range(len(trials))]


def parsed(*specifications):
    return [parse_naming(one) for one in specifications]


BOTH = {
    "wespeaker": table("{e} {t} {s} {word}"),
    "wespeaker-norm": table("{e} {t} {s} {word} {x} {x} 0.25 0.5"),
    "speechbrain": table("{e} {t} {bit} {s}"),
    "label-first": table("{bit} {e} {t} {s}"),
    "values-first": table("{s} {bit} {e} {t}"),
    "sasv": table("{e} {t} bonafide {word} {s}"),
    "pandas": table("{n},{e},{t},{s},{truth}", ",enroll,test,score,label"),
    "pandas-twice": table("{n},{r},{e},{t},{s},{bit}", ",Unnamed: 0,left,right,cos,y"),
    "pandas-tabs": table("{n}\t{e}\t{t}\t{s}\t{bit}", "\tutt1\tutt2\tscore\ttarget"),
    "pandas-spaces": table("{n} {e} {t} {s} {bit}", " a b cos y"),
    "pandas-no-header": table("{n},{e},{t},{s},{bit}"),
    "pandas-no-names": table("{n},{e},{t},{s},{bit}", ",0,1,2,3"),
    "pandas-no-index": table("{e},{t},{s},{bit}", "0,1,2,3"),
    "r-csv": table('"{r}","{e}","{t}",{s},{truth}', '"","V1","V2","V3","V4"'),
    "r-csv2": table('"{r}";"{e}";"{t}";{comma};{bit}', '"";"enrol";"test";"score";"label"'),
    "r-table": table('"{r}" "{e}" "{t}" {s} "{word}"', '"enrol" "test" "my score" "label"'),
    "excel": table("{e},{t},{s},{word},,", "sep=,\nEnrol file,Test file,Cosine score,Label,,"),
    "excel-notes": table('{e},{t},"a, ""b""",{s},{bit}', '\ufeff"Model",Segment,Note,LLR,Key'),
    "titles": table("{e},{t},{s},{bit}", "My scores,,,\n,,,\nIds,,Values,\na,b,score,y"),
    "unknown-headings": table("{e},{t},{s},{bit}", "one,other,cos,y"),
    "decisions": table("{e},{t},{guess},{s},{bit}", "ref_file,com_file,pred,sc,lab"),
    "durations": table("{e}\t{t}\t{x}\t{s}\t{word}", "a\tb\ttest_dur\tcosine\tkind"),
    "raw-too": table("{e} {t} {x} {s} {word}", "enrol test raw_score score label"),
    "reordered": table("{word},{s},{t},{e}", "Label,Score,Test,Enrollment"),
    "target-as-id": table("{e},{t},{s},{bit}", "source,target,score,same"),
    "system-column": table("ecapa,{e},{t},{s},{bit}", "model,file1,file2,score,label"),
    "trial-names": table("t{n},{e},{t},{s},{bit}", "trial_id,a,b,score,label"),
    "channels": table("{e} {t} phone {s} {bit}", "enrol test channel score label"),
}
KEYS = {
    "asvspoof5": table("{e}\t{t}\tbonafide\t{word}", "spk\tfilename\tcm-label\tasv-label"),
    "visual": table("{e}\t{t}\t{word}\tmale", "imageid\tsegmentid\ttargettype\tgender"),
    "audio-visual": table("i{n}\t{e}\t{t}\t{word}", "imageid\tmodelid\tsegmentid\ttargettype"),
    "sre10": table("{e},{t},a,{word},Y,N,1"),
}
SCORE_LISTS = {
    "asvspoof5": table("{e}\t{t}\t-\t-\t{s}", "spk\tfilename\tcm-score\tasv-score\tsasv-score"),
    "decimal-commas": table("{e} {t} {comma}"),
    "counts-too": table("{e} {t} {s} 3 {r}"),
}


@pytest.mark.parametrize("shape", BOTH)
def test_one_file_serves_as_scores_key_and_trials(save, shape):
    name = save(BOTH[shape])
    key, listed = save(table("{e} {t} {word}"), "key"), save(table("{e} {t} {s}"), "scores")
    for names in [(name, name), (name, key), (listed, name)]:
        trials, scores, is_target = read_scored_key(*names)
        assert (pairs(trials), scores.tolist(), is_target.tolist()) == (PAIRS, SCORES, IS_TARGET)
    assert pairs(read_trials(name)) == PAIRS


@pytest.mark.parametrize("shape", KEYS)
def test_keys(save, shape):
    trials, is_target = read_key(save(KEYS[shape]))
    assert (pairs(trials), is_target.tolist()) == (PAIRS, IS_TARGET)


@pytest.mark.parametrize("shape", SCORE_LISTS)
def test_score_lists(save, shape):
    trials, scores = read_scores(save(SCORE_LISTS[shape]))
    assert (pairs(trials), scores.tolist()) == (PAIRS, SCORES)


@pytest.mark.parametrize("header", ["enrol,test", "wav1,wav2", ",a,b"])
def test_trial_lists_under_a_header(save, header):
    line = "{n},{e},{t}" if header[0] == "," else "{e},{t}"
    assert pairs(read_trials(save(table(line, header)))) == PAIRS


def test_files_joined_with_their_headers(save):
    header, *lines = BOTH["unknown-headings"].splitlines(keepends=True)
    name = save("".join([header, *lines[:3], header, *lines[3:200], header, *lines[200:]]))
    assert read_scored_key(name, name)[1].tolist() == SCORES


@pytest.mark.parametrize(
    "text",
    [
        table("{s} {word}"),
        table("{bit} {s}"),
        table("{s:e} {bit:e}"),
        table("{s},{truth}", "score,label"),
        table("{n},{bit},{s}", ",y_true,y_score"),
        table("bonafide {word} {s}"),
    ],
    ids=range(6),
)
def test_scores_and_labels_without_ids(save, text):
    name, other = save(text), save(BOTH["wespeaker"], "other")
    trials, scores, is_target = read_scored_key(name, f"ark:{name}")
    assert (scores.tolist(), is_target.tolist()) == (SCORES, IS_TARGET)
    with pytest.raises(DaadaptError, match="has no ids"):
        scores_for(trials, other, name)
    for names in [(name, other), (other, name)]:
        with pytest.raises(DaadaptError):
            read_scored_key(*names)


@pytest.mark.parametrize("one_file", [True, False])
def test_spoofs_are_set_aside_and_counted(save, caplog, one_file):
    spoofs = "".join(f"spk0/enrol fake{n} A07 Spoof 9.5\n" for n in range(500))
    key = save(spoofs + BOTH["sasv"], "key")
    trials, scores, is_target = read_scored_key(key if one_file else save(BOTH["pandas"]), key)
    assert (pairs(trials), scores.tolist(), is_target.tolist()) == (PAIRS, SCORES, IS_TARGET)
    assert (trials.spoofs, trials.test_ids) == (500, sorted(set(TEST)))
    assert trials.conditions["3"].values == ["bonafide"]
    assert "500 spoof trials" in caplog.text


@pytest.mark.parametrize(
    ("text", "tie", "columns"),
    [
        (table("{e} {t} {x} {s} {word}"), "3 and 4 could each be the score", "score=4"),
        (table("{e} {t} {guess} {bit} {s}"), "3 and 4 could each be the label", "label=4"),
        (table("{e} {t} {x} {word} {s}"), "--columns score=3", "enrol,test,-,label,score"),
        (
            table("{e},{t},{x},{s},{word}", "spk,file,cm-score,asv-score,key"),
            "cm-score and asv-score",
            "score=ASV-score",
        ),
        (table("x y {t} {e} {s} {word}"), "name the ids with --columns", "enrol=4,test=3"),
    ],
    ids=range(5),
)
def test_ambiguous_columns_must_be_named(save, text, tie, columns):
    name = save(text)
    with pytest.raises(DaadaptError, match=tie):
        read_scored_key(name, name)
    trials, scores, is_target = read_scored_key(name, name, parsed(columns))
    assert (pairs(trials), scores.tolist(), is_target.tolist()) == (PAIRS, SCORES, IS_TARGET)


def test_each_file_has_its_own_columns(save):
    scores, key = save(table("{t} {e} {x} {s}")), save(table("{guess} {bit} {e} {t}"), "key")
    with pytest.raises(DaadaptError, match="swapped"):
        read_scored_key(scores, key, parsed("score=4,label=2"))
    _, values, is_target = read_scored_key(scores, key, parsed("test,enrol,-,score", "label=2"))
    assert (values.tolist(), is_target.tolist()) == (SCORES, IS_TARGET)


@pytest.mark.parametrize(
    ("columns", "message"),
    [("score=9", "from 1 to 5"), ("score=llr", "enroll, test"), ("score=4,test=4", "two roles")],
)
def test_columns_that_do_not_fit(save, columns, message):
    with pytest.raises(DaadaptError, match=message):
        read_scores(save(BOTH["pandas"]), parsed(columns))


def test_columns_do_not_apply_to_a_matrix(tmp_path):
    write_matrix(f"{tmp_path}/m.h5", ["a"], ["x"], [np.ones((1, 1))])
    with pytest.raises(DaadaptError, match="does not apply"):
        read_scores(f"{tmp_path}/m.h5", parsed("score=3"))


@pytest.mark.parametrize(
    ("first_line", "message"),
    [
        ("spk0/enrol spk0/utt9 NA target", "line 1: 'NA'"),
        ("spk0/enrol spk0/utt9 None traget", "line 1: 'None'"),
        ("spk0/enrol spk0/utt9 0.5 traget", "line 1: 'traget'"),
        ("spk0/enrol spk0/utt9 1,234 target", "line 1: '1,234'"),
    ],
)
def test_a_faulty_first_trial_is_no_header(save, first_line, message):
    name = save(table("{e} {t} {s} {word}", first_line))
    with pytest.raises(DaadaptError, match=message):
        read_scored_key(name, name)


@pytest.mark.parametrize(
    ("line", "message"),
    [(",t,0.5,1", "an id is empty"), ("e,t,,1", "'' in"), ("e,t,0.5,", "'' in column y")],
)
def test_empty_cells_are_named_by_line(save, line, message):
    name = save(BOTH["unknown-headings"] + line)
    with pytest.raises(DaadaptError, match=f"line 302: {message}"):
        read_scored_key(name, name)


def test_a_key_of_bits_is_not_its_own_scores(save):
    name = save(table("{e} {t} {bit}"))
    with pytest.raises(DaadaptError, match="no column of scores"):
        read_scored_key(name, name)


def test_the_advice_on_a_suffix_mends_the_ids(save):
    scores, key = save(table("{e} {t} {s}")), save(table("{bit} {e}.wav {t}.wav"), "key")
    with pytest.raises(DaadaptError, match=rf"differ only by '\.wav'.* in {key}") as caught:
        read_scored_key(scores, key)
    mended = str(caught.value).split('"')[1].replace("FILE", key)
    assert read_scored_key(scores, mended)[1].tolist() == SCORES
    with pytest.raises(DaadaptError, match=r"'spk0/enrol.wav' may be 'data/spk0-enrol'"):
        read_scored_key(save(table("data/{e} data/{t} {s}").replace("0/", "0-")), key)


@pytest.mark.parametrize(
    ("texts", "value"),
    [
        ([*BOTH.values(), *SCORE_LISTS.values(), table("{e} {t} {x} {s}"), "a x 57"], "score"),
        ([*KEYS.values(), table("{bit} {e} {t}"), table("{e} {t} {word} 3")], "label"),
        ([table("{e} {t}"), table("{e} {x}"), table("{e} {s} {x} {x}"), "s u1 u2", ""], None),
    ],
)
def test_the_kind_of_a_table(save, texts, value):
    assert [list_value(save(text)) for text in texts] == [value] * len(texts)
