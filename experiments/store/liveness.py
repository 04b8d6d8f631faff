"""Telling whether a run with the status RUNNING is really still running."""

from datetime import UTC, datetime, timedelta

from experiments.store.fields import Process

LONGEST_SILENCE = timedelta(minutes=2)  # a dozen of stock Sacred's heartbeats
CLOCK_SLACK_SECONDS = 5  # the system gives a process's start time only roughly


def is_alive(process: Process) -> bool:
    """Whether the process, which was started on this machine, is still running."""
    import psutil  # imported here, since it is seldom needed and slow to import

    try:
        found = psutil.Process(process.pid)
        if found.status() == psutil.STATUS_ZOMBIE:
            return False
        # The system reuses process ids, so a later start time means a different process.
        return found.create_time() < process.started + CLOCK_SLACK_SECONDS
    except psutil.Error:
        return False


def has_recent_heartbeat(last_seen: datetime | None) -> bool:
    """Whether a run was heard from lately. That is all we know of a run on another machine."""
    if last_seen is None:
        return False
    return datetime.now(UTC) - last_seen < LONGEST_SILENCE
