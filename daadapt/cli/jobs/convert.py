"""The work of `convert`: which reader and which writer each kind of input needs."""

import logging
import os
from dataclasses import dataclass, replace
from typing import Self

from daadapt.backend.kaldi_form import to_kaldi_form
from daadapt.backend.model import Model, ScoringMode
from daadapt.cli.verb import reject
from daadapt.errors import DaadaptError
from daadapt.io import score_conversion
from daadapt.io.foreign import layouts as foreign_layouts
from daadapt.io.kaldi import folders as kaldi_folders
from daadapt.io.kaldi.posteriors import read_mean_posteriors
from daadapt.io.matrices import is_matrix_file, read_matrices, write_matrix
from daadapt.io.models import ModelFormat, write_model
from daadapt.io.streams.files import is_plain_output
from daadapt.io.streams.specifiers import Source, Target, parse_target
from daadapt.io.text.trial_lists import write_trial_list
from daadapt.io.trials import read_key, read_scores, read_trials, write_scores
from daadapt.io.vectors import joined, read_chunks, write_vectors

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Output:
    """`layout` is a choice of --format, or None if neither the options nor the name choose."""

    target: Target
    layout: str | None

    @classmethod
    def of(cls, name: str, layout: str | None, binary: bool | None) -> Self:
        target = parse_target(name)
        says_kaldi = target.archive or target.text or binary is not None
        layout = layout or ("hdf5" if target.hdf5 else "kaldi" if says_kaldi else None)
        is_hdf5 = layout not in (None, "kaldi")
        if is_hdf5:
            reject("binary", because="to HDF5")
        if (is_hdf5 and says_kaldi) or (target.hdf5 and not is_hdf5):
            raise DaadaptError(f"the name '{name}' contradicts --format {layout}; change one")
        text = target.text if binary is None else not binary
        return cls(replace(target, hdf5=is_hdf5, text=text), layout)

    @property
    def is_foreign(self) -> bool:
        return self.layout in foreign_layouts.LAYOUTS


def convert_vectors(source: Source, output: Output, from_frames: bool) -> None:
    chunks = read_chunks(source)
    vectors = [read_mean_posteriors(source)] if from_frames else chunks
    if output.layout == "sidekit":
        foreign_layouts.write_sidekit_vectors(output.target.name, joined(list(vectors)))
    elif output.layout == "hyperion":
        foreign_layouts.write_hyperion_vectors(output.target.name, joined(list(vectors)))
    else:
        write_vectors(output.target, vectors)


def convert_trials(source: Source, output: Output, is_key: bool) -> None:
    reject("binary", because="to a list of trials")
    trials, is_target = read_key(source) if is_key else (read_trials(source), None)
    if output.target.hdf5:
        foreign_layouts.write_trial_mask(output.target.name, trials, is_target, output.layout)
    else:
        write_trial_list(output.target, trials, is_target)


def convert_scores(source: Source, output: Output, reco2utt: str | None) -> None:
    target = output.target
    if not target.archive:
        reject("binary", because="to a list of scores; write ark:FILE for a matrix")
    if not is_matrix_file(source):
        reject("reco2utt", because="to a list of scores; convert it to a matrix first")
        trials, scores = read_scores(source)
    else:
        matrices = list(read_matrices(source))
        if reco2utt and matrices[0].row_ids:
            if not target.archive:
                reject("reco2utt", because="to a matrix with ids, unless OUTPUT is an archive")
            score_conversion.write_recordings(target, matrices[0], reco2utt)
            return
        matrices = score_conversion.with_ids(matrices, source, reco2utt)
        if not (target.hdf5 or target.archive):
            score_conversion.write_as_list(target, matrices)
            return
        if len(matrices) == 1 and not output.is_foreign:
            write_matrix(target, *matrices[0].axes, matrices[0].blocks())
            return
        trials, scores = score_conversion.as_list(matrices)
    if target.hdf5 or target.archive:
        foreign_layouts.write_score_matrix(target, trials, scores, output.layout)
    else:
        write_scores(target, trials, scores)


def convert_model(model: Model, output: Output, is_ours: bool) -> str | None:
    """Returns the Kaldi command that scores alike, if the output is Kaldi's and has a path."""
    name, text = output.target.name, output.target.text
    if output.is_foreign or not output.target.plain:
        raise DaadaptError("a model can be written only as hdf5 or kaldi, to a name without ark:")
    is_folder = os.path.isdir(name) or name.endswith("/")
    if output.layout == "hdf5" or not (output.layout or is_ours or is_folder):
        write_model(name, model, ModelFormat.HDF5)
        return None
    if not (model.chain or is_folder):
        write_model(name, model, ModelFormat.KALDI_TEXT if text else ModelFormat.KALDI)
        if model.scoring is not ScoringMode.KALDI:
            log.warning("a <Plda> cannot hold the scoring mode %s; give its options", model.scoring)
        return kaldi_folders.scoring_command(name, model.scoring) if is_plain_output(name) else None
    if not (is_folder or is_plain_output(name)):
        raise DaadaptError(f"Kaldi keeps this model in three files; name a folder, not '{name}'")
    form = to_kaldi_form(model)
    kaldi_folders.write_folder(name, form, text=text)
    return kaldi_folders.folder_command(name, form)
