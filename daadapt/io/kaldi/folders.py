"""A back end as Kaldi's recipes keep it: a folder with mean.vec, transform.mat and plda."""

import os
import shlex
from pathlib import Path

from daadapt.backend.checks import check_model
from daadapt.backend.kaldi_form import KaldiForm, from_kaldi_form
from daadapt.backend.model import Model, ScoringMode
from daadapt.errors import DaadaptError
from daadapt.io.foreign.models import import_model, read_kaldi_array
from daadapt.io.kaldi.objects import encode_file
from daadapt.io.models import encode_plda, noted_shrinkage, read_model
from daadapt.io.streams.files import Name
from daadapt.io.text.json_files import encode_json, read_json

MEAN, PLDA = "mean.vec", "plda"
# What Kaldi's files cannot say: the steps to run, the scoring options, and the model's notes.
MANIFEST, MANIFEST_VERSION = "scoring.json", 2

_SCORING_OPTIONS = {
    ScoringMode.TEXTBOOK: ["--normalize-length=false"],
    ScoringMode.KALDI: [],
    ScoringMode.KALDI_SIMPLE: ["--simple-length-normalization=true"],
}


def read_folder(name: str) -> Model:
    """One of our exports, VBx's plda and transform.h5, or the files of Kaldi's own recipes."""
    folder = Path(name).absolute()
    if not (folder / PLDA).exists():
        raise DaadaptError(f"{name} is a folder without a file named {PLDA}; name the model's file")
    if (folder / MANIFEST).exists():
        return _read_export(folder)

    def present(*files: str) -> Path | None:
        return next((folder / file for file in files if (folder / file).exists()), None)

    return import_model(folder / PLDA, present(MEAN), present(_transform_name(0), "transform.h5"))


def encode_folder(form: KaldiForm, *, text: bool) -> dict[str, bytes]:
    """The content of each file, by its name."""
    manifest = {
        "transforms": len(form.transforms),
        "ends_normalised": form.ends_normalised,
        "scoring": form.scoring,
        "shrinkage": form.shrinkage,
        "notes": dict(form.notes),
    }
    contents = {
        PLDA: encode_plda(form.plda, text=text),
        MEAN: encode_file(form.mean, text=True),
        MANIFEST: encode_json(manifest, MANIFEST_VERSION),
    }
    for index, transform in enumerate(form.transforms):
        contents[_transform_name(index)] = encode_file(transform, text=text)
    return contents


def folder_command(folder: str, form: KaldiForm) -> str:
    """The Kaldi command line that gives our scores from an exported folder."""

    def quoted(file: str) -> str:
        return shlex.quote(os.path.join(os.path.abspath(folder), file))

    def pipe(vectors: str) -> str:
        stages = [f"ivector-subtract-global-mean {quoted(MEAN)} {vectors} ark:-"]
        for index in range(len(form.transforms)):
            stages.append(f"transform-vec {quoted(_transform_name(index))} ark:- ark:-")
            stages.append("ivector-normalize-length ark:- ark:-")
        return f"ark:{' | '.join(stages if form.ends_normalised else stages[:-1])} |"

    plda = os.path.join(folder, PLDA)
    return scoring_command(plda, form.scoring, pipe("scp:enrol.scp"), pipe("scp:test.scp"))


def scoring_command(
    plda: Name, scoring: ScoringMode, enrol: str = "scp:enrol.scp", test: str = "scp:test.scp"
) -> str:
    words = [*_SCORING_OPTIONS[scoring], os.path.abspath(plda), enrol, test, "trials", "scores"]
    return shlex.join(["ivector-plda-scoring", *words])


def _transform_name(index: int) -> str:
    return f"transform{index + 1 if index else ''}.mat"


def _read_export(folder: Path) -> Model:
    remedy = "export the model again"
    with read_json(folder / MANIFEST, "manifest", remedy, MANIFEST_VERSION) as manifest:
        indices, scoring = range(manifest["transforms"]), ScoringMode(manifest["scoring"])
        ends_normalised, notes = bool(manifest["ends_normalised"]), dict(manifest.get("notes", {}))
        shrinkage = float(manifest.get("shrinkage", noted_shrinkage(notes)))
    mean = read_kaldi_array(folder / MEAN, ndim=1)
    transforms = [read_kaldi_array(folder / _transform_name(index), ndim=2) for index in indices]
    plda = read_model(folder / PLDA)[0].plda
    form = KaldiForm(mean, transforms, ends_normalised, plda, scoring, notes, shrinkage)
    model = from_kaldi_form(form)
    check_model(model, str(folder))
    return model
