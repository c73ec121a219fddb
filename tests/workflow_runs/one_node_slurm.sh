#!/usr/bin/env bash
# Usage, as root: unshare -n one_node_slurm.sh DIR COMMAND...
# Starts a Slurm with the partitions `ordinary` and `bench` and a stand-in GPU on loopback, runs the command,
# writes its jobs to DIR/jobs.txt, and stops it.
set -euo pipefail
dir=$1
shift
host=$(hostname -s)
ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # name lookup wants an address besides 127.0.0.1
mkdir -p "$dir"/{state,spool,bin}
export SLURM_CONF=$dir/slurm.conf
export USER=root  # as a login sets it, and older Slurm plug-ins need
cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$dir/sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
AccountingStorageType=accounting_storage/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MinJobAge=600
GresTypes=gpu
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
NodeName=$host NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000 Gres=gpu:a100-80gb:1
PartitionName=ordinary Nodes=$host Default=YES State=UP
PartitionName=bench Nodes=$host State=UP
CONF
echo "Name=gpu Type=a100-80gb File=/dev/zero" > "$dir/gres.conf"  # Slurm asks only that the device file exists
# Snakemake's job step drops SLURM_CONF before it calls srun.
printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" > "$dir/bin/srun"
chmod +x "$dir/bin/srun"
export PATH=$dir/bin:$PATH:/usr/sbin

trap 'kill $(jobs -p); wait' EXIT
mungekey --create --force --keyfile "$dir/key"
munged --foreground --force --key-file "$dir/key" --socket "$dir/sock" --pid-file "$dir/munged.pid" \
    --seed-file "$dir/seed" > "$dir/munged.log" 2>&1 &
for _ in $(seq 100); do [ -S "$dir/sock" ] && break; sleep 0.1; done
slurmctld -D > "$dir/slurmctld.log" 2>&1 &
slurmd -D > "$dir/slurmd.log" 2>&1 &
for _ in $(seq 100); do sinfo --noheader --format %T | grep -qx idle && break; sleep 0.2; done

"$@"
scontrol --oneliner show jobs > "$dir/jobs.txt"
