"""A process that runs short of memory or threads, is interrupted, or has its output closed."""

import os
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from conftest import CTRL_C_STATUS, finish

from experiments.evaluation import forest_run
from experiments.tracking.catalog import load_experiment
from mlcore import RandomForestRegressor, threads

SECONDS_UNTIL_INTERRUPT = 0.0002  # long enough to log a few points


def test_running_out_of_memory_is_reported_in_one_line(cli, monkeypatch):
    def fail(data):
        raise MemoryError

    monkeypatch.setattr(forest_run, "_correlations_with_target", fail)
    Path("t.csv").write_text("x,y\n1,a\n5,b\n1,a\n5,b\n")
    done = cli("forest with data=t.csv target=y")
    assert done.status == 1
    assert done.err == "error: out of memory; try fewer rows, trees or threads\n"


def limit_new_threads(monkeypatch, n_allowed):
    start = threading.Thread.start
    started = []

    def start_if_allowed(thread):
        if len(started) >= n_allowed:
            raise RuntimeError("can't start new thread")
        started.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_if_allowed)


def forest_predictions(n_jobs):
    X = [[row] for row in range(50)]
    forest = RandomForestRegressor(n_trees=600, n_jobs=n_jobs, random_state=0)
    return forest.fit(X, range(50)).predict(X)


@pytest.mark.parametrize("n_allowed", [0, 1])
def test_a_fit_makes_do_with_the_threads_that_it_can_get(monkeypatch, n_allowed):
    expected = forest_predictions(n_jobs=1)
    threads._pool.cache_clear()  # or the fit would reuse the threads of earlier fits
    limit_new_threads(monkeypatch, n_allowed)
    assert (forest_predictions(n_jobs=500) == expected).all()
    threads._pool.cache_clear()  # so that later tests get a pool that was never limited


@pytest.mark.parametrize(
    "command",
    [
        "-m experiments.hr_forest with seed=1",
        "-mexperiments report",  # Python needs no space after -m
    ],
)
def test_ctrl_c_during_imports_prints_no_traceback(spawn, command):
    process = spawn(f"-X importtime {command}")  # importtime prints a line for each import
    while "numpy" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    said = [line for line in process.stderr if not line.startswith("import time")]
    assert process.wait() == CTRL_C_STATUS
    assert said == ["Interrupted.\n"]


def log_until_interrupted(run):
    with suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, SECONDS_UNTIL_INTERRUPT)
        # The loop must end by itself too: Python drops an interrupt that lands in a finalizer.
        for _ in range(100_000):
            run.log_scalar("loss", 1.0)


def test_an_interrupt_during_logging_never_blocks_the_last_save(request):
    """With Sacred's own queue of metrics, about one interrupt in seven blocks the save."""
    # Make the timer in `log_until_interrupted` raise KeyboardInterrupt, as Ctrl-C does.
    usual_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGALRM, usual_handler))
    run = load_experiment("boston_regression")._create_run(options={"--unobserved": True})
    for _ in range(200):
        log_until_interrupted(run)
        saving = threading.Thread(target=run._metrics.get_last_metrics, daemon=True)
        saving.start()
        saving.join(timeout=10)
        assert not saving.is_alive()


def test_importing_the_package_leaves_the_ctrl_c_handler_alone(spawn):
    Path("mine").mkdir()
    Path("mine/__init__.py").write_text("import experiments")
    Path("mine/__main__.py").write_text(
        "import signal; print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)"
    )
    # The argument `experiments` is a decoy: this must not be taken for `python -m experiments`.
    assert finish(spawn("-m mine experiments")).out == "True\n"


def test_a_closed_output_pipe_ends_the_process_without_a_message(spawn):
    unbuffered = os.environ | {"PYTHONUNBUFFERED": "1"}
    process = spawn("-m experiments.hr_forest print_config", env=unbuffered)
    process.stdout.close()
    assert process.stderr.read() == ""
    assert process.wait() == 128 + signal.SIGPIPE
