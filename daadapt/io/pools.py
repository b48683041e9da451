"""Reading a pool for `adapt`, with the tables that say what is known of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.io.labels import groups_for, labels_for, read_labels
from daadapt.io.streams.specifiers import Sources, parse_source
from daadapt.io.vectors import VectorStream, read_vectors

if TYPE_CHECKING:
    from daadapt.adapt.thinning import Thinned

TABLES = ("labels", "same_speaker", "domains")


@dataclass(frozen=True, eq=False)
class PoolInput:
    vectors: Floats | Thinned
    ids: list[str]  # none if the pool was streamed
    options: dict[str, Any]  # of `Backend.adapt`
    speaker_of: dict[str, str]


def read_pool(
    sources: Sources, model: Model, options: Mapping[str, Any], may_stream: bool
) -> PoolInput:
    """`options` name the tables' files. Without tables, a huge pool streams if it `may_stream`."""
    options = dict(options)
    if may_stream and options.keys().isdisjoint(TABLES):
        from daadapt.adapt.thinning import thinned

        with VectorStream(sources, dim=model.input_dim) as stream:
            pool = thinned(model, lambda: (chunk.values for chunk in stream))
        return PoolInput(pool, [], options, {})

    data = read_vectors(sources, dim=model.input_dim)
    speaker_of: dict[str, str] = {}
    if name := options.get("labels"):
        table = parse_source(name).kept()
        options["labels"], speaker_of = labels_for(table, data.ids), read_labels(table, data.ids)
    for option in "same_speaker", "domains":
        if name := options.get(option):
            options[option] = groups_for(name, data.ids, any_case=option == "domains")[0]
    return PoolInput(data.values, data.ids, options, speaker_of)
