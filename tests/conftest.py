import gc
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pymongo
import pytest
from joblib.externals import loky
from warm_processes import start_script, warm_context

from experiments.commands import main
from experiments.tracking.catalog import load_experiment
from mlcore import RandomForestClassifier, RandomForestRegressor

ROOT = Path(__file__).parent.parent


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 1), self.err
        return json.loads(self.out)

    def is_refusal(self, *causes):
        assert self.status == 2, self
        assert all(cause in self.err for cause in causes), self.err
        assert "Traceback" not in self.err and len(self.err.splitlines()) <= 2, self.err
        return True


def pytest_collection_modifyitems(items):
    """The longest test goes first. At the end, the other worker would have nothing left to do."""
    items.sort(key=lambda item: item.path.stem != "test_without_jit")


@pytest.fixture(scope="session", autouse=True)
def quick_starts(worker_id):
    """A command in this process gets warm workers. One that `spawn` starts gets new ones, as a user's does."""
    gc.freeze()
    if (
        worker_id != "master"
    ):  # each compiles one kind of forest, and later finds the other in the cache
        (RandomForestRegressor if worker_id == "gw1" else RandomForestClassifier)(1).fit(
            np.eye(2), [0, 1]
        )
    get = loky.get_reusable_executor
    with mock.patch.object(
        loky, "get_reusable_executor", lambda *a, **keys: get(*a, context=warm_context(), **keys)
    ):
        yield


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Each test works in a folder of its own, so its runs go to ./runs there."""
    monkeypatch.chdir(tmp_path)
    for name in ("EXPERIMENTS_RUNS", "EXPERIMENTS_MONGO_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cli(capsys):
    """cli("hr_forest with seed=1") or cli("list --json"): the command line, in this process."""

    def call(line, *more):
        name, *words = [*line.split(), *map(str, more)]
        capsys.readouterr()
        try:
            if name.endswith(("forest", "regression", "linear_model")):
                load_experiment(name).run_commandline([name, *words])
            else:
                main([name, *words])
            status = 0
        except SystemExit as stop:
            status = stop.code or 0
        return Done(status, *capsys.readouterr())

    return call


@pytest.fixture
def spawn():
    """Starts `python ...`; whatever still runs when the test ends is stopped."""
    started = []

    def start(line, *more, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        started.append(
            subprocess.Popen([sys.executable, *line.split(), *map(str, more)], **options)
        )
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


def finish(process):
    out, err = process.communicate(timeout=240)
    return Done(process.returncode, out, err)


def run_script(*words, **env):
    """`python SCRIPT ...` in a warm process, with these variables added to its environment."""
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        process = start_script([str(word) for word in words], os.environ | env, out, err)
        process.join(240)
        process.kill()
        return Done(process.exitcode, out.read_text(), err.read_text())


def run(name, *named_configs, **keys):
    """A recorded run, without pictures unless asked."""
    return load_experiment(name).run(
        named_configs=named_configs, config_updates={"pictures": False, **keys}
    )


def read_json(path):
    return json.loads(
        Path(path).read_text(), parse_constant=lambda word: pytest.fail(f"{word} is not JSON")
    )


def edit_json(path, change):
    content = read_json(path)
    change(content)
    Path(path).write_text(json.dumps(content))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def cluster(spawn, folders):
    """A Dask scheduler's address, and its workers. From their folders, a relative path leads nowhere."""
    from distributed import Client

    address = f"tcp://127.0.0.1:{(port := free_port())}"
    options = {"stdout": None, "stderr": None, "env": os.environ | {"ON_WORKER": "1"}}
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    spawn(f"-m distributed.cli.dask_scheduler --port {port} {local}", **options)
    workers = []
    for folder in folders:
        Path(folder).mkdir()
        line = f"-m distributed.cli.dask_worker {address} --no-nanny --nthreads 2 {local}"
        workers.append(spawn(line, cwd=folder, **options))
    with Client(address, timeout=60) as client:
        client.wait_for_workers(len(folders), timeout=60)
    return address, workers


def run_stock_example():
    """Run 1, made by stock Sacred from code/train.py and table.csv."""
    shutil.copytree(ROOT / "configs/stock", "code", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "experiments/tables/data/boston.csv", "table.csv")
    done = run_script("code/train.py", "-F", "runs", "with", "dataset.path=table.csv", "seed=7")
    assert done.status == 0, done.err


def outside_file(name):
    """A public table that may not be redistributed here; the test skips without it."""
    path = ROOT.parent / "shared" / "data" / "outside" / name
    if not path.exists():
        pytest.skip(f"{name} is not part of this repository")
    return path


def program(*names):
    """The first of these on PATH. Without one the test skips, except where CI insists."""
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(
            f"{names[0]} is not on PATH"
        )
    return found


class Mongod:
    def __init__(self, folder, *options):
        self.port = free_port()
        self.command = [
            program("mongod"),
            "--dbpath",
            folder,
            "--bind_ip",
            "127.0.0.1",
            "--port",
            str(self.port),
        ]
        self.command += ["--nounixsocket", "--wiredTigerCacheSizeGB", "0.25", *options]
        self.address = f"127.0.0.1:{self.port}:test"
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
    shared_mongod.client.drop_database("test")
    return shared_mongod


@pytest.fixture
def own_mongod(tmp_path_factory):
    """Starts a server that the test may kill."""
    servers = []

    def start(*options):
        servers.append(Mongod(tmp_path_factory.mktemp("mongod"), *options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=path, args=["--disable-quic", "--disable-gpu"]
        )
        yield chromium
        chromium.close()
