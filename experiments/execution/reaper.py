"""Ending every process that a trial has started.

If the runner is killed, a watchdog runs this file as a script: python reaper.py MARK GROUP_ID
It imports only the standard library, so that it starts at once.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

# This environment variable holds a trial's "mark", which every process of the trial inherits.
MARK_VARIABLE = "EXPERIMENTS_TRIAL"
# The search for processes is repeated, since one may start another just before it is killed.
MOST_SEARCHES = 10


def end_marked_processes(mark: str) -> None:
    """End every process with this mark, even outside the trial's process group. Needs Linux."""
    entry = os.fsencode(f"{MARK_VARIABLE}={mark}")
    for _ in range(MOST_SEARCHES):
        process_ids = _processes_with(entry)
        if not process_ids:
            return
        for process_id in process_ids:
            with suppress(OSError):
                os.kill(process_id, signal.SIGKILL)


def _processes_with(entry: bytes) -> list[int]:
    """The ids of the processes that have this NAME=VALUE in their environment."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            environment = (folder / "environ").read_bytes().split(b"\0")
            if entry in environment:
                found.append(int(folder.name))
    return found


if __name__ == "__main__":
    _, trial_mark, group_id = sys.argv
    if group_id:  # empty if the runner died before it sent the watchdog the process group's id
        with suppress(OSError):
            os.killpg(int(group_id), signal.SIGKILL)
    end_marked_processes(trial_mark)
