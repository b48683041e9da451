"""Writing a model for Kaldi or pyannote, and saying what their files cannot hold."""

import logging
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from daadapt.backend.kaldi_form import KaldiForm, to_kaldi_form, whitening_and_back
from daadapt.backend.model import Model, ScoringMode
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import CheckedCalibration, Record
from daadapt.errors import DaadaptError
from daadapt.io.calibrations import write_calibration
from daadapt.io.foreign.manifests import MANIFEST_VERSION, manifest_of
from daadapt.io.foreign.models import MANIFEST, MEAN, PLDA, transform_name
from daadapt.io.foreign.pyannote import encode_pyannote
from daadapt.io.kaldi.awk_steps import LENGTHENING_PROGRAM, awk_program, split_joins
from daadapt.io.kaldi.objects import encode_file
from daadapt.io.models import ModelFormat, encode_plda, write_model
from daadapt.io.outputs import Output, check_outputs
from daadapt.io.streams.files import appearing_together, is_plain_output, names_folder, open_output
from daadapt.io.text.json_files import encode_json

log = logging.getLogger(__name__)

CALIBRATION = "calibration.json"
TO_WHITE, LENGTHEN, FROM_WHITE = "whiten.mat", "lengthen.awk", "unwhiten.mat"

_SCORING_OPTIONS = {
    ScoringMode.TEXTBOOK: ["--normalize-length=false"],
    ScoringMode.LENGTHEN: ["--normalize-length=false"],  # the pipe before it lengthens
    ScoringMode.KALDI: [],
    ScoringMode.KALDI_SIMPLE: ["--simple-length-normalization=true"],
}
_ENROL, _TEST = "scp:enrol.scp", "scp:test.scp"


@appearing_together()
def export_to_kaldi(name: str, model: Model, *, text: bool = False) -> str | None:
    """Returns the Kaldi command that gives the model's scores, if the output has a path."""
    raw_scores = Origin.of(model.uncalibrated())
    model, joins = split_joins(model)
    if (linear := _exportable(model, "Kaldi")) is not model:
        model, joins = linear, []
    if not (model.chain or joins or names_folder(name)):
        check_outputs((name, Output.MODEL))
        write_model(name, model, ModelFormat.KALDI_TEXT if text else ModelFormat.KALDI)
        if model.scoring is not ScoringMode.KALDI:
            log.warning("a <Plda> cannot hold the scoring mode %s; give its options", model.scoring)
        if model.calibration:
            log.warning("a <Plda> cannot hold the calibration; end the name in / to keep it")
        return _scoring_command(name, model, _ENROL, _TEST) if is_plain_output(name) else None
    form = to_kaldi_form(model)
    arrays = {MEAN: encode_file(form.mean, text=True)}
    for index, transform in enumerate(form.transforms):
        arrays[transform_name(index)] = encode_file(transform, text=text)
    steps = {
        "transforms": len(form.transforms),
        "ends_normalised": form.ends_normalised,
        "joins": [join.packed() for join in joins],
    }
    programs = {f"join{number}.awk": awk_program(join) for number, join in enumerate(joins, 1)}
    stages = list(programs)
    if model.scoring is ScoringMode.LENGTHEN:
        to_white, from_white = whitening_and_back(form.plda)
        arrays[TO_WHITE] = encode_file(to_white, text=text)
        arrays[FROM_WHITE] = encode_file(from_white, text=text)
        programs[LENGTHEN] = LENGTHENING_PROGRAM
        stages += [TO_WHITE, LENGTHEN, FROM_WHITE]
    folder = _made_folder(name)
    check_outputs(
        (folder / PLDA, Output.MODEL),
        (folder / CALIBRATION if model.calibration else None, Output.CALIBRATION),
        *((folder / file, Output.ARRAY) for file in arrays),
    )
    manifest = encode_json(steps | manifest_of(model), MANIFEST_VERSION)
    _write_all(
        folder, {PLDA: encode_plda(form.plda, text=text), MANIFEST: manifest, **arrays, **programs}
    )
    if model.calibration:
        calibration = CheckedCalibration.of(model.calibration, Record(raw_scores), {})
        write_calibration(folder / CALIBRATION, calibration)
        log.info("Kaldi's scores need the map in %s; the command applies it", CALIBRATION)
    enrol, test = (_preprocessing_pipe(folder, form, stages, side) for side in (_ENROL, _TEST))
    return _scoring_command(str(folder / PLDA), model, enrol, test)


@appearing_together()
def export_to_pyannote(name: str, model: Model) -> None:
    model = _exportable(model, "pyannote")
    contents = encode_pyannote(model)
    folder = _made_folder(name)
    check_outputs(*((folder / file, Output.MODEL) for file in contents))
    _write_all(folder, contents)
    if model.scoring is not ScoringMode.TEXTBOOK:
        log.warning(
            "pyannote gets the same PLDA, but will not rescale each vector as this model's "
            "scoring mode, %s, does",
            model.scoring,
        )
    if model.calibration:
        log.info("pyannote scores no pairs, so it will not use the calibration or the thresholds")


def _exportable(model: Model, toolkit: str) -> Model:
    if model.is_cosine:
        raise DaadaptError("cosine has no PLDA to export; make one with `daadapt adapt cosine`")
    if (linear := model.linear()) is not model:
        log.warning(
            "the export will score differently, and has no calibration: %s cannot join the two "
            "groups that adapt found in the pool. If they are channels, give them to "
            "`adapt --domains`, whose model exports exactly",
            toolkit,
        )
    return linear


def _made_folder(name: str) -> Path:
    folder = Path(name).absolute()
    if not folder.is_dir() and (folder.exists() or not is_plain_output(name)):
        raise DaadaptError(f"this model takes several files; name a folder, not '{name}'")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _write_all(folder: Path, contents: dict[str, bytes]) -> None:
    for name, content in contents.items():
        with open_output(folder / name) as file:
            file.write(content)


def _preprocessing_pipe(
    folder: Path, form: KaldiForm, last_files: Iterable[str], vectors: str
) -> str:
    stages = [f"ivector-subtract-global-mean {shlex.quote(str(folder / MEAN))} {vectors} ark:-"]
    for name in map(transform_name, range(len(form.transforms))):
        stages.append(f"transform-vec {shlex.quote(str(folder / name))} ark:- ark:-")
        stages.append("ivector-normalize-length ark:- ark:-")
    if not form.ends_normalised:
        stages.pop()
    for name in last_files:
        path = shlex.quote(str(folder / name))
        if name.endswith(".awk"):
            stages[-1] = re.sub("ark:-$", "ark,t:-", stages[-1])
            stages.append(f"awk -f {path}")
        else:
            stages.append(f"transform-vec {path} ark:- ark:-")
    return f"ark:{' | '.join(stages)} |"


def _scoring_command(plda: str, model: Model, enrol: str, test: str) -> str:
    words = [*_SCORING_OPTIONS[model.scoring], os.path.abspath(plda), enrol, test, "trials"]
    scoring = shlex.join(["ivector-plda-scoring", *words])
    if not model.calibration:
        return f"{scoring} scores"
    mapped = f"$3 * {model.calibration.scale:.9g} + {model.calibration.offset:.9g}"
    return f"{scoring} - | awk '{{ print $1, $2, {mapped} }}' > scores"
