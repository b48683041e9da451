#!/usr/bin/env bash
# Prints, as a Markdown table, the Cllr of the adapted model's scores: raw, calibrated without
# labels on the in-domain matrix, and calibrated on the evaluation key itself (an oracle).
#
# Usage: calibration_table.sh [--cmd CMD] EXP_DIR DATA_DIR...
#
# Each DATA_DIR is laid out as for run.sh.

# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/../utils/recipe.sh"
cmd=''
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# >= 2)) || usage_error

metric() { "$PYTHON" -c 'import json, sys; print(f"{json.load(sys.stdin)[sys.argv[1]]:.3f}")' "$1"; }

echo '| task | raw | without labels | evaluation key (oracle) | minCllr |'
echo '|---|---|---|---|---|'
for folder in "${@:2}"; do
  data=$(plain_path "$folder")
  exp=$(plain_path "$1")/${data##*/}
  log_dir=$exp/log
  in_vectors=$(vectors_in "$data/in_domain")
  eval_vectors=$(vectors_in "$data/eval")
  trials=$(first_file "$data/eval" trials trials.gz)
  score=(daadapt score-matrix --trials "$trials" "$exp/adapted.h5" "$eval_vectors" "$eval_vectors")

  "$RECIPES/adapt/run.sh" --cmd "$cmd" --stop-stage 2 "$data" "$exp"
  step score_raw "${score[@]}" "$exp/raw.scores"
  step matrix daadapt score-matrix "$exp/adapted.h5" "$in_vectors" "$in_vectors" "$exp/matrix.h5"
  step calibrate_unlabelled daadapt calibrate "$exp/matrix.h5" "$exp/unlabelled.json"
  step calibrate_oracle daadapt calibrate --key "$trials" "$exp/raw.scores" "$exp/oracle.json"
  for kind in unlabelled oracle; do
    step "score_$kind" "${score[@]}" --calibration "$exp/$kind.json" "$exp/$kind.scores"
  done

  row="| ${data##*/} |"
  for column in raw:cllr unlabelled:cllr oracle:cllr raw:min_cllr; do
    row+=" $(daadapt evaluate --json=true "$exp/${column%:*}.scores" "$trials" | metric "${column#*:}") |"
  done
  echo "$row"
done
