"""What `info` reports. Each file is read whole, by the reader that the other verbs use."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np

from daadapt.backend.model import Model
from daadapt.backend.preprocessing import JoinGroups, Project, Step, Subtract
from daadapt.errors import DaadaptError
from daadapt.io.calibrations import read_fusion
from daadapt.io.conversion import read_any_model
from daadapt.io.dendrograms import read_dendrogram
from daadapt.io.formats import Kind, identify, rereadable
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.kaldi.archives import read_keyless
from daadapt.io.kaldi.objects import read_array
from daadapt.io.kaldi.posteriors import read_mean_posteriors
from daadapt.io.labels import read_counts, read_groups
from daadapt.io.matrices import read_matrices
from daadapt.io.streams.files import open_input
from daadapt.io.streams.scanner import scan
from daadapt.io.streams.specifiers import Source, parse_sources
from daadapt.io.text.heads import read_head
from daadapt.io.text.roles import Naming
from daadapt.io.trials import Trials, read_key, read_scores, read_trials
from daadapt.io.vectors import read_chunks

Facts = dict[str, Any]

_SAMPLES = 3
_MOST_DATASETS = 20


def describe(source: Source, columns: Sequence[Naming] = ()) -> Facts:
    """Facts that JSON can hold, starting with the kind."""
    kind = identify(first := rereadable(parse_sources(source)[0]), columns)
    if columns and kind not in (Kind.SCORES, Kind.KEY, Kind.TRIALS):
        raise DaadaptError(f"--columns does not apply to {source} ({kind})")
    if source.is_pattern and kind is not Kind.VECTORS:
        raise DaadaptError(f"only vectors are read as one set; leave {source} unquoted")
    return {"kind": kind.value, **_facts(kind, source if source.is_pattern else first, columns)}


def describe_model(model: Model) -> Facts:
    facts: Facts = {
        "input_dimension": model.input_dim or "any",
        "preprocessing": [_describe_step(step) for step in model.chain],
        "scoring": model.scoring.value,
    }
    if not model.is_cosine:
        facts.update(plda_dimension=model.plda.dim, speaker_rank=model.plda.rank)
        facts.update(training_shrinkage=model.shrinkage, counts_enrolment=model.counts_enrolment)
        facts.update(enrols_exactly=model.enrols_exactly)
    rates = sorted(model.thresholds, reverse=True)
    return facts | {
        "notes": dict(model.notes),
        "summary": model.summary(),
        "calibrated": model.is_calibrated,
        "calibration": asdict(model.calibration) if model.calibration else {},
        "thresholds": {np.format_float_positional(rate): model.thresholds[rate] for rate in rates},
    }


def model_overview(facts: Facts) -> Facts:
    """Of a model's facts, what a user needs: what it is, its thresholds and the data behind it."""
    training, adaptation = (
        found if isinstance(found := facts["notes"].get(name), dict) else {}
        for name in ("training", "adaptation")
    )
    scorer = "cosine" if facts["scoring"] == "cosine" else "PLDA"
    dim = facts["input_dimension"]
    overview = {
        "kind": facts["kind"],
        "scorer": f"{scorer}, for vectors of {dim} dimension{'' if dim == 'any' else 's'}",
        "scores": "calibrated log-likelihood ratios" if facts["calibrated"] else "not calibrated",
        "thresholds": facts["thresholds"],
    }
    if "vectors" in training and "speakers" in training:
        overview["trained on"] = f"{training['vectors']} vectors of {training['speakers']} speakers"
    if "vectors" in adaptation:
        clusters = adaptation.get("clusters")
        speakers = f" of {clusters} pseudo-speakers" if clusters else ""
        method = f", by the method {adaptation.get('method')}"
        overview["adapted to"] = f"{adaptation['vectors']} vectors{speakers or method}"
    return overview | {"summary": facts["summary"]}


def _facts(kind: Kind, source: Source, columns: Sequence[Naming]) -> Facts:
    match kind:
        case Kind.VECTORS:
            return _vectors(source)
        case Kind.POSTERIORS:
            means = read_mean_posteriors(source)
            return {"utterances": len(means), "gaussians": means.values.shape[1]}
        case Kind.ARRAY:
            with scan(source) as scanner:
                return {"shape": list(read_keyless(scanner, read_array).shape)}
        case Kind.MODEL | Kind.MODEL_FOLDER | Kind.KALDI_PLDA | Kind.WESPEAKER_PLDA:
            return describe_model(read_any_model(source))
        case Kind.SCORE_MATRIX | Kind.KALDI_MATRICES | Kind.FEATURES:
            return _matrices(source)
        case Kind.SCORES:
            trials, scores = read_scores(source, columns)
            return _trials(trials) | {"range": [float(scores.min()), float(scores.max())]}
        case Kind.KEY:
            trials, is_target = read_key(source, columns)
            targets = int(is_target.sum())
            return _trials(trials) | {"targets": targets, "nontargets": len(trials) - targets}
        case Kind.TRIALS:
            return _trials(read_trials(source, columns))
        case Kind.COUNTS:
            counts = read_counts(source)
            return {"count": len(counts), "total": sum(counts.values())}
        case Kind.ID_MAP:
            groups = read_groups(source.name)
            return {"speakers": len(groups), "utterances": sum(map(len, groups.values()))}
        case Kind.TABLE:
            return _table(source)
        case Kind.DENDROGRAM:
            saved = read_dendrogram(source)
            return {
                "items": len(saved.ids),
                "first_ids": saved.ids[:_SAMPLES],
                "clusters_by_rule": dict(saved.counts),
            }
        case Kind.CALIBRATION:
            read_fusion(source)  # checks it, but drops the notes
            with open_input(source) as file:
                return {
                    name: fact for name, fact in json.load(file).items() if name != "score_origin"
                }
        case Kind.PYANNOTE_PART:
            raise DaadaptError(f"{source} is {kind}; name its folder")
        case Kind.IMAGE:
            raise DaadaptError(f"{source} ({kind}) is not a file that daadapt reads")
        case Kind.VBX_TRANSFORM | Kind.OTHER_HDF5:
            with scan(source) as scanner, hdf5.read_hdf5(scanner) as reader:
                paths = reader.dataset_paths()[:_MOST_DATASETS]
                return {"datasets": {path: reader.file[path].shape for path in paths}}


def _describe_step(step: Step) -> str:
    if isinstance(step, Subtract):
        return "subtract a mean"
    if isinstance(step, Project):
        return f"project from {step.matrix.shape[1]} to {len(step.matrix)}"
    if isinstance(step, JoinGroups):
        return "join two groups"
    return f"scale to length {step.length:.6g}"


def _vectors(source: Source) -> Facts:
    first_ids: list[str] = []
    lengths = []
    for chunk in read_chunks(source):
        first_ids = first_ids or chunk.ids[:_SAMPLES]
        lengths.append(np.linalg.vector_norm(chunk.values, axis=1))
    every_length = np.concatenate(lengths)
    return {
        "count": len(every_length),
        "dimension": chunk.values.shape[1],
        "precision": chunk.values.dtype.name,
        "lengths": [float(every_length.min()), float(every_length.max())],
        "first_ids": first_ids,
    }


def _matrices(source: Source) -> Facts:
    shapes, extremes = {}, []
    for matrix in read_matrices(source):
        shapes[matrix.name] = list(matrix.shape)
        extremes += [float(end) for rows in matrix.blocks() for end in (rows.min(), rows.max())]
    facts: Facts = {"count": len(shapes), "first_shapes": dict(list(shapes.items())[:_SAMPLES])}
    if matrix.row_ids and matrix.column_ids:
        facts = {
            "shape": list(matrix.shape),
            "first_row_ids": matrix.row_ids[:_SAMPLES],
            "first_column_ids": matrix.column_ids[:_SAMPLES],
        }
    return facts | {"range": [min(extremes), max(extremes)]}


def _trials(trials: Trials) -> Facts:
    if not trials.enrol_ids:
        return {"trials": len(trials)}
    return {
        "trials": len(trials),
        "enrolment_ids": len(trials.enrol_ids),
        "test_ids": len(trials.test_ids),
        "first_trials": [trials.describe(row) for row in range(min(len(trials), _SAMPLES))],
    }


def _table(source: Source) -> Facts:
    """Two columns of ids could be labels, counts or trials, so this only counts them."""
    lines, widths, first_line = 0, set(), ""
    firsts: set[str] = set()
    others: set[str] = set()
    with open_input(source) as file:
        body = read_head(file, str(source))[1]
        for _, fields in chain.from_iterable(text.rows() for text in body):
            firsts.add(fields[0])
            others.update(fields[1:])
            widths.add(len(fields))
            lines += 1
            first_line = first_line or " ".join(fields)
    return {
        "lines": lines,
        "fields_per_line": [min(widths), max(widths)],
        "distinct_first_fields": len(firsts),
        "distinct_other_fields": len(others),
        "first_line": first_line[:200],
    }
