"""What every set of vectors must satisfy, whatever file it comes from."""

from collections.abc import Iterable, Iterator

from daadapt.errors import DaadaptError
from daadapt.inputs import unusable_row
from daadapt.io.kaldi.archives import Run


def checked(parts: Iterable[tuple[object, Iterable[Run]]], dim: int | None = None) -> Iterator[Run]:
    """The runs of each source in turn, as one set.

    Refuses an empty source, repeated ids, and vectors that are ragged, zero or not finite.
    """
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
            if found := unusable_row(rows):
                raise DaadaptError(
                    f"{source}: the vector {ids[found[0]]!r} {found[1]}; extract it again, or "
                    "leave it out"
                )
            expected = len(distinct) + len(ids)
            its_ids += ids
            distinct.update(ids)
            if len(distinct) < expected:
                _refuse_repeat(ids_by_source)
            yield ids, rows
        if not its_ids:
            raise DaadaptError(f"{source} holds no vectors; check the step that made it")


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
