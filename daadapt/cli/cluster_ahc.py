"""The `cluster-ahc` verb."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from daadapt.cli import cluster_options as shared
from daadapt.cli.options import Number
from daadapt.cli.verb import KALDI, PAPERS, SOURCE, Verb, allow_commands_option, given_options
from daadapt.cluster.settings import (
    AHC_RULES,
    DEFAULT_RULE,
    Ahc,
    Linkage,
    Similarity,
    as_in_kaldi,
    check_ahc_options,
    method_from,
)
from daadapt.errors import blaming
from daadapt.options import Given

if TYPE_CHECKING:
    from daadapt.backend.affine import Calibration
    from daadapt.cluster.stopping import Clustering
    from daadapt.io.streams.specifiers import Source

log = logging.getLogger(__name__)

SECTIONS = {
    KALDI: (
        "reco2num_spk",
        "read_costs",
        "max_spk_fraction",
        "first_pass_max_utterances",
    ),
    PAPERS: ("similarity",),
    "Options for a search split over jobs": ("scan_dir", "num_jobs", "job"),
}


@click.command("cluster-ahc", cls=Verb, sections=SECTIONS)
@click.argument("names", nargs=-1, required=True, metavar="VECTORS... LABELS")
@shared.model_option
@click.option(
    "--linkage",
    type=click.Choice([*map(str, Linkage)]),
    default=str(Ahc.linkage),
    help="Compare clusters by their mean score, by their mean vectors' score, or by Ward's cost.",
)
@click.option(
    "--similarity",
    type=click.Choice([*map(str, Similarity)]),
    show_default="plda with --model, else cosine",
    help="The score of two vectors: the LLR, or the cosine of vectors or of PLDA-vectors.",
)
@click.option(
    "--scores", type=bool, default=False, help="The input is a matrix from score-matrix or Kaldi."
)
@shared.num_clusters_option
@shared.min_clusters_option
@shared.max_clusters_option
@click.option("--threshold", type=Number(), help="Merge while the score is at least this.")
@click.option(
    "--stop",
    type=click.Choice(AHC_RULES),
    default=DEFAULT_RULE,
    help="The rule that finds the number of clusters; auto suits one speaker to thousands.",
)
@click.option(
    "--calibration",
    metavar="FILE",
    help="Stop at a calibrated score of 0, or of --threshold, by this output of `calibrate`.",
)
@shared.save_dendrogram_option
@shared.from_dendrogram_option
@click.option("--reco2utt", metavar="MAP", help="Cluster each recording's utterances separately.")
@click.option(
    "--reco2num-spk",
    "--reco2num-spk-rspecifier",
    "reco2num_spk",
    metavar="TABLE",
    help="The number of clusters in each recording.",
)
@click.option(
    "--read-costs", type=bool, default=False, help="The matrix and --threshold are distances."
)
@click.option(
    "--max-spk-fraction",
    type=Number(0, 1),
    default=1.0,
    help="Kaldi's limit on cluster size; an error wherever it would act.",
)
@click.option(
    "--first-pass-max-utterances",
    type=click.IntRange(1),
    help="Kaldi's two-pass approximation; an error wherever it would act.",
)
@click.option(
    "--scan-dir", metavar="DIR", help="Where the jobs of a split search leave their parts."
)
@click.option("--num-jobs", type=click.IntRange(1, 100_000), help="The number of those jobs.")
@click.option(
    "--job",
    type=click.IntRange(1),
    help="Only write this job's part, counting from 1. LABELS is then left out.",
)
@allow_commands_option
def command(names: tuple[str, ...], **_: Any) -> None:
    """Cluster vectors into pseudo-speakers, by agglomerative hierarchical clustering.

    The clustering is exact, in memory that grows with the vectors and not with their pairs.
    LABELS gets a line `utterance cluster` for each vector, with clusters numbered from 1.

    Several inputs of VECTORS are one set. The three arguments SCORES RECO2UTT LABELS mean what
    they do to Kaldi's agglomerative-cluster, whose default is --threshold=0.

    \b
    Examples:
      daadapt cluster-ahc --model plda.h5 in_domain/vectors.ark utt2cluster
      daadapt cluster-ahc --scores --calibration calibration.json matrix.h5 utt2cluster
      daadapt cluster-ahc --threshold=0.2 scp:scores.scp ark:reco2utt ark,t:labels
    """
    from daadapt.cluster.recordings import Recordings
    from daadapt.cluster.stopping import Stop
    from daadapt.io.calibrations import read_calibration
    from daadapt.io.labels import read_counts, write_labels

    sources, given = _parsed(names)
    check_ahc_options(given)
    if "job" in given:
        _write_part(sources, given)
        return
    labels, tree = names[-1], given.get("save_dendrogram")
    shared.check_cluster_outputs(labels, tree)
    calibration = read_calibration(given["calibration"]) if "calibration" in given else None
    stop = Stop.of(given, calibration)
    clusterings = _clusterings(sources, given, calibration)
    if "reco2utt" not in given:
        (whole,) = clusterings
        shared.write_cut(*whole, stop, labels, tree)
        return
    counts = read_counts(given["reco2num_spk"]) if "reco2num_spk" in given else None
    limits = given.get("max_spk_fraction", 1), given.get("first_pass_max_utterances")
    recordings, utterances, clusters = Recordings(stop, counts, *limits), [], []
    for name, ids, clustering in clusterings:
        utterances += ids
        clusters += (recordings.labels(name, clustering) + 1).tolist()
    write_labels(labels, utterances, clusters)
    log.info("labelled %d utterances, recording by recording", len(utterances))


def _parsed(names: tuple[str, ...]) -> tuple[list[Source], Given]:
    """The inputs, and the options with those that Kaldi's three arguments imply."""
    from daadapt.io.recordings import are_vector_files

    given = given_options()
    inputs = names if "job" in given else names[:-1]
    sources = [SOURCE.convert(name, None, click.get_current_context()) for name in inputs]
    is_kaldi_form = len(sources) == 2 and not are_vector_files(sources)
    if not sources or ("job" in given and is_kaldi_form):
        raise click.UsageError(
            "give VECTORS LABELS, or SCORES RECO2UTT LABELS; with --job, give VECTORS alone."
        )
    if is_kaldi_form:
        return sources[:1], as_in_kaldi(given, inputs[1])
    if len(sources) > 1:
        given.reject("scores", "from_dendrogram", because="to several inputs")
    return sources, given


def _clusterings(
    sources: list[Source], given: Given, calibration: Calibration | None
) -> Iterator[tuple[str, list[str], Clustering]]:
    """The name, ids and clustering of each recording, or else of the whole input."""
    if "from_dendrogram" in given:
        yield str(sources[0]), *shared.read_saved(sources[0], Ahc(), calibration)
    elif "scores" in given:
        yield from _of_scores(sources[0], given, calibration)
    else:
        yield from _of_vectors(sources, given, calibration)


def _of_scores(
    source: Source, given: Given, calibration: Calibration | None
) -> Iterator[tuple[str, list[str], Clustering]]:
    from daadapt.cluster.average.precomputed import cluster_matrix
    from daadapt.io.calibrations import read_origin
    from daadapt.io.recordings import read_squares

    origin, calibrate = read_origin(source), given.get("stop") == "calibration"
    for name, ids, scores in read_squares(source, given.get("reco2utt")):
        with blaming(name):
            clustering = cluster_matrix(
                scores,
                calibrate=calibrate,
                costs="read_costs" in given,
                origin=origin,
                calibration=calibration,
            )
        yield name, ids, clustering


def _of_vectors(
    sources: list[Source], given: Given, calibration: Calibration | None
) -> Iterator[tuple[str, list[str], Clustering]]:
    from daadapt.cluster.methods import cluster
    from daadapt.cluster.recordings import cluster_each
    from daadapt.io.recordings import read_recording_rows
    from daadapt.io.streams.specifiers import sources_name

    name, method = sources_name(sources), method_from(Ahc, given)
    model, data = shared.read_inputs(sources, given.get("model"))
    if "reco2utt" in given:
        rows = read_recording_rows(given["reco2utt"], data.ids, name)
        for recording, clustering in cluster_each(method, model, data.values, rows, calibration):
            yield recording, [data.ids[row] for row in rows[recording]], clustering
    elif "scan_dir" in given:
        from daadapt.cluster.split import SplitSearch
        from daadapt.io.hdf5.neighbour_parts import PartFolder

        search = SplitSearch(method, model, data.values)
        parts = PartFolder(Path(given["scan_dir"]), given["num_jobs"], search.fingerprint())
        yield (
            name,
            data.ids,
            search.joined(map(parts.read, range(1, parts.num_jobs + 1)), calibration),
        )
    else:
        with blaming(name):
            clustering = cluster(method, model, data.values, calibration)
        yield name, data.ids, clustering


def _write_part(sources: list[Source], given: Given) -> None:
    from daadapt.cluster.split import SplitSearch
    from daadapt.io.hdf5.neighbour_parts import PartFolder

    model, data = shared.read_inputs(sources, given.get("model"))
    search = SplitSearch(method_from(Ahc, given), model, data.values)
    job, num_jobs, folder = given["job"], given["num_jobs"], Path(given["scan_dir"])
    parts = PartFolder(folder, num_jobs, search.fingerprint())
    if parts.has(job):
        log.info("part %d of %d in %s is already done", job, num_jobs, folder)
        return
    parts.write(job, search.part(job, num_jobs))
    log.info("wrote part %d of %d to %s", job, num_jobs, folder)
