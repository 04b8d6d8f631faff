"""SLURM's own commands. Each is run with a list of arguments, without a shell."""

import os
import re
import subprocess
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mlcore.errors import Failure

ANSWER_SECONDS = 120  # a last resort: SLURM's commands have shorter timeouts of their own
# Prefixes of environment variables that could hide our jobs, or keep sbatch from returning.
_UNWANTED_PREFIXES = ("SQUEUE_", "SCANCEL_", "SBATCH_WAIT", "SBATCH_CLUSTERS", "SBATCH_SIGNAL")
# As in `MaxArraySize = 1001` or `max_array_tasks=500`, in what scontrol prints.
_ARRAY_LIMITS = re.compile(r"(?:^MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", re.MULTILINE)
# In any other state, even one that is new to us, a job may yet run.
_ENDED_STATES = (
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
)


class SlurmError(Failure):
    pass


class QueueEntry(NamedTuple):
    name: str
    job_id: str  # the id of the whole array
    task: str  # the index in the array; "N/A" for tasks cancelled together before they started
    state: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED_STATES


def sbatch(words: Sequence[str], script: str) -> str:
    """Submit the script, and return the id of the new job."""
    printed = _call(["sbatch", *words, "--parsable"], script)
    # sbatch prints a line `ID` or `ID;CLUSTER`. A site's plugin may print other lines too.
    match = re.search(r"^(\d+)(;.*)?$", printed, re.MULTILINE)
    if not match:
        raise SlurmError(f"sbatch printed no job id, but {printed.strip()!r}")
    return match[1]


def squeue(names: Iterable[str]) -> list[QueueEntry]:
    """The tasks of the arrays with these names. SLURM forgets a task minutes after its end."""
    selection = ["--all", "--array", "--states=all", f"--name={','.join(names)}"]
    columns = "--format=%j|%F|%K|%T"  # the fields of QueueEntry
    printed = _call(["squeue", "--noheader", *selection, columns])
    rows = [line.strip().split("|") for line in printed.splitlines()]
    return [QueueEntry(*row) for row in rows if len(row) == len(QueueEntry._fields)]


def restart_count(job_id: str) -> int:
    """How often the job has been requeued, counting a requeue that is still under way."""
    printed = _call(["squeue", "--noheader", f"--jobs={job_id}", "--Format=RestartCnt"])
    counts = [int(word) for word in printed.split() if word.isdecimal()]
    return max(counts, default=0)


def cancel_array(name: str) -> None:
    _call(["scancel", f"--name={name}"])


def cancel_tasks(name: str, indexes: Collection[int]) -> None:
    """Cancel these tasks of the array with this name.

    Their ids are looked up in the queue, since SLURM may have reused a stored id for another job.
    Giving scancel the name as a safeguard would not do: it then cancels all of the array's waiting
    tasks.
    """
    wanted = {str(index) for index in indexes}
    entries = [entry for entry in squeue([name]) if entry.task in wanted and not entry.has_ended]
    task_ids = [f"{entry.job_id}_{entry.task}" for entry in entries]
    if task_ids:
        _call(["scancel", *task_ids])


def max_array_size() -> int:
    settings = _call(["scontrol", "show", "config"])
    limits = _ARRAY_LIMITS.findall(settings)
    size = min(map(int, limits), default=0)
    if size == 0:
        raise SlurmError("this SLURM allows no job arrays: its MaxArraySize is 0")
    return size


def _call(words: list[str], standard_input: str = "") -> str:
    name = words[0]
    environment = {
        variable: value
        for variable, value in os.environ.items()
        if not variable.startswith(_UNWANTED_PREFIXES)
    }
    try:
        done = subprocess.run(
            words,
            input=standard_input,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            timeout=ANSWER_SECONDS,
        )
    except OSError as error:
        raise SlurmError(f"cannot start {name}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{name} gave no answer in {ANSWER_SECONDS} s") from None
    if done.returncode != 0:
        lines = [line.strip() for line in done.stderr.splitlines() if line.strip()]
        causes = [line.removeprefix(f"{name}: ").removeprefix("error: ") for line in lines]
        cause = "; ".join(causes) or "it failed"
        raise SlurmError(f"{name}: {cause}")
    return done.stdout
