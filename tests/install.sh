#!/usr/bin/env bash
# Installs daadapt outside the checkout, from a wheel and from a git URL, with the lowest versions
# that pyproject.toml allows, and runs the main job. The other tests use the newest versions.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python=python$(<"$checkout/.python-version")
"$python" - "$checkout/pyproject.toml" >lowest.txt <<'PYTHON'
import sys, tomllib

with open(sys.argv[1], "rb") as file:
    project = tomllib.load(file)["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["audio"]:
    name, lowest = requirement.split(">=")
    print(f"{name}=={lowest}")
PYTHON

"$python" -m venv venv
venv/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"
venv/bin/pip install --quiet --no-compile --requirement lowest.txt
for source in wheels/daadapt-*.whl "git+file://$checkout"; do
  venv/bin/pip install --quiet --no-compile --constraint lowest.txt "$source"
  daadapt=venv/bin/daadapt
  venv/bin/python "$checkout/docs/commands.py" >commands.md # loads every verb
  $daadapt simulate --scale 0.02 --dim 20 data
  $daadapt train-plda data/out_domain/utt2spk data/out_domain/vectors.ark plda.h5
  $daadapt adapt plda.h5 data/in_domain/vectors.ark adapted.h5
  $daadapt convert data/eval/vectors.ark eval.csv
  $daadapt score-matrix adapted.h5 eval.csv eval.csv data/eval/trials scores
  $daadapt evaluate --det-plot det.png scores data/eval/trials
  venv/bin/pip uninstall --quiet --yes daadapt
  rm plda.h5 adapted.h5 eval.csv scores det.png
done

# The audio extra, which needs a model that only its test can build.
venv/bin/pip install --quiet --no-compile --constraint lowest.txt wheels/daadapt-*.whl onnx pytest
venv/bin/pytest --quiet -p no:cacheprovider "$checkout/tests/recipes/test_extract.py" -k faults
