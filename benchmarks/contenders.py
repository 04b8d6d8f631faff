"""Each library's forest, with the same depth, node size, sample size and features a split."""

import math
import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import mlcore
from benchmarks import workloads
from benchmarks.workloads import Workload

Predict = Callable[[np.ndarray], np.ndarray]


def fit(library: str, work: Workload, n_jobs: int = 2) -> Predict:
    if library == "YDF":
        return _fit_ydf(work, n_jobs)
    kind = "RandomForestRegressor" if work.is_regression else "RandomForestClassifier"
    common: dict[str, Any] = {"max_depth": work.max_depth, "n_jobs": n_jobs, "random_state": 0}
    if library == "mlcore":
        model = getattr(mlcore, kind)(
            work.n_trees, min_size=work.min_size, sample_size=work.sample_size, **common
        )
    else:
        module = import_module(
            {"scikit-learn": "sklearn.ensemble", "oneDAL": "sklearnex.ensemble"}[library]
        )
        common |= {
            "min_samples_split": work.min_size + 1,
            "max_samples": work.sample_size,
            "max_features": "sqrt",
        }
        model = getattr(module, kind)(work.n_trees, **common)
    return model.fit(work.X, work.y).predict


def _fit_ydf(work: Workload, n_jobs: int) -> Predict:
    import ydf

    def columns(X: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{i}": X[:, i] for i in range(X.shape[1])}

    model = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.REGRESSION if work.is_regression else ydf.Task.CLASSIFICATION,
        num_trees=work.n_trees,
        max_depth=work.max_depth + 1 if work.max_depth else -1,  # it counts the root
        min_examples=(work.min_size + 1) // 2,  # it limits leaves, not the nodes that are split
        bootstrap_size_ratio=work.sample_size,
        num_candidate_attributes=math.isqrt(work.X.shape[1]),
        winner_take_all=False,
        compute_oob_performances=False,
        num_threads=n_jobs,
    ).train(columns(work.X) | {"y": work.y}, verbose=0)
    options: dict[str, Any] = {"num_threads": n_jobs}
    method = model.predict if work.is_regression else model.predict_class

    def predict(X: np.ndarray) -> np.ndarray:
        try:
            return np.asarray(method(columns(X), **options), work.y.dtype)
        except ValueError:  # its fast engine refuses very large trees; this happens in the warm-up
            options["use_slow_engine"] = True
            return np.asarray(method(columns(X), **options), work.y.dtype)

    return predict


def peak_megabytes(library: str, name: str, n_fitted: int | None = None) -> float:
    """How far a fit raises resident memory, in a new process: an old one would reuse what it had freed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_peak, library, name, n_fitted).result()


def _measure_peak(library: str, name: str, n_fitted: int | None) -> float:
    def kilobytes(field: str) -> int:
        return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    work = workloads.load(name, n_fitted)
    fit(
        library, work._replace(X=work.X[:500], y=work.y[:500], n_trees=2)
    )  # loads the library's code
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = kilobytes("VmRSS")
    fit(library, work)
    return (kilobytes("VmHWM") - before) / 1024
