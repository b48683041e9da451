#!/usr/bin/env bash
# Adapts a back end to a new domain without labels. Given trials, it also compares the result with
# the usual baselines.
#
# Usage: run.sh [options] DATA_DIR EXP_DIR
#
#   DATA_DIR/in_domain/   vectors.ark or .npz, or audio; an utt2spk serves only to compare
#   DATA_DIR/eval/        optional: the same, and trials
#   DATA_DIR/out_domain/  optional: the same, and utt2spk, to train a PLDA in place of cosine
#
#   --extractor MODEL.onnx  start from each folder's wav.scp and segments, or its audio files
#   --allow-scp-commands    run the commands in wav.scp; only for files that you trust
#   --same-speaker          each in-domain recording (by segments or utt2reco) holds one speaker
#   --compare MODEL         add a model of your own to the comparison
#   --stage N               start here: 0 extract, 1 train, 2 adapt, 3 make the baselines,
#   --stop-stage N          end here:   4 train in-domain, 5 score, 6 evaluate
#   --nj N                  the number of extraction and scoring jobs (1)
#   --cmd CMD               a Kaldi-style runner, such as "queue.pl --mem 4G" (utils/local.py)
#
# The model to use is EXP_DIR/adapted.h5. The table goes to stdout and EXP_DIR/results.txt; without
# eval/, the model's thresholds are shown instead. A rerun redoes only what is out of date.
#
# Example: daadapt simulate --scale 0.15 --dim 100 data/small && run.sh data/small exp/small

# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/../utils/recipe.sh"
extractor='' compare='' allow_scp_commands=false same_speaker=false stage=0 stop_stage=6 nj=1 cmd=''
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# == 2)) || usage_error
data=$(plain_path "$1")
exp=$(plain_path "$2")
log_dir=$exp/log

has() { [[ -e $data/$1 || -L $data/$1 ]]; }

# Each part's folder of vectors and tables: the user's own, or the one that stage 0 fills.
declare -A folder
from_audio=()
has in_domain || die "there is no $data/in_domain; put the new domain's vectors or audio there"
for part in in_domain eval out_domain; do
  has $part || continue
  folder[$part]=$data/$part
  if [[ -z $extractor ]]; then
    (vectors_in "$data/$part" >/dev/null) || die "to start from audio, give --extractor"
  elif ! has $part/wav.scp && (vectors_in "$data/$part" &>/dev/null); then
    echo "$data/$part has vectors already, which must be this extractor's." >&2
  else
    folder[$part]=$exp/vectors/$part from_audio+=("$part")
  fi
done
if has eval; then first_file "$data/eval" trials trials.gz >/dev/null; fi
if has out_domain; then first_file "$data/out_domain" utt2spk spk2utt >/dev/null; fi
if $same_speaker && ! has in_domain/utt2reco && ! has in_domain/segments; then
  die "--same-speaker needs utt2reco, or audio with segments, in $data/in_domain"
fi

# A table from an earlier run must not outlive the models that it describes.
mkdir -p "$exp"
rm -f "$exp/results.txt"

if ((${#from_audio[@]})) && in_stage 0 "extract embeddings from the audio"; then
  for part in "${from_audio[@]}"; do
    "$RECIPES/steps/extract.sh" --nj "$nj" --cmd "$cmd" --allow-scp-commands "$allow_scp_commands" \
      --log-dir "$log_dir" --name "extract_$part" -- "$extractor" "$data/$part" "${folder[$part]}"
  done
fi

in_vectors=$(vectors_in "${folder[in_domain]}")
hints=()
if $same_speaker; then hints=(--same-speaker "${folder[in_domain]}/utt2reco"); fi

if has out_domain; then
  out_vectors=$(vectors_in "${folder[out_domain]}")
  out_labels=$(first_file "${folder[out_domain]}" utt2spk spk2utt)
  start=$exp/out_domain.h5
  if in_stage 1 "train on the labelled out-of-domain vectors"; then
    step train_out_domain daadapt train-plda "$out_labels" "$out_vectors" "$start"
  fi
else
  echo "There is no $data/out_domain, so adaptation starts from cosine scoring." >&2
  start=cosine
fi

if in_stage 2 "adapt to the unlabelled in-domain vectors"; then
  step adapt daadapt adapt "${hints[@]}" "$start" "$in_vectors" "$exp/adapted.h5"
fi

if ! has eval; then
  echo "There is no $data/eval, so there are no trials to compare systems on." >&2
  if ((stop_stage >= 2)); then daadapt info "$exp/adapted.h5"; fi
  exit
fi

eval_vectors=$(vectors_in "${folder[eval]}")
trials=$(first_file "${folder[eval]}" trials trials.gz)
systems=(cosine cosine_centred cosine_asnorm)
[[ $start == cosine ]] || systems+=(cosine_adapted out_domain recentred interpolated)
systems+=(adapted)
[[ -z $compare ]] || systems+=(own)

in_labels=$(first_file "${folder[in_domain]}" utt2spk spk2utt 2>/dev/null) || in_labels=''
# An unlabelled Kaldi folder has an utt2spk too, in which each utterance is its own speaker.
if [[ -n $in_labels ]] && awk '{ sub(/\r$/, "") } NF > 2 || (NF && seen[$2]++) { found = 1; exit }
                               END { exit !found }' <"$in_labels"; then
  systems+=(in_domain)
else
  in_labels=''
fi

if in_stage 3 "for comparison, make the baselines"; then
  step centre daadapt adapt --method mean cosine "$in_vectors" "$exp/cosine_centred.h5"
  if [[ $start != cosine ]]; then
    step adapt_cosine daadapt adapt "${hints[@]}" cosine "$in_vectors" "$exp/cosine_adapted.h5"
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
      own) model=$compare ;;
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
