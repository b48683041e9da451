#!/usr/bin/env bash
# One job's features: MFCCs and deltas, normalised over a sliding window, for speech frames only.
#
# Usage: make_features.sh MFCC_CONF VAD_CONF CMVN_CONF WAV_SCP FEATURES_ARK

set -euo pipefail
mfcc_conf=$1 vad_conf=$2 cmvn_conf=$3 wav_scp=$4 features=$5
mkdir -p -- "$(dirname -- "$features")"
mfcc=$features.mfcc vad=$features.vad
trap 'rm -f -- "$mfcc" "$vad"' EXIT

compute-mfcc-feats --config="$mfcc_conf" "scp:$wav_scp" "ark:$mfcc"
# Kaldi only warns of a recording that it cannot use, such as one at too low a sampling rate.
if (($(feat-to-len "ark:$mfcc" ark,t:- | wc -l) != $(wc -l <"$wav_scp"))); then
  echo "Some recordings of $wav_scp gave no features; see the warnings above." >&2
  exit 1
fi
compute-vad --config="$vad_conf" "ark:$mfcc" "ark:$vad"
add-deltas --delta-order=1 "ark:$mfcc" ark:- |
  apply-cmvn-sliding --config="$cmvn_conf" ark:- ark:- |
  select-voiced-frames ark:- "ark,s,cs:$vad" ark:- |
  copy-feats --compress=true ark:- "ark:$features"
