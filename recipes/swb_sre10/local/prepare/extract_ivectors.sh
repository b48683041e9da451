#!/usr/bin/env bash
# Trains a UBM and an i-vector extractor on the first folder's audio, with Kaldi's programs, and
# writes each folder's i-vectors and average zeroth-order statistics to DIR/NAME/.
#
# Usage: extract_ivectors.sh [options] DIR NAME FOLDER LIST [NAME FOLDER LIST]...
#
# A FOLDER has wav.scp and utt2spk. LIST selects its utterances; '' takes them all.
#
#   --nj N, --cmd CMD, --log-dir DIR, --allow-scp-commands, --num-gauss N, --ivector-dim N,
#   --ubm-iters N, --extractor-iters N    as for run.sh
#   --conf DIR                            holds mfcc.conf, vad.conf and cmvn.conf

# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/../../../utils/recipe.sh"
here=$RECIPES/swb_sre10/local/prepare
python=("$PYTHON" "$here/../launch.py")
nj=1 cmd='' log_dir='' conf=$RECIPES/swb_sre10/conf allow_scp_commands=false
num_gauss=2048 ivector_dim=600 ubm_iters=4 extractor_iters=5
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# >= 4 && $# % 3 == 1)) || usage_error
dir=$1 train=$2 sets=("${@:2}")
log_dir=${log_dir:-$dir/log}
command -v ivector-extract >/dev/null ||
  die "Kaldi's programs are not on PATH; add them, or set KALDI_ROOT (see path.sh)"

# use_set NAME: sets $parts to the folders of that set's jobs, and $part to their pattern.
use_set() {
  local job
  part=$dir/$1/split$nj/@JOB@ parts=()
  for ((job = 1; job <= nj; job++)); do
    if [[ -f $dir/$1/split$nj/wav/$job.scp ]]; then parts+=("${part/@JOB@/$job}"); fi
  done
}

# for_each_set FUNCTION: calls it with each NAME FOLDER LIST.
for_each_set() {
  local index
  for ((index = 0; index < ${#sets[@]}; index += 3)); do "$1" "${sets[@]:index:3}"; done
}

# is_newer FILE INPUT...
is_newer() {
  local input
  for input in "${@:2}"; do [[ $1 -nt $input ]] || return 1; done
}

make_features() {
  local lists=$dir/$1/split$nj/wav
  require_files "$2/wav.scp" "$2/utt2spk"
  [[ ! -e $2/segments ]] || die "$2 has segments; give a wav.scp with a line for each utterance"
  step "split_audio_$1" --uses "$lists" "${python[@]}" "$here/split_audio.py" --list="$3" \
    --allow-scp-commands="$allow_scp_commands" "$2/wav.scp" "$nj" "$lists"
  use_set "$1"
  step "features_$1" --nj ${#parts[@]} "$here/make_features.sh" "$conf"/{mfcc,vad,cmvn}.conf \
    "$lists/@JOB@.scp" "$part/features.ark"
}

train_ubm() {
  local pass
  use_set "$train"
  # shellcheck disable=SC2016
  step ubm_init bash -o pipefail -c 'cat -- "${@:3}" | gmm-global-init-from-feats --num-gauss="$1" \
      --num-gauss-init=$((($1 + 1) / 2)) --num-frames=500000 --num-iters=20 \
      --remove-low-count-gaussians=false --num-threads="$OMP_NUM_THREADS" ark:- "$2"' \
    _ "$num_gauss" "$dir/0.ubm" "${parts[@]/%//features.ark}"
  for ((pass = 1; pass <= ubm_iters; pass++)); do
    step "ubm_count_$pass" --nj ${#parts[@]} \
      gmm-global-acc-stats "$dir/$((pass - 1)).ubm" "ark:$part/features.ark" "$part/$pass.ubm.acc"
    # shellcheck disable=SC2016
    step "ubm_update_$pass" bash -o pipefail -c 'gmm-global-sum-accs - "${@:3}" |
        gmm-global-est --remove-low-count-gaussians=false "$1" - "$2"' \
      _ "$dir/$((pass - 1)).ubm" "$dir/$pass.ubm" "${parts[@]/%//$pass.ubm.acc}"
  done
}

make_posteriors() {
  use_set "$1"
  step "posteriors_$1" --nj ${#parts[@]} gmm-global-get-post --n=20 --min-post=0.025 "$ubm" \
    "ark:$part/features.ark" "ark:$part/posteriors.ark"
}

train_extractor() {
  local pass old new
  use_set "$train"
  # shellcheck disable=SC2016
  step extractor_init bash -o pipefail -c 'gmm-global-to-fgmm "$2" - |
      ivector-extractor-init --ivector-dim="$1" --use-weights=false - "$3"' \
    _ "$ivector_dim" "$ubm" "$dir/0.ie"
  for ((pass = 1; pass <= extractor_iters; pass++)); do
    old=$dir/$((pass - 1)).ie new=$dir/$pass.ie
    # Each job's statistics take gigabytes and are removed, so `step` cannot tell a finished pass.
    if is_newer "$new" "$old" "${parts[@]/%//posteriors.ark}"; then continue; fi
    step "extractor_count_$pass" --nj ${#parts[@]} ivector-extractor-acc-stats "$old" \
      "ark:$part/features.ark" "ark,s,cs:$part/posteriors.ark" "$part/ie.acc"
    # shellcheck disable=SC2016
    step "extractor_update_$pass" bash -o pipefail -c 'ivector-extractor-sum-accs "${@:3}" - |
        ivector-extractor-est --num-threads="$OMP_NUM_THREADS" "$1" - "$2.partial" &&
        mv -- "$2.partial" "$2"' _ "$old" "$new" "${parts[@]/%//ie.acc}"
    rm -- "${parts[@]/%//ie.acc}"
  done
}

extract() {
  local uses=() file
  use_set "$1"
  step "ivectors_$1" --nj ${#parts[@]} ivector-extract "$dir/$extractor_iters.ie" \
    "ark:$part/features.ark" "ark,s,cs:$part/posteriors.ark" "ark:$part/ivectors.ark"
  # shellcheck disable=SC2016
  step "occupancies_$1" --nj ${#parts[@]} bash -o pipefail -c \
    'post-to-feats --post-dim="$1" "$2" ark:- | matrix-sum-rows ark:- "$3"' \
    _ "$num_gauss" "ark:$part/posteriors.ark" "ark:$part/occupancies.ark"
  for file in "${parts[@]}" "$dir/$1"/{vectors.ark,zeroth.ark,utt2spk}; do
    uses+=(--uses "$file")
  done
  step "collect_$1" "${uses[@]}" "${python[@]}" "$here/collect_ivectors.py" \
    "$2/utt2spk" "$dir/$1" "${parts[@]}"
}

ubm=$dir/$ubm_iters.ubm
for_each_set make_features
train_ubm
for_each_set make_posteriors
train_extractor
for_each_set extract
