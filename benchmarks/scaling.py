"""One thread against two, and growth from 100,000 rows to 1,000,000."""

from functools import partial

from benchmarks import workloads
from benchmarks.contenders import fit, peak_megabytes
from benchmarks.measuring import format_ratio, median_seconds, milliseconds, print_table
from benchmarks.workloads import Workload

SMALL_ROWS = 100_000
LARGE_ROWS = 1_000_000
GROWTH_ROUNDS = {"mlcore": 3, "scikit-learn": 1}
GROWTH_HEADING = [
    "Fit, `wide`",
    "100,000 rows, s",
    "1,000,000, s",
    "Ratio",
    "Peak at 100,000, MB",
    "At 1,000,000, MB",
]


def main() -> None:
    hr = workloads.load("hr-full")
    print_table(["Fit", "One thread, ms", "Two, ms", "Ratio"], [_threads_row(hr)])

    small = workloads.load("wide", n_fitted=SMALL_ROWS)
    large = workloads.load("wide", n_fitted=LARGE_ROWS)
    rows = []
    for library, rounds in GROWTH_ROUNDS.items():
        fit(library, hr)  # warms up, on a smaller table
        rows.append(_growth_row(library, small, large, rounds))
    print_table(GROWTH_HEADING, rows)


def _threads_row(hr: Workload) -> list[str]:
    fits = {
        "one": partial(fit, "mlcore", hr, n_jobs=1),
        "two": partial(fit, "mlcore", hr, n_jobs=2),
    }
    seconds = median_seconds(fits, rounds=21)
    speed_up = seconds["one"] / seconds["two"]
    return [
        "`hr-full`",
        milliseconds(seconds["one"]),
        milliseconds(seconds["two"]),
        format_ratio(speed_up),
    ]


def _growth_row(library: str, small: Workload, large: Workload, rounds: int) -> list[str]:
    fits = {"small": partial(fit, library, small), "large": partial(fit, library, large)}
    seconds = median_seconds(fits, rounds, warm_up=False)
    small_peak = peak_megabytes(library, "wide", n_rows=SMALL_ROWS)
    large_peak = peak_megabytes(library, "wide", n_rows=LARGE_ROWS)
    return [
        library,
        f"{seconds['small']:.2f}",
        f"{seconds['large']:.1f}",
        format_ratio(seconds["large"] / seconds["small"]),
        f"{small_peak:,.0f}",
        f"{large_peak:,.0f}",
    ]
