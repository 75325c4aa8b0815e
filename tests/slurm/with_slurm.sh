#!/bin/bash
# Usage, as root: with_slurm.sh COMMAND...
# Runs COMMAND beside a one-node Slurm with accounting. Both live in namespaces of their own, so they
# reach no network, touch no installed Slurm, and leave nothing running.
# Needs Debian's slurm-wlm, slurmdbd, munge, mariadb-server and iproute2.
set -euo pipefail

if [ $$ != 1 ]; then
    exec unshare --fork --kill-child --pid --mount-proc --net --uts --ipc "$0" "$@"
fi

mount -t tmpfs none /run
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo finds nothing while 127.0.0.1 is the only address

home=/run/cluster
mkdir -p $home /run/munge
export SLURM_CONF=$home/slurm.conf
cp "$(dirname "$0")"/{slurm,slurmdbd}.conf "$(dirname "$0")/../../deploy/slurm/job_submit.lua" $home
chmod 600 $home/slurmdbd.conf

until_true() {
    for _ in {1..600}; do
        "$@" &>/dev/null && return
        sleep 0.2
    done
    tail -n 20 $home/*.log >&2
    echo "never true: $*" >&2
    return 1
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
slurmd -D &>$home/slurmd.log &
until_true bash -c '[ "$(sinfo --noheader --partition=main --format=%t)" = idle ]'

"$@"
