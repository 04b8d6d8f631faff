"""Each library's forest, with the same depth, node size, sample size and features per split."""

import math
import multiprocessing
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

import mlcore
from benchmarks import workloads
from benchmarks.measuring import median_seconds
from benchmarks.workloads import Predict, Workload

PEER_MODULES = {"scikit-learn": "sklearn.ensemble", "oneDAL": "sklearnex.ensemble"}
WARM_UP_ROWS = 500
_RESET_PEAK_MEMORY = "5"  # Linux resets the peak when this is written to /proc/self/clear_refs


class Race(NamedTuple):
    """What was measured on one workload, by library."""

    fit_seconds: dict[str, float]
    predict_seconds: dict[str, float]
    models: dict[str, Predict]


def fit(library: str, work: Workload, n_jobs: int = 2) -> Predict:
    """The predict function of the library's forest, fitted to the workload."""
    if library == "YDF":
        return _fit_ydf(work, n_jobs)
    if library == "mlcore":
        model = _our_forest(work, n_jobs)
    else:
        model = scikit_learn_forest(import_module(PEER_MODULES[library]), work, n_jobs)
    return model.fit(work.X, work.y).predict


def _our_forest(work: Workload, n_jobs: int) -> Any:
    forest_class = _forest_class(mlcore, work)
    return forest_class(
        n_trees=work.n_trees,
        max_depth=work.max_depth,
        min_size=work.min_size,
        sample_size=work.sample_size,
        n_jobs=n_jobs,
        random_state=0,
    )


def scikit_learn_forest(module: ModuleType, work: Workload, n_jobs: int) -> Any:
    """An unfitted forest from any module that takes scikit-learn's parameters."""
    forest_class = _forest_class(module, work)
    return forest_class(
        n_estimators=work.n_trees,
        max_depth=work.max_depth,
        min_samples_split=work.min_size + 1,  # we split only nodes larger than min_size
        max_samples=work.sample_size,
        max_features="sqrt",
        n_jobs=n_jobs,
        random_state=0,
    )


def _forest_class(module: ModuleType, work: Workload) -> Any:
    return module.RandomForestRegressor if work.is_regression else module.RandomForestClassifier


def _fit_ydf(work: Workload, n_jobs: int) -> Predict:
    import ydf

    def columns(X: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{i}": X[:, i] for i in range(X.shape[1])}

    # YDF counts the root as a level, and takes -1 for no limit.
    max_depth = work.max_depth + 1 if work.max_depth else -1
    learner = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.REGRESSION if work.is_regression else ydf.Task.CLASSIFICATION,
        num_trees=work.n_trees,
        max_depth=max_depth,
        # YDF's minimum is for a leaf, so it gets half of the smallest node that we would split.
        min_examples=(work.min_size + 1) // 2,
        bootstrap_size_ratio=work.sample_size,
        num_candidate_attributes=math.isqrt(work.X.shape[1]),
        winner_take_all=False,
        compute_oob_performances=False,
        num_threads=n_jobs,
    )
    model = learner.train({**columns(work.X), "y": work.y}, verbose=0)
    options: dict[str, Any] = {"num_threads": n_jobs}
    method = model.predict if work.is_regression else model.predict_class

    def predict(X: np.ndarray) -> np.ndarray:
        try:
            predicted = method(columns(X), **options)
        except ValueError:
            # YDF's fast engine refuses very large trees. The option stays set for later calls,
            # so only the first call, an untimed warm-up, pays for the failed attempt.
            options["use_slow_engine"] = True
            predicted = method(columns(X), **options)
        return np.asarray(predicted, work.y.dtype)

    return predict


def race(
    work: Workload, fits: Mapping[str, Callable[[], Predict]], fit_rounds: int, predict_rounds: int
) -> Race:
    """The median times to fit and to predict, and the fitted models.

    scikit-learn is timed a second time with n_jobs=1, and the shorter of its times is reported.
    """
    fits = {**fits, "one job": partial(fit, "scikit-learn", work, n_jobs=1)}
    models: dict[str, Predict] = {}

    def fit_and_keep(name: str) -> None:
        models[name] = fits[name]()

    fitters = {name: partial(fit_and_keep, name) for name in fits}
    fit_seconds = median_seconds(fitters, fit_rounds)
    predictors = {name: partial(predict, work.X_test) for name, predict in models.items()}
    predict_seconds = median_seconds(predictors, predict_rounds)
    for seconds in (fit_seconds, predict_seconds):
        seconds["scikit-learn"] = min(seconds["scikit-learn"], seconds["one job"])
    return Race(fit_seconds, predict_seconds, models)


def peak_megabytes(library: str, workload: str, n_rows: int | None = None) -> float:
    """How far a fit raises resident memory.

    The fit gets a new process. An old one would reuse freed memory, which would hide the rise.
    """
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(max_workers=1, mp_context=context) as pool:
        return pool.submit(_measure_peak, library, workload, n_rows).result()


def _measure_peak(library: str, workload: str, n_rows: int | None) -> float:
    work = workloads.load(workload, n_rows)
    warm_up = work._replace(X=work.X[:WARM_UP_ROWS], y=work.y[:WARM_UP_ROWS], n_trees=2)
    fit(library, warm_up)  # loads the library's code
    Path("/proc/self/clear_refs").write_text(_RESET_PEAK_MEMORY)
    before = _kilobytes("VmRSS")  # resident memory now
    fit(library, work)
    peak = _kilobytes("VmHWM")  # the "high-water mark" of resident memory
    return (peak - before) / 1024


def _kilobytes(field: str) -> int:
    """The number on a line of this process's status, such as "VmRSS:   1234 kB"."""
    status = Path("/proc/self/status").read_text()
    [number] = re.findall(rf"{field}:\s+(\d+)", status)
    return int(number)
