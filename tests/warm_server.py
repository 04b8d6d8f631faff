"""A server whose forks act as `python WORDS`, but have their imports done already.

It is started as `python warm_server.py DESCRIPTOR MODULE ...`. It listens on the socket with that
descriptor, and imports the modules when it gets its first request. A request is three standard
streams, followed by the words, a working folder and an environment. The answer is the fork's
process id, and later its exit status.
"""

import atexit
import gc
import importlib
import inspect
import io
import os
import runpy
import select
import signal
import site
import socket
import sys
import types
from multiprocessing.connection import Connection

STDIN = 0
STDOUT = 1
STDERR = 2


def wait_for_a_request(listener):
    """Return once there is a request. Exit if stdin closes, which means that the tests ended."""
    ready, _, _ = select.select([listener, STDIN], [], [])
    if STDIN in ready:
        os._exit(0)


def forget(modules):
    for name in modules:
        sys.modules.pop(name, None)


def warm_up(modules):
    # At exit, Python tears down every module in sys.modules, which would double a fork's running
    # time. So an exit handler removes the modules imported here from sys.modules.
    imported = set()  # filled below, long before the handler reads it
    atexit.register(forget, imported)  # registered before the imports, so that it runs last
    known_before = set(sys.modules)
    for name in modules:
        importlib.import_module(name)
    imported.update(sys.modules.keys() - known_before)

    # Every Sacred experiment calls inspect.stack(), whose first call is slow: it scans all modules.
    inspect.stack()
    gc.freeze()  # so that no fork's garbage collector goes through all these objects


def serve(listener):
    """Fork for each request. The fork returns the request's socket; the server never returns."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that forks leave no zombies
    while True:
        wait_for_a_request(listener)
        request, _ = listener.accept()
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return request
        request.close()


def fork_and_report_the_end(request):
    """Fork again. The child returns; the parent waits, sends the child's exit status and exits."""
    process_id = os.fork()
    if process_id == 0:
        return
    try:
        _, status = os.waitpid(process_id, 0)
        connection = Connection(request.detach())
        connection.send(os.waitstatus_to_exitcode(status))
    finally:
        os._exit(0)


def take_over(request):
    """Adopt the request's streams, working folder and environment, and return its words."""
    _, descriptors, _, _ = socket.recv_fds(request, bufsize=1, maxfds=3)
    for descriptor, standard in zip(descriptors, (STDIN, STDOUT, STDERR), strict=True):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    with Connection(request.detach()) as connection:
        words, folder, environment = connection.recv()
        os.setsid()
        connection.send(os.getpid())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    return words


def output_stream(descriptor):
    """Return the stream that Python would make for this descriptor as it starts."""
    raw = io.FileIO(descriptor, "w", closefd=False)
    errors = "backslashreplace" if descriptor == STDERR else "strict"
    if os.environ.get("PYTHONUNBUFFERED"):
        return io.TextIOWrapper(raw, errors=errors, write_through=True)
    by_line = descriptor == STDERR or raw.isatty()
    return io.TextIOWrapper(io.BufferedWriter(raw), errors=errors, line_buffering=by_line)


def start_afresh():
    """Do again what Python and the imported libraries do when a process starts."""
    sys.stdin = sys.__stdin__ = open(STDIN, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = output_stream(STDOUT)
    sys.stderr = sys.__stderr__ = output_stream(STDERR)
    if "tempfile" in sys.modules:
        sys.modules["tempfile"].tempdir = None
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "numba" in sys.modules:
        sys.modules["numba"].config.reload_config()

    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders = [os.path.abspath(entry) for entry in entries if entry]
    sys.path[:1] = folders  # in place of this file's folder
    sys.modules.pop("sitecustomize", None)
    site.execsitecustomize()


def run(words):
    match words:
        case ["-P", "-m", module, *arguments]:
            run_module(module, arguments)
        case ["-m", module, *arguments]:
            sys.path.insert(0, os.getcwd())
            run_module(module, arguments)
        case [script, *_]:
            run_script(script, words)


def run_module(module, arguments):
    sys.argv[:] = ["-m", *arguments]
    is_package = hasattr(sys.modules.get(module), "__path__")
    if not is_package:
        sys.modules.pop(module, None)  # or runpy would warn that it is imported already
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def run_script(script, words):
    sys.argv[:] = words
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    main = types.ModuleType("__main__")
    main.__file__ = os.path.abspath(script)
    sys.modules["__main__"] = main
    with open(main.__file__, "rb") as file:
        code = compile(file.read(), main.__file__, "exec")
    exec(code, vars(main))


def main():
    _, descriptor, *modules = sys.argv
    listener = socket.socket(fileno=int(descriptor))
    wait_for_a_request(listener)
    warm_up(modules)
    request = serve(listener)  # returns only in a fork
    fork_and_report_the_end(request)  # returns only in the child of a second fork
    words = take_over(request)
    start_afresh()
    run(words)


if __name__ == "__main__":
    main()
