"""Writing a simulated corpus as a data folder, without ever replacing a user's own files."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daadapt.arrays import Floats, Ints, blocks, numbered
from daadapt.errors import DaadaptError
from daadapt.io.streams.files import (
    TEMPORARY_PREFIX,
    appearing_together,
    open_output,
    protecting_inputs,
    written_size,
)
from daadapt.io.text.json_files import read_json, write_json
from daadapt.io.trials import Trials, write_trial_list
from daadapt.io.vectors import Vectors, write_vectors
from daadapt.simulate import Corpus, Part

MARKER = "SIMULATED"
ZEROTH = "in_domain/zeroth.ark"
LINES_PER_WRITE = 2**16


def write_corpus(folder: Path, corpus: Corpus, gaussians: int, settings: Mapping[str, Any]) -> None:
    """Write out_domain/, in_domain/ and eval/, and the marker, which records `settings`.

    `folder` must be new, empty, or an unchanged simulated corpus. The marker lists each file's
    size, which is how a later call tells these files from real ones that took their place.
    """
    writers: dict[str, Callable[[Path], None]] = {
        **_part_writers("out_domain", "out", corpus.out_domain),
        **_part_writers("in_domain", "in", corpus.in_domain),
        **_part_writers("eval", "eval", corpus.evaluation),
        "eval/trials": partial(_write_key, corpus=corpus),
        ZEROTH: partial(
            _write_archive, prefix="in", chunks=corpus.in_domain.mean_posteriors(gaussians)
        ),
    }
    _check_replaceable(folder, writers)
    if not gaussians:
        del writers[ZEROTH]
    with appearing_together():
        for name, write in writers.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write(folder.absolute() / name)
        marker = {
            "note": "Random vectors from `daadapt simulate`. They come from no speech.",
            "settings": dict(settings),
            "sizes": {name: written_size(folder.absolute() / name) for name in writers},
        }
        write_json(folder.absolute() / MARKER, marker)
        if not gaussians:
            (folder / ZEROTH).unlink(missing_ok=True)  # an earlier corpus's


def _check_replaceable(folder: Path, names: Iterable[str]) -> None:
    remedy = "give a new or empty folder"
    if not (folder / MARKER).exists():
        files = (path for path in folder.rglob("*") if not path.is_dir())
        if any(not path.name.startswith(TEMPORARY_PREFIX) for path in files):
            raise DaadaptError(f"{folder} holds files but no simulated corpus; {remedy}")
        return
    path = (folder / MARKER).absolute()
    with protecting_inputs(), read_json(path, "record of a simulated corpus", remedy) as marker:
        sizes = dict(marker["sizes"])
    for name in names:
        if (folder / name).exists() and (folder / name).stat().st_size != sizes.get(name):
            raise DaadaptError(f"{folder / name} is not the file that simulate wrote; {remedy}")


def _part_writers(name: str, prefix: str, part: Part) -> dict[str, Callable[[Path], None]]:
    def utt2spk(rows: slice) -> Iterator[Iterable[str]]:
        yield _ids(prefix, np.arange(rows.start, rows.stop))
        yield _ids(f"{prefix}-spk", part.labels[rows])

    def spk2gender(rows: slice) -> Iterator[Iterable[str]]:
        yield _ids(f"{prefix}-spk", np.arange(rows.start, rows.stop))
        yield np.where(part.male[rows], "m", "f").tolist()

    return {
        f"{name}/vectors.ark": partial(_write_archive, prefix=prefix, chunks=part.chunks()),
        f"{name}/utt2spk": partial(_write_table, length=len(part.labels), columns=utt2spk),
        f"{name}/spk2gender": partial(_write_table, length=len(part.male), columns=spk2gender),
    }


def _write_key(path: Path, corpus: Corpus) -> None:
    ids = _ids("eval", np.arange(len(corpus.evaluation.labels)))
    write_trial_list(path, Trials(ids, ids, corpus.enrol, corpus.test), corpus.is_target)


def _write_table(
    path: Path, length: int, columns: Callable[[slice], Iterable[Iterable[str]]]
) -> None:
    with open_output(str(path)) as file:
        for rows in blocks(length, LINES_PER_WRITE):
            lines = map(" ".join, zip(*columns(rows), strict=True))
            file.write("\n".join(lines).encode() + b"\n")


def _write_archive(path: Path, prefix: str, chunks: Iterable[Floats]) -> None:
    named = (Vectors(_ids(prefix, np.r_[rows]), chunk) for rows, chunk in numbered(chunks))
    write_vectors(str(path), named)


def _ids(prefix: str, numbers: Ints) -> list[str]:
    # Of one width, so that every file is sorted as Kaldi wants it.
    return [f"{prefix}-{number:08d}" for number in numbers.tolist()]
