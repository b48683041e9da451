"""Changing a file's format: which reader and which writer each kind of input needs."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from daadapt.arrays import Floats, numbered
from daadapt.backend.model import Model
from daadapt.calibration.origin import Origin
from daadapt.errors import DaadaptError
from daadapt.io.calibrated_scores import read_calibrated
from daadapt.io.calibrations import read_origin
from daadapt.io.exports import export_to_kaldi, export_to_pyannote
from daadapt.io.foreign.models import import_model, read_folder
from daadapt.io.formats import Kind, identify
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.hdf5.trials import SCORE_MASK, SCORES, as_matrix, encode_axes, write_trial_mask
from daadapt.io.hdf5.vectors import write_hyperion, write_sidekit
from daadapt.io.ids import positions, rows_of
from daadapt.io.kaldi.posteriors import read_mean_posteriors
from daadapt.io.labels import read_groups
from daadapt.io.matrices import (
    ScoreMatrix,
    is_matrix_file,
    read_matrices,
    write_list,
    write_matrix,
    write_recording_matrices,
)
from daadapt.io.models import read_model, write_model
from daadapt.io.outputs import Output, check_outputs, sparing_inputs
from daadapt.io.streams.files import names_folder
from daadapt.io.streams.specifiers import Source, Target, parse_target
from daadapt.io.text.roles import Naming
from daadapt.io.text.trial_lists import Trials
from daadapt.io.trials import read_key, read_scores, read_trials, write_scores, write_trial_list
from daadapt.io.vectors import Vectors, read_chunks, write_vectors

# The HDF5 layouts of other toolkits, and their writers of vectors.
LAYOUTS = {"sidekit": write_sidekit, "hyperion": write_hyperion}


def target_and_layout(
    name: str, layout: str | None, binary: bool | None
) -> tuple[Target, str | None]:
    """The layout is a choice of --format, or None if neither the options nor the name choose."""
    target = parse_target(name)
    says_kaldi = target.archive or target.text
    if not layout and (target.hdf5 or says_kaldi or binary is not None):
        layout = "hdf5" if target.hdf5 else "kaldi"
    is_hdf5 = layout in ("hdf5", *LAYOUTS)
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
    if layout in LAYOUTS:
        LAYOUTS[layout](target, ((chunk.ids, chunk.values) for chunk in chunks))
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
        write_trial_mask(target.name, trials, is_target, layout)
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
    if layout in LAYOUTS or not target.plain:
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


def convert_scores(
    sources: Sequence[Source],
    target: Target,
    layout: str | None = None,
    reco2utt: str | None = None,
    calibration: str | None = None,
    durations: Sequence[str] = (),
    columns: Sequence[Naming] = (),
) -> None:
    """Several sources need a `calibration` that fuses them.

    `reco2utt` gives ids to Kaldi's matrices, or cuts ours into such matrices.
    """
    check_outputs((target, Output.SCORES))
    first = sources[0]
    if calibration:
        scored, origin = read_calibrated(calibration, sources, durations, columns)
    else:
        is_matrix = not columns and (is_matrix_file(first) or identify(first) is Kind.VECTORS)
        scored = list(read_matrices(first)) if is_matrix else read_scores(first, columns)
        origin = read_origin(first)
    is_matrix_wanted = target.hdf5 or target.archive
    if isinstance(scored, list):
        if not scored[0].row_ids:
            scored = _with_ids(scored, first, reco2utt)
        elif reco2utt:
            return _write_recordings(target, scored[0], reco2utt)
        if not is_matrix_wanted:
            return write_list(target, scored)
        if len(scored) == 1 and layout not in LAYOUTS:
            return write_matrix(target, *scored[0].axes, scored[0].blocks(), origin)
        scored = _as_list(scored)
    elif reco2utt:
        raise DaadaptError("--reco2utt does not apply to a list of scores; make it a matrix first")
    if is_matrix_wanted:
        scored[0].require_ids(first)
        return _write_score_matrix(target, *scored, layout, origin)
    return write_scores(target, *scored)


def _with_ids(
    matrices: list[ScoreMatrix], source: Source, reco2utt: str | None
) -> list[ScoreMatrix]:
    if not reco2utt:
        raise DaadaptError(f"{source} holds Kaldi's matrices, which have no ids; give --reco2utt")
    groups = read_groups(reco2utt)
    return [matrix.of_recording(groups, reco2utt) for matrix in matrices]


def _write_recordings(target: Target, matrix: ScoreMatrix, reco2utt: str) -> None:
    """Each recording's utterances against themselves, as `agglomerative-cluster` takes them."""
    if not target.archive:
        raise DaadaptError("--reco2utt cuts a matrix with ids into an archive; write ark:FILE")
    groups = read_groups(reco2utt)
    utterances = [utterance for members in groups.values() for utterance in members]
    ends = np.cumsum([len(members) for members in groups.values()])[:-1]
    rows, columns = (
        np.split(rows_of(utterances, ids, reco2utt, matrix.name), ends) for ids in matrix.axes
    )
    squares = [np.empty((len(members), len(members)), np.float32) for members in rows]
    for place, block in numbered(matrix.blocks()):
        for square, its_rows, its_columns in zip(squares, rows, columns, strict=True):
            inside = (its_rows >= place.start) & (its_rows < place.stop)
            square[inside] = block[np.ix_(its_rows[inside] - place.start, its_columns)]
    write_recording_matrices(target, groups, squares)


def _as_list(matrices: Sequence[ScoreMatrix]) -> tuple[Trials, Floats]:
    enrol_ids, test_ids = (
        list(dict.fromkeys(name for matrix in matrices for name in matrix.axes[side]))
        for side in (0, 1)
    )
    parts = [
        (
            positions(trials.enrol_ids, enrol_ids)[trials.enrol],
            positions(trials.test_ids, test_ids)[trials.test],
            scores,
        )
        for matrix in matrices
        for trials, scores in matrix.listed_blocks()
    ]
    enrol, test, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Trials(enrol_ids, test_ids, enrol, test), scores


def _write_score_matrix(
    target: Target, trials: Trials, scores: Floats, layout: str | None, origin: Origin | None = None
) -> None:
    """In HDF5, a mask says which pairs have a score. An archive must have them all."""
    if np.abs(scores).max() > np.finfo(np.float32).max:
        raise DaadaptError(f"a score is too large for the float32 matrix of {target.name}")
    matrix, mask = as_matrix(trials, scores, np.float32), as_matrix(trials, 1, np.int8)
    is_foreign = layout in LAYOUTS
    if mask.all() and not is_foreign:
        write_matrix(target, trials.enrol_ids, trials.test_ids, [matrix], origin)
    elif target.hdf5:
        datasets = {**encode_axes(trials, layout or "hdf5"), SCORE_MASK: mask}
        if origin and not is_foreign:
            datasets[hdf5.ORIGIN] = hdf5.encode_strings([origin.encode()])
        streamed = hdf5.StreamedMatrix(SCORES, matrix.shape, np.float32, [matrix])
        hdf5.write_hdf5(target.name, None if is_foreign else "scores", datasets, streamed)
    else:
        raise DaadaptError(
            f"only {np.count_nonzero(mask):,} of the {mask.size:,} pairs have a score, and an "
            f"archive cannot mark the rest; write HDF5 or a list instead of {target.name}"
        )
