"""How fast our forest computes Shapley values, against `shap` on scikit-learn's forest."""

from functools import partial

import shap
from sklearn import ensemble

import mlcore
from benchmarks import workloads
from benchmarks.contenders import scikit_learn_forest
from benchmarks.measuring import format_ratio, median_seconds, milliseconds, print_table

# How many rows of each workload are explained.
N_ROWS = {"hr-article": 1000, "hr-full": 200, "ten classes": 10, "regression": 10}


def main() -> None:
    rows = (_row(name) for name in N_ROWS)
    print_table(["Effects", "Rows", "shap, ms", "Speed-up, one thread", "On two"], rows)


def _row(name: str) -> list[str]:
    work = workloads.load(name)
    n_rows = N_ROWS[name]
    X = work.X_test[:n_rows]
    theirs = scikit_learn_forest(ensemble, work, n_jobs=2).fit(work.X, work.y)
    explainer = shap.TreeExplainer(theirs)
    # Our forest takes scikit-learn's parameters too, so both get the same settings.
    on_one_thread = scikit_learn_forest(mlcore, work, n_jobs=1).fit(work.X, work.y)
    on_two_threads = scikit_learn_forest(mlcore, work, n_jobs=2).fit(work.X, work.y)
    contenders = {
        "one thread": partial(on_one_thread.explain, X),
        "two threads": partial(on_two_threads.explain, X),
        "shap": partial(explainer.shap_values, X, check_additivity=False),
    }
    seconds = median_seconds(contenders, rounds=3)
    return [
        f"`{name}`",
        str(len(X)),
        milliseconds(seconds["shap"]),
        format_ratio(seconds["shap"] / seconds["one thread"]),
        format_ratio(seconds["shap"] / seconds["two threads"]),
    ]
