# shellcheck shell=bash
# Where programs are. Only run.sh --from-audio needs Kaldi's: on PATH, or built under KALDI_ROOT.
if [[ -n ${KALDI_ROOT-} ]]; then
  for _folder in tools/sph2pipe_v2.5 src/{bin,featbin,gmmbin,ivectorbin}; do
    export PATH="$KALDI_ROOT/$_folder:$PATH"
  done
fi
