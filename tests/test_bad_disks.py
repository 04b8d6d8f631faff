"""Long runs, and disks that fail: a run that computed its result keeps it."""

import errno
import io
import json
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import ROOT, finish, read_json, run_script, wait_for

from experiments.store import files, metrics_file
from experiments.store.folders import FolderStore
from experiments.tracking import Experiment
from experiments.tracking.capture import _Copy
from mlcore.errors import Failure

QUICK_BEAT = {"--beat-interval": "0.02"}


def run_as_main(main, **options):
    ex = Experiment("mine")
    ex.main(main)
    return ex.run(options=options)


@pytest.fixture
def refusing(monkeypatch):
    """A set of file names; `os.replace` onto them fails, as on Windows while a reader has them open."""
    names, replace = set(), os.replace

    def guarded(source, target):
        if Path(target).name in names:
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", guarded)
    return names


def test_saving_costs_in_proportion_to_what_is_new(monkeypatch):
    monkeypatch.setattr(metrics_file, "SMALL_BYTES", 1000)
    monkeypatch.setattr(metrics_file, "LARGE_BYTES", 50_000)
    written, write_atomically, write_from = (
        [],
        metrics_file.write_atomically,
        metrics_file.write_from,
    )
    monkeypatch.setattr(
        metrics_file, "write_atomically", lambda p, *b: written.extend(b) or write_atomically(p, *b)
    )
    monkeypatch.setattr(
        metrics_file, "write_from", lambda p, n, b: written.append(b) or write_from(p, n, b)
    )
    odd = [np.float32(0.5), float("nan"), None, 'a "b"', np.arange(2)]

    def main(_run):
        for step in range(10_000):
            _run.log_scalar('the "loss"', step / 8)
            if step % 100 == 0:
                _run.log_scalar("odd", odd[step // 100 % 5])
                _run._emit_heartbeat()
                assert FolderStore().read(1).metrics()['the "loss"']["steps"] == list(
                    range(step + 1)
                )

    run_as_main(main, **{"--beat-interval": "600"})
    stored = read_json("runs/1/metrics.json")
    assert stored['the "loss"']["values"] == [step / 8 for step in range(10_000)]
    assert stored["odd"]["values"] == [0.5, None, None, 'a "b"', [0, 1]] * 20
    assert list(stored["odd"]) == ["steps", "values", "timestamps"] and not list(
        Path("runs/1").glob("*.jsonl")
    )
    assert sum(map(len, written)) < 2.5 * Path("runs/1/metrics.json").stat().st_size


def test_a_journal_that_is_stale_or_torn_does_no_harm():
    def points(*steps):
        return dict.fromkeys(("steps", "values", "timestamps"), list(steps))

    metrics = json.loads(json.dumps({"a": points(0, 1)}))
    lines = [json.dumps(["a", first, points(first)]) for first in (1, 2, 3)]
    metrics_file.add_journal(metrics, "\n".join(lines)[:-5].encode())
    assert metrics == {"a": points(0, 1, 2)}


def test_a_disk_that_is_full_for_a_while_loses_and_doubles_nothing(spawn):
    script = """
import resource, signal, threading, time
from experiments.evaluation.recording import add_artifact
from experiments.tracking import Experiment
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
def allow(size): resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
def fill(seconds): allow(25); threading.Timer(seconds, allow, [resource.RLIM_INFINITY]).start()
ex = Experiment("mine", interactive=True)
@ex.main
def main(_run):
    for step in range(30):
        if step == 2: fill(0.2)
        print("step", step); _run.log_scalar("n", step); time.sleep(0.02)
    fill(0.3); add_artifact(_run, "a.txt", b"a" * 99)
    fill(2.5); _run.info["late"] = "b" * 99
    return 7.0
ex.run(options={"--beat-interval": "0.02"})
"""
    assert finish(spawn("-c", script))[::2] == (0, "")
    record = FolderStore().read(1)
    assert (record.status, record.result, record.info["late"]) == ("COMPLETED", 7, "b" * 99)
    assert (
        record.metrics()["n"]["values"] == list(range(30)) and record.artifact("a.txt") == b"a" * 99
    )
    assert Path("runs/1/cout.txt").read_text() == "".join(f"step {step}\n" for step in range(30))
    assert not list(Path("runs").rglob(".*"))


def test_files_that_a_reader_holds_are_saved_later(refusing):
    def main(_run):
        refusing.update(["info.json", "run.json", "gone.txt"])
        Path("gone.txt").write_text("kept")
        _run.add_artifact("gone.txt")
        Path("gone.txt").unlink()
        _run.info["a"] = 1
        print("once")
        time.sleep(0.1)
        refusing.clear()
        return 1.0

    run_as_main(main, **QUICK_BEAT)
    record = FolderStore().read(1)
    assert (record.status, record.info["a"], record.artifact("gone.txt")) == (
        "COMPLETED",
        1,
        b"kept",
    )
    assert Path("runs/1/cout.txt").read_text() == "once\n"


@pytest.mark.parametrize(("name", "status"), [("info.json", "FAILED"), ("run.json", "RUNNING")])
def test_if_the_last_save_fails_the_run_does_and_tells_its_result(
    refusing, monkeypatch, name, status
):
    monkeypatch.setattr(files, "PATIENCE_SECONDS", 0.2)
    with pytest.raises(Failure, match=f"{name}: Access is denied. Its result: 0.25"):
        run_as_main(lambda _run: refusing.add(name) or _run.log_scalar("a", 1) or 0.25)
    assert read_json("runs/1/run.json")["status"] == status and read_json("runs/1/metrics.json")[
        "a"
    ]["values"] == [1]


def test_a_run_that_cannot_start_names_the_file_and_leaves_nothing(cli, spawn):
    cli("boston_regression with pictures=False")
    before = sorted(Path("runs").iterdir())

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = finish(spawn("-m experiments.boston_regression", preexec_fn=fill_the_disk, env=env))
    assert (done.status, done.err) == (
        1,
        f"error: cannot start a run in {Path('runs').absolute()}: run.json: File too large\n",
    )
    assert sorted(Path("runs").iterdir()) == before


def test_a_finished_trial_outlasts_a_failing_disk(monkeypatch):
    failures, rename = iter([True, True]), Path.rename
    monkeypatch.setattr(
        Path, "rename", lambda old, new: rename(old / "no" if next(failures, 0) else old, new)
    )
    run = json.dumps({"experiment": {"name": "a"}, "status": "COMPLETED"}).encode()
    assert FolderStore().adopt({"run.json": run, "config.json": b"{}"}, {}).id == 1
    assert sorted(os.listdir("runs")) == ["1", "_highest_id"]


@pytest.mark.parametrize(
    "keys", ["data=absent.csv target=y", "data=t.csv target=z", "data=t.csv target=y n_folds=9"]
)
def test_a_refused_run_leaves_no_record(cli, mongod, keys):
    Path("t.csv").write_text("x,y\n1,a\n5,b\n1,a\n5,b\n")
    assert cli(f"forest with {keys} -m {mongod.address}").is_refusal()
    assert FolderStore().ids() == [] and mongod.db.runs.count_documents({}) == 0


@pytest.mark.parametrize(
    ("name", "cause"),
    [("../x", "an artifact cannot be named ../x"), ("x" * 300, "x" * 300 + ": File name too long")],
    ids=len,
)
def test_a_trials_error_says_nothing_of_its_scratch_store(cli, name, cause):
    Path("mine.py").write_text(
        "import sacred\nex = sacred.Experiment()\nex.add_config(a=1)\n"
        f"@ex.automain\ndef main(a):\n    ex.add_artifact('mine.py', {name!r})\n    return a\n"
    )
    cli("boston_regression with pictures=False")
    (failed,) = cli("sweep mine.py a=2 --json").json["failed"]
    assert (failed["run"], failed["error"]) == (2, f"The run could not be saved in full: {cause}")


@pytest.mark.parametrize("fate", ["interrupted", "client killed", "all killed"])
def test_a_sweep_that_is_stopped_leaves_no_scratch_folder(spawn, fate):
    (temporary := Path("tmp").absolute()).mkdir()
    env = os.environ | {"TMPDIR": str(temporary)}
    process = spawn(
        "-m experiments sweep", ROOT / "tests/waiting_experiment.py", "seed=1,2", env=env
    )
    wait_for(lambda: list(temporary.glob("*/*/runs/1/run.json")))
    workers = psutil.Process(process.pid).children(recursive=True)
    for each in [process, *workers * (fate == "all killed")]:
        each.send_signal(signal.SIGINT if fate == "interrupted" else signal.SIGKILL)
    process.wait()
    wait_for(
        lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers), 30
    )
    if fate == "all killed":  # the next command tidies up
        assert (
            finish(spawn("-m experiments.boston_regression with pictures=False", env=env)).status
            == 0
        )
    assert list(temporary.iterdir()) == []


def test_workers_notice_a_dead_client_where_getppid_never_changes(spawn):
    client = spawn("-c", "import time; time.sleep(600)")
    script = f"""
import os, time
from experiments.execution.workers import _follow_parent
os.getppid = lambda: {client.pid}
_follow_parent({client.pid}, "absent")
os.write(2, b"following\\n"); time.sleep(60)"""
    worker = spawn("-c", script)
    assert worker.stderr.readline() == "following\n" and worker.poll() is None
    client.kill()
    assert worker.wait(20) == 1


class TestKernelCache:
    @pytest.fixture
    def compilations(self):
        """How many times a new process compiles a small kernel. It must give the right answer, and say nothing."""
        Path("mine.py").write_text(
            "import os\nfrom mlcore import compiling\ncompiling.OPTIONS['fastmath'] = 'FAST' in os.environ\n"
            "@compiling.kernel\ndef twice(x):\n    return 2 * x\nprint(twice(21), twice.stats.cache_misses.total())"
        )

        def count(**env):
            done = run_script("mine.py", **env)
            assert (done.out[:3], done.err) == ("42 ", "")
            return int(done.out[3:])

        assert count() == 1
        return count

    @pytest.mark.parametrize("suffix", ["nbi", "nbc"])
    @pytest.mark.parametrize(
        "damage",
        [lambda b: b[:40], lambda b: b[:300] + bytes(900) + b[1200:]],
        ids=["cut", "zeros"],
    )
    def test_a_damaged_one_is_made_again(self, compilations, suffix, damage):
        (path,) = Path("__pycache__").glob(f"*.{suffix}")
        path.write_bytes(damage(path.read_bytes()))
        assert (compilations(), compilations()) == (1, 0)

    def test_with_nowhere_to_write_there_is_none(self, compilations):
        (index,) = Path("__pycache__").glob("*.nbi")
        index.unlink()
        index.mkdir()
        assert compilations() == 1
        shutil.rmtree("__pycache__")
        Path("__pycache__").touch()
        assert compilations(XDG_CACHE_HOME="mine.py", HOME="mine.py") == 1

    def test_other_options_compile_again(self, compilations):
        assert [compilations(), compilations(FAST="1"), compilations(NUMBA_BOUNDSCHECK="1")] == [
            0,
            1,
            1,
        ]


def test_ctrl_c_right_after_a_write_doubles_no_output():
    class Interrupted(io.FileIO):
        def write(self, content):
            if super().write(content):
                raise KeyboardInterrupt
            return 0

    with Interrupted("output", "a") as writer, open("output", "rb") as reader:
        with pytest.raises(KeyboardInterrupt):
            (copy := _Copy(writer, reader)).write("once\n")
        assert copy.text() == "once\n"
