# shellcheck shell=bash
# How jobs run, in Kaldi's convention; run.sh --cmd overrides it. Empty means on this machine.
#   cmd="queue.pl --mem 4G"
#   cmd="$RECIPES/utils/slurm.py --mem 2G --num-threads 2"
# shellcheck disable=SC2034
cmd=''
