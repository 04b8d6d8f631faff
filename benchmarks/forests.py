"""Our forest beside scikit-learn, YDF and oneDAL, on two threads."""

from collections.abc import Iterator
from functools import partial

from benchmarks import workloads
from benchmarks.contenders import fit, peak_megabytes, race
from benchmarks.measuring import format_ratio, milliseconds, print_table

LIBRARIES = ("mlcore", "scikit-learn", "YDF", "oneDAL")
FIT_ROUNDS = {"hr-article": 21, "hr-full": 7}  # the small workloads can afford more rounds
DEFAULT_FIT_ROUNDS = 3
HEADING = [
    "Workload",
    "Library",
    "Fit, ms",
    "Our speed-up",
    "Predict, ms",
    "Our speed-up",
    "Score",
    "Peak, MB",
]


def main() -> None:
    print_table(HEADING, _rows())


def _rows() -> Iterator[list[str]]:
    for name in workloads.NAMES:
        yield from _workload_rows(name)


def _workload_rows(name: str) -> Iterator[list[str]]:
    work = workloads.load(name)
    fits = {library: partial(fit, library, work) for library in LIBRARIES}
    fit_rounds = FIT_ROUNDS.get(name, DEFAULT_FIT_ROUNDS)
    measured = race(work, fits, fit_rounds, predict_rounds=21)
    for library in LIBRARIES:
        score = work.score(measured.models[library])
        peak = peak_megabytes(library, name)
        yield [
            f"`{name}`" if library == "mlcore" else "",
            library,
            milliseconds(measured.fit_seconds[library]),
            _speed_up(measured.fit_seconds, library),
            milliseconds(measured.predict_seconds[library]),
            _speed_up(measured.predict_seconds, library),
            f"{score:.3f}",
            f"{peak:,.0f}",
        ]


def _speed_up(seconds: dict[str, float], library: str) -> str:
    """How many times faster ours is than this library; blank in our own row."""
    if library == "mlcore":
        return ""
    return format_ratio(seconds[library] / seconds["mlcore"])
