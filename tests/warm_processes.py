"""Python processes that start quickly, as forks of a `warm_server`.

Unlike a new process, a fork is no child of the process that asks for it. The fork has the server's
modules, hash seed and import path, and /proc shows the server's command and environment. A test
that depends on any of this must use a new process.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

FOLDER_VARIABLE = "WARM_SERVERS"  # names the folder of the servers' sockets
SERVER_SCRIPT = Path(__file__).with_name("warm_server.py")
SACREDS_IMPORTS = ["pandas", "pkg_resources", "jsonpickle", "yaml", "cpuinfo", "docopt", "wrapt"]
# What each server imports: "stock" serves plain Sacred scripts, and "ours" this project's code.
# Neither imports Sacred itself, since `experiments.probe` must see the fork import it.
SERVERS = {"stock": SACREDS_IMPORTS, "ours": [*SACREDS_IMPORTS, "warm_libraries"]}
OUR_IMPORT = re.compile(rb"^(from|import) (experiments|mlcore)\b", re.MULTILINE)
STDIN = 0
STDOUT = 1
STDERR = 2


@contextmanager
def warm_servers():
    """Run the servers. This process and its subprocesses find them through the environment."""
    with ExitStack() as tidying:
        # The path of a Unix socket must be short, as it is in this folder.
        folder = tidying.enter_context(tempfile.TemporaryDirectory())
        for name, modules in SERVERS.items():
            tidying.enter_context(_started_server(f"{folder}/{name}", modules))
        tidying.enter_context(mock.patch.dict(os.environ, {FOLDER_VARIABLE: folder}))
        yield


def _started_server(address, modules):
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        descriptor = listener.fileno()
        words = [sys.executable, SERVER_SCRIPT, str(descriptor), *modules]
        # Closing this stdin pipe is what stops the server.
        return subprocess.Popen(words, pass_fds=[descriptor], stdin=subprocess.PIPE)


def trials_started_by(popen):
    """Return a patch under which our code starts its trials with `popen`."""
    changed_subprocess = SimpleNamespace(**vars(subprocess))
    changed_subprocess.Popen = popen
    return mock.patch("experiments.execution.process_tree.subprocess", changed_subprocess)


def warm_popen(words, **options):
    """Like `subprocess.Popen`, but a server forks the process if one can run this command."""
    server = _server_for(words, Path(options.get("cwd", ".")))
    if server is None:
        return subprocess.Popen(words, **options)
    return WarmProcess(server, words, **options)


def _server_for(words, folder):
    """Return the name of the server that can run this command, or None."""
    if words[0] != sys.executable:
        return None
    match words[1:]:
        case ["-m", module, *_] | ["-P", "-m", module, *_]:
            return "ours" if module.startswith(("experiments", "distributed")) else "stock"
        case [script, *_] if (folder / script).is_file():
            is_ours = OUR_IMPORT.search((folder / script).read_bytes())
            return "ours" if is_ours else "stock"
    return None


class WarmProcess:
    """As much of `subprocess.Popen` as we use. The process always starts a new session."""

    def __init__(self, server, words, cwd=".", env=None, text=False, **options):
        self.args = words
        self.returncode = None
        self._wait_lock = threading.Lock()
        self._mode = "t" if text else "b"
        server_socket = socket.socket(socket.AF_UNIX)
        server_socket.connect(f"{os.environ[FOLDER_VARIABLE]}/{server}")
        self._descriptors_to_close = ExitStack()
        with self._descriptors_to_close:
            self.stdin, fork_stdin = self._stream(options.get("stdin"), STDIN)
            self.stdout, fork_stdout = self._stream(options.get("stdout"), STDOUT)
            if options.get("stderr") == subprocess.STDOUT:
                options["stderr"] = fork_stdout
            self.stderr, fork_stderr = self._stream(options.get("stderr"), STDERR)
            # Descriptors can only be sent along with data, hence the one byte.
            socket.send_fds(server_socket, [b"."], [fork_stdin, fork_stdout, fork_stderr])
        self._connection = Connection(server_socket.detach())
        python_arguments = words[1:]
        self._connection.send((python_arguments, os.path.abspath(cwd), dict(env or os.environ)))
        self.pid = self._connection.recv()

    def _stream(self, option, standard_descriptor):
        """Return our end of the stream (None unless it is a pipe) and the fork's descriptor."""
        if option is None:
            return None, standard_descriptor
        if option == subprocess.DEVNULL:
            return None, self._close_after_sending(os.open(os.devnull, os.O_RDWR))
        if option != subprocess.PIPE:
            descriptor = option if isinstance(option, int) else option.fileno()
            return None, descriptor
        reading, writing = os.pipe()
        if standard_descriptor == STDIN:
            return os.fdopen(writing, f"w{self._mode}"), self._close_after_sending(reading)
        return os.fdopen(reading, f"r{self._mode}"), self._close_after_sending(writing)

    def _close_after_sending(self, descriptor):
        self._descriptors_to_close.callback(os.close, descriptor)
        return descriptor

    def wait(self, timeout=None):
        with self._wait_lock:
            if self.returncode is None:
                if not self._connection.poll(timeout):
                    raise subprocess.TimeoutExpired(self.args, timeout)
                self.returncode = self._connection.recv()
                self._connection.close()
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(timeout=0)
        return self.returncode

    def communicate(self, timeout=None):
        readers = ThreadPoolExecutor()
        out = readers.submit(_rest_of, self.stdout)
        err = readers.submit(_rest_of, self.stderr)
        self.wait(timeout)
        return out.result(timeout), err.result(timeout)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _rest_of(pipe):
    if pipe is None:
        return None
    with pipe:
        return pipe.read()
