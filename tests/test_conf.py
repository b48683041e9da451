"""The option files that pin the papers' systems."""

from dataclasses import fields

import pytest

from daadapt.cluster.settings import Ahc, Bottleneck
from daadapt.io.option_files import option_lines, read_method
from tests.conftest import ROOT

CLUSTERERS = sorted(set(ROOT.glob("conf/*/*.conf")) - set(ROOT.glob("conf/*/train-plda.conf")))


def verb_of(conf):
    return conf.read_text().split()[1].rstrip(":")


@pytest.fixture(scope="module")
def corpus(run, tmp_path_factory):
    """A corpus on which every stop works, with each paper's model."""
    folder = tmp_path_factory.mktemp("conf")
    sizes = "--scale=0.1", "--dim=300", "--num-gauss=16", "--in-domain-vectors=1010"
    run("simulate", "--preset=gaussian", *sizes, folder)
    training = folder / "out_domain/utt2spk", folder / "out_domain/vectors.ark"
    for conf in ROOT.glob("conf/*/train-plda.conf"):
        options = "--config", conf, "--whiten-on", folder / "in_domain/vectors.ark"
        run("train-plda", *options, *training, folder / conf.parent.name)
    return folder


@pytest.mark.parametrize("conf", CLUSTERERS, ids=lambda conf: conf.stem)
def test_runs_through_its_verb(run, corpus, conf):
    inputs = ["--model", corpus / conf.parent.name, corpus / "in_domain/vectors.ark"]
    if "zeroth" in conf.name:
        inputs = [corpus / "in_domain/zeroth.ark"]
    labels = run(verb_of(conf), "--config", conf, *inputs, "-").stdout.split()[1::2]
    assert len(labels) == 1010
    assert len(set(labels)) == 1000 if "dey" in conf.parent.name else 50 < len(set(labels)) < 500


@pytest.mark.parametrize("conf", CLUSTERERS, ids=lambda conf: conf.stem)
def test_leaves_nothing_to_a_default(conf):
    method = read_method(conf, Ahc if verb_of(conf) == "cluster-ahc" else Bottleneck)
    pinned = {option[2:].replace("-", "_") for _, option, _ in option_lines(conf)}
    unused = {"nmi_threshold", *(("softmax_sign", "temperature") if "zeroth" in conf.name else ())}
    assert {field.name for field in fields(method)} - unused <= pinned
    assert pinned & {"stop", "num_clusters"}
