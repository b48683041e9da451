"""Checks on outputs, before any work: an output never replaces a file of another kind."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from enum import StrEnum

import numpy as np

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.io.formats import SCP, TABLE, Kind, format_of, table_kind
from daadapt.io.streams.files import (
    Name,
    check_writable,
    is_file_output,
    open_file,
    protecting_inputs,
)
from daadapt.io.streams.scanner import HEAD_BYTES, Scanner
from daadapt.io.streams.specifiers import Source, parse_target
from daadapt.io.text import words
from daadapt.io.text.heads import peek_head
from daadapt.io.vectors import Vectors, read_chunks
from daadapt.threads import parallel_map


class Output(StrEnum):
    """What an output will hold."""

    MODEL = "a model"
    ARRAY = "a mean or a transform"
    VECTORS = "vectors"
    SCORES = "scores"
    INDEX = "an scp file's lines"
    TRIALS = "trials"
    LABELS = "cluster labels"
    SPEAKERS = "speaker labels"
    VALUES = "a probability for each utterance"
    NAMES = "the names that identify gave"
    JUNK = "a list of junk vectors"
    DENDROGRAM = "a dendrogram"
    CALIBRATION = "a calibration"
    IMAGE = "an image"


_OUTPUT_OF_KIND = {
    Kind.MODEL: Output.MODEL,
    Kind.KALDI_PLDA: Output.MODEL,
    Kind.PYANNOTE_PART: Output.MODEL,
    Kind.ARRAY: Output.ARRAY,
    Kind.VECTORS: Output.VECTORS,
    Kind.SCORES: Output.SCORES,
    Kind.SCORE_MATRIX: Output.SCORES,
    Kind.KALDI_MATRICES: Output.SCORES,
    Kind.KEY: Output.TRIALS,
    Kind.TRIALS: Output.TRIALS,
    Kind.DENDROGRAM: Output.DENDROGRAM,
    Kind.CALIBRATION: Output.CALIBRATION,
    Kind.IMAGE: Output.IMAGE,
}
_INDEX_LINE = re.compile(rb"\S+ .+:\d+\n")
_LABEL_LINES = re.compile(rb"(?:\S++ \S++\n)*+")
_LABEL_BYTES_SEEN = 1 << 28
_JUNK_LINES = re.compile(rb"(?:\S++ junk\n)++")
# The output of `identify` has the columns of a score list. It is surely no score list if a line has
# `unknown`, or repeats its name and score as the first candidate of --top.
_NAME_LINES = re.compile(rb"(?:\S++(?: (?!-?\d+\.\d{6} )\S++ (?:-?\d++\.\d{6}|-inf))++\n)++")
_SURE_NAME_LINE = re.compile(rb"^\S++ (?:unknown \S++|(\S++ \S++) \1)\s", re.MULTILINE)


def check_outputs(*outputs: tuple[Name | None, Output]) -> None:
    """Fails if an output cannot be written, is named twice, or is a file of another kind."""
    targets = [(parse_target(name), kind) for name, kind in outputs if name]
    named = [(target.name, kind) for target, kind in targets]
    named += [(target.index, Output.INDEX) for target, _ in targets if target.index]
    paths = [os.path.realpath(name) for name, _ in named]
    for (name, kind), path in zip(named, paths, strict=True):
        if paths.count(path) > 1 and path != os.devnull:
            raise DaadaptError(f"{name} is named for two outputs; give each its own file")
        check_writable(name)
        if _exists(name) and (held := _held_in(name)) and kind not in held:
            forgot_key_option = held[0] is Output.TRIALS and kind is Output.CALIBRATION
            raise DaadaptError(
                f"{name} holds {held[0]}, which would be replaced by {kind}; "
                + ("a key goes after --key. " if forgot_key_option else "check the arguments. ")
                + "The output comes last; if this one is meant, remove the file first"
            )


def check_label_output(output: Name, speakers: Collection[str]) -> None:
    """Fails if `output` holds labels other than cluster numbers and these speakers' names."""
    name = parse_target(output).name
    if _exists(name) and not _holds_cluster_labels(name, speakers):
        raise DaadaptError(
            f"{name} holds labels that no clustering wrote, which would be lost; name another "
            "output, or remove the file first"
        )


def check_names_output(output: Name, speakers: Collection[str]) -> None:
    """A table that could be scores is replaced only if it names none but these speakers."""
    name = parse_target(output).name
    if not _exists(name):
        return
    with open_file(name) as file:
        data = file.read(_LABEL_BYTES_SEEN)
    if not data.strip() or _SURE_NAME_LINE.search(data):
        return
    fields = data.decode(errors="replace").split()
    if len(set(fields[::3])) < len(fields[::3]) or not set(fields[1::3]).issubset(speakers):
        raise DaadaptError(
            f"{name} holds scores, or the names of other speakers, which would be lost; name "
            "another output, or remove the file first"
        )


def sparing_inputs(
    output: Name, chunks: Iterator[Vectors], change: Callable[[Floats], Floats] | None = None
) -> Iterator[Vectors]:
    """The chunks after any `change`, for a verb whose inputs and output are all vectors.

    If the output was forgotten, the last input stands in its place. So vectors of the input's
    dimension are replaced only by a rerun, which starts with the same vector.
    """
    target, old = parse_target(output), None
    if _exists(target.name) and not target.index:
        held = read_chunks(Source(target.name))
        with protecting_inputs(), suppress(DaadaptError), closing(held):
            old = next(held).values[0]
    # Reading and writing go on while threads change the chunks in between.
    changed = (
        parallel_map(lambda chunk: (chunk, change(chunk.values)), chunks)
        if change
        else ((chunk, chunk.values) for chunk in chunks)
    )
    for chunk, values in changed:
        if old is not None and len(old) == chunk.values.shape[1]:
            is_rerun = len(old) == values.shape[1] and np.allclose(old, values[0], 1e-4, 1e-6)
            if not is_rerun:
                raise DaadaptError(
                    f"{target.name} holds other vectors, which would be lost. The output comes "
                    "last; if this one is meant, remove the file first"
                )
        old = None
        yield Vectors(chunk.ids, values)


def _exists(name: str) -> bool:
    return is_file_output(name) and os.path.exists(name)


def _held_in(name: str) -> list[str]:
    """What a file may hold, the likeliest first, by its start. Nothing, if it is blank."""
    try:
        with open_file(name) as file:
            scanner, source = Scanner(file, name), Source(name)
            if len(start := scanner.peek(HEAD_BYTES)) < HEAD_BYTES and not start.strip():
                return []
            lines = bytes(start[: start.rfind(b"\n") + 1])
            if _JUNK_LINES.fullmatch(lines):
                return [Output.JUNK]
            if not _NAME_LINES.fullmatch(lines):
                return _held_by_format(scanner, source)
            if _SURE_NAME_LINE.search(lines):
                return [Output.NAMES]
            return [*_held_by_format(scanner, source), Output.NAMES]
    except DaadaptError:
        return ["data that cannot be read"]


def _held_by_format(scanner: Scanner, source: Source) -> list[str]:
    found = format_of(scanner, source)
    if found in (SCP, TABLE) and scanner.match(_INDEX_LINE):
        return [Output.INDEX]
    if found is SCP:
        return ["a list of files or commands"]
    if found is TABLE:
        return _held_in_table(scanner)
    if found.remedy:
        return [found.name]
    kinds = found.kinds(scanner, source)
    return [_OUTPUT_OF_KIND.get(kind, f"other data ({kind})") for kind in kinds]


def _held_in_table(scanner: Scanner) -> list[str]:
    """A list counts as one of our outputs only in the columns that we write."""
    head = peek_head(scanner)
    kind, widths = table_kind(head), set(map(len, head.sample))
    if kind is Kind.VECTORS:
        return [Output.VECTORS]
    if widths == {1} and not head.header and all(map(words.is_number, head.cells[0])):
        return [Output.SCORES if "." in "".join(head.cells[0]) else "a list of numbers"]
    if head.header or head.delimiter in ",;" or widths not in ({2}, {3}):
        return ["text of another kind"]
    if widths == {2}:
        return _held_in_pairs(scanner.name, *head.cells)
    if kind is Kind.KEY:
        is_self_scores = head.cells[0] == head.cells[1]  # cosines of 1
        return [Output.TRIALS, Output.SCORES] if is_self_scores else [Output.TRIALS]
    lasts = head.cells[2]
    is_ours = all(map(words.is_number, lasts)) and not all(map(str.isdigit, lasts))
    return [Output.SCORES if kind is Kind.SCORES and is_ours else "text of another kind"]


def _held_in_pairs(name: str, firsts: tuple[str, ...], seconds: tuple[str, ...]) -> list[str]:
    each_once = len(set(firsts)) == len(firsts)
    if not all(map(words.is_number, seconds)):
        # Speakers recur and are no utterances; a list of trials repeats its first ids.
        speakers = set(seconds)
        is_utt2spk = each_once and len(speakers) < len(seconds) and speakers.isdisjoint(firsts)
        return [Output.SPEAKERS if is_utt2spk else Output.TRIALS]
    held: list[str] = []
    if all(map(str.isdigit, seconds)):
        if not each_once and all(map(str.isdigit, firsts)):
            return [Output.TRIALS]
        held += [Output.LABELS] if _holds_cluster_labels(name) else []
        held.append(Output.SPEAKERS)
    if each_once and all(0 <= (words.finite_number(one, False) or 0) <= 1 for one in seconds):
        held.append(Output.VALUES)
    return held or ["a table of numbers"]


def _holds_cluster_labels(name: str, speakers: Collection[str] = ()) -> bool:
    """Whether each line is `id label`, with these speakers or else numbers from 1 without a gap."""
    with open_file(name) as file:
        data = file.read(_LABEL_BYTES_SEEN)
    if not _LABEL_LINES.fullmatch(data):
        return False
    labels = {label.decode(errors="replace") for label in set(data.split()[1::2])}
    return labels.difference(speakers) <= set(map(str, range(1, len(labels) + 1)))
