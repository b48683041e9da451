"""Changing a file's format: which reader and which writer each kind of input needs."""

import logging
import os
import re
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from daadapt.backend.kaldi_form import to_kaldi_form
from daadapt.backend.model import Model, ScoringMode
from daadapt.errors import DaadaptError
from daadapt.io.foreign import layouts
from daadapt.io.foreign.models import import_model
from daadapt.io.identify import SCORE_KINDS, Kind
from daadapt.io.kaldi import folders
from daadapt.io.kaldi.posteriors import read_mean_posteriors
from daadapt.io.models import ModelFormat, write_model
from daadapt.io.outputs import Output, check_outputs
from daadapt.io.score_conversion import convert_scores
from daadapt.io.streams.files import is_plain_output, keeping_inputs, open_output
from daadapt.io.streams.specifiers import Source, Target, parse_target
from daadapt.io.trials import read_key, read_trials, write_trial_list
from daadapt.io.vectors import joined, read_chunks, write_vectors

log = logging.getLogger(__name__)


def target_and_layout(
    name: str, layout: str | None, binary: bool | None
) -> tuple[Target, str | None]:
    """The layout is a choice of --format, or None if neither the options nor the name choose."""
    target = parse_target(name)
    says_kaldi = target.archive or target.text
    if not layout and (target.hdf5 or says_kaldi or binary is not None):
        layout = "hdf5" if target.hdf5 else "kaldi"
    is_hdf5 = layout not in (None, "kaldi")
    if is_hdf5 and binary is not None:
        raise DaadaptError("--binary does not apply to HDF5")
    if (is_hdf5 and says_kaldi) or (target.hdf5 and not is_hdf5):
        raise DaadaptError(f"the name '{name}' contradicts --format {layout}; change one")
    return replace(target, hdf5=is_hdf5, text=target.text if binary is None else not binary), layout


def convert_data(
    source: Source, kind: Kind, target: Target, layout: str | None, reco2utt: str | None = None
) -> None:
    """Vectors, scores, a key or trials. `source` must be rereadable."""
    if kind in SCORE_KINDS:
        check_outputs((target, Output.SCORES))
        convert_scores(source, target, layout, reco2utt)
    elif kind in (Kind.VECTORS, Kind.ARRAY, Kind.POSTERIORS):
        check_outputs((target, Output.VECTORS))
        check_not_next_part(source, target)
        chunks = [read_mean_posteriors(source)] if kind is Kind.POSTERIORS else read_chunks(source)
        if layout in layouts.LAYOUTS:
            layouts.VECTOR_WRITERS[layout](target.name, joined(list(chunks)))
        else:
            write_vectors(target, chunks)
    elif kind in (Kind.KEY, Kind.TRIALS):
        check_outputs((target, Output.TRIALS))
        trials, is_target = read_key(source) if kind is Kind.KEY else (read_trials(source), None)
        if target.hdf5:
            layouts.write_trial_mask(target.name, trials, is_target, layout)
        else:
            write_trial_list(target, trials, is_target)
    elif kind is Kind.VBX_TRANSFORM:
        raise DaadaptError(f"{source} is VBx's transform; give it as --transform, with its plda")
    else:
        raise DaadaptError(
            f"{source} ({kind}) is not vectors, scores, a key or a model; see `daadapt info`, "
            "or say what it is with --kind"
        )


def check_not_next_part(source: Source, target: Target) -> None:
    """Keeps the last of `xvector.*.ark` from being taken for the output, which its kind allows.

    Its name differs from the input's only in numbers, and unlike an earlier output it starts with
    another utterance.
    """
    names = os.path.abspath(source.name), os.path.abspath(target.name)
    if len({re.sub(r"\d+", "0", name) for name in names}) > 1 or not os.path.isfile(target.name):
        return
    if os.path.getsize(target.name) and _first_id(source) != _first_id(Source(names[1])):
        raise DaadaptError(
            f"{target.name} holds other utterances than {source}, which would be lost; the output "
            "comes last. If this one is meant, remove the file first"
        )


def _first_id(source: Source) -> str | None:
    with keeping_inputs(), suppress(DaadaptError), closing(read_chunks(source)) as chunks:
        return next(chunks).ids[0]
    return None


def import_any_model(source: Source, mean: str | None, transform: str | None) -> Model:
    if not os.path.isdir(source):
        return import_model(source, mean, transform)
    if mean or transform:
        raise DaadaptError(f"the folder {source} brings its own files; drop --mean and --transform")
    return folders.read_folder(source.name)


def convert_model(model: Model, kind: Kind, target: Target, layout: str | None) -> str | None:
    """Returns the Kaldi command that scores alike, if the output is Kaldi's and has a path."""
    name = target.name
    if layout in layouts.LAYOUTS or not target.plain:
        raise DaadaptError("a model can be written only as hdf5 or kaldi, to a name without ark:")
    is_folder = os.path.isdir(name) or name.endswith("/")
    is_kaldi = layout == "kaldi" or (not layout and (kind is Kind.MODEL or is_folder))
    if is_kaldi and (model.chain or is_folder):
        form = to_kaldi_form(model)
        _write_folder(name, folders.encode_folder(form, text=target.text))
        return folders.folder_command(name, form)
    check_outputs((target, Output.MODEL))
    if not is_kaldi:
        write_model(name, model, ModelFormat.HDF5)
        return None
    write_model(name, model, ModelFormat.KALDI_TEXT if target.text else ModelFormat.KALDI)
    if model.scoring is not ScoringMode.KALDI:
        log.warning("a <Plda> cannot hold the scoring mode %s; give its options", model.scoring)
    return folders.scoring_command(name, model.scoring) if is_plain_output(name) else None


def _write_folder(name: str, contents: dict[str, bytes]) -> None:
    """No file is replaced until all have been written."""
    folder = Path(name).absolute()
    if not folder.is_dir() and (folder.exists() or not is_plain_output(name)):
        raise DaadaptError(f"this model takes several files; name a folder, not '{name}'")
    folder.mkdir(parents=True, exist_ok=True)
    arrays = [file for file in contents if file not in (folders.PLDA, folders.MANIFEST)]
    check_outputs(
        (folder / folders.PLDA, Output.MODEL), *((folder / file, Output.ARRAY) for file in arrays)
    )
    with ExitStack() as stack:
        for file_name, content in contents.items():
            file = stack.enter_context(open_output(folder / file_name))
            file.write(content)
            file.flush()
