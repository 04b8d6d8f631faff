"""Shapley values beside `shap`'s, on a scikit-learn forest of the same settings."""

from functools import partial

import shap
from sklearn import ensemble

import mlcore
from benchmarks import workloads
from benchmarks.measuring import median_seconds, milliseconds, print_table, times

N_ROWS = {"hr-article": 1000, "hr-full": 200, "ten classes": 10, "regression": 10}


def main() -> None:
    print_table(["Effects", "Rows", "shap, ms", "Ours on one thread", "On two"], map(_row, N_ROWS))


def _row(name: str) -> list[str]:
    work = workloads.load(name)
    kind, rows = (
        "RandomForestRegressor" if work.is_regression else "RandomForestClassifier",
        work.X_test[: N_ROWS[name]],
    )
    keys = {
        "n_estimators": work.n_trees,
        "max_depth": work.max_depth,
        "min_samples_split": work.min_size + 1,
    }
    keys |= {"max_samples": work.sample_size, "max_features": "sqrt", "random_state": 0}  # type: ignore[dict-item]
    theirs = shap.TreeExplainer(getattr(ensemble, kind)(n_jobs=2, **keys).fit(work.X, work.y))
    contenders = {
        str(n): partial(getattr(mlcore, kind)(n_jobs=n, **keys).fit(work.X, work.y).explain, rows)
        for n in (1, 2)
    }
    seconds = median_seconds(
        contenders | {"shap": partial(theirs.shap_values, rows, check_additivity=False)}, 3
    )
    return [
        f"`{name}`",
        str(len(rows)),
        milliseconds(seconds["shap"]),
        *(times(seconds["shap"] / seconds[n]) for n in "12"),
    ]
