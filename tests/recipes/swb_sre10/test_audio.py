"""From recordings to the report, with Kaldi's programs, at a tiny size."""

import numpy as np

from daadapt.io.vectors import read_vectors

SIZES = ["--num-gauss=16", "--ivector-dim=12", "--ubm-iters=1", "--extractor-iters=2"]


def split_by_speaker(sample, root):
    """Eight speakers out-of-domain, seven in-domain and five for trials."""
    speaker_of = dict(map(str.split, (sample / "utt2spk").read_text().splitlines()))
    speakers = sorted({*speaker_of.values()})
    for name, part in (
        ("out_domain", slice(8)),
        ("in_domain", slice(8, 15)),
        ("eval", slice(15, 20)),
    ):
        ids = [one for one, speaker in speaker_of.items() if speaker in speakers[part]]
        (root / name).mkdir(parents=True)
        (root / name / "wav").symlink_to(sample / "wav")
        (root / name / "wav.scp").write_text("".join(f"{one} wav/{one}.wav\n" for one in ids))
        (root / name / "utt2spk").write_text("".join(f"{one} {speaker_of[one]}\n" for one in ids))
    trials = [f"{a} {b} {int(speaker_of[a] == speaker_of[b])}\n" for a in ids for b in ids if a < b]
    (root / "eval" / "trials").write_text("".join(trials))


def test_audio_feeds_the_later_stages(recipe, table, data, kaldi, tmp_path):
    split_by_speaker(data / "audio_sample", tmp_path / "my data")
    options = ["--data=my data", "--from-audio", *SIZES, "--subset-sizes=3000", "my exp"]
    recipe("--nj=2", "--stop-stage=1", *options, cwd=tmp_path)
    assert recipe("--nj=2", "--stop-stage=1", *options, cwd=tmp_path).ran == []
    recipe("--stage=2", *options, cwd=tmp_path)

    exp = tmp_path / "my exp"
    sre = exp / "ivectors" / "sre"
    assert kaldi("feat-to-dim ark:split2/1/features.ark -", cwd=sre).strip() == "40"
    ivectors, zeroth = read_vectors(sre / "vectors.ark"), read_vectors(sre / "zeroth.ark")
    assert (ivectors.values.shape, zeroth.ids) == ((42, 12), ivectors.ids)
    # The first utterance's statistics, from its frames `[ gaussian weight ... ]`.
    line = kaldi("copy-post ark:split2/1/posteriors.ark ark,t:-", cwd=sre).splitlines()[0]
    pairs = np.array(line.replace("[", "").replace("]", "").split()[1:], float).reshape(-1, 2)
    mean = np.bincount(pairs[:, 0].astype(int), pairs[:, 1], 16) / line.count("[")
    assert np.allclose(zeroth.values[0], mean, atol=1e-5)

    assert float(table(exp, "garcia-romero-table-1")[1]["EER %"]) < 40
    assert float(table(exp, "dey-table-3")[0]["EER %"]) < 40
    assert "no spk2gender" in (exp / "report" / "report.html").read_text()
    assert "SIMULATED" not in (exp / "report" / "report.html").read_text()


def test_a_command_in_wav_scp_needs_permission(local, tmp_path):
    (tmp_path / "wav.scp").write_text("one sph2pipe -f wav one.sph |\n")
    arguments = ["prepare/split_audio.py", tmp_path / "wav.scp", "4", tmp_path / "parts"]
    assert "--allow-scp-commands" in local(*arguments, succeeds=False).stderr
    local(*arguments, "--allow-scp-commands")
    assert [part.read_text() for part in (tmp_path / "parts").iterdir()] == [
        "one sph2pipe -f wav one.sph |\n"
    ]


def test_splitting_again_touches_only_the_parts_that_changed(local, tmp_path):
    """Else an upgrade of daadapt would repeat all of Kaldi's work."""
    scp, parts = tmp_path / "wav.scp", tmp_path / "parts"
    times = []
    for text in ("a one |\nb two |\n", "a one |\nb other |\n"):
        scp.write_text(text)
        local("prepare/split_audio.py", "--allow-scp-commands", scp, "2", parts)
        times.append((parts / "1.scp").stat().st_mtime_ns)
    assert times[0] == times[1]
    assert (parts / "2.scp").read_text() == "b other |\n"
