"""A real Slurm for a sandbox: two nodes of one CPU, each with its own network, name and temporary folder."""

import os
import subprocess
from pathlib import Path

from project import wait_for

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")

_CONFIGURATION = """
ClusterName=test
SlurmctldHost=n1(10.77.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
SlurmdPidFile=/run/slurm/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
MailProg=/bin/true
KillWait=20
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=n1 NodeAddr=10.77.0.1 CPUs=1
NodeName=n2 NodeAddr=10.77.0.2 CPUs=1
PartitionName=requeued Nodes=ALL Default=YES PriorityTier=1
PartitionName=cancelled Nodes=ALL PriorityTier=1 PreemptMode=CANCEL
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""
_START = """
set -e
mkdir -p /run/munge /run/slurm/state /run/scratch
hostname n1
printf '127.0.0.1 localhost\n10.77.0.1 n1\n10.77.0.2 n2\n' > /run/hosts
mount --bind /run/hosts /etc/hosts
echo 'nameserver 127.0.0.1' > /run/resolv.conf
mount --bind /run/resolv.conf /etc/resolv.conf
ip netns add n2
ip link add one type veth peer name two netns n2
ip addr add 10.77.0.1/24 dev one
ip link set one up
ip -n n2 addr add 10.77.0.2/24 dev two
ip -n n2 link set two up
ip -n n2 link set lo up
head -c 1024 /dev/urandom > /run/munge/key
chmod 400 /run/munge/key
munged -f --key-file=/run/munge/key --log-file=/run/munge/log --seed-file=/run/munge/seed
slurmctld -D &
slurmd -D &
second='hostname n2 && mount -t tmpfs none /run/scratch && exec slurmd -D'
nsenter --net=/run/netns/n2 unshare --uts --mount sh -c "$second" &
"""


def start_slurm(project):
    """Its daemons end with the sandbox."""
    Path("/run/slurm.conf").write_text(_CONFIGURATION)
    os.environ["SLURM_CONF"] = project.env["SLURM_CONF"] = "/run/slurm.conf"
    project.env["TMPDIR"] = "/run/scratch"
    with open(project.path.parent / "slurm.log", "w") as log:
        subprocess.run(["sh", "-c", _START], stdout=log, stderr=log, check=True)
    wait_for(lambda: slurm("sinfo", "-h", "-p", "urgent", "-o", "%D %t", check=False) == "2 idle", pause=0.5)


def slurm(*words, check=True):
    return subprocess.run(words, capture_output=True, text=True, check=check).stdout.strip()


def state(job):
    """Such as RUNNING, or nothing once it has ended."""
    return slurm("squeue", "-h", "-j", job, "-o", "%T")


def wait_for_state(job, wanted):
    wait_for(lambda: state(job) == wanted, seconds=240, pause=0.5)


def hurry(job):
    """Wait until a job is back in the queue, and spare it the two minutes that Slurm would keep it there."""
    wait_for_state(job, "PENDING")
    slurm("scontrol", "update", f"job={job}", "StartTime=now+2")


def preempt():
    slurm("srun", "--partition=urgent", "--nodes=2", "true")


def attempts_to_leave():
    """How often anything on either node has asked for an address outside the two, by the kernel's count."""
    attempts = 0
    for enter in ([], ["nsenter", "--net=/run/netns/n2"]):
        names, counts = subprocess.check_output([*enter, "cat", "/proc/net/snmp"], text=True).splitlines()[:2]
        attempts += int(counts.split()[names.split().index("OutNoRoutes")])
    return attempts
