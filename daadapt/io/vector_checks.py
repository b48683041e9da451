"""What every set of vectors must satisfy, whatever file it comes from."""

from collections.abc import Iterable, Iterator

from daadapt.errors import DaadaptError
from daadapt.inputs import unusable_row
from daadapt.io.kaldi.archives import Run


def checked(runs: Iterable[Run], source: object, dim: int | None = None) -> Iterator[Run]:
    """Refuses an empty set, repeated ids, and vectors that are ragged, zero or not finite."""
    rule = (
        f"the model takes {dim}; use vectors from the model's extractor, and for a Kaldi model "
        "apply its transform first, or join the two with `daadapt convert`"
    )
    all_ids: list[str] = []
    distinct: set[str] = set()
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
                f"{source}: the vector {ids[found[0]]!r} {found[1]}; extract it again, or leave "
                "it out"
            )
        all_ids += ids
        distinct.update(ids)
        if len(distinct) < len(all_ids):
            check_distinct(all_ids, source)
        yield ids, rows
    if not all_ids:
        raise DaadaptError(f"{source} holds no vectors; check the step that made it")


def check_distinct(ids: Iterable[str], source: object) -> None:
    seen = set()
    for name in ids:
        if name in seen:
            raise DaadaptError(f"{source}: duplicate id {name!r}; give each entry its own id")
        seen.add(name)
