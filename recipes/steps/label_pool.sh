#!/usr/bin/env bash
# Adapts to a pool that is too large for one job, and labels every vector of it. It writes
# DIR/adapted.h5 and DIR/labels, and a rerun repeats only the jobs that did not finish.
#
# Usage: label_pool.sh [options] MODEL VECTORS DIR
#
#   --nj N      the number of regions, each a job: one for every 500,000 vectors (2)
#   --passes N  how often the pool is split; each later pass joins speakers that were cut (4)
#   --cmd CMD   a Kaldi-style runner, such as "queue.pl --mem 4G" (utils/local.py)
#
# Example: label_pool.sh --nj 20 --cmd "utils/slurm.py --mem 4G" cosine data/vectors.scp exp/pool

# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/../utils/recipe.sh"
nj=2 passes=4 cmd=''
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# == 3)) || usage_error
[[ $nj =~ ^[1-9][0-9]*$ && $passes =~ ^[1-9][0-9]*$ ]] || die "--nj and --passes must be 1 or more"
model=$1 vectors=$2 dir=$(plain_path "$3")
log_dir=$dir/log adapted=$dir/adapted.h5 pool=$dir/vectors
regions=("$PYTHON" "$RECIPES/steps/regions.py")
mkdir -p -- "$dir"

# One archive with an index, so that a region is a list of places and not another copy.
step copy --uses "$pool.ark" --uses "$pool.scp" \
  daadapt convert "$vectors" "ark,scp:$pool.ark,$pool.scp"
step adapt daadapt adapt "$model" "$pool.ark" "$adapted"

found=()
for ((pass = 1; pass <= passes; pass++)); do
  parts=$dir/split$nj/pass$pass
  step "split$pass" --uses "$parts/regions" \
    "${regions[@]}" split "$adapted" "$pool.ark" "$nj" "$pass" "$parts/regions" "${found[@]}"
  step "label$pass" --nj "$nj" daadapt adapt --write-labels="$parts/labels.@JOB@" \
    "$adapted" "scp:$parts/regions/vectors.@JOB@.scp" "$parts/model.@JOB@.h5"
  found=("$parts/regions/of_rows.npy")
  for ((job = 1; job <= nj; job++)); do found+=("$parts/labels.$job"); done
done
step join "${regions[@]}" join "$pool.ark" "$dir/labels" "${found[@]}"
