#!/usr/bin/env bash
# Makes the tables and figures of Garcia-Romero et al. (2014) and Dey et al. (2016).
#
# Usage: run.sh [options] [EXP_DIR]      EXP_DIR is exp/swb_sre10 by default
#
# Data. A folder has utt2spk, vectors (such as ivector.scp) and, optionally, spk2gender.
#   --swb DIR, --sre DIR        labelled out-of-domain and in-domain sets
#   --enrol DIR, --test DIR     the evaluation sets
#   --data DIR                  short for DIR/out_domain, DIR/in_domain, DIR/eval and DIR/eval
#   --trials FILE               the key (trials in the test folder)
#   --sre10-key FILE            or NIST's coreext-coreext.trialkey.csv, for condition 5
#   --swb-list FILE, --sre-list FILE   use only these utterances
#   --allow-scp-commands        run the commands that scp files hold, such as sph2pipe
# With no data, the corpus is simulated: --scale, --dim, --seed, --preset as for daadapt simulate.
#
# Audio. The folders have wav.scp instead of vectors, and Kaldi's programs are on PATH.
#   --from-audio                extract them, with --num-gauss (2048), --ivector-dim (600),
#                               --ubm-iters (4) and --extractor-iters (5)
#
# Sweeps.
#   --alphas LIST               in-domain weights, besides 0.5 and 1 (0.1 0.2 0.3 0.7 0.8 0.9)
#   --cluster-ratios LIST       counts, as multiples of the true one (0.1 0.25 0.5 0.75 0.9 1.5 2 3)
#   --subset-sizes LIST         speakers out of 3,790, or the same shares (100 200 500 1000 2000)
#   --draws N                   subsets of each size (5)
#   --resamples N               of the speakers, for confidence intervals (1000; at least 100)
#   --systems DIR               the option files that pin the papers' systems (daadapt's conf/)
#
# Running.
#   --stage N, --stop-stage N   0 simulate, 1 extract, 2 prepare, 3 train, 4 cluster, 5 sweep,
#                               6 report
#   --nj N                      the number of jobs (1)
#   --cmd CMD                   a Kaldi-style runner (see cmd.sh)
#   --config FILE               name=value lines, such as conf/quick.conf
#
# The result is EXP_DIR/report/report.html, beside PDF figures and LaTeX tables. A rerun redoes
# only what is out of date.
#
# Example: run.sh --scale 0.05 --dim 50 --nj 2 exp/small

# shellcheck source=recipes/swb_sre10/path.sh
. "$(dirname -- "$0")/path.sh"
# shellcheck source=recipes/utils/recipe.sh
. "$(dirname -- "$0")/../utils/recipe.sh"
here=$RECIPES/swb_sre10
# shellcheck source=recipes/swb_sre10/cmd.sh
. "$here/cmd.sh"

stage=0 stop_stage=6 nj=1 systems=$RECIPES/../conf
data='' swb='' sre='' enrol='' test='' trials='' sre10_key='' swb_list='' sre_list=''
allow_scp_commands=false from_audio=false
# shellcheck disable=SC2034  # read by name, in given_options
scale='' dim='' seed='' preset='' num_gauss='' ivector_dim='' ubm_iters='' extractor_iters=''
alphas='0.1 0.2 0.3 0.7 0.8 0.9' cluster_ratios='0.1 0.25 0.5 0.75 0.9 1.5 2 3'
subset_sizes='100 200 500 1000 2000' draws=5 resamples=1000
# shellcheck source=recipes/utils/parse_options.sh
. "$RECIPES/utils/parse_options.sh"
(($# <= 1)) || usage_error
exp=$(plain_path "${1-exp/swb_sre10}")
log_dir=$exp/log prepared=$exp/prepared

# local_step NAME [STEP_OPTION VALUE]... SCRIPT ARGUMENT...: a step that runs local/SCRIPT.
local_step() {
  local head=("$1")
  shift
  while [[ $1 == --* ]]; do head+=("$1" "$2") && shift 2; done
  step "${head[@]}" "$PYTHON" "$here/local/launch.py" "$here/local/$1" "${@:2}"
}

# Stages 0 to 2 turn any kind of input into the same folders under $prepared.
if ((stage <= 2)); then
  # shellcheck source=recipes/swb_sre10/local/prepare/prepare_data.sh
  . "$here/local/prepare/prepare_data.sh"
fi
((stop_stage > 2)) || exit 0
require_files "$prepared/corpus.json"

# The first paper uses every speaker; the second the males, where genders are known.
declare -A sets=([garcia-romero]=$prepared/all [dey]=$prepared/all)
[[ ! -d $prepared/male ]] || sets[dey]=$prepared/male
declare -A confs=([garcia-romero]=$systems/garcia-romero-2014 [dey]=$systems/dey-2016)
swb_set=("$prepared/out_domain/utt2spk" "$prepared/out_domain/vectors.ark")
first=$exp/garcia-romero

# Each paper's clusterers, as PAPER/SYSTEM.
clusterers=(garcia-romero/{score-averaging,ivector-averaging,in-domain-clustering})
clusterers+=(dey/ahc-{ivector,plda-vector,plda-scores} dey/ib-{ivector,plda-vector})
[[ ! -d $prepared/zeroth ]] || clusterers+=(dey/ib-zeroth)

if in_stage 3 "train the out-of-domain and in-domain models"; then
  for paper in garcia-romero dey; do
    mkdir -p -- "$exp/$paper"
    in_domain=("${sets[$paper]}/utt2spk" "${sets[$paper]}/vectors.ark")
    train=(daadapt train-plda --config "${confs[$paper]}/train-plda.conf" --whiten=)
    step "train_${paper}_out" "${train[@]}" --whiten-on "${in_domain[1]}" "${swb_set[@]}" \
      "$exp/$paper/out-of-domain.h5"
    step "train_${paper}_in" "${train[@]}" --whiten=true "${in_domain[@]}" \
      "$exp/$paper/in-domain.h5"
  done
  step train_unadapted daadapt train-plda --config "${confs[garcia-romero]}/train-plda.conf" \
    --whiten=true "${swb_set[@]}" "$first/unadapted.h5"
  # For comparison, daadapt's own defaults.
  step train_default daadapt train-plda "${swb_set[@]}" "$first/default.h5"
  local_step adapt_default --uses "$prepared/all" sweep/adapt_by_default.py \
    --experiment garcia-romero "$first/default.h5" "$prepared/all" "$first"/daadapt-adapt.{h5,json}
fi

if in_stage 4 "cluster the in-domain vectors, once for each system"; then
  for name in "${clusterers[@]}"; do
    paper=${name%/*}
    verb=cluster-ahc conf=${confs[$paper]}/${name#*/}.conf rules=silhouette
    model=$exp/$paper/out-of-domain.h5 vectors=${sets[$paper]}/vectors.ark
    case $name in
      */*-averaging) rules='calibration likelihood silhouette' ;;
      */in-domain-clustering)
        conf=${confs[$paper]}/score-averaging.conf model=$first/in-domain.h5 rules=''
        ;;
      */ib-zeroth) verb=cluster-ib model='' vectors=$prepared/zeroth/vectors.ark ;;
      */ib-*) verb=cluster-ib ;;
    esac
    local_step "cluster_${name#*/}" sweep/make_dendrogram.py --model="$model" --rules="$rules" \
      "$verb" "$conf" "$vectors" "$exp/$name.dendrogram" "$exp/$name.failures"
  done
fi

if in_stage 5 "adapt and evaluate over cluster counts, alphas and subsets"; then
  jobs=(--job @JOB@ --num-jobs "$nj" --alphas="$alphas")
  local_step models_garcia-romero --uses "$prepared/all" sweep/evaluate_models.py \
    --experiment garcia-romero --supervised "$first/out-of-domain.h5" --alphas="$alphas" \
    "$prepared/all" "$first/models.json" "$first"/{unadapted,out-of-domain,in-domain}.h5
  local_step models_dey --uses "${sets[dey]}" sweep/evaluate_models.py --experiment dey \
    "${sets[dey]}" "$exp/dey/models.json" "$exp/dey"/{out-of-domain,in-domain}.h5
  for name in "${clusterers[@]}"; do
    paper=${name%/*} ratios=$cluster_ratios bottleneck=false
    [[ $name != */ib-* ]] || bottleneck=true
    [[ $name != */in-domain-clustering ]] || ratios=''
    local_step "sweep_${name#*/}" --nj "$nj" --uses "${sets[$paper]}" sweep/counts.py "${jobs[@]}" \
      --experiment "$paper" --cluster-ratios="$ratios" --bottleneck="$bottleneck" \
      "$exp/$paper/out-of-domain.h5" "${sets[$paper]}" "$exp/$name".{dendrogram,failures} \
      "$exp/$name.split$nj/@JOB@.json"
  done
  local_step sweep_subsets --nj "$nj" --uses "$prepared/all" sweep/subsets.py "${jobs[@]}" \
    --subset-sizes="$subset_sizes" --draws="$draws" "${confs[garcia-romero]}/score-averaging.conf" \
    "$first"/{out-of-domain,in-domain,default}.h5 "$prepared/all" \
    "$first/subsets.split$nj/@JOB@.json"
fi

if in_stage 6 "add confidence intervals, and write the report"; then
  results=("$exp"/{garcia-romero,dey}/models.json "$first/daadapt-adapt.json")
  for name in "${clusterers[@]}" garcia-romero/subsets; do
    for ((job = 1; job <= nj; job++)); do results+=("$exp/$name.split$nj/$job.json"); done
  done
  local_step intervals --uses "$prepared" report/intervals.py --resamples="$resamples" \
    --dey-data "${sets[dey]}" "$exp" "$exp/points.json" "${results[@]}"
  warnings=()
  for file in "$log_dir"/*.warnings; do
    [[ ! -f $file || $file == */report.warnings ]] || warnings+=("$file")
  done
  local_step report --uses "$prepared" --uses "$exp/report" report/make_report.py \
    "$exp" "$exp/points.json" ${warnings[@]+"${warnings[@]}"}
  echo
  cat -- "$exp/report/summary.txt"
  echo "The report is $exp/report/report.html"
fi
