"""How well `identify`, `check` and enrolment from several vectors keep their promises.

    python -m recipes.benchmark.service FOLDER...

Each folder has in_domain/ and eval/, with vectors.ark and utt2spk, and its name ends in that of its
extractor, as in calls_campp. Cosine is adapted to in_domain/, and the labels only judge.
"""

import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np

from daadapt import Backend
from daadapt.arrays import Bools, Floats, Ints
from daadapt.io.labels import groups_for, labels_for
from daadapt.io.vectors import read_vectors
from daadapt.service.drift import warn_of_drift
from recipes.benchmark.markdown import print_table

DRAWS = 8
FEWEST_STRANGERS = 12
LARGE_POOL, LARGE_GALLERY = 300, 250  # speakers, taken from out_domain/ if it has enough
Random = np.random.Generator


@dataclass(frozen=True, eq=False)
class Labelled:
    vectors: Floats
    speakers: Ints
    recordings: Ints

    @classmethod
    def read(cls, folder: Path) -> Self:
        data, table = read_vectors(folder / "vectors.ark"), folder / "utt2reco"
        recordings = groups_for(table, data.ids)[0] if table.exists() else np.arange(len(data))
        return cls(data.values, labels_for(folder / "utt2spk", data.ids), recordings)

    def __getitem__(self, rows: Bools) -> Self:
        return type(self)(self.vectors[rows], self.speakers[rows], self.recordings[rows])

    def with_more_than(self, vectors: int) -> Ints:
        return np.flatnonzero(np.bincount(self.speakers) > vectors)

    def enrolments(self, speakers: Ints, each: int, random: Random) -> Ints:
        """So many rows of each of these speakers."""
        return np.concatenate(
            [random.choice(np.flatnonzero(self.speakers == one), each, False) for one in speakers]
        )


@dataclass(frozen=True, eq=False)
class Domain:
    name: str
    back_end: Backend
    held_out: Labelled

    @classmethod
    def read(cls, folder: Path) -> Self:
        adapted = Backend.cosine().adapt(read_vectors(folder / "in_domain/vectors.ark").values)
        return cls(folder.name, adapted, Labelled.read(folder / "eval"))


def large_domains(folders: list[Path], random: Random) -> Iterator[Domain]:
    """One for each extractor that has enough out-of-domain speakers for a large gallery."""
    seen = set()
    for folder in folders:
        if (folder / "out_domain").is_dir() and _extractor(folder.name) not in seen:
            whole = Labelled.read(folder / "out_domain")
            count = whole.speakers.max() + 1
            if count >= LARGE_POOL + 2 * LARGE_GALLERY:
                seen.add(_extractor(folder.name))
                is_pool = random.permutation(count)[whole.speakers] < LARGE_POOL
                adapted = Backend.cosine().adapt(whole.vectors[is_pool])
                yield Domain(folder.name, adapted, whole[~is_pool])


def naming(back_end: Backend, data: Labelled, size: int, each: int, random: Random) -> Floats:
    """The shares of strangers named, of hits, and of hits at the threshold that names just 1%."""
    enrolled = random.choice(data.with_more_than(each), size, replace=False)
    rows = data.enrolments(enrolled, each, random)
    test = data[~np.isin(data.recordings, data.recordings[rows])]
    found = back_end.identify(data.vectors[rows], test.vectors, data.speakers[rows], top=1)
    is_known, is_named = np.isin(test.speakers, enrolled), found.scores >= found.threshold
    is_right = found.candidates[:, 0] == test.speakers
    in_hindsight = found.scores > np.quantile(found.scores[~is_known], 0.99)
    hits = np.array([np.sum(is_right & is_named), np.sum(is_right & in_hindsight)])
    return np.append(is_named[~is_known].mean(), hits / max(is_known.sum(), 1))


def identify_rows(
    domains: list[Domain], large: list[Domain], random: Random
) -> Iterator[list[str]]:
    """Means over the sets and over enrolment from one and three vectors, with the worst."""
    yield ["model", "enrolled", "sets", "strangers named, %", "hits over hindsight's"]
    for start, size in product(("adapted", "cosine"), (10, 30, 60, LARGE_GALLERY)):
        results = []
        for domain, each in product(large if size == LARGE_GALLERY else domains, (1, 3)):
            back_end = domain.back_end if start == "adapted" else Backend.cosine()
            is_sound = back_end.thresholds or size * each >= 20
            if is_sound and len(domain.held_out.with_more_than(each)) >= size + FEWEST_STRANGERS:
                draws = [
                    naming(back_end, domain.held_out, size, each, random) for _ in range(DRAWS)
                ]
                results.append(np.mean(draws, axis=0))
        if results:
            named, hits, best = np.transpose(results)
            figures = _worst(100 * named, max), _worst(hits / best, min)
            yield [start, str(size), str(len(results)), *figures]


def check_rows(domains: list[Domain]) -> Iterator[list[str]]:
    """Each model on each set of its extractor, by how often its 1% threshold is truly passed."""
    yield ["truly pass, %", "sets", "estimate within 1.5 times", "do not hold", "too few", "warned"]
    bands, tallies = {2: "under 2", 5: "2 to 5", 101: "over 5"}, defaultdict(list)
    for own, other in product(domains, repeat=2):
        if own.back_end.thresholds and _extractor(own.name) == _extractor(other.name):
            back_end, vectors = own.back_end, other.held_out.vectors
            is_impostor = other.held_out.speakers[:, None] != other.held_out.speakers
            scores = back_end.score(vectors, vectors)[is_impostor]
            truth, found = np.mean(scores >= back_end.thresholds[0.01]), back_end.check(vectors)
            is_near = truth / 1.5 <= found.fa_rates.get(0.01, -1) <= truth * 1.5
            warned = warn_of_drift(back_end.model, vectors)
            band = next(name for limit, name in bands.items() if 100 * truth < limit)
            tallies[band].append([1, is_near, found.holds is False, found.holds is None, warned])
    for band in filter(tallies.__contains__, bands.values()):
        yield [band, *_totals(tallies[band])]


def false_alarm_rows(domains: list[Domain], random: Random) -> Iterator[list[str]]:
    """A few held-out speakers of the model's own domain."""
    yield ["speakers", "sets", "do not hold", "too few", "warned"]
    for count in 1, 2, 5, 20:
        tally = []
        for domain, _ in product(domains, range(DRAWS // 2)):
            data, back_end = domain.held_out, domain.back_end
            if back_end.thresholds:
                chosen = random.permutation(data.with_more_than(0))[:count]
                vectors = data.vectors[np.isin(data.speakers, chosen)]
                holds = back_end.check(vectors).holds
                tally.append(
                    [1, holds is False, holds is None, warn_of_drift(back_end.model, vectors)]
                )
        yield [str(count), *_totals(tally)]


def enrolment_rows(domains: list[Domain], random: Random) -> Iterator[list[str]]:
    """False accepts, over those of the same vectors enrolled one by one: the mean and the worst."""
    yield ["vectors", "threshold for", "sets", "false accepts over one vector's"]
    for each, rate in product((3, 10), (0.01, 0.001)):
        ratios = []
        for domain in domains:
            data, back_end = domain.held_out, domain.back_end
            speakers = np.tile(data.with_more_than(each - 1), DRAWS)
            if rate in back_end.thresholds and len(speakers) >= DRAWS * FEWEST_STRANGERS:
                vectors = data.vectors[data.enrolments(speakers, each, random)]
                together = back_end.enrol(vectors, np.arange(len(vectors)) // each)
                is_impostor, threshold = (
                    speakers[:, None] != data.speakers,
                    back_end.thresholds[rate],
                )
                several = back_end.score(together, data.vectors)[is_impostor]
                single = back_end.score(vectors, data.vectors)[is_impostor.repeat(each, axis=0)]
                ratios.append(np.mean(several >= threshold) / np.mean(single >= threshold))
        yield [str(each), f"{rate:.1%}", str(len(ratios)), _worst(np.array(ratios), max)]


def _extractor(name: str) -> str:
    return name.rpartition("_")[2]


def _totals(tally: Sequence[Sequence[object]]) -> list[str]:
    return [str(sum(map(bool, column))) for column in zip(*tally, strict=True)]


def _worst(values: Floats, worst: Callable[[Floats], float]) -> str:
    return f"{values.mean():.2f} ({worst(values):.2f})"


def main(folders: list[Path]) -> None:
    logging.disable()
    random, domains = np.random.default_rng(0), [Domain.read(folder) for folder in folders]
    large = list(large_domains(folders, random))
    for title, rows in {
        "identify": identify_rows(domains, large, random),
        "check": check_rows(domains),
        "few speakers": false_alarm_rows(domains, random),
        "enrolment": enrolment_rows(domains, random),
    }.items():
        print_table(title, next(rows), rows)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
