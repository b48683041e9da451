from daadapt.evaluation.clustering import adjusted_rand
from daadapt.io.labels import read_labels, read_two_labellings
from tests.shell import AWKWARD, RECIPES, shell

SCRIPT = RECIPES / "steps/label_pool.sh"


def test_a_second_pass_joins_speakers_that_were_cut_and_a_rerun_resumes(run, tmp_path):
    run("simulate", "--scale=0.01", "--dim=192", "--in-domain-vectors=4000", tmp_path / "data")
    vectors, truth = (tmp_path / "data/in_domain" / name for name in ("vectors.ark", "utt2spk"))
    folder = tmp_path / AWKWARD

    def labelled(passes):
        _, stderr = shell(SCRIPT, "--nj", 3, "--passes", passes, "cosine", vectors, folder)
        assert list(read_labels(folder / "labels")) == list(read_labels(truth))
        return adjusted_rand(*read_two_labellings(truth, folder / "labels")), stderr

    cut, _ = labelled(1)
    (folder / "split3/pass1/labels.2").unlink()
    whole, stderr = labelled(2)
    assert "split1: up to date" in stderr
    assert "label1: running 1 of 3 jobs" in stderr
    assert whole > cut + 0.05

    run("adapt", "cosine", vectors, tmp_path / "plain.h5")
    trials = tmp_path / "data/eval/vectors.ark", tmp_path / "data/eval/trials"
    ours, plain = (
        run("score-matrix", model, trials[0], *trials, "-").stdout
        for model in (folder / "adapted.h5", tmp_path / "plain.h5")
    )
    assert ours == plain
