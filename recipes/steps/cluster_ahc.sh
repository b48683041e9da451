#!/usr/bin/env bash
# Clusters vectors by average linkage, with the search of all pairs split over jobs. LABELS is the
# same for any number of jobs, and a rerun repeats only the jobs that did not finish.
#
# Usage: cluster_ahc.sh [options] VECTORS LABELS [-- CLUSTER_AHC_OPTION...]
#
#   --model MODEL      a PLDA model (none: plain cosine)
#   --similarity KIND  plda, cosine or plda-vector (as for cluster-ahc)
#   --nj N             the number of jobs (1)
#   --cmd CMD          a Kaldi-style runner, such as "queue.pl --mem 4G" (utils/local.py)
#   --scan-dir DIR     where the jobs leave their parts (LABELS.splitN)
#   --log-dir DIR      where the logs go (log/ beside LABELS)
#   --name NAME        the name of the logs (cluster_ahc)
#
# The options after -- choose where to stop, and go to the last step only.
#
# Example: cluster_ahc.sh --nj 8 --model exp/plda.h5 data/vectors.ark exp/utt2spk -- --threshold 0

# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/../utils/recipe.sh"
model='' similarity='' nj=1 cmd='' scan_dir='' log_dir='' name=cluster_ahc
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# >= 2)) || usage_error
vectors=$1 labels=$2
cluster=(daadapt cluster-ahc --model="$model" --similarity="$similarity")

folder=$(dirname -- "$labels")
log_dir=${log_dir:-$folder/log}
mkdir -p -- "$folder"

if ((nj > 1)) || [[ -n $scan_dir ]]; then
  scan_dir=${scan_dir:-$labels.split$nj}
  cluster+=(--scan-dir="$scan_dir" --num-jobs="$nj")
  step "${name}_scan" --nj "$nj" --uses "$scan_dir/scan.@JOB@.h5" \
    "${cluster[@]}" --job=@JOB@ "$vectors"
fi
step "$name" "${cluster[@]}" "${@:3}" "$vectors" "$labels"
