"""Changing a file's format: which reader and which writer each kind of input needs."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from daadapt.backend.model import Model
from daadapt.errors import DaadaptError
from daadapt.io.exports import export_to_kaldi, export_to_pyannote
from daadapt.io.foreign import layouts
from daadapt.io.foreign.folders import read_folder
from daadapt.io.foreign.models import import_model
from daadapt.io.identify import Kind
from daadapt.io.kaldi.posteriors import read_mean_posteriors
from daadapt.io.models import read_model, write_model
from daadapt.io.outputs import Output, check_outputs, sparing_inputs
from daadapt.io.streams.files import names_folder
from daadapt.io.streams.specifiers import Source, Target, parse_target
from daadapt.io.text.roles import Naming
from daadapt.io.trials import read_key, read_trials, write_trial_list
from daadapt.io.vectors import Vectors, joined, read_chunks, write_vectors


def target_and_layout(
    name: str, layout: str | None, binary: bool | None
) -> tuple[Target, str | None]:
    """The layout is a choice of --format, or None if neither the options nor the name choose."""
    target = parse_target(name)
    says_kaldi = target.archive or target.text
    if not layout and (target.hdf5 or says_kaldi or binary is not None):
        layout = "hdf5" if target.hdf5 else "kaldi"
    is_hdf5 = layout in ("hdf5", *layouts.LAYOUTS)
    if layout != "kaldi" and binary is not None:
        raise DaadaptError(f"--binary does not apply to the format {layout}")
    if (is_hdf5 and says_kaldi) or (target.hdf5 and not is_hdf5) or (target.form and layout):
        raise DaadaptError(f"the name '{name}' contradicts the format {layout}; change one")
    return replace(target, hdf5=is_hdf5, text=target.text if binary is None else not binary), layout


def convert_vectors(
    sources: Sequence[Source], kind: Kind, target: Target, layout: str | None, skip_bad: bool
) -> None:
    check_outputs((target, Output.VECTORS))
    chunks: Iterator[Vectors] = (
        map(read_mean_posteriors, sources)
        if kind is Kind.POSTERIORS
        else read_chunks(sources, skip_bad=skip_bad)
    )
    if any(Path(source).suffix == Path(target).suffix for source in sources):
        chunks = sparing_inputs(target, chunks)
    if layout in layouts.LAYOUTS:
        layouts.VECTOR_WRITERS[layout](target.name, joined(list(chunks)))
    else:
        write_vectors(target, chunks)


def convert_trials(
    source: Source, kind: Kind, target: Target, layout: str | None, columns: Sequence[Naming] = ()
) -> None:
    check_outputs((target, Output.TRIALS))
    if kind is Kind.KEY:
        trials, is_target = read_key(source, columns)
    else:
        trials, is_target = read_trials(source, columns), None
    if target.hdf5:
        layouts.write_trial_mask(target.name, trials, is_target, layout)
    else:
        write_trial_list(target, trials, is_target)


def read_any_model(source: Source, mean: str | None = None, transform: str | None = None) -> Model:
    if not os.path.isdir(source):
        return import_model(source, read_model, mean, transform)
    if mean or transform:
        raise DaadaptError(f"the folder {source} brings its own files; drop --mean and --transform")
    return read_folder(source, read_model)


def convert_model(model: Model, kind: Kind, target: Target, layout: str | None) -> str | None:
    """Returns the Kaldi command that scores alike, if the output is Kaldi's and has a path."""
    if layout in layouts.LAYOUTS or not target.plain:
        raise DaadaptError(
            "a model can be written only as hdf5, kaldi or pyannote, to a name without ark:"
        )
    if layout is None:
        layout = "kaldi" if kind is Kind.MODEL or names_folder(target.name) else "hdf5"
    if layout == "kaldi":
        return export_to_kaldi(target.name, model, text=target.text)
    if layout == "pyannote":
        export_to_pyannote(target.name, model)
    else:
        check_outputs((target, Output.MODEL))
        write_model(target.name, model)
    return None
