"""Checks on outputs, before any work: slips that would lose a result or a user's file."""

import os
from enum import StrEnum

from daadapt.errors import DaadaptError
from daadapt.io.streams.files import Name, is_plain_output, keeping_inputs
from daadapt.io.streams.specifiers import Source, parse_target


class Output(StrEnum):
    """What an output will hold. It may replace only a file that holds the same."""

    MODEL = "a model"
    VECTORS = "vectors"
    SCORES = "scores"
    TRIALS = "trials"
    LABELS = "labels"
    VALUES = "a number for each utterance"
    DENDROGRAM = "a dendrogram"
    CALIBRATION = "a calibration"
    IMAGE = "an image"


def check_outputs(*outputs: tuple[Name | None, Output]) -> None:
    """Fails if an output cannot be written, is named twice, or is a file of another kind."""
    named = [(parse_target(name).name, kind) for name, kind in outputs if name]
    paths = [os.path.realpath(name) for name, _ in named]
    for (name, kind), path in zip(named, paths, strict=True):
        folder = os.path.dirname(path)
        if is_plain_output(name) and not os.access(folder, os.W_OK):
            raise DaadaptError(f"cannot write {name}: the folder {folder} is missing or read-only")
        if paths.count(path) > 1:
            raise DaadaptError(f"{name} is named for two outputs; give each its own file")
        if os.path.isfile(name) and (held := _held_in(name)) not in (None, kind):
            raise DaadaptError(
                f"{name} holds {held}, which would be lost; the output comes last, and is {kind}"
            )


def _held_in(name: str) -> Output | None:
    from daadapt.io.identify import Kind, identify

    try:
        with keeping_inputs():
            kind = identify(Source(name))
    except (DaadaptError, OSError):
        return None
    return {
        Kind.VECTORS: Output.VECTORS,
        Kind.MODEL: Output.MODEL,
        Kind.KALDI_PLDA: Output.MODEL,
        Kind.SCORES: Output.SCORES,
        Kind.KEY: Output.TRIALS,
        Kind.TRIALS: Output.TRIALS,
        Kind.DENDROGRAM: Output.DENDROGRAM,
        Kind.CALIBRATION: Output.CALIBRATION,
    }.get(kind)
