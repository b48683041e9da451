#!/usr/bin/env bash
# Adapts a back end to a new domain without labels, and compares it with the usual baselines.
#
# Usage: run.sh [options] DATA_DIR EXP_DIR
#
#   DATA_DIR/in_domain/   vectors.ark or .npz; an utt2spk is optional, and serves only to compare
#   DATA_DIR/eval/        the same, and trials
#   DATA_DIR/out_domain/  vectors and utt2spk, to train a PLDA on; without it, cosine is adapted
#
#   --stage N       start here: 1 train, 2 adapt, 3 make the baselines, 4 train in-domain,
#   --stop-stage N  end here:   5 score, 6 evaluate
#   --nj N          the number of scoring jobs (1)
#   --cmd CMD       a Kaldi-style runner, such as "queue.pl --mem 4G" (utils/local.py)
#
# The model to use is EXP_DIR/adapted.h5. The table goes to stdout and EXP_DIR/results.txt. A rerun
# redoes only what is out of date.
#
# Example: daadapt simulate --scale 0.15 --dim 100 data/small && run.sh data/small exp/small

# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/../utils/recipe.sh"
stage=0 stop_stage=6 nj=1 cmd=''
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# == 2)) || usage_error
data=$(plain_path "$1")
exp=$(plain_path "$2")
log_dir=$exp/log

in_vectors=$(vectors_in "$data/in_domain")
eval_vectors=$(vectors_in "$data/eval")
trials=$(first_file "$data/eval" trials trials.gz)

systems=(cosine cosine_centred cosine_asnorm)
if [[ -e $data/out_domain || -L $data/out_domain ]]; then
  out_vectors=$(vectors_in "$data/out_domain")
  out_labels=$(first_file "$data/out_domain" utt2spk spk2utt)
  start=$exp/out_domain.h5
  systems+=(cosine_adapted out_domain recentred interpolated)
else
  echo "There is no $data/out_domain, so adaptation starts from cosine scoring." >&2
  start=cosine
fi
systems+=(adapted)

in_labels=$(first_file "$data/in_domain" utt2spk spk2utt 2>/dev/null) || in_labels=''
# An unlabelled Kaldi folder has an utt2spk too, in which each utterance is its own speaker.
if [[ -n $in_labels ]] && awk '{ sub(/\r$/, "") } NF > 2 || (NF && seen[$2]++) { found = 1; exit }
                               END { exit !found }' <"$in_labels"; then
  systems+=(in_domain)
else
  in_labels=''
fi

# A table from an earlier run must not outlive the models that it describes.
mkdir -p "$exp"
rm -f "$exp/results.txt"

if [[ $start != cosine ]] && in_stage 1 "train on the labelled out-of-domain vectors"; then
  step train_out_domain daadapt train-plda "$out_labels" "$out_vectors" "$start"
fi

if in_stage 2 "adapt to the unlabelled in-domain vectors"; then
  step adapt daadapt adapt "$start" "$in_vectors" "$exp/adapted.h5"
fi

if in_stage 3 "for comparison, make the baselines"; then
  step centre daadapt adapt --method mean cosine "$in_vectors" "$exp/cosine_centred.h5"
  if [[ $start != cosine ]]; then
    step adapt_cosine daadapt adapt cosine "$in_vectors" "$exp/cosine_adapted.h5"
    step cluster daadapt cluster-ahc --stop silhouette --model "$start" "$in_vectors" "$exp/clusters"
    interpolate=(daadapt adapt --method interpolate --labels "$exp/clusters" "$start" "$in_vectors")
    step interpolate "${interpolate[@]}" "$exp/interpolated.h5"
    # With no weight on the clusters, only the mean moves.
    step recentre "${interpolate[@]}" --alpha 0 "$exp/recentred.h5"
  fi
fi

if [[ -n $in_labels ]] && in_stage 4 "for comparison, train on the true in-domain labels"; then
  step train_in_domain daadapt train-plda "$in_labels" "$in_vectors" "$exp/in_domain.h5"
fi

if in_stage 5 "score the trials"; then
  for system in "${systems[@]}"; do
    model=$exp/$system.h5 options=()
    case $system in
      cosine) model=cosine ;;
      cosine_asnorm) model=$exp/cosine_centred.h5 options=(--cohort "$in_vectors" --cohort-top 200) ;;
    esac
    "$RECIPES/steps/score.sh" --nj "$nj" --cmd "$cmd" --name "score_$system" \
      "$model" "$eval_vectors" "$eval_vectors" "$trials" "$exp/$system.scores" \
      -- ${options[@]+"${options[@]}"}
  done
fi

if in_stage 6 "evaluate"; then
  for system in "${systems[@]}"; do
    step "evaluate_$system" --stdout "$exp/$system.json" \
      daadapt evaluate --json=true "$exp/$system.scores" "$trials"
  done
  table=$("$PYTHON" "$RECIPES/adapt/results.py" "$data" "$exp" "${systems[@]}")
  printf '\n%s\n' "$table"
  printf '%s\n' "$table" >"$exp/results.txt"
fi
