"""A trial is reused exactly when all that it depends on is the same."""

import shutil
from importlib import metadata
from pathlib import Path

import pytest

from experiments.articles.data import FOLDER

SCRIPT = """
from pathlib import Path

from helper import OFFSET
from sacred import Experiment

ex = Experiment("mine", save_git_info=False)


@ex.config
def config():
    n = 1
    table = "in_config.txt"


@ex.automain
def main(n, table):
    with ex.open_resource("".join(["resource", ".", "txt"])) as resource:
        numbers = [resource.read(), Path(table).read_text(), Path("in_code.txt").read_text()]
    return n + OFFSET + sum(map(float, numbers))
"""


@pytest.fixture
def sweep(cli):
    """Sweeps a script that has been swept once, when it gave 4."""
    Path("mine.py").write_text(SCRIPT)
    Path("helper.py").write_text("OFFSET = 0\n")
    for name in ("resource.txt", "in_config.txt", "in_code.txt"):
        Path(name).write_text("1")

    def sweep_again(seeds="1"):
        return cli(f"sweep mine.py n=1 seed={seeds} --json").json

    assert sweep_again()["why_run"] == {"new": 1}
    return sweep_again


def test_only_a_new_seed_is_run(cli, sweep):
    assert sweep()["why_run"] == {}
    assert sweep(seeds="1,2")["why_run"] == {"new": 1}
    assert len(cli("list --sweep last --json").json) == 2


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("helper.py", "OFFSET = 10\n", "sources"),
        ("resource.txt", "11", "data"),
        ("in_config.txt", "11", "data"),
        ("in_code.txt", "11", "data"),
    ],
)
def test_a_changed_file_runs_the_trial_again(sweep, file, content, cause):
    Path(file).write_text(content)
    found = sweep()
    assert found["why_run"] == {f"whose {cause} changed": 1}
    assert found["ranking"][0]["mean"] == 14


def test_a_changed_package_runs_the_trial_again(sweep, monkeypatch):
    version = metadata.version
    monkeypatch.setattr(
        metadata, "version", lambda name: "99" if name == "sacred" else version(name)
    )
    assert sweep()["why_run"] == {"whose versions changed": 1}


def test_a_changed_table_runs_our_own_experiment_again(cli):
    table = Path(shutil.copy(FOLDER / "boston.csv", "houses.csv"))
    line = "sweep forest data=houses.csv target=MEDV n_trees=1,2 --json"
    before = cli(line).json
    table.write_text(table.read_text().replace(",24\n", ",48\n"))
    after = cli(line).json
    assert after["why_run"] == {"whose data changed": 2}
    assert after["ranking"][0]["mean"] != before["ranking"][0]["mean"]
