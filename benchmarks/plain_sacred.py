"""The HR experiment as one would write it with Sacred and scikit-learn alone: no pictures, no saved model.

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
    scores = []
    for train, test in KFold(10, shuffle=True, random_state=seed).split(X):
        # One job, which at this size is faster than two.
        model = RandomForestClassifier(
            n_trees, max_depth=max_depth, min_samples_split=51, max_samples=0.1, random_state=seed
        )
        scores.append(model.fit(X[train], y[train]).score(X[test], y[test]))
        _run.log_scalar("fold.accuracy", scores[-1])
    return sum(scores) / len(scores)


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1])[[*FEATURES, "left"]].drop_duplicates()
    X, y = table[FEATURES].to_numpy(), table["left"].to_numpy()
    ex.observers.append(FileStorageObserver(sys.argv[2]))
    grid = json.loads(sys.argv[3])
    for values in product(*grid.values()):
        ex.run(config_updates=dict(zip(grid, values, strict=True)))
