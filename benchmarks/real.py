"""Our forest beside scikit-learn, oneDAL and ranger on real tables; and what text columns cost."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import mlcore
from benchmarks import ranger, workloads
from benchmarks.contenders import fit, race
from benchmarks.measuring import format_ratio, median_seconds, milliseconds, print_table
from benchmarks.workloads import BREIMAN_DATA_FOLDER, Predict, Workload

# Each table's target column.
TARGETS = {
    "sonar": "Class",
    "credit_g": "class",
    "spambase": "spam",
    "letter": "lettr",
    "adult": "income",
    "california": "median_house_value",
    "diamonds": "price",
}
# The tables on which text columns are timed, with their targets. Those with no text are skipped.
TEXT_TARGETS = {"votes": "Class", **TARGETS}
SMALL_ROWS = 2000  # a table with fewer rows is quick to fit, and gets more rounds

ByLibrary = dict[str, float]


class Result(NamedTuple):
    shape: str
    fit_seconds: ByLibrary
    predict_seconds: ByLibrary
    scores: ByLibrary


def main(folder: Path = BREIMAN_DATA_FOLDER) -> None:
    files = [*BREIMAN_DATA_FOLDER.glob("*.csv"), *folder.glob("*.csv")]
    paths = {path.stem: path for path in files}
    lacking = [f"{name}.csv" for name in TARGETS if name not in paths]
    if lacking:
        print(f"\nTables left out (add them with --tables FOLDER): {', '.join(lacking)}")
    peers = ["scikit-learn", "oneDAL"]
    if ranger.is_installed():
        peers.append("ranger")

    results = {}
    for name, target in TARGETS.items():
        if name in paths:
            results[name] = _measure(workloads.from_file(paths[name], target), peers)
    results |= _one_hot_results(paths, peers)
    fit_seconds = {name: result.fit_seconds for name, result in results.items()}
    predict_seconds = {name: result.predict_seconds for name, result in results.items()}
    _print_times("Fit", fit_seconds, peers)
    _print_times("Predict", predict_seconds, peers)
    _print_scores(results, peers)

    text_rows = _text_rows(paths)
    print_table(["Fit", "Text columns", "As integer codes, ms", "As text, ms", "Ratio"], text_rows)


def _one_hot_results(paths: dict[str, Path], peers: list[str]) -> dict[str, Result]:
    results = {}
    if "adult" in paths:
        adult = workloads.from_file(paths["adult"], TARGETS["adult"], is_one_hot=True)
        results["adult, one-hot"] = _measure(adult, peers)
    results["made-up, one-hot"] = _measure(workloads.sequences(), peers)
    return results


def _measure(work: Workload, peers: list[str]) -> Result:
    fits: dict[str, Callable[[], Predict]] = {
        library: partial(fit, library, work) for library in ("mlcore", "scikit-learn", "oneDAL")
    }
    if "ranger" in peers:
        fits["ranger"] = ranger.Ranger(work).fit
    fit_rounds = 11 if len(work.y) < SMALL_ROWS else 3
    measured = race(work, fits, fit_rounds, predict_rounds=7)
    scores = {library: work.score(measured.models[library]) for library in fits}
    n_rows = len(work.y) + len(work.y_test)
    shape = f"{n_rows:,} × {work.X.shape[1]}"
    return Result(shape, measured.fit_seconds, measured.predict_seconds, scores)


def _print_times(step: str, seconds_by_table: dict[str, ByLibrary], peers: list[str]) -> None:
    """Print our time on each table, and how many times longer each peer takes."""
    rows = []
    for name, seconds in seconds_by_table.items():
        ratios = [format_ratio(seconds[peer] / seconds["mlcore"]) for peer in peers]
        rows.append([name, milliseconds(seconds["mlcore"]), *ratios])
    print_table([step, "mlcore, ms", *peers], rows)


def _print_scores(results: dict[str, Result], peers: list[str]) -> None:
    libraries = ["mlcore", *peers]
    rows = []
    for name, result in results.items():
        scores = [f"{result.scores[library]:.3f}" for library in libraries]
        rows.append([name, result.shape, *scores])
    print_table(["Score", "Shape", *libraries], rows)


def _text_rows(paths: dict[str, Path]) -> Iterator[list[str]]:
    """A row for each table that is at hand and has text columns."""
    for name, target in TEXT_TARGETS.items():
        if name not in paths:
            continue
        X, y = workloads.read(paths[name], target)
        n_text = X.select_dtypes(exclude="number").shape[1]
        if n_text > 0:
            yield [name, f"{n_text} of {X.shape[1]}", *_time_text(X, y)]


def _time_text(X: pd.DataFrame, y: np.ndarray) -> list[str]:
    """Our time to fit on integer codes, our time to fit on the text itself, and their ratio."""
    is_regression = y.dtype == float
    forest_class = mlcore.RandomForestRegressor if is_regression else mlcore.RandomForestClassifier
    fits = {
        "codes": partial(forest_class(n_jobs=2, random_state=0).fit, workloads.with_codes(X), y),
        "text": partial(forest_class(n_jobs=2, random_state=0).fit, X, y),
    }
    rounds = 21 if len(y) < SMALL_ROWS else 5
    seconds = median_seconds(fits, rounds)
    ratio = seconds["text"] / seconds["codes"]
    return [milliseconds(seconds["codes"]), milliseconds(seconds["text"]), format_ratio(ratio)]
