#!/usr/bin/env bash
# The shortest job, on simulated embeddings: adapt without labels, take a threshold, score, evaluate.
#
# Usage: demo.sh DIR

# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/utils/recipe.sh"
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# == 1)) || usage_error
mkdir -p -- "$1"
CDPATH='' cd -- "$1"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

echo "Making SIMULATED embeddings (random vectors, not speech) in $1: pool.npz and eval.npz."
daadapt simulate --verbose=-1 --scale 0.15 --dim 100 --num-gauss 0 data
daadapt convert --verbose=-1 data/in_domain/vectors.ark pool.npz
daadapt convert --verbose=-1 data/eval/vectors.ark eval.npz
trials=data/eval/trials

show daadapt adapt cosine pool.npz model.h5
show daadapt info model.h5
show daadapt score-matrix model.h5 eval.npz eval.npz $trials adapted.scores

printf '\nThe labelled trials show the errors at the threshold for 1%% false accepts.\n'
echo "Their impostors have the target's gender, so they pass more often than the pool's."
threshold=$(daadapt info --json model.h5 |
  "$PYTHON" -c 'import json, sys; print(round(json.load(sys.stdin)["thresholds"]["0.01"], 3))')
show daadapt evaluate --threshold="$threshold" adapted.scores $trials

daadapt score-matrix --verbose=-1 cosine eval.npz eval.npz $trials cosine.scores
daadapt evaluate --verbose=-1 --compare cosine.scores --det-plot det.png adapted.scores $trials \
  >comparison.txt
printf '\nBeside plain cosine: %s/det.png (DET curves) and %s/comparison.txt\n' "$1" "$1"
