"""A trial's process and all its children, which end together and never outlive their runner."""

import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from experiments.execution import reaper
from mlcore.errors import InputError

GRACE_SECONDS = 5  # how long a trial gets to save its work, once it is told to stop

# A shell script that reads a pipe from the runner. The runner sends at most one line: the id of a
# trial's process group. So the second `read` returns only if the runner dies and the pipe closes.
# The script then runs its arguments as a command, with that id (or "") as a last argument.
_WATCHDOG = 'read group; read never; exec "$@" "$group"'
# Removes a folder. The pause gives `reaper` time to end the processes that may still write to it.
_REMOVAL = 'sleep 2; rm -rf -- "$1"'


class ProcessTree:
    def __init__(self, process: "subprocess.Popen[bytes]", mark: str) -> None:
        self.process = process
        self._mark = mark  # identifies the tree's processes, which inherit it in their environment

    def has_ended(self, within_seconds: float = 0) -> bool:
        self._wait_at_most(within_seconds)
        return self.process.returncode is not None

    def stop(self) -> None:
        """Act as Ctrl-C would, give the trial a moment to end, and then end all that it started."""
        self._signal_group(signal.SIGINT)
        self._wait_at_most(GRACE_SECONDS)
        self.kill_all()

    def kill_all(self) -> None:
        """End all processes that the trial started, even those that have left its group."""
        self.kill()
        reaper.end_marked_processes(self._mark)

    def kill(self) -> None:
        """End the trial's process group. A server that has left the group on purpose lives on."""
        self._signal_group(getattr(signal, "SIGKILL", signal.SIGTERM))
        self.process.wait()

    def _wait_at_most(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def _signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if os.name == "posix":
                os.killpg(self.process.pid, number)
            else:
                self.process.terminate()


def crash_cause(exit_status: int) -> str:
    try:
        how = signal.Signals(-exit_status).name  # a process killed by signal N has the status -N
    except ValueError:
        how = f"exit status {exit_status}"
    return f"its process crashed or was killed: {how}"


@contextmanager
def process_tree(
    words: Sequence[str], environment: Mapping[str, str], **options: Any
) -> Iterator[ProcessTree]:
    """Start the command, and end it on leaving. `options` are those of `Popen`."""
    mark = uuid.uuid4().hex
    marked_environment = {**environment, reaper.MARK_VARIABLE: mark}
    reaper_command = [sys.executable, "-I", "-S", reaper.__file__, mark]
    with _watchdog(reaper_command) as watchdog:
        try:
            process = subprocess.Popen(
                words, env=marked_environment, start_new_session=True, **options
            )
        except OSError as error:
            raise InputError(f"cannot start {words[0]}: {error.strerror}") from None
        tree = ProcessTree(process, mark)
        try:
            if watchdog and watchdog.stdin:
                watchdog.stdin.write(b"%d\n" % process.pid)
            yield tree
        except BaseException:  # the trial is cut short, so end even what has left its group
            tree.kill_all()
            raise
        finally:
            tree.kill()


@contextmanager
def removed_if_killed(folder: Path) -> Iterator[None]:
    script_name = "removal"  # `sh -c` takes this as $0, so the folder is $1
    with _watchdog(["/bin/sh", "-c", _REMOVAL, script_name, str(folder)]):
        yield


@contextmanager
def _watchdog(words: Sequence[str]) -> Iterator["subprocess.Popen[bytes] | None"]:
    """A shell that runs a command if this process is killed. None where there is no such shell."""
    if os.name != "posix":
        yield None
        return
    # The watchdog gets no mark. This process may itself be a trial of another runner, and its
    # watchdog must survive when that runner ends all marked processes.
    environment = {name: os.environ[name] for name in os.environ if name != reaper.MARK_VARIABLE}
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "watchdog", *words],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,
    ) as watchdog:
        try:
            yield watchdog
        finally:
            watchdog.kill()
