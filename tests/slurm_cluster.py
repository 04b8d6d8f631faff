"""A real SLURM with one node, for the tests.

It has no authentication, so its daemons and commands run in a network namespace of their own.
"""

import platform
import shlex
import subprocess
import time
from pathlib import Path

COMMANDS = ("sbatch", "squeue", "scancel", "scontrol", "sinfo")
DAEMONS = ("slurmctld", "slurmd")
N_CPUS = 2
MAX_ARRAY_SIZE = 4
TIMEOUT_SECONDS = 120

# SLURM can resolve host names only if the machine has an address besides 127.0.0.1.
# The final `read` keeps the shell, and so the namespace, alive until the shell's input is closed.
_SET_UP_NETWORK = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && read unused"
_CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser=root
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MaxArraySize={max_array_size}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs={n_cpus}
PartitionName=main Nodes=ALL Default=YES State=UP PriorityTier=1
PartitionName=gpu Nodes=ALL State=UP PriorityTier=1
PartitionName=urgent Nodes=ALL State=UP PriorityTier=2
"""


def may_make_a_namespace():
    return subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0


class Slurm:
    """A SLURM that keeps its files in `folder`. `programs` maps each program's name to its path.

    For each of SLURM's commands, the folder `bin` has a script that runs it in the namespace.
    """

    def __init__(self, folder, programs):
        self.bin = Path(folder, "bin")
        self._programs = programs
        self._daemons = []
        for name in ("bin", "state", "spool"):
            Path(folder, name).mkdir()
        host, _, _ = platform.node().partition(".")
        config = Path(folder, "slurm.conf")
        sizes = {"n_cpus": N_CPUS, "max_array_size": MAX_ARRAY_SIZE}
        config.write_text(_CONFIG.format(host=host, folder=folder, **sizes))

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._namespace = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", _SET_UP_NETWORK], **pipes
        )
        assert self._namespace.stdout.readline() == b"up\n"
        network = f"--net=/proc/{self._namespace.pid}/ns/net"
        self._in_namespace = ["nsenter", network, "env", f"SLURM_CONF={config}"]
        for name in COMMANDS:
            script = self.bin / name
            script.write_text(f'#!/bin/sh\nexec {self.shell_words(name)} "$@"\n')
            script.chmod(0o755)

    def start(self):
        for name in DAEMONS:
            with open(self.bin.parent / f"{name}.log", "wb") as log:
                words = [*self._in_namespace, self._programs[name], "-D"]  # in the foreground
                self._daemons.append(subprocess.Popen(words, stdout=log, stderr=log))
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._node_state() != "idle":
            assert time.monotonic() < deadline, (self.bin.parent / "slurmctld.log").read_text()
            time.sleep(0.2)

    def _node_state(self):
        return self.call("sinfo --noheader --format=%T", check=False).strip()

    def shell_words(self, name):
        """Return the shell command that runs one of SLURM's programs in the namespace."""
        return shlex.join([*self._in_namespace, self._programs[name]])

    def call(self, line, check=True):
        """Return what one of SLURM's commands prints."""
        name, *words = shlex.split(line)
        done = subprocess.run([self.bin / name, *words], capture_output=True, text=True)
        if check:
            assert done.returncode == 0, done.stderr
        return done.stdout

    def queue(self):
        """Return the jobs that wait or run, such as "12_3" for task 3 of the job array 12."""
        return self.call("squeue --noheader --array --format=%i").split()

    def clear(self):
        self.call("scancel --me")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.queue() and time.monotonic() < deadline:
            time.sleep(0.2)

    def stop(self):
        for daemon in reversed(self._daemons):
            daemon.terminate()
            daemon.wait()
        self._namespace.communicate()  # closes the shell's input, which ends the namespace
