"""python keeper.py COMMAND...: runs a server until standard input closes, which it does however the board ends."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil


def stop_family() -> None:
    """The server and its children: npx runs Omniboard two processes down."""
    family = psutil.Process().children(recursive=True)
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            with suppress(psutil.NoSuchProcess):
                stop(process)
        _, family = psutil.wait_procs(family, timeout=10)


if __name__ == "__main__":
    server = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    (watcher := threading.Thread(target=os.read, args=(0, 1), daemon=True)).start()
    while watcher.is_alive() and server.poll() is None:
        watcher.join(0.1)
    stop_family()
    sys.exit(server.poll())
