"""What every set of vectors must satisfy, whatever file it comes from."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.inputs import unusable_row
from daadapt.io.kaldi.archives import Run
from daadapt.io.limits import MAX_ID_BYTES

log = logging.getLogger(__name__)

_MOST_NAMED = 20
# What people call the column or array of ids, the surest first.
_ID_NAMES = "id uttid utt utteranceid utterance key segmentid segment segset filename file"
_ID_NAMES += " filepath path wav name"
_NOT_IN_IDS = re.compile("[\0- \ud800-\udfff]")  # surrogates stand for bytes that are not UTF-8


def find_ids(headings: Sequence[str]) -> int | None:
    """Which of these columns or arrays holds ids, going by its name."""
    plain = [re.sub("[-_ ]", "", heading.lower()).removesuffix("s") for heading in headings]
    return next((plain.index(name) for name in _ID_NAMES.split() if name in plain), None)


def as_ids(names: list[str], source: object) -> list[str]:
    """File names or cells as ids. White space inside one becomes `_`, as it does in a table."""
    joined = "".join(names)
    if not joined.isascii() or (np.frombuffer(joined.encode(), np.uint8) <= ord(" ")).any():
        names = ["_".join(name.split()) for name in names]
    elif all(names) and max(map(len, names), default=0) <= MAX_ID_BYTES:
        return names
    for name in names:
        if not name or _NOT_IN_IDS.search(name) or len(name.encode()) > MAX_ID_BYTES:
            raise DaadaptError(
                f"{source}: the id {name[:60]!r} is not 1 to {MAX_ID_BYTES} bytes of UTF-8 text; "
                "rename it"
            )
    return names


def as_floats(values: Any, least: DTypeLike = np.float32) -> Floats:
    """Half and single precision as `least`, and all other numbers as float64."""
    single = values.dtype.kind == "f" and values.dtype.itemsize <= 4
    with np.errstate(all="ignore"):  # whoever uses the values checks that they are finite
        return np.asarray(values, least if single else np.float64)


def checked(
    parts: Iterable[tuple[object, Iterable[Run]]], dim: int | None = None, skip_bad: bool = False
) -> Iterator[Run]:
    """The runs of each source in turn, as one set.

    Refuses an empty source, repeated ids and mixed dimensions. Vectors that are zero or not finite
    are refused at the end, so that all can be named; `skip_bad` leaves them out instead.
    """
    faults: list[str] = []
    rule = (
        f"the model takes {dim}; use vectors from the model's extractor, and for a Kaldi model "
        "apply its transform first, or join the two with `daadapt convert`"
    )
    distinct: set[str] = set()
    ids_by_source: list[tuple[object, list[str]]] = []
    for source, runs in parts:
        its_ids: list[str] = []
        ids_by_source.append((source, its_ids))
        for ids, rows in runs:
            if not rows.size:
                raise DaadaptError(f"{source}: the vector {ids[0]!r} is empty; give embeddings")
            if not dim:
                dim = rows.shape[1]
                rule = f"{ids[0]!r} has {dim}; all vectors must come from one extractor"
            if rows.shape[1] != dim:
                raise DaadaptError(
                    f"{source}: the vector {ids[0]!r} has {rows.shape[1]} dimensions but {rule}"
                )
            expected = len(distinct) + len(ids)
            its_ids += ids
            distinct.update(ids)
            if len(distinct) < expected:
                _refuse_repeat(ids_by_source)
            if unusable_row(rows):
                ids, rows = _usable(ids, rows, source, faults)
            if ids and (skip_bad or not faults):
                yield ids, rows
        if not its_ids:
            raise DaadaptError(f"{source} holds no vectors; check the step that made it")
    if not faults:
        return
    listed = "; ".join(faults[:_MOST_NAMED]) + "; ..." * (len(faults) > _MOST_NAMED)
    if not skip_bad or len(faults) == len(distinct):
        raise DaadaptError(
            f"{listed}. In all, {len(faults):,} of the {len(distinct):,} vectors cannot be used; "
            "extract them again, or leave them out with `daadapt convert --skip-bad IN OUT`"
        )
    log.warning("left out %d of the %d vectors: %s", len(faults), len(distinct), "; ".join(faults))


def _usable(ids: list[str], rows: Floats, source: object, faults: list[str]) -> Run:
    """The run without its bad vectors, which are added to `faults`."""
    kept = []
    for index, name in enumerate(ids):
        if found := unusable_row(rows[index, None]):
            faults.append(f"{source}: the vector {name!r} {found[1]}")
        else:
            kept.append(index)
    return [ids[index] for index in kept], rows[kept]


def check_distinct(ids: Iterable[str], source: object) -> None:
    seen = set()
    for name in ids:
        if name in seen:
            raise DaadaptError(f"{source}: duplicate id {name!r}; give each entry its own id")
        seen.add(name)


def _refuse_repeat(ids_by_source: list[tuple[object, list[str]]]) -> None:
    source, ids = ids_by_source.pop()
    check_distinct(ids, source)
    latest = set(ids)
    for other, other_ids in ids_by_source:
        if shared := latest.intersection(other_ids):
            raise DaadaptError(
                f"{source}: duplicate id {min(shared)!r}, which {other} has too; name each file "
                "once, and give each entry its own id"
            )
