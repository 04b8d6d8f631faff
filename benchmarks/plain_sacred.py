"""The HR experiment as one would write it with Sacred and scikit-learn alone.

It draws no pictures and saves no model.

usage: python plain_sacred.py TABLE STORE GRID, where GRID is JSON, such as {"n_trees": [10, 20]}
"""

import json
import sys
from itertools import product
from typing import Any

import pandas as pd
from sacred import Experiment
from sacred.observers import FileStorageObserver
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold

FEATURES = ["last_evaluation", "number_project", "average_montly_hours", "time_spend_company"]

ex = Experiment("plain", save_git_info=False)


@ex.config
def config() -> None:
    n_trees = 10
    max_depth = 10


@ex.main
def main(n_trees: int, max_depth: int, seed: int, _run: Any) -> float:
    # X and y are globals. The end of this file reads them once, for all trials.
    scores = []
    folds = KFold(n_splits=10, shuffle=True, random_state=seed)
    for train, test in folds.split(X):
        # These are the settings of our `hr_forest` experiment.
        # n_jobs is left at 1, which is faster than 2 on a table of this size.
        model = RandomForestClassifier(
            n_trees, max_depth=max_depth, min_samples_split=51, max_samples=0.1, random_state=seed
        )
        model.fit(X[train], y[train])
        accuracy = model.score(X[test], y[test])
        _run.log_scalar("fold.accuracy", accuracy)
        scores.append(accuracy)
    return sum(scores) / len(scores)


if __name__ == "__main__":
    table_path, store, grid_json = sys.argv[1:]
    table = pd.read_csv(table_path)
    table = table[[*FEATURES, "left"]].drop_duplicates()
    X = table[FEATURES].to_numpy()
    y = table["left"].to_numpy()
    ex.observers.append(FileStorageObserver(store))
    grid = json.loads(grid_json)
    for values in product(*grid.values()):
        trial = dict(zip(grid, values, strict=True))
        ex.run(config_updates=trial)
