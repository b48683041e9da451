#!/usr/bin/env bash
# Scores a trial list, split over jobs. SCORES is the same for any number of jobs.
#
# Usage: score.sh [options] MODEL ENROL TEST TRIALS SCORES [-- SCORE_MATRIX_OPTION...]
#
#   --nj N         the number of jobs (1)
#   --cmd CMD      a Kaldi-style runner, such as "queue.pl --mem 4G" (utils/local.py)
#   --log-dir DIR  where the logs go (log/ beside SCORES)
#   --name NAME    the name of the logs (the name of SCORES)
#
# Example: score.sh --nj 8 exp/plda.h5 eval/vectors.ark eval/vectors.ark eval/trials exp/scores

# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/../utils/recipe.sh"
nj=1 cmd='' log_dir='' name=''
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# >= 5)) || usage_error
trials=$4 scores=$5
score=(daadapt score-matrix "${@:6}" "$1" "$2" "$3")

folder=$(dirname -- "$scores")
file=${scores##*/}
log_dir=${log_dir:-$folder/log}
name=${name:-$(printf %s "$file" | tr -c 'A-IK-Za-z0-9_.-' _)}
mkdir -p -- "$folder"

if ((nj == 1)); then
  step "$name" "${score[@]}" "$trials" "$scores"
  exit
fi

parts=$scores.split$nj
trial_parts=("$PYTHON" "$RECIPES/steps/trial_parts.py")
step "${name}_split" --uses "$parts/trials" "${trial_parts[@]}" split "$trials" "$nj" "$parts/trials"
"${trial_parts[@]}" check "$scores" "$parts"/trials/trials.*
score_parts=()
for ((job = 1; job <= nj; job++)); do
  # A very short list has fewer parts than there are jobs.
  if [[ -f $parts/trials/trials.$job ]]; then score_parts+=("$parts/scores.$job"); fi
done
step "$name" --nj ${#score_parts[@]} "${score[@]}" "$parts/trials/trials.@JOB@" "$parts/scores.@JOB@"
step "${name}_join" "${trial_parts[@]}" join "$scores" "${score_parts[@]}"
