#!/usr/bin/env bash
# Extracts an embedding for each utterance of a data folder, with a pretrained model that
# sherpa-onnx can run. A rerun repeats only what was not finished, or has changed.
#
# Usage: extract.sh [options] MODEL.onnx DATA_DIR OUT_DIR
#
#   DATA_DIR  Kaldi's wav.scp and an optional segments, or audio files at any depth
#   OUT_DIR   gets vectors.ark, utt2dur, and in `skipped` each utterance that was left out and why;
#             also DATA_DIR's utt2reco, utt2spk and trials, without those utterances
#
#   --nj N                the number of jobs (1)
#   --cmd CMD             a Kaldi-style runner, such as "queue.pl --mem 4G" (utils/local.py)
#   --allow-scp-commands  run the commands in wav.scp; only for files that you trust
#   --log-dir DIR         where the logs go (OUT_DIR/log)
#   --name NAME           the name of the logs (extract)
#
# Example: extract.sh --nj 8 nemo_en_titanet_small.onnx data/calls exp/vectors/calls

# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/../utils/recipe.sh"
nj=1 cmd='' allow_scp_commands=false log_dir='' name=extract
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# == 3)) || usage_error
model=$(plain_path "$1")
data=$(plain_path "$2")
out=$(plain_path "$3")
log_dir=${log_dir:-$out/log}
require_files "$model"

# Only a folder that an earlier run made may have its tables replaced.
for file in vectors.ark utt2dur utt2reco utt2spk trials skipped; do
  if [[ $out -ef $data || (-e $out/$file && ! -d $out/batches) ]]; then
    die "$out holds data that would be replaced; give a new folder for the vectors"
  fi
done

extract=("$PYTHON" "$RECIPES/steps/extract.py")
"${extract[@]}" plan --allow-scp-commands="$allow_scp_commands" "$model" "$data" "$out"
step "$name" --nj "$nj" --uses "$out/batches/plan" "${extract[@]}" embed "$model" "$out" @JOB@ "$nj"

files=()
for file in "$out"/{batches/plan,vectors.ark,utt2dur} {"$data","$out"}/{utt2reco,utt2spk,spk2utt,trials,trials.gz}; do
  files+=(--uses "$file")
done
step "${name}_join" "${files[@]}" "${extract[@]}" join "$data" "$out"
