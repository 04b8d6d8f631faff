"""python keeper.py COMMAND...

Runs COMMAND, a server, until standard input closes. Standard input is a pipe from the `board`
process, so the server stops even if `board` is killed.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

STDIN = 0
POLL_SECONDS = 0.1
STOP_SECONDS = 10  # for a process to end by itself, before it is killed


def main(command: list[str]) -> int | None:
    """Returns the server's exit status."""
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    waiter = threading.Thread(target=wait_until_stdin_closes, daemon=True)
    waiter.start()
    while waiter.is_alive() and server.poll() is None:
        waiter.join(POLL_SECONDS)
    stop_descendants()
    return server.poll()


def wait_until_stdin_closes() -> None:
    os.read(STDIN, 1)  # the board never writes to it


def stop_descendants() -> None:
    """Stop the server and all its descendants, since npx runs Omniboard as a child process."""
    alive = psutil.Process().children(recursive=True)
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in alive:
            with suppress(psutil.NoSuchProcess):
                stop(process)
        _, alive = psutil.wait_procs(alive, timeout=STOP_SECONDS)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
