"""Checks on outputs, before any work: an output never replaces a file of another kind."""

import glob
import os
import re
from contextlib import closing, suppress
from enum import StrEnum

from daadapt.errors import DaadaptError
from daadapt.io.streams.files import Name, check_writable, is_file_output, keeping_inputs
from daadapt.io.streams.specifiers import Source, Sources, parse_sources, parse_target


class Output(StrEnum):
    """What an output will hold."""

    MODEL = "a model"
    ARRAY = "a mean or a transform"
    VECTORS = "vectors"
    SCORES = "scores"
    INDEX = "an scp file's lines"
    TRIALS = "trials"
    LABELS = "labels"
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
        if not (is_file_output(name) and os.path.exists(name)):
            continue
        from daadapt.io.existing_outputs import held_in  # which loads every format's reader

        if (held := held_in(name)) and kind not in held:
            is_key_slip = held[0] is Output.TRIALS and kind is Output.CALIBRATION
            raise DaadaptError(
                f"{name} holds {held[0]}, which would be replaced by {kind}; "
                + ("a key goes after --key. " if is_key_slip else "check the arguments. ")
                + "The output comes last; if this one is meant, remove the file first"
            )


def check_vector_output(sources: Sources, output: Name) -> None:
    """Also keeps the last match of `xvector.*.ark` from being taken for the output.

    Its kind allows that. But unlike an earlier output, it starts with another utterance.
    """
    check_outputs((output, Output.VECTORS))
    inputs, name = parse_sources(sources), parse_target(output).name
    if not (is_file_output(name) and os.path.exists(name)):
        return
    paths = [os.path.abspath(source.name) for source in (*inputs, Source(name))]
    if not _are_parts_of_one_set(paths):
        return
    if (held := _first_id(Source(name))) and held != _first_id(inputs[0]):
        raise DaadaptError(
            f"{name} holds other utterances than {inputs[0]}, which would be lost. The output "
            "comes last; if this one is meant, remove the file first"
        )


def _are_parts_of_one_set(paths: list[str]) -> bool:
    """Whether the last two differ only in numbers, or one pattern names just these files."""
    if re.sub(r"\d+", "0", paths[-2]) == re.sub(r"\d+", "0", paths[-1]):
        return True
    start = os.path.commonprefix(paths)  # noqa: RUF071
    end = os.path.commonprefix([path[::-1] for path in paths])[::-1]  # noqa: RUF071
    if "." not in end or (len(paths) == 2 and start.endswith("/") and "/" not in end):
        return False  # in.ark and out.ark are more likely a rerun than all that *.ark matches
    matches = glob.glob(f"{glob.escape(start)}*{glob.escape(end)}")
    return set(matches) == set(paths)


def _first_id(source: Source) -> str | None:
    from daadapt.io.vectors import read_chunks

    with keeping_inputs(), suppress(DaadaptError), closing(read_chunks(source)) as chunks:
        return next(chunks).ids[0]
    return None
