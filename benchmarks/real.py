"""Our forest beside scikit-learn, oneDAL and ranger on real tables, and the cost of text columns."""

import statistics
from collections import defaultdict
from functools import partial
from pathlib import Path

import pandas as pd

import mlcore
from benchmarks import ranger, workloads
from benchmarks.contenders import Predict, fit
from benchmarks.measuring import median_seconds, milliseconds, print_table, times
from benchmarks.workloads import SHIPPED, Workload

TARGETS = {
    "sonar": "Class",
    "credit_g": "class",
    "spambase": "spam",
    "letter": "lettr",
    "adult": "income",
}
TARGETS |= {"california": "median_house_value", "diamonds": "price"}


def main(folder: Path = SHIPPED) -> None:
    paths = {path.stem: path for place in (SHIPPED, folder) for path in place.glob("*.csv")}
    if lacking := [f"{name}.csv" for name in TARGETS if name not in paths]:
        print(f"\nLeft out, since the folder of --tables lacks them: {', '.join(lacking)}")
    peers = ["scikit-learn", "oneDAL", *(["ranger"] if ranger.is_installed() else [])]
    tables: dict[str, list[list[str]]] = defaultdict(list)
    ratios: dict[tuple[str, str], list[float]] = defaultdict(list)
    for name in filter(paths.__contains__, TARGETS):
        work = workloads.from_file(paths[name], TARGETS[name])
        seconds, scores = _measure(work, peers)
        shape = f"{len(work.y) + len(work.y_test):,} × {work.X.shape[1]}"
        tables["Score"].append(
            [name, shape, *(f"{scores[library]:.3f}" for library in ["mlcore", *peers])]
        )
        for step, taken in seconds.items():
            for peer in peers:
                ratios[step, peer].append(taken[peer] / taken["mlcore"])
            tables[step].append(
                [name, milliseconds(taken["mlcore"]), *(times(ratios[step, p][-1]) for p in peers)]
            )
    for step in ("Fit", "Predict"):
        means = [times(statistics.geometric_mean(ratios[step, peer])) for peer in peers]
        print_table([step, "mlcore, ms", *peers], [*tables[step], ["Geometric mean", "", *means]])
    print_table(["Score", "Shape", "mlcore", *peers], tables["Score"])
    with_text = {
        name: target for name, target in {"votes": "Class", **TARGETS}.items() if name in paths
    }
    rows = filter(None, (_text_row(paths[name], target) for name, target in with_text.items()))
    print_table(["Fit", "Text columns", "As integer codes, ms", "As text, ms", "Ratio"], rows)


def _measure(
    work: Workload, peers: list[str]
) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """(seconds by step and library, score by library)"""
    fits = {name: partial(fit, name, work) for name in ("mlcore", "scikit-learn", "oneDAL")}
    fits["one job"] = partial(fit, "scikit-learn", work, 1)
    if "ranger" in peers:
        fits["ranger"] = partial(ranger.Ranger(work).fit)
    models: dict[str, Predict] = {}

    def fit_and_keep(name: str) -> None:
        models[name] = fits[name]()

    fitting = median_seconds(
        {name: partial(fit_and_keep, name) for name in fits}, 11 if len(work.y) < 2000 else 3
    )
    predicting = median_seconds(
        {name: partial(model, work.X_test) for name, model in models.items()}, 7
    )
    for seconds in (fitting, predicting):
        seconds["scikit-learn"] = min(seconds["scikit-learn"], seconds["one job"])
    return {"Fit": fitting, "Predict": predicting}, {
        name: work.score(model) for name, model in models.items()
    }


def _text_row(path: Path, target: str) -> list[str] | None:
    X, y = workloads.read(path, target)
    if not (n_text := X.select_dtypes(exclude="number").shape[1]):
        return None
    kind = mlcore.RandomForestRegressor if y.dtype == float else mlcore.RandomForestClassifier
    frames: dict[str, pd.DataFrame] = {"codes": workloads.with_codes(X), "text": X}
    fits = {
        name: partial(kind(n_jobs=2, random_state=0).fit, frame, y)
        for name, frame in frames.items()
    }
    codes, text = median_seconds(fits, 21 if len(y) < 2000 else 5).values()
    return [
        path.stem,
        f"{n_text} of {X.shape[1]}",
        milliseconds(codes),
        milliseconds(text),
        times(text / codes),
    ]
