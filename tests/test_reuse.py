"""A trial is reused exactly when all that it depends on is the same."""

import os
import shutil
from pathlib import Path

import pytest
from conftest import edit_json
from project_files import put_first_on_python_path, replace_in_script, swept, write, write_training

from experiments.articles.data import FOLDER

READS_MANY_THINGS = """
    from lib.model import OFFSET
    numbers = [
        ex.open_resource("resource.txt").read(),
        Path("in_" + "code.txt").read_text(),  # the full name is nowhere in the source
        subprocess.check_output(["cat", _config["checkpoint"]]),
        *(Path(name).read_text() for name in glob.glob("parts/*.txt")),
    ]
    Path("log.txt").write_text("done")
    return n + OFFSET + sum(map(float, numbers))
"""


@pytest.fixture
def sweep(cli, monkeypatch):
    """Sweep a script in a `src` layout once, and return a function that sweeps it again.

    The first sweep's result is 5: n is 1, OFFSET is 0, and four files hold 1 each.
    """
    write("src/lib/__init__.py", "")
    write("src/lib/model.py", "from lib.layers import OFFSET")
    write("src/lib/layers.py", "OFFSET = 0")
    write_training(READS_MANY_THINGS, name="src/lib/scripts/train.py", checkpoint="named.txt")
    for name in ("resource.txt", "in_code.txt", "named.txt", "parts/1.txt"):
        write(name, "1")
    put_first_on_python_path(monkeypatch, "src")

    def sweep_again(seeds="1"):
        return swept(cli, f"src/lib/scripts/train.py n=1 seed={seeds}")

    assert sweep_again()["why_run"] == {"new": 1}
    return sweep_again


def test_only_a_new_seed_is_run_whatever_else_is_new_in_the_project(cli, sweep):
    write("src/lib/unused.py", "")
    write("notes.txt", "")
    assert sweep(seeds="1,2")["why_run"] == {"new": 1}
    assert len(cli("list --sweep last --json").json) == 2


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("src/lib/layers.py", "OFFSET = 10", "sources"),
        ("resource.txt", "11", "data"),
        ("named.txt", "11", "data"),
        ("in_code.txt", "11", "data"),
        ("parts/2.txt", "10", "data"),
    ],
)
def test_a_changed_file_runs_the_trial_again(sweep, file, content, cause):
    write(file, content)
    found = sweep()
    assert found["why_run"] == {f"whose {cause} changed": 1}
    assert found["ranking"][0]["mean"] == 15  # each change adds 10 to the first result


def test_a_changed_package_runs_the_trial_again(sweep):
    def make_outdated(record):
        pins = record["experiment"]["dependencies"]
        pins[pins.index("sacred==0.8.7")] = "sacred==0.8.6"

    edit_json("runs/1/run.json", make_outdated)
    assert sweep()["why_run"] == {"whose versions changed": 1}


def test_a_shadowed_copy_of_a_package_does_not_prevent_reuse(cli, monkeypatch, tmp_path_factory):
    last_on_path = tmp_path_factory.mktemp("target")
    write(last_on_path / "sacred-0.1.dist-info/top_level.txt", "sacred")
    # Python imports sitecustomize as it starts, so each trial has the old copy last on its path.
    write("boot/sitecustomize.py", f"import sys; sys.path.append({str(last_on_path)!r})")
    put_first_on_python_path(monkeypatch, "boot")
    write_training("return n")
    swept(cli, "train.py")
    assert swept(cli, "train.py")["reused"] == 1


def test_a_config_value_from_a_changed_environment_variable_makes_another_trial(cli, monkeypatch):
    write_training("return n")
    replace_in_script("add_config({'n': 1})", "add_config(n=float(os.environ['N']))")
    for value in (1, 2):
        monkeypatch.setenv("N", str(value))
        assert swept(cli, "train.py")["ranking"][0]["mean"] == value


def test_a_config_key_that_is_new_each_time_does_not_prevent_reuse(cli):
    write_training("return n")
    random_log_dir = "@ex.config\ndef unique():\n    log_dir = os.urandom(8).hex()"
    replace_in_script("@ex.automain", f"{random_log_dir}\n@ex.automain")
    swept(cli, "train.py")
    assert swept(cli, "train.py")["reused"] == 1


def test_an_interrupted_trial_is_run_again(cli, sweep):
    edit_json("runs/1/run.json", lambda record: record.update(status="INTERRUPTED"))
    assert sweep()["new"] == 1


def test_a_changed_table_runs_a_built_in_experiment_again(cli):
    table = Path(shutil.copy(FOLDER / "boston.csv", "houses.csv"))
    line = "sweep forest data=houses.csv target=MEDV n_trees=1,2 --json"
    before = cli(line).json
    table.write_text(table.read_text().replace(",24\n", ",48\n"))  # doubles each target of 24
    after = cli(line).json
    assert after["why_run"] == {"whose data changed": 2}
    assert after["ranking"][0]["mean"] != before["ranking"][0]["mean"]


def mean_of_sweep(cli):
    return swept(cli, "train.py n=1")["ranking"][0]["mean"]


def test_a_file_that_the_config_names_runs_the_trial_again_when_it_appears(cli):
    write_training("return int(os.path.exists(_config['init']))", init="weights.txt")
    assert mean_of_sweep(cli) == 0
    write("weights.txt", "")
    assert mean_of_sweep(cli) == 1


def test_a_file_named_in_the_config_is_an_input_even_in_a_cache_folder(
    cli, monkeypatch, tmp_path_factory
):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    write_training("return float(open(_config['data']).read())", data=str(cache / "d.txt"))
    for value in (1, 2):
        write(cache / "d.txt", str(value))
        assert mean_of_sweep(cli) == value
    assert swept(cli, "train.py n=1")["why_run"] == {}  # unchanged, so the trial is reused


def test_a_new_folder_that_a_glob_matches_runs_the_trial_again(cli):
    write_training("return sum(float(open(name).read()) for name in glob.glob('images/*/*.txt'))")
    write("images/cat/1.txt", "1")
    assert mean_of_sweep(cli) == 1
    assert swept(cli, "train.py n=1")["why_run"] == {}  # unchanged, so the trial is reused
    write("images/dog/1.txt", "1")
    assert mean_of_sweep(cli) == 2


def test_an_environment_variable_that_points_to_other_data_runs_the_trial_again(cli, monkeypatch):
    write_training("return float(Path(os.environ['DATA'], 'd.txt').read_text())")
    for value in (1, 2):
        write(f"data{value}/d.txt", str(value))
        monkeypatch.setenv("DATA", f"data{value}")
        assert mean_of_sweep(cli) == value


def test_an_input_without_a_digest_counts_as_changed(cli):
    write_training("return float(open('d.txt').read()) if os.path.exists('d.txt') else 0")
    write("d.txt", "1")
    assert mean_of_sweep(cli) == 1

    def forget_digest(record):
        record["meta"]["footprint"]["inputs"] = {os.path.abspath("d.txt"): None}

    edit_json("runs/1/run.json", forget_digest)
    os.remove("d.txt")  # a missing file has no digest either, but that must not count as a match
    assert mean_of_sweep(cli) == 0


def test_another_interpreter_is_another_trial(cli, monkeypatch):
    # A space added to sys.version stands for another build of Python.
    write_training("return n", head="sys.version += os.environ['BUILD']")
    for build, cause in [("", "new"), (" ", "whose versions changed")]:
        monkeypatch.setenv("BUILD", build)
        assert swept(cli, "train.py n=1")["why_run"] == {cause: 1}
