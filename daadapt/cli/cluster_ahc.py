"""The `cluster-ahc` verb."""

from collections.abc import Iterable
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

if TYPE_CHECKING:
    from daadapt.calibration.record import CheckedCalibration
    from daadapt.cluster.recordings import Recording
    from daadapt.cluster.stopping import Stop
    from daadapt.io.hdf5.neighbour_parts import SplitSearch
    from daadapt.io.streams.specifiers import Source

STOP_OPTIONS = ("num_clusters", "threshold", "stop", "reco2num_spk")
VECTOR_OPTIONS = ("model", "similarity", "scan_dir")
RECORDING_OPTIONS = ("reco2num_spk", "max_spk_fraction", "first_pass_max_utterances")


@click.command("cluster-ahc", cls=Verb)
@click.argument("names", nargs=-1, required=True, metavar="VECTORS... LABELS")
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
    type=click.Choice(["auto", "silhouette", "calibration", "likelihood"]),
    default=DEFAULT_RULE,
    help="The rule that finds the number of clusters; auto suits one speaker to thousands.",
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
def command(names: tuple[str, ...], **settings: Any) -> None:
    """Cluster vectors into pseudo-speakers, by agglomerative hierarchical clustering.

    The clustering is exact, in memory that grows with the vectors and not with their pairs.
    LABELS gets a line `utterance cluster` for each vector, with clusters numbered from 1.

    Several inputs of VECTORS are one set. The three arguments SCORES RECO2UTT LABELS mean what
    they do to Kaldi's agglomerative-cluster, whose default is --threshold=0.

    \b
    Examples:
      daadapt cluster-ahc --model plda.h5 in_domain/vectors.ark utt2spk
      daadapt cluster-ahc --scores --calibration calibration.json matrix.h5 utt2spk
      daadapt cluster-ahc --threshold=0.2 scp:scores.scp ark:reco2utt ark,t:labels
    """
    from daadapt.cluster.recordings import label_each
    from daadapt.io.labels import read_counts, write_labels
    from daadapt.io.recordings import are_vector_files

    inputs, labels = (names, "") if settings["job"] else (names[:-1], names[-1])
    sources = [SOURCE.convert(name, None, click.get_current_context()) for name in inputs]
    is_kaldi_form = len(sources) == 2 and not are_vector_files(sources)
    if not sources or (settings["job"] and is_kaldi_form):
        raise click.UsageError(
            "give VECTORS LABELS, or SCORES RECO2UTT LABELS; with --job, give VECTORS alone."
        )
    _check_stop_options(settings, is_kaldi_form)
    if is_kaldi_form:
        reject("reco2utt", "from_dendrogram", because="to the form SCORES RECO2UTT LABELS")
        settings.update(scores=True, reco2utt=inputs[1])
        if not given(*STOP_OPTIONS):
            settings["threshold"] = 0.0
    elif len(sources) > 1:
        reject("scores", "from_dendrogram", because="to several inputs")
    _check_input_options(settings)
    _check_job_options(settings)

    if settings["job"]:
        _split_search(sources, settings).write_part(settings["job"])
        return
    check_cluster_outputs(labels, settings["save_dendrogram"])
    stop, calibration = _stop(settings)
    recordings = _recordings(sources, settings, calibration)
    if settings["reco2utt"]:
        counts = read_counts(settings["reco2num_spk"]) if settings["reco2num_spk"] else None
        limits = settings["max_spk_fraction"], settings["first_pass_max_utterances"]
        clusters = label_each(recordings, stop, counts, *limits)
        write_labels(labels, list(clusters), list(clusters.values()))
    else:
        (whole,) = recordings
        write_cut(whole, stop, labels, settings["save_dendrogram"])


def _stop(settings: dict[str, Any]) -> tuple["Stop", "CheckedCalibration | None"]:
    from daadapt.cluster.stopping import Stop
    from daadapt.io.calibrations import read_calibration

    threshold, calibration = settings["threshold"], None
    if settings["calibration"]:
        calibration = read_calibration(settings["calibration"])
        threshold = calibration.score_at(threshold or 0)
    elif settings["read_costs"] and threshold is not None:
        threshold = -threshold
    return Stop(settings["num_clusters"], threshold, settings["stop"]), calibration


def _recordings(
    sources: list["Source"], settings: dict[str, Any], calibration: "CheckedCalibration | None"
) -> Iterable["Recording"]:
    from daadapt.io.recordings import saved_recording, score_recordings, vector_recordings

    method, reco2utt = method_from(Ahc, settings), settings["reco2utt"]
    if settings["from_dendrogram"]:
        saved = saved_recording(sources[0], method, calibration)
        if saved.clustering.has_costs:
            reject("calibration", because=f"to {saved.name}, which merges by a cost")
        return [saved]
    if settings["scores"]:
        options = {"calibrate": settings["stop"] == "calibration", "costs": settings["read_costs"]}
        return score_recordings(sources[0], reco2utt, calibration, **options)
    if settings["scan_dir"]:
        return [_split_search(sources, settings, calibration).joined()]
    return vector_recordings(sources, settings["model"], method, reco2utt, calibration)


def _split_search(
    sources: list["Source"],
    settings: dict[str, Any],
    calibration: "CheckedCalibration | None" = None,
) -> "SplitSearch":
    from daadapt.io.hdf5.neighbour_parts import SplitSearch

    method, parts = method_from(Ahc, settings), (settings["scan_dir"], settings["num_jobs"])
    return SplitSearch(sources, settings["model"], method, *parts, calibration)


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
