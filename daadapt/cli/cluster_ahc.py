"""The `cluster-ahc` verb."""

import logging
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.cluster_options import (
    check_cluster_outputs,
    model_option,
    num_clusters_option,
    save_dendrogram_option,
    write_cut,
)
from daadapt.cli.options import Number
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, at_most_one, given, reject
from daadapt.cluster.settings import DEFAULT_RULE, Ahc, Linkage, Similarity, method_from
from daadapt.errors import DaadaptError, blaming

if TYPE_CHECKING:
    from daadapt.backend.factors import Factors
    from daadapt.cluster.recordings import Recording
    from daadapt.cluster.stopping import Stop
    from daadapt.io.hdf5.neighbour_parts import PartsFolder
    from daadapt.io.streams.specifiers import Source

log = logging.getLogger(__name__)

STOP_OPTIONS = ("num_clusters", "threshold", "stop", "reco2num_spk")
VECTOR_OPTIONS = ("model", "similarity", "scan_dir")
RECORDING_OPTIONS = ("reco2num_spk", "max_spk_fraction", "first_pass_max_utterances")


@click.command("cluster-ahc", cls=Verb)
@click.argument("source", metavar="VECTORS", type=SOURCE)
@click.argument("rest", nargs=-1, metavar="LABELS")
@model_option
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
@click.option(
    "--from-dendrogram", type=bool, default=False, help="The input is a saved dendrogram: only cut."
)
@num_clusters_option
@click.option("--threshold", type=Number(), help="Merge while the score is at least this.")
@click.option(
    "--stop",
    type=click.Choice(["silhouette", "calibration", "likelihood"]),
    default=DEFAULT_RULE,
    help="The rule that finds the number of clusters.",
)
@click.option(
    "--calibration",
    metavar="FILE",
    help="Stop at a calibrated score of 0, or of --threshold, by this output of `calibrate`.",
)
@save_dendrogram_option
@click.option("--reco2utt", metavar="MAP", help="Cluster each recording's utterances separately.")
@click.option(
    "--reco2num-spk-rspecifier",
    "--reco2num-spk",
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
def command(source: "Source", rest: tuple[str, ...], **settings: Any) -> None:
    """Cluster vectors into pseudo-speakers, by agglomerative hierarchical clustering.

    The clustering is exact, in memory that grows with the vectors and not with their pairs.
    LABELS gets a line `utterance cluster` for each vector, with clusters numbered from 1.

    Three arguments, SCORES RECO2UTT LABELS, mean what they do to Kaldi's agglomerative-cluster,
    whose default is --threshold=0.

    \b
    Examples:
      daadapt cluster-ahc --model plda.h5 in_domain/vectors.ark utt2spk
      daadapt cluster-ahc --scores --calibration calibration.json matrix.h5 utt2spk
      daadapt cluster-ahc --threshold=0.2 scp:scores.scp ark:reco2utt ark,t:labels
    """
    is_kaldi_form = len(rest) == 2
    if len(rest) > 2 or bool(rest) == bool(settings["job"]):
        raise click.UsageError(
            "give VECTORS LABELS, or SCORES RECO2UTT LABELS; with --job, give VECTORS alone."
        )
    if is_kaldi_form:
        reject("reco2utt", "from_dendrogram", because="to the form SCORES RECO2UTT LABELS")
        settings.update(scores=True, reco2utt=rest[0])
        if not given(*STOP_OPTIONS):
            settings["threshold"] = 0.0
    _check_input_options(settings)
    _check_stop_options(settings, is_kaldi_form)
    _check_job_options(settings)

    if settings["job"]:
        _write_part(source, settings)
        return
    check_cluster_outputs(rest[-1], settings["save_dendrogram"])
    stop = _stop(settings)
    if settings["reco2utt"]:
        _write_each(_recordings(source, settings), stop, rest[-1], settings)
    else:
        (whole,) = _recordings(source, settings)
        write_cut(whole, stop, rest[-1], settings["save_dendrogram"])


def _stop(settings: dict[str, Any]) -> "Stop":
    from daadapt.cluster.stopping import Stop
    from daadapt.io.calibrations import read_calibration

    threshold = settings["threshold"]
    if settings["calibration"]:
        threshold = read_calibration(settings["calibration"]).score_at(threshold or 0)
    elif settings["read_costs"] and threshold is not None:
        threshold = -threshold
    return Stop(settings["num_clusters"], threshold, settings["stop"])


def _recordings(source: "Source", settings: dict[str, Any]) -> Iterator["Recording"]:
    from daadapt.cluster.average.precomputed import cluster_matrix
    from daadapt.cluster.methods import cluster, cluster_factors, reopened
    from daadapt.cluster.recordings import Recording
    from daadapt.io.dendrograms import read_dendrogram
    from daadapt.io.recordings import read_pool, scores_by_recording, vectors_by_recording

    file = os.fspath(source)
    if settings["from_dendrogram"]:
        saved = read_dendrogram(source)
        if settings["calibration"] and saved.has_costs:
            raise DaadaptError(f"{file} merges by a cost, so --calibration does not apply")
        yield Recording(file, saved.ids, reopened(saved.dendrogram, saved.counts, saved.has_costs))
    elif settings["scores"]:
        calibrate, are_costs = settings["stop"] == "calibration", settings["read_costs"]
        for name, ids, scores in scores_by_recording(source, settings["reco2utt"]):
            with blaming(name):
                clustering = cluster_matrix(scores, calibrate=calibrate, are_costs=are_costs)
            yield Recording(name, ids, clustering)
    elif settings["scan_dir"]:
        ids, factors, parts = _split_search(source, settings)
        shares = map(parts.read, range(1, parts.num_jobs + 1))
        yield Recording(file, ids, cluster_factors(factors, shares))
    else:
        data, model = read_pool(source, settings["model"])
        for name, ids, vectors in vectors_by_recording(data, file, settings["reco2utt"]):
            yield Recording(name, ids, cluster(method_from(Ahc, settings), model, vectors))


def _write_each(
    recordings: Iterator["Recording"], stop: "Stop", labels: str, settings: dict[str, Any]
) -> None:
    from daadapt.cluster.recordings import label_each
    from daadapt.io.labels import read_counts, write_labels

    counts = read_counts(settings["reco2num_spk"]) if settings["reco2num_spk"] else None
    limits = settings["max_spk_fraction"], settings["first_pass_max_utterances"]
    clusters = label_each(recordings, stop, counts, *limits)
    write_labels(labels, list(clusters), list(clusters.values()))
    log.info("labelled %d utterances", len(clusters))


def _split_search(
    source: "Source", settings: dict[str, Any]
) -> tuple[list[str], "Factors", "PartsFolder"]:
    from pathlib import Path

    from daadapt.cluster.similarity import chosen_similarity, similarity_factors
    from daadapt.io.hdf5.neighbour_parts import PartsFolder, fingerprint
    from daadapt.io.recordings import read_pool

    data, model = read_pool(source, settings["model"])
    similarity = chosen_similarity(settings["similarity"], model)
    factors = similarity_factors(similarity, model, data.values)
    inputs = fingerprint(similarity, model, data.values, factors)
    return data.ids, factors, PartsFolder(Path(settings["scan_dir"]), settings["num_jobs"], inputs)


def _write_part(source: "Source", settings: dict[str, Any]) -> None:
    from daadapt.cluster.average.linkage import search_share

    job, (_, factors, parts) = settings["job"], _split_search(source, settings)
    if parts.is_done(job):
        log.info("part %d of %d in %s is already done", job, parts.num_jobs, parts.folder)
    else:
        parts.write(job, search_share(factors, job - 1, parts.num_jobs))
        log.info("wrote part %d of %d to %s", job, parts.num_jobs, parts.folder)


def _check_input_options(settings: dict[str, Any]) -> None:
    if settings["from_dendrogram"]:
        reject(
            *VECTOR_OPTIONS,
            "linkage",
            "reco2utt",
            "save_dendrogram",
            because="to a saved dendrogram",
        )
    if settings["scores"]:
        reject(*VECTOR_OPTIONS, because="to a matrix of scores")
        if settings["from_dendrogram"]:
            reject("from_dendrogram", because="to a matrix of scores")
    elif settings["read_costs"]:
        reject("read_costs", because="without --scores")
    if settings["linkage"] != "average" and (settings["scores"] or settings["scan_dir"]):
        raise click.UsageError("a matrix of scores or a split search needs --linkage average.")
    if settings["read_costs"]:
        reject("calibration", "save_dendrogram", because="to costs")
    if settings["reco2utt"]:
        reject("save_dendrogram", "scan_dir", because="when clustering each recording")
    else:
        reject(*RECORDING_OPTIONS, because="without --reco2utt")
    if not settings["model"] and settings["similarity"] not in (None, "cosine"):
        raise click.UsageError(f"--similarity {settings['similarity']} needs --model.")


def _check_stop_options(settings: dict[str, Any], is_kaldi_form: bool) -> None:
    at_most_one("num_clusters", "stop", "reco2num_spk")
    # Kaldi's recipes pass a threshold beside the counts, and the counts win.
    at_most_one("num_clusters", "stop", "threshold")
    if not is_kaldi_form:
        at_most_one("threshold", "reco2num_spk")
    if given("num_clusters", "reco2num_spk") or (
        given("stop") and settings["stop"] != "calibration"
    ):
        reject("calibration", because="unless clustering stops at a score")
    if settings["linkage"] == "ward":
        reject("calibration", because="to Ward's costs")
        if settings["stop"] == "calibration":
            raise click.UsageError("--stop calibration does not apply to Ward's costs.")
    if settings["stop"] == "likelihood":
        reject("scan_dir", because="to --stop likelihood")
        if not (settings["model"] or settings["from_dendrogram"]):
            raise click.UsageError("--stop likelihood needs vectors and --model.")


def _check_job_options(settings: dict[str, Any]) -> None:
    if given("scan_dir", "num_jobs", "job") and len(given("scan_dir", "num_jobs")) < 2:
        raise click.UsageError("a split search needs both --scan-dir and --num-jobs.")
    if settings["job"]:
        reject(*STOP_OPTIONS, "calibration", "save_dendrogram", because="to one --job of a search")
        if settings["job"] > settings["num_jobs"]:
            raise click.UsageError(f"--job must be 1 to {settings['num_jobs']}.")
