"""From files to what is clustered: vectors, score matrices or a dendrogram, by recording."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from daadapt.arrays import Floats, Ints, numbered
from daadapt.backend.model import Model
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import CheckedCalibration
from daadapt.cluster.average.precomputed import cluster_matrix
from daadapt.cluster.methods import cluster, reopened
from daadapt.cluster.recordings import Recording
from daadapt.cluster.settings import Ahc, Bottleneck, Method, Relevance
from daadapt.cluster.similarity import chosen_similarity, model_for, similarity_factors
from daadapt.errors import DaadaptError, blaming
from daadapt.io.calibrations import read_origin
from daadapt.io.dendrograms import read_dendrogram
from daadapt.io.ids import rows_of, samples
from daadapt.io.kaldi.posteriors import read_mean_posteriors
from daadapt.io.labels import read_groups
from daadapt.io.matrices import ScoreMatrix, read_matrices
from daadapt.io.models import read_model
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import Source, Sources, parse_sources, sources_name
from daadapt.io.vector_checks import check_distinct
from daadapt.io.vectors import Vectors, read_vectors
from daadapt.memory import require_memory
from daadapt.order import value_order

log = logging.getLogger(__name__)


CHECKED_ROWS = 100  # the scores among so many show whether a calibration is for others


def read_pool(vectors: Sources, model: str | None) -> tuple[Vectors, Model | None]:
    """The vectors, and the model as `model_for` has it."""
    data, back_end = read_with_model(vectors, model)
    return data, back_end and model_for(back_end, data.values)


def read_with_model(vectors: Sources, model: str | None) -> tuple[Vectors, Model | None]:
    back_end = read_model(model)[0] if model else None
    return read_vectors(vectors, dim=back_end.input_dim if back_end else None), back_end


def are_vector_files(sources: Sequence[Source]) -> bool:
    """Whether all are files of vectors. A pipe cannot be looked into, and so is not."""
    from daadapt.io.identify import Kind, identify

    try:
        return all(
            one.can_reread and identify(one) is Kind.VECTORS for one in parse_sources(sources)
        )
    except (DaadaptError, OSError):
        return False


def saved_recording(
    source: Name, method: Method, calibration: CheckedCalibration | None = None
) -> Recording:
    file, saved = os.fspath(source), read_dendrogram(source)
    if calibration and not saved.has_costs:
        replace(calibration, applied_to=read_origin(source)).check()
    with blaming(file):
        clustering = reopened(saved.dendrogram, saved.counts, saved.has_costs, method)
    return Recording(file, saved.ids, clustering)


def vector_recordings(
    sources: Sources,
    model: str | None,
    method: Method,
    reco2utt: str | None = None,
    calibration: CheckedCalibration | None = None,
) -> Iterator[Recording]:
    """Without a map there is one recording, which has the name of the sources."""
    if isinstance(method, Bottleneck) and method.relevance == Relevance.ZEROTH:
        source, *others = parse_sources(sources)
        if others:
            raise DaadaptError("zeroth-order statistics come from one input; give 'cat FILES |'")
        data, back_end = read_mean_posteriors(source), None
    else:
        data, back_end = read_with_model(sources, model)
    origin = None
    if isinstance(method, Ahc):
        origin = checked_origin(method, back_end, data.values, calibration)
    # A calibration that names the model holds for its scores as they are.
    if back_end and not (calibration and calibration.origin):
        back_end = model_for(back_end, data.values)
    for name, ids, rows in _rows_by_recording(data.ids, sources_name(sources), reco2utt):
        with blaming(name):
            yield Recording(name, ids, cluster(method, back_end, data.values[rows]), origin)


def checked_origin(
    method: Ahc, model: Model | None, vectors: Floats, calibration: CheckedCalibration | None
) -> Origin:
    """Which scores the method merges by. A calibration that is for others is refused."""
    origin, similarity = Origin.of(model), chosen_similarity(method.similarity, model)
    if similarity is not chosen_similarity(None, model):
        origin = origin.changed(f"--similarity {similarity}")
    if calibration:
        rows = vectors[value_order(vectors)[:CHECKED_ROWS]]
        factors = similarity_factors(similarity, model and model_for(model, vectors), rows)
        _check(calibration, origin, factors.scores(factors))
    return origin


def score_recordings(
    source: Name, reco2utt: str | None, calibration: CheckedCalibration | None, **options: bool
) -> Iterator[Recording]:
    """`options` are those of `cluster_matrix`."""
    origin = read_origin(source)
    for name, ids, scores in _matrices(source, reco2utt):
        if calibration:
            step = len(scores) // CHECKED_ROWS + 1
            _check(calibration, origin, scores[::step, ::step])
        with blaming(name):
            yield Recording(name, ids, cluster_matrix(scores, **options), origin)


def _check(calibration: CheckedCalibration, origin: Origin | None, scores: Floats) -> None:
    replace(calibration, applied_to=origin).check(scores[np.triu_indices(len(scores), 1)])


def _matrices(source: Name, reco2utt: str | None) -> Iterator[tuple[str, list[str], Floats]]:
    """Square float32 matrices: parts of our one matrix, or Kaldi's one for each recording."""
    file, groups = os.fspath(source), None
    for matrix in read_matrices(source):
        if matrix.row_ids is not None:
            scores = _square(matrix)
            for name, ids, rows in _rows_by_recording(matrix.row_ids, file, reco2utt):
                yield name, ids, scores[rows][:, rows]
            return
        if not reco2utt:
            raise DaadaptError(
                f"{file} holds Kaldi's matrices, which have no utterance ids; name their rows "
                "with --reco2utt"
            )
        groups = _read_recordings(reco2utt) if groups is None else groups
        named = matrix.of_recording(groups, reco2utt)
        yield named.name, groups.pop(named.name), _square(named)
    _warn_of_unused(list(groups or ()), f"recordings of {reco2utt} are not in {file}")


def _read_recordings(reco2utt: str) -> dict[str, list[str]]:
    groups = read_groups(reco2utt)
    check_distinct([utterance for members in groups.values() for utterance in members], reco2utt)
    return groups


def _rows_by_recording(
    ids: list[str], source: str, reco2utt: str | None
) -> Iterator[tuple[str, list[str], slice | Ints]]:
    if reco2utt is None:
        yield source, ids, slice(None)
        return
    groups = _read_recordings(reco2utt)
    listed = [utterance for members in groups.values() for utterance in members]
    rows, start = rows_of(listed, ids, reco2utt, source), 0
    _warn_of_unused(sorted({*ids} - {*listed}), f"utterances of {source} are not in {reco2utt}")
    for name, members in groups.items():
        yield name, members, rows[start : start + len(members)]
        start += len(members)


def _square(matrix: ScoreMatrix) -> Floats:
    """The scores, with the columns in the order of the rows."""
    size, width = matrix.shape
    if size != width:
        raise DaadaptError(
            f"{matrix.name} is {size} x {width}, but clustering needs a square matrix; score one "
            "set of vectors against itself"
        )
    columns: slice | Ints = slice(None)
    if matrix.row_ids and matrix.column_ids and matrix.row_ids != matrix.column_ids:
        columns = rows_of(matrix.row_ids, matrix.column_ids, matrix.name, "its columns")
    require_memory(4 * size**2, f"the matrix {matrix.name}", "cluster the vectors with --model")
    scores = np.empty(matrix.shape, np.float32)
    with np.errstate(over="ignore"):  # the clusterer refuses scores that large
        for place, rows in numbered(matrix.blocks()):
            scores[place] = rows[:, columns]
    return scores


def _warn_of_unused(names: list[str], problem: str) -> None:
    """Only a warning, since Kaldi's recipes split one of the two inputs over jobs."""
    if names:
        log.warning("%d %s, so they get no labels: %s", len(names), problem, samples(names))
