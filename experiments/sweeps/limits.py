"""The limits under which a sweep's trials run, and whether a failed trial gets another try."""

from dataclasses import dataclass, replace

from experiments.execution.job import Job
from experiments.execution.slurm.endings import notes_of
from experiments.execution.slurm.options import SlurmOptions, seconds_in
from experiments.execution.workers import AnyJob
from experiments.store.lenient import as_number, as_text
from experiments.store.records import Record


@dataclass(frozen=True)
class Limits:
    timeout: float | None = None  # in seconds, for each trial
    isolates: bool = False  # each trial gets its own process, even in an installed experiment
    retries_failed: bool = False
    slurm: SlurmOptions | None = None  # None unless the trials are submitted to SLURM

    def applied_to(self, job: AnyJob) -> AnyJob:
        if self.timeout is not None:
            job = replace(job, timeout=self.timeout, meta=job.meta | {"timeout": self.timeout})
        if self.isolates and isinstance(job, Job):
            job = replace(job, is_isolated=True)
        return job

    def allow_another_try(self, failed: Record) -> bool:
        """Whether a trial that did not complete is to be run again."""
        old_timeout = as_number(failed.meta.get("timeout"))
        if self.retries_failed:
            return True
        slurm_notes = notes_of(failed)
        if slurm_notes.get("state") == "TIMEOUT":
            return self._may_give_more_time(as_text(slurm_notes.get("time")))
        if failed.status != "TIMEOUT" or old_timeout is None:
            return False
        return self.timeout is None or self.timeout > old_timeout

    def _may_give_more_time(self, old_time: str | None) -> bool:
        """Whether a trial might now get more time than its SLURM job had."""
        if self.slurm is None:
            return True
        if self.slurm.time is None or old_time is None:
            # None means the partition's default limit. That is unknown, so any change might help.
            return self.slurm.time != old_time
        return seconds_in(self.slurm.time) > seconds_in(old_time)
