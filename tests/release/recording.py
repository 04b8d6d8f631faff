"""The runs that a release records for its fixture."""

import json
import shutil
import subprocess
import sys
import tempfile

from bson import json_util
from conftest import Mongod

PEOPLE = "data=people.csv features=[age,plan]"
# `baselines=constant` leaves out the linear baseline, whose scores round differently on other CPUs.
FOREST = "-m experiments.forest with n_trees=3 max_depth=3 baselines=constant pictures=False"
LINEAR = "-m experiments.linear_model with pictures=False"
DESCENT = "-m experiments.linear_regression with pictures=False"

# The arguments of each `python` command. The comments give the ids of its runs in brackets.
COMMAND_LINES = [
    # [1] and [2] share their folds, so they can be paired.
    f"{FOREST} {PEOPLE} target=churn group=household n_folds=3 seed=1 tags=[paper] -c grouped",
    f"{LINEAR} {PEOPLE} target=churn group=household n_folds=3 seed=1",
    # [3] to [6]
    f"{FOREST} {PEOPLE} target=churn holdout=0.25 repeats=2 class_weight=balanced positive=no"
    " permutation_importance=True seed=Seed",
    f"{FOREST} {PEOPLE} target=spend time=joined weights=weight n_folds=2 metric=mae seed=2",
    f"{FOREST} data=people.csv target=tier test_data=later.csv dates=[joined] drop=[churn,spend]"
    " categorical=[household] seed=3",
    f"{LINEAR} {PEOPLE} target=tier weights=weight n_folds=2 l2=0.5 seed=4",
    # [7] to [10]
    f"{LINEAR} data=german.csv missing=[unbekannt] features=[age,plan] target=spend time=joined"
    " holdout=0.25 l2=0 seed=5",
    f"{DESCENT} {PEOPLE} target=spend epochs=4 patience=2 seed=6",
    "-m experiments.boston_regression with method=minibatch epochs=3 drop=[B] pictures=False"
    " save_model=False seed=7",
    "-m experiments.hr_forest with weighted n_trees=3 max_depth=3 holdout=0.005 repeats=2"
    " save_model=False seed=8",
    # [11] to [13]
    "train.py -F runs with seed=7",
    "coin.py with tosses=50 seed=1",
    f"bayes.py with {PEOPLE} target=churn n_folds=2 pictures=False seed=1",
    # [14] to [17]
    "-m experiments sweep grid.yaml --workers 1",
    # This sweep adds [18] and reuses [14] and [16]. The reuse shows only in its list of trials.
    "-m experiments sweep grid.yaml max_depth=1,3,5 seed=1 --workers 1",
    # [19] to [22]
    "-m experiments study study.yaml --workers 1",
    # [23] and [24]
    "-m experiments sweep train.py optimiser.lr=0.05,0.2 --metric loss --workers 1",
]
FAILING_LINE = f"{DESCENT} method=batch lr=99 seed=1"  # [25]
BUNDLES = {"forest.zip": "4 5", "script.zip": "11"}  # the ids of the runs in each


def python(line, status=0):
    """Run `python LINE` as a user would, and check its exit status. Return what it printed."""
    done = subprocess.run([sys.executable, *line.split()], capture_output=True, text=True)
    assert done.returncode == status, f"{line}\n{done.stderr}"
    return done.stdout


def record_runs(store):
    """Make the runs, and return a dict from each run's id to the command line that made it."""
    made_by = {}
    for line in [*COMMAND_LINES, FAILING_LINE]:
        python(line, status=1 if line == FAILING_LINE else 0)
        for run_id in run_ids(store):
            made_by.setdefault(run_id, line)
    return made_by


def run_ids(store):
    return sorted(int(path.parent.name) for path in store.glob("*/run.json"))


def export_bundles():
    for name, ids in BUNDLES.items():
        python(f"-m experiments export {ids} -o {name}")


def push(store):
    """Return what `push --json` answers, and each collection's documents as extended JSON."""
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as copy:
        shutil.copytree(store, copy, dirs_exist_ok=True)  # `push` writes into the folders
        server = Mongod(data)
        try:
            printed = python(f"-m experiments push -F {copy} -m {server.address} --json")
            names = sorted(server.db.list_collection_names())
            documents = {name: list(server.db[name].find()) for name in names}
        finally:
            server.kill()
    return json.loads(printed), json_util.dumps(documents).encode()
