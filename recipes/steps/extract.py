"""The three parts of extract.sh: plan the batches of audio, embed them, and join the results.

A batch's result is named by a digest of the model and of its audio. So a rerun, with any number of
jobs, repeats only the batches that were not finished or have changed.
"""

import hashlib
import json
import logging
import os
from collections.abc import Collection, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from audio_lists import Recording, Segment, recordings_in

from daadapt.cli.verb import Verb
from daadapt.errors import DaadaptError
from daadapt.io.ids import samples
from daadapt.io.labels import read_labels, read_values, write_labels, write_values
from daadapt.io.streams.files import open_output
from daadapt.io.trials import read_key, write_trial_list
from daadapt.io.vectors import Vectors, write_vectors
from daadapt.progress import progress

if TYPE_CHECKING:
    from embedding import Utterance

log = logging.getLogger("daadapt.extract")

UTTERANCES_PER_BATCH = 25
FOLDER = click.Path(path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command(cls=Verb)
@click.argument("model")
@click.argument("data", type=FOLDER)
@click.argument("out", type=FOLDER)
@click.option("--allow-scp-commands", type=bool, default=False)
def plan(model: str, data: Path, out: Path, allow_scp_commands: bool) -> None:
    """Write OUT/batches/plan. It keeps its time if there is nothing to do."""
    if not (find_spec("sherpa_onnx") and find_spec("soundfile")):
        raise DaadaptError("audio needs an extra; in daadapt's checkout, pip install '.[audio]'")
    lines, results = [], set()
    for batch in _batches(recordings_in(data, allow_scp_commands)):
        versions = [_version(file) for file in (model, *(one.place for one in batch))]
        digest = hashlib.sha256(json.dumps([batch, versions]).encode()).hexdigest()[:24]
        lines.append(json.dumps([f"{digest}.npz", batch]) + "\n")
        results.add(out / "batches" / f"{digest}.npz")
    path, text = out / "batches/plan", "".join(lines).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    if not (all(map(Path.exists, {path, *results})) and path.read_bytes() == text):
        with open_output(path) as file:
            file.write(text)


@main.command(cls=Verb)
@click.argument("model")
@click.argument("out", type=FOLDER)
@click.argument("job", type=int)
@click.argument("num_jobs", type=int)
def embed(model: str, out: Path, job: int, num_jobs: int) -> None:
    """Embed this job's share of the planned batches."""
    from embedding import Extractor

    extractor, share = Extractor(model), list(_planned(out))[job - 1 :: num_jobs]
    with progress("extracting", len(share)) as advance:
        for result, batch in share:
            if not result.exists():
                _save(
                    result, [one for recording in batch for one in extractor.utterances(recording)]
                )
            advance(1)


@main.command(cls=Verb)
@click.argument("data", type=FOLDER)
@click.argument("out", type=FOLDER)
def join(data: Path, out: Path) -> None:
    """Write the vectors and their tables to OUT."""
    results = [result for result, _ in _planned(out)]
    ids, faults = _gathered(results, "ids"), dict(_gathered(results, "faults"))
    # If nothing could be read, the cause may lie outside the files, so the next run tries again.
    for unwanted in {*out.glob("batches/*.npz")} - {*(results if ids else [])}:
        unwanted.unlink()
    if not ids:
        name, fault = faults.popitem()
        raise DaadaptError(f"none of the audio in {data} is usable; {name!r}, for one, is {fault}")
    _report(faults, len(ids), out / "skipped")
    if several := sum(count > 1 for count in _gathered(results, "channels")):
        log.warning("%d utterances have several channels, and only the first was used", several)

    write_vectors(out / "vectors.ark", _vectors(results))
    write_values(out / "utt2dur", ids, np.array(_gathered(results, "seconds")))
    recordings = (recording for _, batch in _planned(out) for recording in batch)
    recording_of = {one.utterance: name for name, _, segments in recordings for one in segments}
    _write_tables(data, out, recording_of, faults)
    log.info("wrote %d vectors to %s", len(ids), out / "vectors.ark")


def _batches(recordings: list[Recording]) -> Iterator[list[Recording]]:
    batch: list[Recording] = []
    for recording in recordings:
        batch.append(recording)
        if sum(len(one.segments) for one in batch) >= UTTERANCES_PER_BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _version(file: str) -> tuple[int, int] | None:
    return (os.path.getsize(file), os.stat(file).st_mtime_ns) if os.path.isfile(file) else None


def _planned(out: Path) -> Iterator[tuple[Path, list[Recording]]]:
    """Each batch's result file, and its recordings."""
    with open(out / "batches/plan") as lines:
        for result, batch in map(json.loads, lines):
            recordings = [
                Recording(name, place, [Segment(*fields) for fields in segments])
                for name, place, segments in batch
            ]
            yield out / "batches" / result, recordings


def _save(result: Path, utterances: list[Utterance]) -> None:
    kept, partial = [one for one in utterances if not one.fault], result.with_suffix(".partial.npz")
    np.savez(
        partial,
        ids=np.array([one.name for one in kept], str),
        vectors=np.array([one.vector for one in kept], np.float32),
        seconds=[one.seconds for one in kept],
        channels=[one.channels for one in kept],
        faults=np.array([(one.name, one.fault) for one in utterances if one.fault], str),
    )
    partial.replace(result)


def _gathered(results: list[Path], array: str) -> list[Any]:
    values = []
    for result in results:
        with np.load(result) as arrays:
            values += arrays[array].tolist()
    return values


def _vectors(results: list[Path]) -> Iterator[Vectors]:
    for result in results:
        with np.load(result) as arrays:
            if ids := arrays["ids"].tolist():
                yield Vectors(ids, arrays["vectors"])


def _report(faults: dict[str, str], num_kept: int, path: Path) -> None:
    write_labels(path, list(faults), list(faults.values()))
    by_kind: dict[str, list[str]] = {}
    for name, fault in faults.items():
        by_kind.setdefault(fault.partition(":")[0], []).append(name)
    for kind, names in by_kind.items():
        share = f"{len(names)} of {num_kept + len(faults)}"
        log.warning("left out %s utterances as %s: %s; see %s", share, kind, samples(names), path)


def _write_tables(
    data: Path, out: Path, recording_of: dict[str, str], left_out: Collection[str]
) -> None:
    """The folder's tables without the utterances that were left out, which verbs would refuse."""

    def write(name: str, table: dict[str, str]) -> None:
        kept = [utterance for utterance in table if utterance not in left_out]
        write_labels(out / name, kept, [table[utterance] for utterance in kept])

    def given(*names: str) -> Path | None:
        return next((data / name for name in names if (data / name).is_file()), None)

    for name in "utt2reco", "utt2spk", "trials":
        (out / name).unlink(missing_ok=True)
    if path := given("utt2reco"):
        write("utt2reco", read_values(path))
    elif given("segments"):
        write("utt2reco", recording_of)
    if path := given("utt2spk", "spk2utt"):
        write("utt2spk", read_labels(path, recording_of))
    if path := given("trials", "trials.gz"):
        trials, is_target = read_key(path)
        has_enrol = np.array([name not in left_out for name in trials.enrol_ids])[trials.enrol]
        has_test = np.array([name not in left_out for name in trials.test_ids])[trials.test]
        kept = has_enrol & has_test
        write_trial_list(out / "trials", trials.pairs(kept), is_target[kept])
        if lost := np.count_nonzero(~kept):
            log.warning("left out the %d of %d trials that need those utterances", lost, len(kept))


if __name__ == "__main__":
    main()
