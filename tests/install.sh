#!/usr/bin/env bash
# Installs daadapt outside the checkout, from a wheel and from a git URL, and runs the main job.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv venv
venv/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"
for source in wheels/daadapt-*.whl "git+file://$checkout"; do
  venv/bin/pip install --quiet --no-compile "$source"
  daadapt=venv/bin/daadapt
  $daadapt simulate --scale 0.02 --dim 20 data
  $daadapt train-plda data/out_domain/utt2spk data/out_domain/vectors.ark plda.h5
  $daadapt adapt plda.h5 data/in_domain/vectors.ark adapted.h5
  $daadapt score-matrix adapted.h5 data/eval/vectors.ark data/eval/vectors.ark data/eval/trials scores
  $daadapt evaluate scores data/eval/trials
  venv/bin/pip uninstall --quiet --yes daadapt
  rm plda.h5 adapted.h5 scores
done
