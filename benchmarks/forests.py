"""Our forest beside scikit-learn, YDF and oneDAL, on two threads."""

from collections.abc import Iterator
from functools import partial

from benchmarks import workloads
from benchmarks.contenders import Predict, fit, peak_megabytes
from benchmarks.measuring import median_seconds, milliseconds, print_table, times

LIBRARIES = ("mlcore", "scikit-learn", "YDF", "oneDAL")
ROUNDS = {"hr-article": 21, "hr-full": 7}


def main() -> None:
    heading = [
        "Workload",
        "Library",
        "Fit, ms",
        "Ours is",
        "Predict, ms",
        "Ours is",
        "Score",
        "Peak, MB",
    ]
    print_table(heading, (row for name in workloads.NAMES for row in _rows(name)))


def _rows(name: str) -> Iterator[list[str]]:
    work, models = workloads.load(name), dict[str, Predict]()

    def fit_and_keep(entry: str, library: str, n_jobs: int) -> None:
        models[entry] = fit(library, work, n_jobs)

    entries = {library: (library, 2) for library in LIBRARIES} | {"one job": ("scikit-learn", 1)}
    fitting = median_seconds(
        {e: partial(fit_and_keep, e, *how) for e, how in entries.items()}, ROUNDS.get(name, 3)
    )
    predicting = median_seconds(
        {entry: partial(models[entry], work.X_test) for entry in entries}, 21
    )
    for seconds in (fitting, predicting):
        seconds["scikit-learn"] = min(seconds["scikit-learn"], seconds["one job"])
    for library in LIBRARIES:
        row = [f"`{name}`" if library == "mlcore" else "", library]
        for seconds in (fitting, predicting):
            row += [
                milliseconds(seconds[library]),
                "" if library == "mlcore" else times(seconds[library] / seconds["mlcore"]),
            ]
        yield [*row, f"{work.score(models[library]):.3f}", f"{peak_megabytes(library, name):,.0f}"]
