"""Checks on outputs, before any work: an output never replaces a file of another kind."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from enum import StrEnum
from typing import TYPE_CHECKING

from daadapt.errors import DaadaptError
from daadapt.io.streams.files import Name, check_writable, is_file_output, keeping_inputs
from daadapt.io.streams.specifiers import Source, parse_target

if TYPE_CHECKING:
    from daadapt.arrays import Floats
    from daadapt.io.vectors import Vectors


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
    DENDROGRAM = "a dendrogram"
    CALIBRATION = "a calibration"
    IMAGE = "an image"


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
        if not _exists(name):
            continue
        from daadapt.io.existing_outputs import held_in  # which loads every format's reader

        if (held := held_in(name)) and kind not in held:
            is_key_slip = held[0] is Output.TRIALS and kind is Output.CALIBRATION
            raise DaadaptError(
                f"{name} holds {held[0]}, which would be replaced by {kind}; "
                + ("a key goes after --key. " if is_key_slip else "check the arguments. ")
                + "The output comes last; if this one is meant, remove the file first"
            )


def check_label_output(output: Name, speakers: Collection[str]) -> None:
    """For labels that are cluster numbers or these speakers' names. True labels are kept."""
    from daadapt.io.existing_outputs import holds_cluster_labels

    name = parse_target(output).name
    if _exists(name) and not holds_cluster_labels(name, speakers):
        raise DaadaptError(
            f"{name} holds labels that no clustering wrote, which would be lost; name another "
            "output, or remove the file first"
        )


def sparing_inputs(
    output: Name, chunks: Iterator["Vectors"], change: Callable[["Floats"], "Floats"] | None = None
) -> Iterator["Vectors"]:
    """The chunks after any `change`, for a verb whose inputs and output are all vectors.

    If the output was forgotten, the last input stands in its place. So vectors of the input's
    dimension are replaced only by a rerun, which starts with the same vector.
    """
    import numpy as np

    from daadapt.io.vectors import Vectors, read_chunks
    from daadapt.threads import parallel_map

    target, old = parse_target(output), None
    if _exists(target.name) and not target.index:
        held = read_chunks(Source(target.name))
        with keeping_inputs(), suppress(DaadaptError), closing(held):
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
