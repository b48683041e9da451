"""The three commands, with no options, on embeddings of real speech."""

import json
import re

import pytest

TASKS = [
    "accent_ivector",
    "accent_ge2e",
    "telephone_ivector",
    "telephone_ge2e",
    "crowdphone_ivector",
]


@pytest.mark.parametrize("name", TASKS)
def test_the_defaults_beat_all_that_kaldi_does_without_labels(data, run, tmp_path, name):
    task, model, adapted = data / "tasks" / name, tmp_path / "plda.h5", tmp_path / "adapted.h5"
    published = re.findall(r"^\| [^|]+ \| (\d+\.\d+) \|$", (task / "README.md").read_text(), re.M)
    out_of_domain, in_domain, *label_free = map(float, published)

    def metrics(back_end):
        vectors, key = task / "eval/vectors.ark", task / "eval/trials"
        run("score-matrix", back_end, vectors, vectors, key, tmp_path / "scores")
        return json.loads(run("evaluate", "--json", tmp_path / "scores", key).stdout)

    run("train-plda", task / "out_domain/utt2spk", task / "out_domain/vectors.ark", model)
    run("adapt", model, task / "in_domain/vectors.ark", adapted)
    before, after = metrics(model), metrics(adapted)
    assert after["eer_percent"] < min(out_of_domain, *label_free)
    assert out_of_domain - after["eer_percent"] > 0.6 * (out_of_domain - in_domain)
    assert after["min_dcf"]["0.01"] <= before["min_dcf"]["0.01"]
