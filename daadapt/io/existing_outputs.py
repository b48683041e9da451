"""What a file holds that an output would replace."""

import re
from collections.abc import Collection

from daadapt.errors import DaadaptError
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.identify import Kind, archive_kinds, hdf5_kind, kind_by_signature
from daadapt.io.kaldi.containers import is_archive
from daadapt.io.outputs import Output
from daadapt.io.streams.files import open_file
from daadapt.io.streams.scanner import HEAD_BYTES, Scanner
from daadapt.io.streams.signatures import unread_format
from daadapt.io.streams.specifiers import Source
from daadapt.io.vector_forms import starts_like_vectors

_OUTPUT_OF_KIND = {
    Kind.MODEL: Output.MODEL,
    Kind.KALDI_PLDA: Output.MODEL,
    Kind.PYANNOTE_PART: Output.MODEL,
    Kind.ARRAY: Output.ARRAY,
    Kind.VECTORS: Output.VECTORS,
    Kind.SCORES: Output.SCORES,
    Kind.SCORE_MATRIX: Output.SCORES,
    Kind.KALDI_MATRICES: Output.SCORES,
    Kind.TRIALS: Output.TRIALS,
    Kind.DENDROGRAM: Output.DENDROGRAM,
    Kind.CALIBRATION: Output.CALIBRATION,
    Kind.IMAGE: Output.IMAGE,
}
_TEXT_BYTES_SEEN = 1 << 18
_OUR_HDF5_LABEL = re.compile(rb"daadapt-(model|vectors|scores|dendrogram)")
_OUR_VECTOR_HEADINGS = re.compile(rb"id[,\t]v1\b")
_CONTROL_CHARACTER = re.compile(rb"[\0-\x08\x0e-\x1f]")
_PLACEHOLDER = re.compile(rb"[A-Za-z ]+|\w+")
_INTEGER = re.compile(rb"[-+]?\d+(\.0*)?")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_LABEL = re.compile(rb"(non)?target|tgt|imp|true|false|same|different|(0|-?1)(\.0*)?", re.I)
_NUMBERED_LINE = re.compile(rb"\S+ \d+\n")
_LABEL_LINES = re.compile(rb"(?:\S++ \S++\n)*+")
_LABEL_BYTES_SEEN = 1 << 28
_OFFSET = re.compile(rb".*:\d+")


def held_in(name: str) -> list[str]:
    """What a file may hold, the likeliest first, by its start. Empty if nothing worth keeping."""
    try:
        with open_file(name) as file:
            scanner = Scanner(file, name)
            if hdf5.is_hdf5(scanner):
                kinds = [_hdf5_kind(scanner)]
            elif kind := kind_by_signature(scanner):
                kinds = [kind]
            elif foreign := unread_format(scanner):
                return [foreign]
            elif is_archive(scanner):
                kinds = archive_kinds(scanner, Source(name, "ark"))
            elif starts_like_vectors(scanner) or scanner.match(_OUR_VECTOR_HEADINGS):
                return [Output.VECTORS]
            elif scanner.match(_NUMBERED_LINE) and holds_cluster_labels(name):
                return [Output.LABELS, Output.SPEAKERS, *_held_in_text(scanner.peek(1 << 18))]
            else:
                return _held_in_text(scanner.peek(_TEXT_BYTES_SEEN))
    except DaadaptError:
        return ["data that cannot be read"]
    return [_OUTPUT_OF_KIND.get(kind, f"other data ({kind})") for kind in kinds]


def holds_cluster_labels(name: str, speakers: Collection[str] = ()) -> bool:
    """Whether each line is `id label`, with these speakers or else numbers from 1 without a gap."""
    with open_file(name) as file:
        data = file.read(_LABEL_BYTES_SEEN)
    if not _LABEL_LINES.fullmatch(data):
        return False
    labels = {label.decode(errors="replace") for label in set(data.split()[1::2])}
    return labels.difference(speakers) <= set(map(str, range(1, len(labels) + 1)))


def _hdf5_kind(scanner: Scanner) -> Kind:
    # Our label can be found in a file that is too damaged, or too new, to be opened.
    if label := _OUR_HDF5_LABEL.search(scanner.peek(HEAD_BYTES)):
        return Kind(label[1].decode())
    with hdf5.read_hdf5(scanner) as reader:
        return hdf5_kind(reader)


def _held_in_text(head: bytes) -> list[str]:
    """A table counts as one of our kinds only in the columns that we write."""
    if _CONTROL_CHARACTER.search(head):
        return ["another program's data"]
    lines = head.splitlines()[: -1 if len(head) == _TEXT_BYTES_SEEN else None]
    rows = [row for line in lines if (row := line.split())]
    if not rows:
        return ["a very long line"] if head.strip() else []
    widths, lasts = {len(row) for row in rows}, [row[-1] for row in rows]
    if min(widths) > 1 and all(map(_OFFSET.fullmatch, lasts)):
        return [Output.INDEX]
    if widths == {1} and all(map(_NUMBER.fullmatch, lasts)) and b"." in head:
        return [Output.SCORES]  # without ids
    if widths == {3}:
        firsts = [row[0] for row in rows]
        if all(map(_LABEL.fullmatch, lasts)):
            is_self_scores = all(row[0] == row[1] for row in rows)
            return [Output.TRIALS, Output.SCORES] if is_self_scores else [Output.TRIALS]
        if all(map(_NUMBER.fullmatch, lasts)) and not all(map(_INTEGER.fullmatch, lasts)):
            return [Output.SCORES]
        if all(map(_LABEL.fullmatch, firsts)):
            return [Output.TRIALS]
    if len(set(lines)) == 1 and _PLACEHOLDER.fullmatch(lines[0]):
        return []
    if widths == {2}:
        return _held_in_pairs([row[0] for row in rows], lasts)
    return ["text of another kind"]


def _held_in_pairs(firsts: list[bytes], seconds: list[bytes]) -> list[str]:
    each_once = len(set(firsts)) == len(firsts)
    if not all(map(_NUMBER.fullmatch, seconds)):
        if any(second.endswith((b"|", b".npy")) for second in seconds):
            return ["a list of files or commands"]
        # Speakers recur and are no utterances; a list of trials repeats its first ids.
        speakers = set(seconds)
        is_utt2spk = each_once and len(speakers) < len(seconds) and speakers.isdisjoint(firsts)
        return [Output.SPEAKERS if is_utt2spk else Output.TRIALS]
    held: list[str] = []
    if all(second.isdigit() for second in seconds):
        is_row_pairs = not each_once and all(first.isdigit() for first in firsts)
        held.append(Output.TRIALS if is_row_pairs else Output.SPEAKERS)
    if each_once and all(0 <= float(second) <= 1 for second in seconds):
        held.append(Output.VALUES)
    return held or ["a table of numbers"]
