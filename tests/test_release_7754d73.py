"""Release 7754d73's public interface is still there, and a seed gives the numbers it gave then."""

import shutil

import pytest
import seeded_trees
from conftest import ROOT, read_json
from release.comparing import lost, lost_from_surface
from release.surface import surface

FIXTURE = ROOT / "tests" / "fixtures" / "release-7754d73"
TABLE = ROOT / "tests" / "fixtures" / "format-1" / "table.csv"

# The commands that made the fixture's runs 1 to 10, each with pictures=False.
COMMAND_LINES = [
    "hr_forest with n_trees=20 seed=42",
    "hr_forest with published weighted features=all n_folds=3 stratify=True oob=True seed=Seed",
    "hr_forest with balanced backend=mlcore n_folds=2 metric=roc_auc permutation_importance=True"
    " seed=-1",
    "forest with data=table.csv target=churn n_trees=7 n_folds=3 seed=1",
    "forest with data=table.csv target=spend n_trees=7 n_folds=3 metric=mae seed=1.5",
    "linear_regression with epochs=5 n_features=3 seed=42",
    "linear_regression with published online epochs=2 seed=42",
    "linear_regression with data=table.csv target=spend method=lstsq seed=7",
    "boston_regression with seed=42",
    "boston_regression with method=minibatch epochs=5 seed=42",
]
FOREST_RUNS = [1, 2, 3, 4, 5]
LINEAR_RUNS = [6, 7, 8, 9, 10]


def fields(value):
    """Return the keys of nested JSON as nested dicts. The entries of a list merge into one dict."""
    if isinstance(value, dict):
        return {key: fields(item) for key, item in value.items()}
    found = {}
    if isinstance(value, list):
        for entry in value:
            found |= fields(entry)
    return found


@pytest.fixture
def stored_runs():
    shutil.copytree(FIXTURE / "runs", "runs")
    shutil.copy(TABLE, "table.csv")


def test_the_public_interface_is_still_there():
    promised = read_json(FIXTURE / "surface.json")
    del promised["json"]  # the next test checks the commands' JSON fields
    assert lost_from_surface(promised, surface()) == []


def test_the_commands_still_give_each_json_field(cli):
    shutil.copy(TABLE, "table.csv")
    for line in COMMAND_LINES:
        assert cli(line, "pictures=False").status == 0

    promised = read_json(FIXTURE / "surface.json")["json"]  # the fields, by command line
    found = {line: fields(cli(line, "--json").json) for line in promised}
    assert lost(promised, found) == []


@pytest.mark.parametrize("run_id", FOREST_RUNS)
def test_a_seed_gives_the_same_forest_run(cli, stored_runs, run_id):
    rerun = cli(f"rerun {run_id} --json").json
    assert rerun["differences"] == []

    then = read_json(f"runs/{run_id}/info.json")
    now = read_json(f"runs/{rerun['rerun']}/info.json")
    # The notes may change. Copying the new ones over the old keeps them from being a difference.
    then["data"]["notes"] = now["data"]["notes"]
    assert lost(then, now) == []


@pytest.mark.parametrize("run_id", LINEAR_RUNS)
def test_a_seed_gives_the_same_linear_run(cli, stored_runs, run_id):
    rerun = cli(f"rerun {run_id} --json").json
    then = read_json(f"runs/{run_id}/info.json")
    now = read_json(f"runs/{rerun['rerun']}/info.json")

    assert now["split"] == then["split"]
    for part in ("scores", "coefficients"):
        found = {name: now[part][name] for name in then[part]}
        assert found == pytest.approx(then[part], rel=1e-9)  # the last bits depend on the CPU


@pytest.mark.filterwarnings("ignore:.*numbers as text")
@pytest.mark.parametrize("case", seeded_trees.CASES)
def test_a_seed_grows_the_same_trees_on_every_kind_of_column(case):
    promised_digest, *promised_numbers = read_json(FIXTURE / "trees.json")[case]
    digest, *numbers = seeded_trees.grown(case)
    assert digest == promised_digest
    assert numbers == pytest.approx(promised_numbers, rel=1e-12)
