"""From audio to an adapted model, with a tiny extractor: a projection of the mean spectrum."""

import json
import os
import re

import numpy as np
import onnx
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper

from daadapt.io.labels import read_numbers, read_values
from daadapt.io.vectors import read_vectors
from tests.shell import AWKWARD, RECIPES, ROOT, shell, steps_run
from tests.test_docs import blocks

RUN, EXTRACT = RECIPES / "adapt/run.sh", RECIPES / "steps/extract.sh"
BANDS, DIM = 80, 24
PITCHES = np.linspace(100, 3400, 60)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    weights = np.random.default_rng(0).normal(size=(BANDS, DIM)).astype(np.float32)
    weights[56:] = 0  # the bands that audio of 8 kHz lacks
    graph = helper.make_graph(
        [
            helper.make_node("ReduceMean", ["features"], ["spectrum"], axes=[1], keepdims=0),
            helper.make_node("MatMul", ["spectrum", "weights"], ["embedding"]),
        ],
        "tiny",
        [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, [1, "frames", BANDS])],
        [helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, [1, DIM])],
        [numpy_helper.from_array(weights, "weights")],
    )
    network = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    facts = {"framework": "3d-speaker", "language": "none", "output_dim": str(DIM)}
    helper.set_model_props(network, facts | {"sample_rate": "16000", "normalize_samples": "1"})
    path = tmp_path_factory.mktemp("model") / "tiny.onnx"
    onnx.save(network, path)
    return path


def voice(speaker, take=0, seconds=0.6, rate=16000):
    """Tones whose levels are mostly the speaker's own. It is the same sound at any rate."""
    own, today = np.random.default_rng(speaker), np.random.default_rng([speaker, take, 1])
    levels = 0.005 * np.exp(0.7 * own.normal(size=60) + 0.25 * today.normal(size=60))
    phases = 2 * np.pi * (np.outer(np.arange(seconds * rate) / rate, PITCHES) + own.random(60))
    return np.sin(phases.astype(np.float32)) @ levels


def save(path, samples, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)


def vectors_of(folder):
    data = read_vectors(folder / "vectors.ark")
    return dict(zip(data.ids, data.values, strict=True))


def test_wav_files_alone_give_thresholds_as_the_manuals_python_does(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for speaker, take in np.ndindex(50, 8):
        save(tmp_path / f"data/in_domain/{speaker:02}-{take}.wav", voice(speaker, take))
    stdout, _ = shell(RUN, "--extractor", model, "--nj=2", "data", "exp")

    (tmp_path / "extractor.onnx").symlink_to(model)
    (example,) = (code for _, code in blocks(ROOT / "docs/python.md") if "sherpa_onnx" in code)
    exec(example, names := {})
    assert_array_equal(read_vectors("exp/vectors/in_domain/vectors.ark").values, names["pool"])
    shown = re.search(r"(?:0\.01|1%)\D*?(-?\d+\.\d+)", stdout)[1]
    assert float(shown) == pytest.approx(names["backend"].thresholds[0.01], abs=0.01)


def test_faults_are_named_and_any_rate_gives_the_same_vector(model, tmp_path):
    data, out = tmp_path / AWKWARD, tmp_path / "out"
    for name, rate in {"a.wav": 16000, "deep/8 k.WAV": 8000, "cd.flac": 44100}.items():
        save(data / name, voice(0, rate=rate), rate)
    save(data / "other.wav", voice(1))
    save(data / "stereo.wav", np.column_stack([voice(0), voice(1)]))
    save(data / "long.wav", np.r_[np.zeros(42 * 8000), np.tile(voice(0, 0, 42, 8000), 2)], 8000)
    save(data / "quiet.wav", np.full(16000, 0.01))
    save(data / "short.wav", voice(0, seconds=0.1))
    (data / "broken.wav").write_text("no audio")
    _, stderr = shell(EXTRACT, model, data, out)

    for fault in "unreadable: 'broken'", "silent: 'quiet'", "too short: 'short'":
        assert f"left out 1 of 9 utterances as {fault}" in stderr
    assert "1 utterances have several channels" in stderr
    assert re.findall(r"(?m)^\S+", (out / "skipped").read_text()) == ["broken", "quiet", "short"]
    vectors = vectors_of(out)
    distances = {name: np.linalg.norm(vector - vectors["a"]) for name, vector in vectors.items()}
    apart = distances.pop("other")
    assert max(distances.values()) < 0.1 * apart
    durations = dict.fromkeys(("a", "cd", "deep/8_k", "other", "stereo"), 0.6) | {"long": 126}
    assert read_numbers(out / "utt2dur") == durations


def test_a_rerun_repeats_only_what_is_missing_or_changed(model, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for number in range(60):
        save(data / f"{number:02}.wav", voice(number))
    shell(EXTRACT, model, data, out)
    before = vectors_of(out)
    assert steps_run(shell(EXTRACT, model, data, out)[1]) == []

    def batches():
        return {(path, path.stat().st_mtime_ns) for path in out.glob("batches/*.npz")}

    first = next(path for path, _ in batches() if "00" in np.load(path)["ids"])
    first.unlink()  # as if a job had been killed
    finished = batches()
    save(data / "59.wav", voice(0))
    shell(EXTRACT, "--nj=2", model, data, out)
    assert (len(batches()), len(batches() & finished)) == (3, 1)
    assert_array_equal([*vectors_of(out).values()], [*(before | {"59": before["00"]}).values()])


def test_a_kaldi_folder_with_segments_commands_and_trials(model, tmp_path):
    pool, test, exp = tmp_path / "data/in_domain", tmp_path / "data/eval", tmp_path / "exp"
    scp, segments = ["gone wav/gone.wav"], ["gone-0 gone 0 1"]
    for call in range(30):
        save(
            pool / f"wav/{call}.wav", np.concatenate([voice(call // 3, call + n) for n in (0, 50)])
        )
        scp.append(
            f"r{call}\tcat {pool}/wav/{call}.wav |" if call < 2 else f"r{call} wav/{call}.wav"
        )
        segments += [f"r{call}-0 r{call} 0 0.6", f"r{call}-1 r{call} 0.6 -1"]
    (pool / "wav.scp").write_text("\ufeff" + "\r\n".join(scp) + "\r\n\r\n")
    (pool / "segments").write_text("\n".join(segments))
    save(test / "a.wav", voice(0, 50))
    save(test / "b.wav", voice(0, 99))
    save(test / "c.wav", voice(20))
    save(test / "d.wav", np.zeros(16000))
    (test / "trials").write_text("a b target\na c nontarget\na d nontarget\nb c nontarget\n")

    command = RUN, "--extractor", model, "--same-speaker", pool.parent, exp
    assert "--allow-scp-commands" in shell(*command, succeeds=False)[1]
    table, stderr = shell(*command, "--allow-scp-commands")
    assert "unreadable: 'gone-0'" in stderr
    assert "left out the 1 of 4 trials" in table
    assert json.loads((exp / "cosine.json").read_text())["eer_percent"] == 0
    made = exp / "vectors/in_domain"
    assert_allclose(vectors_of(made)["r0-1"], vectors_of(exp / "vectors/eval")["a"])
    assert read_values(made / "utt2reco") == {f"r{c}-{n}": f"r{c}" for c, n in np.ndindex(30, 2)}
    assert f"--same-speaker {made}/utt2reco" in (exp / "log/adapt.log").read_text()
    shell(RUN, "--extractor", model, "--stage=2", "--stop-stage=2", pool.parent, exp)
    assert "--same-speaker" not in (exp / "log/adapt.log").read_text()


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"notes.txt": "none"}, "has no wav.scp"),
        ({"a.wav": "no audio"}, "none of the audio"),
        ({"a.wav": "", "a.flac": ""}, "'a'"),
        ({"a.wav": "", "segments": "u a 2 1"}, "cannot run from 2.0 to 1.0"),
        ({"a.wav": "", "segments": "u b 0 1"}, "no recording 'b'"),
        ({"a.wav": "", "segments": "u a 0,5 1"}, "utterance recording start end"),
    ],
)
def test_an_unusable_folder_is_refused(model, tmp_path, files, complaint):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert complaint in shell(EXTRACT, model, tmp_path, tmp_path / "out", succeeds=False)[1]
    assert not (tmp_path / "out/vectors.ark").exists()


def test_a_wrong_model_or_output_folder_is_refused(model, tmp_path):
    save(tmp_path / "data/a.wav", voice(0))
    (tmp_path / "data/utt2spk").write_text("a someone\n")
    for arguments, complaint in [
        ((model, "data", "data"), "would be replaced"),
        (("data/utt2spk", "data", "out"), "cannot load"),
    ]:
        assert complaint in shell(EXTRACT, *arguments, cwd=tmp_path, succeeds=False)[1]
    assert sorted(os.listdir(tmp_path / "data")) == ["a.wav", "utt2spk"]
