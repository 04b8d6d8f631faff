"""The installed script `experiments` does what `python -m experiments` does."""

import os
import shlex
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import CTRL_C_STATUS, PROCESS_SECONDS, Done, finish, read_json, run, run_script
from table_runs import customer_table

from experiments.terminal import spelling

SCRIPT = Path(sys.executable).parent / "experiments"
SYSTEM_PATH = os.defpath  # the PATH of a shell that has not activated the virtual environment
ACTIVATED_PATH = f"{SCRIPT.parent}{os.pathsep}{SYSTEM_PATH}"

OWN_MODULE = """
from sklearn.linear_model import LogisticRegression

class Mine(LogisticRegression):
    pass
"""
USES_OWN_MODULE = """
import os, sys

sys.path.append(os.getcwd())  # as `python -m` does

from own_module import Mine
from experiments.evaluation import TableExperiment, cross_validate

ex = TableExperiment()

@ex.automain
def main(_run):
    return cross_validate(_run, Mine())
"""


def run_in_shell(line, path=ACTIVATED_PATH):
    """Run a line of shell, in which programs are looked for on this PATH."""
    done = subprocess.run(
        line,
        shell=True,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=PROCESS_SECONDS,
    )
    return Done(done.returncode, done.stdout, done.stderr)


def repeatable_part_of_run(run_id):
    """Return a run's files, less the times and ids that no two runs share."""
    folder = Path("runs", str(run_id))
    record = read_json(folder / "run.json")
    for key in ("start_time", "stop_time", "heartbeat"):
        del record[key]
    for key in ("uid", "process"):
        del record["meta"][key]
    metrics = read_json(folder / "metrics.json")
    return {
        "files": sorted(path.name for path in folder.iterdir()),
        "run": record,
        "config": read_json(folder / "config.json"),
        "scores": read_json(folder / "info.json")["scores"],
        "metrics": {name: metric["values"] for name, metric in metrics.items()},
    }


def test_the_short_command_leaves_the_same_record_as_python_m(spawn):
    settings = "with n_trees=20 seed=42 pictures=False"
    assert finish(spawn(f"-m experiments.hr_forest {settings}")).status == 0
    done = run_in_shell(f"experiments hr_forest {settings}")
    assert done.status == 0, done.err
    assert "Run 2 is saved in runs/2 (seed 42)" in done.out
    assert repeatable_part_of_run(2) == repeatable_part_of_run(1)


def test_a_parallel_sweep_and_the_command_it_advises_run_without_an_activated_environment():
    sweep = "sweep boston_regression test_size=0.2,0.3 --workers 2"
    done = run_in_shell(f"{shlex.quote(str(SCRIPT))} {sweep}", path=SYSTEM_PATH)
    assert done.status == 0, done.err
    assert ", 0 failed" in done.out
    assert "python -m" not in done.out

    (advice,) = [line for line in done.out.splitlines() if "or run: " in line]
    _, _, command = advice.partition("or run: ")
    followed = run_in_shell(command, path=SYSTEM_PATH)
    assert followed.status == 0, followed.err
    assert Path("runs/3/model.npz").exists()  # runs 1 and 2 are the sweep's


@pytest.mark.parametrize(
    ("words", "usage"),
    [
        ("--help", "Example: experiments hr_forest with"),
        ("tag --help", "usage: experiments tag "),
    ],
)
def test_help_names_the_short_command(words, usage):
    done = run_in_shell(f"experiments {words}")
    assert done.status == 0
    assert usage in done.out
    assert "python -m" not in done.out


@pytest.mark.parametrize(
    ("script", "program"),
    [(None, "python -m experiments.forest"), ("experiments", "experiments forest")],
)
def test_an_experiments_help_names_what_to_type(cli, monkeypatch, script, program):
    monkeypatch.setattr(spelling, "_script", script)
    assert f"Usage:\n  {program} [(with UPDATE...)]" in cli("forest --help").out


def test_a_bundles_readme_says_python_m_and_not_the_exporters_script_path(cli, monkeypatch):
    monkeypatch.setattr(spelling, "_script", "authors/bin/experiments")
    run("boston_regression")
    assert "authors/bin/experiments verify paper.zip" in cli("export 1 -o paper.zip").out
    with zipfile.ZipFile("paper.zip") as bundle:
        assert b"python -m experiments verify ." in bundle.read("README.md")


def test_a_misspelt_experiment_is_refused_with_a_suggestion():
    assert run_in_shell("experiments hr_forst").is_refusal("did you mean 'hr_forest'")


def test_a_projects_own_package_of_the_same_name_is_not_imported():
    Path("experiments").mkdir()
    Path("experiments/__init__.py").write_text("raise SystemExit('the wrong package')")
    done = run_in_shell("experiments list")
    assert done.status == 0, done.err


def test_a_trusted_estimator_finds_its_module_in_the_current_folder(cli, monkeypatch):
    # Imitate the installed script, whose sys.path has no relative entry for the current folder.
    absolute_entries = [entry for entry in sys.path if os.path.isabs(entry)]
    monkeypatch.setattr(sys, "path", absolute_entries)
    customer_table().to_csv("t.csv", index=False)
    Path("own_module.py").write_text(OWN_MODULE)
    Path("code").mkdir()
    Path("code/train.py").write_text(USES_OWN_MODULE)
    settings = ["data=t.csv", "target=y", "drop=spend", "n_folds=2", "pictures=False", "seed=1"]
    assert run_script("code/train.py", "with", *settings).status == 0

    assert cli("predict 1 t.csv").status == 2  # refused, for lack of --trust
    assert "own_module" not in sys.modules
    done = cli("predict 1 t.csv --trust")
    assert done.status == 0, done.err


def test_ctrl_c_during_imports_prints_no_traceback(spawn):
    process = spawn("-X importtime", SCRIPT, "hr_forest")  # -X importtime prints each import
    while "numpy" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    said = [line for line in process.stderr if not line.startswith("import time")]
    assert process.wait() == CTRL_C_STATUS
    assert said == ["Interrupted.\n"]


def test_ctrl_c_during_a_run_saves_it_as_interrupted(spawn):
    python_options = ""
    process = spawn(python_options, SCRIPT, "hr_forest", "with", "repeats=100", "pictures=False")
    first_line = process.stdout.readline()  # printed once the run has started
    assert first_line.startswith("Data: the HR table")
    process.send_signal(signal.SIGINT)
    assert finish(process).status == CTRL_C_STATUS
    assert read_json("runs/1/run.json")["status"] == "INTERRUPTED"


def test_a_quick_command_imports_nothing_heavy(spawn):
    done = finish(spawn("-X importtime", SCRIPT, "list"))
    assert done.status == 0
    # Each import prints a line such as `import time: 250 | 900 | json`.
    imported = {line.split("|")[-1].strip() for line in done.err.splitlines()}
    assert "json" in imported
    assert imported.isdisjoint({"numba", "sklearn", "matplotlib", "sacred", "pandas"})
