"""What the tests share: ways to run commands and scripts, and the servers that they talk to.

A warm process starts quickly, as a fork of a process that has imported the libraries already.
A trial is one run of a sweep.
"""

import gc
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pymongo
import pytest
import slurm_cluster
from joblib.externals import loky
from warm_processes import trials_started_by, warm_popen, warm_servers
from warm_workers import warm_context

from experiments.commands import main
from experiments.tracking.catalog import load_experiment
from mlcore import RandomForestClassifier, RandomForestRegressor

ROOT = Path(__file__).parent.parent
CTRL_C_STATUS = 128 + signal.SIGINT  # as shells report an interrupted program
PROCESS_SECONDS = 240  # after which a process counts as hung
SECOND_WORKER = "gw1"  # the id that pytest-xdist gives it
# `cli` uses these endings to tell an experiment's name from a command's, such as "list".
EXPERIMENT_ENDINGS = ("forest", "regression", "linear_model")


class Done(NamedTuple):
    """A finished command's exit status, standard output and standard error."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 1), self.err
        return json.loads(self.out)

    def is_refusal(self, *causes):
        """Assert that the input was refused in two lines at most, which name each cause."""
        assert self.status == 2, self
        for cause in causes:
            assert cause in self.err, self.err
        assert "Traceback" not in self.err, self.err
        assert len(self.err.splitlines()) <= 2, self.err
        return True


def pytest_configure():
    """Make idle threads in child processes sleep. Spinning would slow pytest's other worker."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # OpenBLAS's shortest spin


def pytest_sessionstart():
    """Restore Ctrl-C. A shell's background job ignores it, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Put the longest test first, so that no worker waits idle for it at the end."""
    longest = [item for item in items if item.path.stem == "test_without_jit"]
    others = [item for item in items if item.path.stem != "test_without_jit"]
    items[:] = longest + others


def pytest_itemcollected(item):
    if "slurm" in item.fixturenames:
        item.add_marker(pytest.mark.ci_only)


def pytest_runtest_setup(item):
    if item.get_closest_marker("ci_only") and not os.environ.get("RUN_CI_ONLY"):
        pytest.skip("left to CI; set RUN_CI_ONLY=1 to run it here")


@pytest.fixture(scope="session", autouse=True)
def quick_starts(worker_id):
    """Make the commands that run in this process use warm processes for their pools and trials.

    A command that `spawn` starts uses new processes instead, as a user's command does.
    """
    gc.freeze()  # so that garbage collections skip all that has been imported
    is_xdist_worker = worker_id != "master"
    if is_xdist_worker:
        # pytest's two workers share the compiling: each puts one kind of forest in Numba's cache.
        forest = RandomForestRegressor if worker_id == SECOND_WORKER else RandomForestClassifier
        forest(n_trees=1).fit(np.eye(2), [0, 1])

    get_executor = loky.get_reusable_executor

    def get_warm_executor(*args, **options):
        return get_executor(*args, context=warm_context(), **options)

    warm_workers = mock.patch.object(loky, "get_reusable_executor", get_warm_executor)
    with warm_servers(), warm_workers, trials_started_by(warm_popen):
        yield


@pytest.fixture
def cold_trials():
    """The commands that run in this process start each trial as a new process."""
    with trials_started_by(subprocess.Popen):
        yield


@pytest.fixture
def tmp_path(tmp_path_factory):
    """A test's own folder, which is moved into `finished` afterwards.

    A trial makes a symlink to each sibling of its project folder. If the folders of earlier tests
    stayed beside this one, they would slow every trial down.
    """
    base = tmp_path_factory.getbasetemp()
    folder = Path(tempfile.mkdtemp(dir=base))
    yield folder
    finished = base / "finished"
    finished.mkdir(exist_ok=True)
    folder.rename(finished / folder.name)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Each test works in a folder of its own, so its runs go to ./runs there."""
    monkeypatch.chdir(tmp_path)
    for name in ("EXPERIMENTS_RUNS", "EXPERIMENTS_MONGO_URL"):
        monkeypatch.delenv(name, raising=False)


def _words(line, more):
    """Return the line split at its spaces, then each of `more` as one word."""
    return line.split() + [str(word) for word in more]


@pytest.fixture
def cli(capsys, monkeypatch):
    """cli("hr_forest with seed=1") or cli("list --json"): the command line, in this process."""
    # While a forest's threads exist, an interrupted command calls os._exit, which would end pytest.
    monkeypatch.setattr("experiments.terminal.statuses._has_mlcore_threads", lambda: False)

    def call(line, *more):
        name, *words = _words(line, more)
        capsys.readouterr()  # drops what was printed before
        try:
            if name.endswith(EXPERIMENT_ENDINGS):
                load_experiment(name).run_commandline([name, *words])
            else:
                main([name, *words])
            status = 0
        except SystemExit as stop:
            status = stop.code or 0
        printed = capsys.readouterr()
        return Done(status, printed.out, printed.err)

    return call


@pytest.fixture
def spawn():
    """Starts `python ...`; whatever still runs when the test ends is stopped."""
    with spawning() as start:
        yield start


@pytest.fixture
def spawn_warm():
    """As `spawn`, but the process and its trials are warm."""
    with spawning(warm_popen) as start:
        yield start


@contextmanager
def spawning(popen=subprocess.Popen):
    cleanup = ExitStack()

    def start(line, *more, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        process = popen([sys.executable, *_words(line, more)], **options)
        cleanup.callback(_end, process)
        return process

    with cleanup:
        yield start


def _end(process):
    process.terminate()
    try:
        process.wait(timeout=30)
    finally:
        process.kill()


def finish(process):
    """Wait for a process that `spawn` started, and return what came of it."""
    out, err = process.communicate(timeout=PROCESS_SECONDS)
    return Done(process.returncode, out, err)


def run_script(*words, **env):
    """Run `python SCRIPT ...` in a warm process, with these variables added to its environment."""
    with spawning(warm_popen) as start:
        # `start` splits its first argument at spaces, so the words go after it to stay whole.
        process = start("", *words, env=os.environ | env)
        return finish(process)


def in_a_shell(command):
    """Run a command as a user would type it, with this interpreter as `python`."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    done = subprocess.run(["bash", "-c", command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def run(name, *named_configs, **keys):
    """Run an experiment and return the run. It draws no pictures unless asked to."""
    updates = {"pictures": False, **keys}
    return load_experiment(name).run(named_configs=named_configs, config_updates=updates)


def read_json(path):
    """Return a file's content. The test fails on NaN or Infinity, which Python would accept."""

    def refuse(word):
        pytest.fail(f"{word} is not JSON")

    return json.loads(Path(path).read_text(), parse_constant=refuse)


def edit_json(path, change):
    """Rewrite a file, after `change` has altered its content in place."""
    content = read_json(path)
    change(content)
    Path(path).write_text(json.dumps(content))


def wait_for(condition, seconds=120):
    """Return the first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while True:
        if value := condition():
            return value
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        _, port = probe.getsockname()
    return port


class Cluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]


def cluster(spawn, folders, worker_options="--no-nanny --nthreads 1"):
    """Return a Dask cluster.

    Each worker starts in one of these new folders, and keeps its temporary files there. So, as on
    another machine, a worker cannot find the test's files by their relative paths.
    """
    from distributed import Client

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    unpiped = {"stdout": None, "stderr": None}
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    scheduler = spawn(f"-m distributed.cli.dask_scheduler --port {port} {local}", **unpiped)
    workers = []
    for folder in folders:
        Path(folder).mkdir()
        line = f"-m distributed.cli.dask_worker {address} {worker_options} {local}"
        env = os.environ | {"ON_WORKER": "1", "TMPDIR": str(Path(folder).absolute())}
        env["PYTHONPATH"] = str(ROOT / "tests")
        workers.append(spawn(f"{line} --preload warm_dask_worker", cwd=folder, env=env, **unpiped))
    with Client(address, timeout=60) as client:
        client.wait_for_workers(len(folders), timeout=60)
    return Cluster(address, scheduler, workers)


def run_stock_example():
    """Run code/train.py on table.csv with stock Sacred, which records it in runs/1."""
    shutil.copytree(ROOT / "configs/stock", "code", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "experiments/tables/data/boston.csv", "table.csv")
    done = run_script("code/train.py", "-F", "runs", "with", "dataset.path=table.csv", "seed=7")
    assert done.status == 0, done.err


def outside_file(name):
    """Return the path of a public table that may not be shipped. Without it, the test skips."""
    path = ROOT.parent / "shared" / "data" / "outside" / name
    if not path.exists():
        pytest.skip(f"{name} is not part of this repository")
    return path


def program(*names):
    """Return the path of the first of these programs that is on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    skip_or_fail(f"{names[0]} is not on PATH")


def skip_or_fail(problem):
    """Skip the test for lack of something, or fail it if REQUIRE_PROGRAMS is set, as in CI."""
    if os.environ.get("REQUIRE_PROGRAMS"):
        pytest.fail(problem)
    pytest.skip(problem)


class Mongod:
    """A MongoDB server on a free port, which can be killed and started again."""

    def __init__(self, folder, *options):
        self.port = free_port()
        local = f"--bind_ip 127.0.0.1 --port {self.port} --nounixsocket".split()
        small_cache = ["--wiredTigerCacheSizeGB", "0.25"]
        self.command = [program("mongod"), "--dbpath", folder, *local, *small_cache, *options]
        self.address = f"127.0.0.1:{self.port}:test"  # host:port:database
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        self.client = pymongo.MongoClient("127.0.0.1", self.port, heartbeatFrequencyMS=500)
        self.client.admin.command("ping")
        self.db = self.client.test

    def kill(self):
        with pymongo.timeout(1):  # the server may be dead already
            self.client.close()
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def shared_mongod(tmp_path_factory):
    server = Mongod(tmp_path_factory.mktemp("mongod"))
    yield server
    server.kill()


@pytest.fixture
def mongod(shared_mongod):
    """The server that all tests share, with an empty database."""
    shared_mongod.client.drop_database("test")
    return shared_mongod


@pytest.fixture
def own_mongod(tmp_path_factory):
    """Starts a server that the test may kill."""
    servers = []

    def start(*options):
        server = Mongod(tmp_path_factory.mktemp("mongod"), *options)
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.kill()


@pytest.fixture(scope="session")
def shared_slurm():
    names = [*slurm_cluster.COMMANDS, *slurm_cluster.DAEMONS, "ip", "nsenter", "unshare"]
    programs = {name: program(name) for name in names}
    if os.geteuid() != 0 or not slurm_cluster.may_make_a_namespace():
        skip_or_fail("SLURM's tests need root, and the right to make a network namespace")
    with tempfile.TemporaryDirectory() as folder:  # a short path, since it holds sockets
        server = slurm_cluster.Slurm(folder, programs)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture
def slurm(shared_slurm, monkeypatch):
    """The SLURM that all tests share, with an empty queue, and its commands first on PATH."""
    monkeypatch.setenv("PATH", str(shared_slurm.bin), prepend=os.pathsep)
    yield shared_slurm
    shared_slurm.clear()


@pytest.fixture
def unrendered(monkeypatch):
    """A list that collects each figure that is saved. To save time, no figure is rendered."""
    made = []

    def keep(figure, *_, **__):
        made.append(figure)

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", keep)
    return made


# Not for the whole session, since no other event loop can run beside Playwright's.
@pytest.fixture(scope="module")
def shared_browser():
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=path, args=["--disable-quic", "--disable-gpu"]
        )
        yield chromium
        chromium.close()


@pytest.fixture
def browser(shared_browser):
    """The browser that a file's tests share, with no page open."""
    yield shared_browser
    for context in shared_browser.contexts:
        context.close()
