"""The balanced forest's G-mean beside imbalanced-learn's, on the same folds.

`python -m benchmarks --only imbalance` uses the HR table. You can also give a CSV file with
numeric features, no header, and the class in its last column:

    python -m benchmarks.imbalance FILE
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.metrics import geometric_mean_score

from benchmarks import workloads
from benchmarks.measuring import print_table
from mlcore import RandomForestClassifier
from mlcore.splits import Split, k_fold

N_REPEATS = 3
N_FOLDS = 5


def main(path: str | None = None) -> None:
    X, y = _load(path)
    our_scores = []
    their_scores = []
    for seed in range(N_REPEATS):
        for split in k_fold(len(y), N_FOLDS, seed, stratify=y):
            ours = RandomForestClassifier(balanced=True, random_state=seed)
            theirs = BalancedRandomForestClassifier(random_state=seed)
            our_scores.append(_g_mean(ours, X, y, split))
            their_scores.append(_g_mean(theirs, X, y, split))
    row = [path or "HR", f"{np.mean(our_scores):.3f}", f"{np.mean(their_scores):.3f}"]
    print_table(["G-mean, balanced forest", "mlcore", "imbalanced-learn"], [row])


def _load(path: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The features and class codes of the table at `path`, or else of the HR table."""
    if not path:
        work = workloads.load("hr-full")
        return work.X, work.y
    table = pd.read_csv(path, header=None)
    X = table.iloc[:, :-1].to_numpy()
    codes, _ = pd.factorize(table.iloc[:, -1])
    return X, codes


def _g_mean(model: Any, X: np.ndarray, y: np.ndarray, split: Split) -> float:
    model.fit(X[split.train], y[split.train])
    return geometric_mean_score(y[split.test], model.predict(X[split.test]))


if __name__ == "__main__":
    main(path=sys.argv[1])
