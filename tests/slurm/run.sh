#!/usr/bin/env bash
# Starts a one-node Slurm, runs the tests in this folder on it, and stops it.
#
# Usage: tests/slurm/run.sh [PYTEST_OPTION...]
#        tests/slurm/run.sh -- COMMAND...      runs COMMAND instead of the tests
#
# It needs root and Debian's slurmctld, slurmd, slurm-client, munge and iproute2. The daemons run
# in a network namespace that has only a loopback device, with their own key and configuration, so
# they cannot reach or be reached by a real cluster.

set -euo pipefail
here=$(cd -- "$(dirname -- "$0")" && pwd)
export PATH=$PATH:/usr/sbin:/sbin

die() {
  echo "$0: $*" >&2
  exit 1
}

if [[ ${1-} != --inside-namespace ]]; then
  for program in munged slurmctld slurmd sbatch ip unshare; do
    command -v $program >/dev/null ||
      die "$program is missing; apt-get install slurmctld slurmd slurm-client munge iproute2"
  done
  ((EUID == 0)) || die "Slurm's daemons and the namespace need root"
  exec unshare --net --uts "$0" --inside-namespace "$@"
fi
shift

ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, Slurm's address lookup finds nothing
hostname localhost

state=$(mktemp -d)
chmod 755 "$state" # munged requires it of its socket's folder
daemons=()
stop() {
  timeout 5 scancel --user=root 2>/dev/null || true
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$state"
}
trap stop EXIT

unset "${!SLURM_@}" "${!SBATCH_@}"
export SLURM_CONF=$state/slurm.conf
# A requeued job waits for its credential to expire, which takes two minutes by default.
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost CPUs=4 RealMemory=4000
PartitionName=shared Nodes=ALL Default=YES State=UP
PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MaxArraySize=4
CONF

start() {
  "$@" >"$state/$1.log" 2>&1 &
  daemons+=($!)
}

wait_until() {
  for _ in {1..100}; do
    "$@" && return
    sleep 0.2
  done
  tail "$state"/*.log >&2
  die "Slurm did not start"
}

node_is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }

(umask 077 && head -c 128 /dev/urandom >"$state/munge.key")
start munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
  --pid-file="$state/munged.pid" --seed-file="$state/munged.seed"
wait_until test -S "$state/munge.socket"
start slurmctld -D
start slurmd -D
wait_until node_is_idle

export DAADAPT_TEST_SLURM=1
if [[ ${1-} == -- ]]; then "${@:2}"; else pytest "$here" "$@"; fi
