#!/bin/bash
# Usage, as root: with_slurm.sh COMMAND...
# Runs COMMAND beside a two-node Slurm with accounting. All of it lives in namespaces of its own, so it
# reaches no network, touches no installed Slurm, and leaves nothing running.
# Needs Debian's slurm-wlm, slurmdbd, munge, mariadb-server, iproute2 and openmpi-bin.
set -euo pipefail

home=/run/cluster
nodes=(n1 n2)

# Under cgroup v1 the kernel enforces memory, as at most sites. Each node gets cgroups below the caller's.
if [ $$ != 1 ]; then
    groups=()
    if [ -d /sys/fs/cgroup/memory ]; then
        while IFS=: read -r _ controllers path; do
            [[ $controllers =~ memory|freezer|cpuacct ]] && groups+=("/sys/fs/cgroup/$controllers${path%/}/slurm-$$")
        done </proc/self/cgroup
        trap 'find "${groups[@]}" -depth -type d -delete' EXIT
        for node in "${nodes[@]}"; do mkdir -p "${groups[@]/%//$node}"; done
    fi
    CGROUPS="${groups[*]}" setpriv --pdeathsig KILL \
        unshare --fork --kill-child --pid --mount-proc --net --uts --ipc "$0" "$@"
    exit
fi

mount -t tmpfs none /run
mkdir -p $home /run/munge
printf '%s\n' '127.0.0.1 localhost' '10.0.0.254 head' '10.0.0.1 n1' '10.0.0.2 n2' >/run/hosts
mount --bind /run/hosts /etc/hosts
hostname head
ip link set lo up
ip link add switch up type bridge
ip address add 10.0.0.254/24 dev switch

export SLURM_CONF=$home/slurm.conf
cp "$(dirname "$0")"/*.conf "$(dirname "$0")/../../deploy/slurm/job_submit.lua" $home
chmod 600 $home/slurmdbd.conf
if [ -n "$CGROUPS" ]; then
    printf '%s\n' ProctrackType=proctrack/cgroup TaskPlugin=task/cgroup JobAcctGatherType=jobacct_gather/cgroup
else
    printf '%s\n' ProctrackType=proctrack/linuxproc JobAcctGatherType=jobacct_gather/linux \
        JobAcctGatherParams=OverMemoryKill
fi >>$SLURM_CONF

until_true() {
    for _ in {1..600}; do
        "$@" &>/dev/null && return
        sleep 0.2
    done
    tail -n 20 $home/*.log >&2
    echo "never true: $*" >&2
    return 1
}

# A node has its own name, address and cgroups, so that Slurm and MPI take it for another machine.
start_node() {
    ip netns add "$1"
    ip link add "$1" up master switch type veth peer name eth0 netns "$1"
    ip -netns "$1" address add "10.0.0.${1#n}/24" dev eth0
    ip -netns "$1" link set eth0 up
    ip -netns "$1" link set lo up
    (
        for group in $CGROUPS; do echo $BASHPID >"$group/$1/cgroup.procs"; done
        exec nsenter --net="/run/netns/$1" unshare --uts --mount --cgroup bash -ec '
            hostname "$0"
            for group in $CGROUPS; do mount --bind "$group/$0" "$(cut -d/ -f1-5 <<<"$group")"; done
            exec slurmd -D' "$1"
    ) &>"$home/$1.log" &
}

head -c 128 /dev/urandom | install -m 600 /dev/stdin /run/munge/key
munged --key-file=/run/munge/key --seed-file=/run/munge/seed --log-file=$home/munged.log
database=(--no-defaults --user=root --datadir=$home/database --innodb-log-file-size=8M)
mariadb-install-db "${database[@]}" &>$home/database.log
mariadbd "${database[@]}" --skip-grant-tables --socket=$home/database.socket &>>$home/database.log &
until_true test -S $home/database.socket
slurmdbd -D &>$home/slurmdbd.log &
until_true sacctmgr --immediate create cluster test
slurmctld -D &>$home/slurmctld.log &
for node in "${nodes[@]}"; do start_node "$node"; done
until_true bash -c '[ "$(sinfo --noheader --partition=main --format=%t)" = idle ]'

"$@"
