"""The simulated files that the benchmark runs on, made in the current folder when first needed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from daadapt.io.labels import read_labels
from daadapt.io.vectors import Vectors, read_vectors, write_vectors
from recipes.benchmark.measure import output_of


@dataclass(frozen=True)
class Size:
    name: str
    scale: float  # of the challenge's counts
    dim: int
    rank: int
    evaluated_trials: int
    matrix_side: int

    def of(self, challenge_count: int) -> int:
        return round(self.scale * challenge_count)


# Even the small size has more speakers than dimensions, without which Hyperion cannot train.
SIZES = {
    size.name: size
    for size in (
        Size("small", 0.064, 192, 128, 100_000, 2_000),
        Size("challenge", 1, 600, 400, 2_000_000, 10_000),
        Size("large", 10, 256, 256, 20_000_000, 20_000),
    )
}


def made(path: str, command: str) -> str:
    """`path`, after running the daadapt command that writes it if it is not there yet."""
    if not Path(path).exists():
        output_of(f"daadapt {command}")
    return path


def simulated(folder: str, options: str) -> str:
    made(f"{folder}/eval/trials", f"simulate --num-gauss=0 {options} {folder}")
    return folder


def corpus(size: Size) -> str:
    return simulated(size.name, f"--scale={size.scale} --dim={size.dim}")


def training_files(size: Size) -> str:
    return f"{corpus(size)}/out_domain/utt2spk {size.name}/out_domain/vectors.ark"


def model(size: Size, kind: str) -> str:
    options = {"kaldi": "--format=kaldi", "ranked": f"--rank={size.rank} --shrinkage=0"}
    path = f"{size.name}.{kind}"
    return made(path, f"train-plda {options.get(kind, '')} {training_files(size)} {path}")


def in_domain(size: Size) -> str:
    return f"{corpus(size)}/in_domain/vectors.ark"


def spk2utt(utt2spk: str) -> str:
    speakers: dict[str, list[str]] = {}
    for utterance, speaker in read_labels(utt2spk).items():
        speakers.setdefault(speaker, [speaker]).append(utterance)
    Path("spk2utt").write_text("".join(" ".join(line) + "\n" for line in speakers.values()))
    return "spk2utt"


def diarization_files(recordings: int, segments: int) -> str:
    """A PLDA of CALLHOME's 128 dimensions, a reco2utt and vectors, as Kaldi's arguments."""
    sizes = f"--scale=0.1 --dim=128 --in-domain-vectors={recordings * segments}"
    folder = simulated(f"recordings-{recordings}", sizes)
    training = f"{folder}/out_domain/utt2spk {folder}/out_domain/vectors.ark"
    plda = made(f"{folder}.kaldi", f"train-plda --format=kaldi {training} {folder}.kaldi")
    speaker_of = read_labels(f"{folder}/in_domain/utt2spk")
    parts = np.reshape(sorted(speaker_of, key=speaker_of.__getitem__), (recordings, segments))
    Path("reco2utt").write_text("".join(f"r{n} {' '.join(ids)}\n" for n, ids in enumerate(parts)))
    return f"{plda} ark:reco2utt ark:{folder}/in_domain/vectors.ark"


def pairs(key: str) -> str:
    """The key without its labels, which is how Kaldi wants trials."""
    with open(key) as lines, open("pairs", "w") as output:
        output.writelines(line.rpartition(" ")[0] + "\n" for line in lines)
    return "pairs"


def first_vectors(archive: str, count: int) -> str:
    data = read_vectors(archive)
    write_vectors("first.ark", [Vectors(data.ids[:count], data.values[:count])])
    return "first.ark"


def flat_vectors(size: Size) -> str:
    """Speakers of ten vectors on average, who vary as much in every direction."""
    count, random = size.of(36_470), np.random.default_rng(0)
    speakers = random.standard_normal((count // 10, size.dim), np.float32)
    values = speakers[random.integers(len(speakers), size=count)]
    values += random.standard_normal(values.shape, np.float32)
    write_vectors("flat.ark", [Vectors([f"utt{number}" for number in range(count)], values)])
    return "flat.ark"


def awkward_vectors(archive: str, kind: str) -> str:
    """The archive with heavy ties, duplicates or hubs."""
    data, random = read_vectors(archive), np.random.default_rng(0)
    values, count = data.values.copy(), len(data.ids)
    centre = values.mean(axis=0)
    if kind == "ties":  # few distinct vectors, each ten times
        values = values[np.arange(count) // 10]
    elif kind == "duplicates":  # one vector makes up a quarter
        values[: count // 4] = values[0]
    else:  # vectors near the mean of many others, which all find them close
        hubs = random.choice(count, count // 100, replace=False)
        values += 2 * (values[0] - centre) * random.choice([-1, 1], (count, 1))
        values[hubs] = centre + 0.1 * (values[hubs] - centre) + 4 * (data.values[0] - centre)
    write_vectors("awkward.ark", [Vectors(data.ids, values)])
    return "awkward.ark"
