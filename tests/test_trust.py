"""No code runs unless the command line names it, or says --trust."""

import json
from pathlib import Path

import pytest
from conftest import read_json, run_script
from made_up_scripts import CLAIM, write_script

COMMANDS_WITH_A_JSON_FILE = ["reproduce --claims claims.json", "sweep plan.json"]
RUNNING_COMMANDS = ["rerun 1", "verify paper.zip", *COMMANDS_WITH_A_JSON_FILE]


@pytest.fixture
def script(cli):
    """Write mine.py, and a run, a bundle, a claims file and a sweep file that name the script."""
    write_script("return n + 1.0")  # n is 1, so the result is the 2 that CLAIM expects
    assert run_script("mine.py", "-F", "runs").status == 0
    Path("ran").unlink()  # so that has_run() sees only later runs
    Path("claims.json").write_text(json.dumps({"claims": [CLAIM]}))
    Path("plan.json").write_text(json.dumps({"experiment": "mine.py", "parameters": {"n": [1]}}))
    assert cli("export 1 -o paper.zip").status == 0


def has_run():
    """Whether a script was imported. Each made-up script creates the file `ran` on import."""
    return Path("ran").exists()


def test_reading_a_run_runs_nothing(cli, script):
    for line in ("list", "show 1", "report"):
        assert cli(line).status == 0
    assert not has_run()


def test_every_command_that_would_run_the_script_is_refused(cli, script):
    for line in RUNNING_COMMANDS:
        assert cli(line).is_refusal("mine.py", "--trust")
    assert not has_run()


@pytest.mark.parametrize("other", ["other.py", "elsewhere/mine.py"])
def test_naming_another_script_grants_no_trust_even_with_the_same_file_name(cli, script, other):
    write_script("return 0", name=other)
    for line in COMMANDS_WITH_A_JSON_FILE:
        assert cli(line, "--script", other).is_refusal("mine.py", "--trust")
    assert not has_run()


@pytest.mark.parametrize("line", RUNNING_COMMANDS)
def test_the_script_runs_with_trust(cli, script, line):
    assert cli(line, "--trust").status == 0
    assert has_run()


def test_the_script_runs_if_it_is_named_by_any_path(cli, script):
    assert cli("sweep plan.json --script runs/../mine.py").status == 0
    assert has_run()


def test_the_scripts_stored_copy_needs_trust_too(cli, script):
    Path("mine.py").unlink()
    assert cli("rerun 1").is_refusal("the store's copy", "--trust")
    assert not has_run()


@pytest.mark.parametrize(
    ("package", "options"), [("sacred", "save_git_info=False"), ("experiments.tracking", "")]
)
def test_a_script_named_like_a_built_in_experiment_still_needs_trust(cli, package, options):
    lines = [
        f"from {package} import Experiment",
        f"ex = Experiment('boston_regression', {options})",
        "@ex.automain",
        "def main():",
        "    return 3.5",
    ]
    Path("boston_regression.py").write_text("\n".join(lines))
    assert run_script("boston_regression.py", "-F", "runs").status == 0
    assert cli("rerun 1").is_refusal("boston_regression.py")
    assert cli("rerun 1 --trust").status == 0
    assert read_json("runs/2/run.json")["result"] == 3.5
