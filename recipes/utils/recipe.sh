# shellcheck shell=bash
# What every recipe and step script sources first.

set -euo pipefail

# A script that is killed stops the step that it is waiting for, and so that step's jobs.
stop_children() {
  local child
  for child in $(jobs -p); do
    if kill "$child" 2>/dev/null; then wait "$child" || true; fi
  done
}
trap stop_children EXIT

RECIPES=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
# Without an installed daadapt, use the one that `make` sets up in the checkout.
command -v daadapt >/dev/null || export PATH="$RECIPES/../.venv/bin:$PATH"

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# The comment at the top of the running script.
usage() { sed -n '1d; /^#/!q; s/^# \{0,1\}//p' "$0"; }

usage_error() {
  usage >&2
  exit 1
}

require_files() {
  local file
  for file; do
    [[ -f $file && -s $file ]] || die "$file is missing or empty"
  done
}

# first_file FOLDER NAME...: prints the path of the first of these that FOLDER has, or fails.
first_file() {
  local folder=$1 name
  for name in "${@:2}"; do
    [[ -s $folder/$name ]] && printf '%s\n' "$folder/$name" && return
  done
  die "$folder has none of these, or only an empty one: ${*:2}"
}

# vectors_in FOLDER: prints the path of a data folder's vectors.
vectors_in() { first_file "$1" vectors.{ark,scp,h5,npz} ivector.scp xvector.scp; }

# plain_path PATH: PATH in a form that no verb takes for an option, a specifier or a pipe.
plain_path() {
  [[ -n $1 ]] || die "a folder's name is empty"
  if [[ $1 == [/.]* || $1 =~ ^[[:alnum:]_][^:]*$ ]]; then echo "${1%/}"; else echo "./${1%/}"; fi
}

# in_stage N DESCRIPTION: whether stage N lies between $stage and $stop_stage; it says so if it does.
in_stage() {
  ((${stage:?} <= $1 && $1 <= ${stop_stage:?})) && echo "== Stage $1: $2" >&2
}

# step NAME [--nj N] [--uses PATH]... [--stdout FILE] COMMAND...
# Runs COMMAND through $cmd, logging to $log_dir/NAME.log, unless it is up to date. See step.py.
step() {
  "$PYTHON" "$RECIPES/utils/step.py" --cmd="${cmd-}" --log-dir="${log_dir:?}" "$@"
}

command -v daadapt >/dev/null || die "daadapt is not on PATH; install it, or run make in the checkout"
# The interpreter that can import daadapt.
PYTHON=$(dirname -- "$(readlink -f -- "$(command -v daadapt)")")/python3
[[ -x $PYTHON ]] || PYTHON=python3
